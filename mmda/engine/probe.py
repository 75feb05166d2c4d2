"""The source-only candidate of a run that has no source-only phase."""

import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import torch
from sklearn.linear_model import LogisticRegression

from mmda import hardware
from mmda.datasets import Task
from mmda.engine.evaluating import Evaluator
from mmda.engine.feeder import Feeder
from mmda.engine.phases import Phase
from mmda.engine.record import PROBE, Evaluation
from mmda.engine.scoring import labelled_outputs
from mmda.engine.settings import Randomness
from mmda.models import DomainAdaptor
from mmda.models.heads import LinearHead

_REGULARISATION = 0.01  # for features of about unit length
_NEVER = -1e4
_MOST_IMAGES = 10_000


def evaluate_probe(
    first: Phase,
    last: DomainAdaptor,
    evaluator: Evaluator,
    feed: Callable[[DomainAdaptor, Phase], Feeder],
) -> Evaluation | None:
    """Evaluate a linear head on the first phase's pretrained backbone, if the run needs one.

    Args:
        first: The run's first phase.
        last: Its last model.
        evaluator: Its evaluator.
        feed: Returns a feeder for a model, with a phase's data settings.
    """
    task, record = evaluator.task, evaluator.record
    possible = getattr(last.backbone, 'pretrained', None) and all(map(len, task.sources))
    if not (evaluator.selection.probe and possible) or 'source_only' in record.candidates:
        return None
    parts = dict(backbone=first.blueprint.model['backbone'], head=dict(type='LinearHead'))
    blueprint = replace(first.blueprint, model=parts)
    torch.manual_seed(Randomness.of(first.cfg).seed)
    model = blueprint.build().to(hardware.device())
    model.init_weights()
    model.compute_dtype = last.compute_dtype
    with closing(feed(model, first)) as feeder:
        _fit(feeder, task, min(record.train_images // 2 or _MOST_IMAGES, _MOST_IMAGES))
        evaluator(
            feeder, blueprint, crops=first.data.test_crops, phase=PROBE, step=0, source_only=True
        )
    return record.evaluations[-1]


def _fit(feeder: Feeder, task: Task, most: int) -> None:
    found = labelled_outputs(feeder, task.sources, most)
    assert found is not None
    x, y = found[0]['features'], found[1]
    head = feeder.model.head
    assert isinstance(head, LinearHead)
    weight, bias = head.fc.weight.detach().zero_(), head.fc.bias.detach().fill_(_NEVER)
    present = y.unique()
    bias[present] = 0.0
    if len(present) < 2:
        return
    scale = x.norm(dim=1).mean().clamp_min(1e-12)
    with warnings.catch_warnings():
        warnings.simplefilter('ignore', UserWarning)  # few images a class, or slow convergence
        fitted = LogisticRegression(alpha=_REGULARISATION, max_iter=200).fit(x / scale, y)
    rows = present[-len(fitted.coef_) :]  # two classes share one row of weights
    weight[rows] = (torch.from_numpy(fitted.coef_) / scale).to(weight)
    bias[rows] = torch.from_numpy(fitted.intercept_).to(bias)
