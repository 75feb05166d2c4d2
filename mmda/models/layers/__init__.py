"""Building blocks of parts."""

from mmda.models.layers.gate import DomainGate
from mmda.models.layers.norms import DomainBatchNorm
from mmda.models.layers.state import ClassMeans, MovingAverage, TargetLabels

__all__ = ['ClassMeans', 'DomainBatchNorm', 'DomainGate', 'MovingAverage', 'TargetLabels']
