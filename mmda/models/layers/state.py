"""State that `forward` only reads and a runner hook writes.

Each class names its hook, which the runner then adds. The state is in buffers, so it is saved.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from mmda.structures import Outputs, Scores


class MovingAverage(nn.Module):
    r"""An exponential moving average of a named output (ADNT Eq. 7).

    After each step, $\bar x \leftarrow (1 - r)\,\bar x + r\,x$; the first step sets $\bar x = x$.

    Args:
        of: The output to average.
        shape: Its shape. An output with a further leading dimension is averaged over its rows.
        rate: $r$, the weight of the new value.
    """

    hook = 'MovingAverageHook'
    value: Tensor
    seeded: Tensor

    def __init__(self, of: str, shape: tuple[int, ...], rate: float) -> None:
        super().__init__()
        self.of, self.rate = of, rate
        self.register_buffer('value', torch.zeros(shape))
        self.register_buffer('seeded', torch.tensor(False))

    def forward(self, current: Tensor) -> Tensor:
        """Return what the average will be after this step, with gradient through `current`."""
        return torch.where(self.seeded, self.value.lerp(current, self.rate), current)

    @torch.no_grad()
    def commit(self, current: Tensor) -> None:
        """Take `current` into the average."""
        self.value.copy_(self(current))
        self.seeded.fill_(True)


class ClassMeans(nn.Module):
    r"""The running mean of a named output over each class (ADNT Eqs. 10 and 11).

    Before a phase it is filled from all the data, with the classifier's labels on the target.
    After each step, a class with $n$ rows moves towards their mean at rate $1 - (1 - r)^n$.

    Args:
        of: The output to average.
        labels: The output that gives each row's class in a training batch. With None, rows
            without a label take the classifier's there too.
        num_classes: The number of classes.
        width: The width of `of`.
        rate: $r$.
    """

    hook = 'ClassMemoryHook'
    means: Tensor
    known: Tensor

    def __init__(
        self, of: str, labels: str | None, num_classes: int, width: int, rate: float
    ) -> None:
        super().__init__()
        self.of, self.labels, self.rate = of, labels, rate
        self.register_buffer('means', torch.zeros(num_classes, width))
        self.register_buffer('known', torch.zeros(num_classes, dtype=torch.bool))

    @torch.no_grad()
    def commit(self, sums: Tensor, counts: Tensor) -> None:
        """Take in each class's sum (K, D) and count (K, 1). A class's first rows set its mean."""
        present = counts > 0
        rate = torch.where(self.known[:, None], 1 - (1 - self.rate) ** counts, present)
        self.means.lerp_((sums / counts.clamp_min(1)).to(self.means), rate.to(self.means))
        self.known |= present[:, 0]


@dataclass(frozen=True)
class TargetScores(Scores):
    """The model's scores of the whole target. In a source-only phase there are no rows.

    Attributes:
        taught: The label that the user gave each image to teach with, or `UNLABELLED`, (N,).
        origin: Which of the pooled targets each comes from, (N,).
        backbone: The model's backbone, which made `outputs['backbone_features']`.
        embed_text: The backbone's `embed_text`, through the cache.
    """

    taught: Tensor
    origin: Tensor
    backbone: Any
    embed_text: Any


class SourceSample(NamedTuple):
    """The model's outputs on source images, and their labels.

    Of large sources it is a sample, with as equal a number of each class as they allow.
    """

    outputs: Outputs
    labels: Tensor

    @property
    def domain(self) -> Tensor:
        """The source domain of each image."""
        return self.outputs['domain']


class Refitted(nn.Module):
    """State that is worked out anew from whole domains. A subclass implements `refit`.

    Several are fitted in the order in which they run, each seeing the last one's effect.

    Args:
        rounds: How many times in a phase, the first before any step. A phase without steps fits
            it once. With 0 it stays as it is.

    Attributes:
        needs_source: Whether `refit` is given the sources.
    """

    hook = 'RefitHook'
    needs_source = False
    phase_state: tuple[str, ...] = ('rounds_done',)
    training_state: tuple[str, ...] = ('rounds_done',)
    rounds_done: Tensor

    def __init__(self, rounds: int = 1) -> None:
        super().__init__()
        self.rounds = rounds
        self.register_buffer('rounds_done', torch.tensor(0))

    def refit(self, target: TargetScores, source: SourceSample | None) -> Mapping[str, Any] | None:
        """Update the state from tensors on the CPU.

        Args:
            target: The whole target.
            source: With `needs_source`, the sources, unless they have no images.

        Returns:
            Any notes, as plain numbers or strings, for the phase's later evaluations to carry.
        """
        raise NotImplementedError


class TargetLabels(Refitted):
    """A pseudo label and a weight for every target image. A subclass implements `assign`."""

    phase_state = training_state = ('rounds_done', 'labels', 'weights')
    labels: Tensor
    weights: Tensor

    def __init__(self, num_target_images: int, rounds: int) -> None:
        super().__init__(rounds)
        self.register_buffer('labels', torch.zeros(num_target_images, dtype=torch.long))
        self.register_buffer('weights', torch.zeros(num_target_images))

    def refit(self, target: TargetScores, source: SourceSample | None) -> None:
        if not len(target.index):
            return
        weights, labels = self.assign(target.outputs['features'], target.outputs['logits']).max(1)
        self.labels[target.index] = labels.to(self.labels)
        self.weights[target.index] = weights.to(self.weights)

    def assign(self, features: Tensor, logits: Tensor) -> Tensor:
        """Return a distribution (N, K) for each image; its largest share is the label's weight."""
        raise NotImplementedError
