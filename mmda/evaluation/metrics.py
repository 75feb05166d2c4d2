"""Accuracy, and signs of trouble that need no labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmda.config import entries
from mmda.registry import METRICS, build

_MOST_CLASSES_IN_A_MATRIX = 500


@dataclass(frozen=True)
class Answers:
    """What a metric is given: a model's answers on labelled images.

    Attributes:
        label: The predicted class of each image, (N,).
        confidence: Its probability, (N,).
        truth: The true class, (N,).
        classes: The class names.
        logits: The logits, (N, K), if a metric sets `needs_logits = True`.
    """

    label: Tensor
    confidence: Tensor
    truth: Tensor
    classes: Sequence[str]
    logits: Tensor | None = None

    def take(self, rows: Tensor) -> Answers:
        """Return the answers at `rows`."""
        tensors: dict[str, Any] = {
            k: value[rows] for k, value in vars(self).items() if isinstance(value, Tensor)
        }
        return replace(self, **tensors)


@METRICS.register_module()
class Accuracy:
    """Accuracies, and which classes are taken for which. Every run has this metric."""

    def __call__(self, answers: Answers) -> dict[str, Any]:
        return classification_metrics(answers.label, answers.truth, answers.classes)


class Metrics:
    """The `metrics` section of a config: registered callables from `Answers` to named figures."""

    def __init__(self, cfg: Mapping[str, Any] | None = None) -> None:
        named = entries(cfg)
        self._built = [Accuracy(), *(build(METRICS, named[k], f'metrics.{k}') for k in named)]
        self.need_logits = any(getattr(one, 'needs_logits', False) for one in self._built)

    def __call__(self, answers: Answers) -> dict[str, Any]:
        """Return the figures of all of them."""
        return {name: value for metric in self._built for name, value in metric(answers).items()}


def classification_metrics(
    predicted: Tensor, truth: Tensor, classes: Sequence[str]
) -> dict[str, Any]:
    """Return accuracies in percent, and the confusions.

    A class without images has no accuracy, and does not count towards the mean. `mistakes` lists
    each (true class, predicted class, count). `confusion_matrix` has a row for each true class; of
    more than 500 classes it is None.
    """
    count, wrong = len(classes), predicted != truth
    right, sizes = truth[~wrong].bincount(minlength=count).double(), truth.bincount(minlength=count)
    per_class, pairs = 100 * right / sizes, truth * count + predicted
    confused, times = pairs[wrong].unique(return_counts=True)
    small = count <= _MOST_CLASSES_IN_A_MATRIX
    matrix = pairs.bincount(minlength=count**2).view(count, count).tolist() if small else None
    return dict(
        accuracy=(100 * right.sum() / sizes.sum()).item(),
        mean_class_accuracy=per_class.nanmean().item(),
        class_accuracy={
            name: value if size else None
            for name, value, size in zip(classes, per_class.tolist(), sizes, strict=True)
        },
        mistakes=torch.stack([confused // count, confused % count, times], 1).tolist(),
        confusion_matrix=matrix,
    )


def effective_classes(histogram: Sequence[int]) -> float:
    """Return the number of equally used classes that would have the entropy of `histogram`."""
    shares = np.array([count for count in histogram if count]) / sum(histogram)
    return float(np.exp(-(shares * np.log(shares)).sum()))


def is_collapsed(histogram: Sequence[int], earlier: Sequence[Sequence[int]]) -> bool:
    """Say whether one class has nearly all predictions, or half the classes in use have gone."""
    widest = max(map(effective_classes, earlier), default=0.0)
    return max(histogram) > 0.95 * sum(histogram) or effective_classes(histogram) < widest / 2
