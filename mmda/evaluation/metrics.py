"""Accuracy, and signs of trouble that need no labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor


def classification_metrics(
    predicted: Tensor, truth: Tensor, classes: Sequence[str]
) -> dict[str, Any]:
    """Return accuracies in percent, and the confusion matrix with a row for each true class.

    A class without images has no accuracy, and does not count towards the mean.
    """
    count = len(classes)
    confusion = torch.bincount(truth * count + predicted, minlength=count**2).view(count, count)
    right, sizes = confusion.diagonal().double(), confusion.sum(1)
    per_class = 100 * right / sizes
    return dict(
        accuracy=(100 * right.sum() / sizes.sum()).item(),
        mean_class_accuracy=per_class.nanmean().item(),
        class_accuracy={
            name: value if size else None
            for name, value, size in zip(classes, per_class.tolist(), sizes, strict=True)
        },
        confusion_matrix=confusion.tolist(),
    )


def effective_classes(histogram: Sequence[int]) -> float:
    """Return the number of equally used classes that would have the entropy of `histogram`."""
    shares = np.array([count for count in histogram if count]) / sum(histogram)
    return float(np.exp(-(shares * np.log(shares)).sum()))


def is_collapsed(histogram: Sequence[int], earlier: Sequence[Sequence[int]]) -> bool:
    """Say whether one class has nearly all predictions, or half the classes in use have gone."""
    widest = max(map(effective_classes, earlier), default=0.0)
    return max(histogram) > 0.95 * sum(histogram) or effective_classes(histogram) < widest / 2
