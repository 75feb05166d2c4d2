"""Hooks that write a model's state, equally in every process. `forward` only reads it."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from mmengine import dist
from mmengine.hooks import Hook
from torch import Tensor

from mmda.datasets.loading import PlainBatches
from mmda.engine.scoring import scan
from mmda.engine.updates import Pass
from mmda.errors import check_name
from mmda.models.layers import ClassMeans, DomainBatchNorm, MovingAverage
from mmda.models.layers.functional import group_sums
from mmda.registry import HOOKS
from mmda.structures import UNLABELLED, Outputs


@HOOKS.register_module()
class MovingAverageHook(Hook):
    """After each optimiser step, updates every `MovingAverage` in the model, and its teacher."""

    def before_phase(self, runner: Any) -> None:
        if runner.model.teacher and not runner.model.teacher.seeded:
            runner.model.teacher.follow(runner.model, copy=True)

    def after_optimizer_step(self, runner: Any, passes: list[Pass]) -> None:
        for average in _modules(runner, MovingAverage):
            values = [_output(outputs, average.of) for _, outputs in passes]
            mean = torch.cat([value.reshape(-1, *average.value.shape) for value in values]).mean(0)
            dist.all_reduce(mean, 'mean')
            average.commit(mean)
        if runner.model.teacher:
            runner.model.teacher.follow(runner.model)


@HOOKS.register_module()
class ClassMemoryHook(Hook):
    """Fills every empty `ClassMeans` from all the data, and updates it after each step."""

    def before_phase(self, runner: Any) -> None:
        for memory in _modules(runner, ClassMeans):
            if not memory.known.any() and not runner.phase.loaded:
                _commit(memory, self._labelled_rows(runner, memory))

    def after_optimizer_step(self, runner: Any, passes: list[Pass]) -> None:
        for memory in _modules(runner, ClassMeans):
            rows = (
                (_output(outputs, memory.of), _labels(outputs, batch.label, memory.labels))
                for batch, outputs in passes
            )
            _commit(memory, rows)

    @staticmethod
    def _labelled_rows(runner: Any, memory: ClassMeans) -> Iterator[tuple[Tensor, Tensor]]:
        for domain, images in enumerate(runner.task.domains):
            truth = torch.from_numpy(images.labels).to(memory.means.device)
            for batch, outputs in scan(runner.feeder, images, domain):
                yield _output(outputs, memory.of), _labels(outputs, truth[batch.index])


@HOOKS.register_module()
class DomainStatisticsHook(Hook):
    """Measures each domain's statistics in every new `DomainBatchNorm`, before other hooks run."""

    priority = 'HIGH'

    def __init__(self, batches: int = 16, batch_size: int = 64) -> None:
        self.batches, self.batch_size = batches, batch_size

    def before_phase(self, runner: Any) -> None:
        norms = [norm for norm in _modules(runner, DomainBatchNorm) if not norm.measured]
        if not norms or runner.phase.loaded:
            return
        runner.model.eval()
        for domain, images in enumerate(runner.task.domains):
            # Listed order would put one class in each batch. Every process measures the same rows.
            rows = np.random.default_rng(0).permutation(len(images))[
                : self.batches * self.batch_size
            ]
            chunks = [
                c.tolist() for c in np.array_split(rows, max(len(rows) // self.batch_size, 1))
            ]
            source = PlainBatches(images, domain, runner.feeder.viewer)
            for count, batch in enumerate(runner.feeder.batches(source, chunks), 1):
                for norm in norms:
                    norm.train(len(batch.index) > 1).momentum = 1 / count
                with torch.no_grad():
                    runner.model(batch)
        for norm in norms:
            norm.momentum = norm.MOMENTUM
            norm.measured.fill_(True)
        runner.model.train()


def _modules[State](runner: Any, kind: type[State]) -> list[State]:
    return [module for module in runner.model.stateful_modules if isinstance(module, kind)]


def _output(outputs: Outputs, name: str) -> Tensor:
    check_name('output', name, outputs)
    return outputs[name]


def _labels(outputs: Outputs, known: Tensor, name: str | None = None) -> Tensor:
    """Return the output `name` or, without one, the `known` labels and else the classifier's."""
    if name:
        return _output(outputs, name)
    return torch.where(known == UNLABELLED, outputs['logits'].argmax(1), known)


def _commit(memory: ClassMeans, rows: Iterable[tuple[Tensor, Tensor]]) -> None:
    classes, width = memory.means.shape
    dtype = torch.float32 if memory.means.is_mps else torch.float64  # Apple's GPUs lack float64
    totals = memory.means.new_zeros(classes, width + 1, dtype=dtype)
    for values, labels in rows:
        totals += torch.cat(group_sums(values, labels, classes), 1)
    dist.all_reduce(totals)
    memory.commit(totals[:, :-1], totals[:, -1:])
