"""Losses: named outputs to one number."""

from mmda.models.losses.adnt import AdaptiveReverseCrossEntropy, CentreLoss
from mmda.models.losses.classification import JointCrossEntropy, SourceCrossEntropy, TargetEntropy
from mmda.models.losses.mmd import MMD, RandomSubsetMMD

__all__ = [
    'MMD',
    'AdaptiveReverseCrossEntropy',
    'CentreLoss',
    'JointCrossEntropy',
    'RandomSubsetMMD',
    'SourceCrossEntropy',
    'TargetEntropy',
]
