"""Losses that shape features or predictions without comparing domains."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmda.models.layers.functional import entropy, mutual_information
from mmda.models.parts import Loss
from mmda.registry import MODELS
from mmda.structures import Batch


@MODELS.register_module()
class BatchSpectralPenalty(Loss):
    """The squared largest singular value of the source's features, plus the target's (BSP)."""

    reads = ('features',)
    needs = ('source', 'target')

    def forward(self, batch: Batch, features: Tensor) -> Tensor:
        # The small Gram matrix has the squares as its eigenvalues.
        source, target = (
            torch.linalg.eigvalsh(rows @ rows.T)[-1]
            for rows in (features[batch.source], features[batch.target])
        )
        return source + target


@MODELS.register_module()
class StepwiseFeatureNorm(Loss):
    r"""Asks each row's feature norm to grow by `step`: $(\bar{\|f\|} + \Delta r - \|f\|)^2$ (AFN).

    The bar stops the gradient, so the value is constant and only the gradient matters.
    """

    reads = ('features',)

    def __init__(self, step: float = 1.0) -> None:
        super().__init__()
        self.step = step

    def forward(self, batch: Batch, features: Tensor) -> Tensor:
        norms = features.norm(dim=1)
        return F.mse_loss(norms, norms.detach() + self.step)


@MODELS.register_module()
class MinimumClassConfusion(Loss):
    r"""The mean share of each class's predictions that it has in common with others (MCC).

    $C = P^\top W P$ over target rows, where $P$ is the softmax at `temperature` and $W$ weights a
    row by $1 + e^{-H}$. Each row of $C$ is normalised; the loss is the off-diagonal sum over $K$.
    """

    needs = ('target',)

    def __init__(self, temperature: float = 2.5) -> None:
        super().__init__()
        self.temperature = temperature

    def forward(self, batch: Batch, logits: Tensor) -> Tensor:
        logits = logits[batch.target] / self.temperature
        p, weights = logits.softmax(1), 1 + (-entropy(logits.detach())).exp()
        # Rows of P sum to one, so C's diagonal and row sums need no K x K matrix.
        return 1 - (weights @ p.square() / (weights @ p).clamp_min(1e-12)).mean()


@MODELS.register_module()
class InformationMaximisation(Loss):
    """The mean entropy of the target rows, less the entropy of their mean prediction (SHOT)."""

    needs = ('target',)

    def forward(self, batch: Batch, logits: Tensor) -> Tensor:
        return -mutual_information(logits[batch.target])
