"""Losses that match moments of the features."""

from itertools import combinations

import torch
from torch import Tensor

from mmda.models.parts import Loss
from mmda.registry import MODELS
from mmda.structures import Batch


@MODELS.register_module()
class CorrelationAlignment(Loss):
    r"""$\|C_s - C_t\|_F^2 / 4d^2$ for the covariances of $d$ features (Deep CORAL)."""

    reads = ('features',)
    needs = ('source', 'target')

    def forward(self, batch: Batch, features: Tensor) -> Tensor:
        source, target = (features[rows].T.cov() for rows in (batch.source, batch.target))
        return (source - target).square().mean() / 4


@MODELS.register_module()
class MomentMatching(Loss):
    r"""The moment distance between all domains (M3SDA).

    For each order $k$: the mean of $\|E[x_i^k] - E[x_j^k]\|_2$ over source-target pairs, plus its
    mean over source-source pairs.

    Args:
        orders: The highest $k$.
    """

    reads = ('features',)
    needs = ('source', 'target')

    def __init__(self, orders: int = 2) -> None:
        super().__init__()
        self.orders = orders

    def forward(self, batch: Batch, features: Tensor) -> Tensor:
        powers = torch.stack([features**order for order in range(1, self.orders + 1)], 1)
        *sources, target = (rows.mean(0) for rows in powers.split(list(batch.rows)))
        groups = [[(source, target) for source in sources], list(combinations(sources, 2))]
        terms = [(a - b).norm(dim=1).sum() / len(pairs) for pairs in groups for a, b in pairs]
        return torch.stack(terms).sum()
