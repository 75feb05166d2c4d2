"""The source-only candidate of a run that has no source-only phase."""

import warnings

import torch
from sklearn.linear_model import LogisticRegression

from mmda.datasets import Task
from mmda.engine.feeder import Feeder
from mmda.engine.scoring import labelled_outputs
from mmda.models.heads import LinearHead

_REGULARISATION = 100.0  # scikit-learn's C, for features of about unit length
_NEVER = -1e4


def fit_probe(feeder: Feeder, task: Task, most: int) -> None:
    """Fit the linear head of the feeder's model to at most `most` source images."""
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
        fitted = LogisticRegression(C=_REGULARISATION, max_iter=200).fit(x / scale, y)
    rows = present[-len(fitted.coef_) :]  # two classes share one row of weights
    weight[rows] = (torch.from_numpy(fitted.coef_) / scale).to(weight)
    bias[rows] = torch.from_numpy(fitted.intercept_).to(bias)
