"""A narrow layer between backbone and classifier."""

from torch import Tensor, nn

from mmda.models.parts import Part
from mmda.registry import MODELS
from mmda.structures import Batch, Outputs


@MODELS.register_module()
class Bottleneck(Part):
    """A linear layer to `width` channels, batch normalisation, then optionally ReLU and dropout."""

    def __init__(
        self, in_channels: int, width: int = 256, relu: bool = True, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(in_channels, width),
            nn.BatchNorm1d(width),
            nn.ReLU() if relu else nn.Identity(),
            nn.Dropout(dropout),
        )
        self.publishes = {'features': width}

    def forward(self, batch: Batch, features: Tensor) -> Outputs:
        return {'features': self.layers(features)}
