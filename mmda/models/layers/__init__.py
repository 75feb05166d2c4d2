"""Building blocks of parts."""

from mmda.models.layers.gate import DomainGate
from mmda.models.layers.labellers import CentroidLabels, NeighbourLabels
from mmda.models.layers.norms import DomainBatchNorm
from mmda.models.layers.state import ClassMeans, MovingAverage, Refitted, TargetLabels

__all__ = [
    'CentroidLabels',
    'ClassMeans',
    'DomainBatchNorm',
    'DomainGate',
    'MovingAverage',
    'NeighbourLabels',
    'Refitted',
    'TargetLabels',
]
