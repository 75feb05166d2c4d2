"""Plain layers between backbone and classifier."""

from typing import Self

import torch.nn.functional as F
from torch import Tensor, nn

from mmda.models.layers import DomainBatchNorm
from mmda.models.parts import Part
from mmda.registry import MODELS
from mmda.structures import Batch, Outputs


@MODELS.register_module()
class Standardisation(Part):
    """Batch normalisation of the features, then dropout.

    Args:
        per_domain: Whether each domain has its own statistics.
        affine: Whether a scale and a shift are learnt.
        dropout: The share of channels dropped in training.
        fixed: Whether each domain keeps the statistics measured before the phase. For features
            that do not train, a batch's own statistics only add noise.
    """

    def __init__(
        self,
        in_channels: int,
        num_domains: int = 1,
        per_domain: bool = False,
        affine: bool = False,
        dropout: float = 0.0,
        fixed: bool = False,
    ) -> None:
        super().__init__()
        self.per_domain, self.dropout, self.fixed = per_domain, dropout, fixed and per_domain
        self.norm: nn.Module = nn.BatchNorm1d(in_channels, affine=affine)
        if per_domain:
            self.norm = DomainBatchNorm(in_channels, num_domains, affine)
        self.publishes = {'features': in_channels}
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.norm.train(mode and not self.fixed)
        return self

    def forward(self, batch: Batch, features: Tensor) -> Outputs:
        x = self.norm(features, batch.domain) if self.per_domain else self.norm(features)
        return {'features': F.dropout(x, self.dropout, self.training)}


@MODELS.register_module()
class Bottleneck(Standardisation):
    """A linear layer to fewer channels, a `Standardisation` with affine parameters, then ReLU.

    Args:
        width: The width of the new `features`.
        relu: Whether to end with the ReLU.
        per_domain: Whether each domain has its own normalisation (DSBN).
        dropout: The share of channels dropped in training.
        keep_norm: Whether dropout preserves the features' squared norm (AFN), not their sum.
    """

    def __init__(
        self,
        in_channels: int,
        width: int = 256,
        relu: bool = True,
        per_domain: bool = False,
        dropout: float = 0.0,
        num_domains: int = 1,
        keep_norm: bool = False,
    ) -> None:
        super().__init__(width, num_domains, per_domain, affine=True, dropout=dropout)
        self.fc, self.relu, self.keep_norm = nn.Linear(in_channels, width), relu, keep_norm

    def forward(self, batch: Batch, features: Tensor) -> Outputs:
        x = super().forward(batch, self.fc(features))['features']
        if self.keep_norm and self.training:
            x = x * (1 - self.dropout) ** 0.5
        return {'features': x.relu() if self.relu else x}
