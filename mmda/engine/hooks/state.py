"""Hooks that write a model's state, equally in every process. `forward` only reads it."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import torch
from mmengine import dist
from mmengine.hooks import Hook
from torch import Tensor

from mmda.engine.scoring import scan, score
from mmda.engine.updates import Pass
from mmda.errors import check_name
from mmda.models.layers import ClassMeans, MovingAverage, TargetLabels
from mmda.models.layers.functional import group_sums
from mmda.registry import HOOKS
from mmda.structures import UNLABELLED, Batch, Outputs

State = TypeVar('State')


@HOOKS.register_module()
class MovingAverageHook(Hook):
    """After each optimiser step, updates every `MovingAverage` in the model, and its teacher."""

    def before_phase(self, runner: Any) -> None:
        if runner.model.teacher and not runner.model.teacher.seeded:
            runner.model.teacher.follow(runner.model)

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
    """Fills every empty `ClassMeans` from all the data, and updates it after each optimiser step."""

    def before_phase(self, runner: Any) -> None:
        for memory in _modules(runner, ClassMeans):
            if not memory.known.any():
                _commit(memory, self._labelled_rows(runner, memory))

    def after_optimizer_step(self, runner: Any, passes: list[Pass]) -> None:
        for memory in _modules(runner, ClassMeans):
            rows = (
                (_output(outputs, memory.of), _output(outputs, memory.labels))
                for _, outputs in passes
            )
            _commit(memory, rows)

    @staticmethod
    def _labelled_rows(runner: Any, memory: ClassMeans) -> Iterator[tuple[Tensor, Tensor]]:
        for domain, images in enumerate(runner.task.domains):
            truth = torch.from_numpy(images.labels).to(memory.means.device)
            for batch, outputs in scan(runner.feeder, images, domain):
                known = truth[batch.index]
                labels = torch.where(known == UNLABELLED, outputs['logits'].argmax(1), known)
                yield _output(outputs, memory.of), labels


@HOOKS.register_module()
class PseudoLabelHook(Hook):
    """At even intervals, scores the whole target and lets each `TargetLabels` label it anew."""

    def before_train_iter(self, runner: Any, data_batch: Batch, **_: Any) -> None:
        for labels in _modules(runner, TargetLabels):
            if labels.rounds_done <= data_batch.progress * labels.rounds:
                target = runner.task.target
                scores = score(runner.feeder, target, len(runner.task.sources), keep=len(target))
                assigned = dist.all_gather_object(labels.assign(scores))[0]
                labels.distributions[scores.index] = assigned.to(labels.distributions)
                labels.rounds_done += 1


def _modules(runner: Any, kind: type[State]) -> list[State]:
    return [module for module in runner.model.stateful_modules if isinstance(module, kind)]


def _output(outputs: Outputs, name: str) -> Tensor:
    check_name('output', name, outputs)
    return outputs[name]


def _commit(memory: ClassMeans, rows: Iterable[tuple[Tensor, Tensor]]) -> None:
    classes, width = memory.means.shape
    totals = memory.means.new_zeros(classes, width + 1, dtype=torch.float64)
    for values, labels in rows:
        totals += torch.cat(group_sums(values, labels, classes), 1)
    dist.all_reduce(totals)
    memory.commit(totals[:, :-1], totals[:, -1:])
