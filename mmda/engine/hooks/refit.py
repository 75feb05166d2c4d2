"""Fitting parts to whole domains."""

from typing import Any

import torch
from mmengine import dist
from mmengine.hooks import Hook

from mmda import hardware
from mmda.engine.memo import FeatureMemo
from mmda.engine.record import plain
from mmda.engine.scoring import SAMPLE_SIZE, labelled_outputs, score
from mmda.models.layers.state import Refitted, TargetScores
from mmda.registry import HOOKS
from mmda.structures import Batch, Scores

_SOURCE_IMAGES_IN_CLOSED_FORM = 50_000


@HOOKS.register_module()
class RefitHook(Hook):
    """Fits every `Refitted` in order: at even intervals, or once in a phase without steps."""

    def before_phase(self, runner: Any) -> None:
        if not runner.phase.steps and not runner.phase.loaded:
            _refit(runner, 0.0, _SOURCE_IMAGES_IN_CLOSED_FORM)

    def before_train_iter(self, runner: Any, data_batch: Batch, **_: Any) -> None:
        _refit(runner, data_batch.progress, SAMPLE_SIZE)


def _refit(runner: Any, progress: float, source_images: int) -> None:
    memo = runner.memo or FeatureMemo()
    for state in runner.model.stateful_modules:
        if not isinstance(state, Refitted) or not state.rounds:
            continue
        if state.rounds_done > progress * state.rounds:
            continue
        target, sources = _target(runner, memo), runner.task.sources if state.needs_source else []
        source = labelled_outputs(runner.feeder, sources, source_images, memo)
        torch.manual_seed(runner.seed + runner.record.step)
        with hardware.returning_huge_blocks():
            runner.record.notes |= plain(dict(state.refit(target, source) or {}))
        state.rounds_done += 1
        for tensor in state.state_dict().values():
            dist.broadcast(tensor)
        if state in runner.model.backbone.modules():
            memo.features.clear()


def _target(runner: Any, memo: FeatureMemo) -> TargetScores:
    images, model = runner.task.target, runner.model
    if runner.phase.source_only:
        none = torch.zeros(0, dtype=torch.long)
        outputs = {name: torch.zeros(0, width) for name, width in model.widths.items()}
        scores = Scores(none, none, none.float(), none, outputs)
    else:
        scores = score(runner.feeder, images, len(runner.task.sources), len(images), memo)
    taught, origin = (
        torch.tensor(numbers, dtype=torch.long)[scores.index]
        for numbers in (images.labels, images.origin)
    )
    encoders = dict(backbone=model.backbone, embed_text=runner.feeder.embed_text)
    return TargetScores(**vars(scores), taught=taught, origin=origin, **encoders)
