"""Learning-rate schedules that follow a phase's progress, and so scale with its length."""

import math
from typing import Any

from mmengine.optim import _ParamScheduler

from mmda.registry import PARAM_SCHEDULERS


class _ProgressLR(_ParamScheduler):
    def __init__(self, optimizer: Any, end: int, begin: int = 0) -> None:
        super().__init__(optimizer, 'lr', begin=begin, end=end, by_epoch=False)

    def factor(self, progress: float) -> float:
        raise NotImplementedError

    def _get_value(self) -> list[float]:
        factor = self.factor(self.last_step / (self.end - self.begin))
        return [base * factor for base in self.base_values]


@PARAM_SCHEDULERS.register_module()
class InverseDecayLR(_ProgressLR):
    r"""Scales the learning rate by $(1 + \gamma\,\mathrm{progress})^{-\mathrm{power}}$."""

    def __init__(
        self, optimizer: Any, end: int, gamma: float = 10.0, power: float = 0.75, begin: int = 0
    ) -> None:
        self.gamma, self.power = gamma, power
        super().__init__(optimizer, end, begin)

    def factor(self, progress: float) -> float:
        return (1 + self.gamma * progress) ** -self.power


@PARAM_SCHEDULERS.register_module()
class WarmupCosineLR(_ProgressLR):
    """Raises the learning rate over the first `warmup` share of a phase, under a cosine decay."""

    def __init__(self, optimizer: Any, end: int, warmup: float = 0.05, begin: int = 0) -> None:
        self.warmup = warmup
        super().__init__(optimizer, end, begin)

    def factor(self, progress: float) -> float:
        after_this_step = progress + 1 / (self.end - self.begin)
        risen = min(after_this_step / self.warmup, 1.0) if self.warmup else 1.0
        return risen * (1 + math.cos(math.pi * progress)) / 2
