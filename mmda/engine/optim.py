"""Building the optimiser, with a learning rate for each part, and its schedule."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import torch
from mmengine.optim import AmpOptimWrapper, OptimWrapper, _ParamScheduler

from mmda.config import Options, entries
from mmda.errors import MmdaError
from mmda.models import DomainAdaptor
from mmda.registry import OPTIMIZERS, PARAM_SCHEDULERS, build, construct


@dataclass(frozen=True)
class _Multipliers:
    lr_mult: float = 1.0
    decay_mult: float = 1.0


@dataclass(frozen=True)
class _Paramwise:
    custom_keys: Options = field(default_factory=dict)


@dataclass(frozen=True)
class OptimSettings:
    """The `optim_wrapper` section of a config.

    Attributes:
        optimizer: Any of torch's optimisers.
        paramwise_cfg: Its `custom_keys` give an `lr_mult` and a `decay_mult` to the weights
            whose names contain a key; the longest key wins. `lr_mult=0` freezes them.
        accumulative_counts: How many batches, run one after another, make one step.
        clip_grad: Arguments of `clip_grad_norm_`.
        type: Accepted as in OpenMMLab; the precision decides the wrapper.
    """

    optimizer: Options
    paramwise_cfg: Options | None = None
    accumulative_counts: int = 1
    clip_grad: Options | None = None
    type: str = 'OptimWrapper'

    @property
    def custom_keys(self) -> dict[str, _Multipliers]:
        """The multipliers of each key."""
        where = 'optim_wrapper.paramwise_cfg'
        keys = entries(construct(_Paramwise, self.paramwise_cfg or {}, where).custom_keys)
        return {key: construct(_Multipliers, keys[key], f'{where}.custom_keys') for key in keys}

    def build(self, model: DomainAdaptor) -> OptimWrapper:
        """Freeze what `lr_mult=0` names, and return the optimiser of the rest."""
        keys, shared = self.custom_keys, defaultdict(list)
        for name, weight in model.named_parameters():
            longest = max((key for key in keys if key in name), key=len, default='')
            multipliers = keys.get(longest, _Multipliers())
            if weight.requires_grad_(
                weight.requires_grad and multipliers.lr_mult > 0
            ).requires_grad:
                shared[multipliers].append(weight)
        if not shared:
            raise MmdaError('Every weight is frozen, so there is nothing to train.')
        # mmengine's constructor makes a group of each weight, which defeats fused kernels.
        groups = [dict(params=weights) for weights in shared.values()]
        fused = dict(fused=True) if self.optimizer.get('type') in ('Adam', 'AdamW') else {}
        optimizer = build(
            OPTIMIZERS, fused | self.optimizer, 'optim_wrapper.optimizer', params=groups
        )
        for group, multipliers in zip(optimizer.param_groups, shared, strict=True):
            group['lr'] *= multipliers.lr_mult
            group['weight_decay'] = group.get('weight_decay', 0) * multipliers.decay_mult
        needs_scaling = model.compute_dtype == torch.float16 and torch.cuda.is_available()
        wrapper = AmpOptimWrapper if needs_scaling else OptimWrapper
        return wrapper(optimizer=optimizer, clip_grad=dict(self.clip_grad or {}) or None)


def build_schedulers(cfg: Any, optimizer: OptimWrapper, steps: int) -> list[_ParamScheduler]:
    """Build one scheduler or a list; each counts steps and ends with the phase unless told."""
    cfgs = [cfg] if isinstance(cfg, dict) else cfg or []
    if any(one.get('by_epoch') for one in cfgs):
        raise MmdaError('param_scheduler: mmda counts steps, not epochs. Remove by_epoch=True.')
    facts = dict(optimizer=optimizer, by_epoch=False, end=max(steps, 1))
    return [build(PARAM_SCHEDULERS, one, 'param_scheduler', None, (), **facts) for one in cfgs]
