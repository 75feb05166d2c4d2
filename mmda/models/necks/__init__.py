"""Necks: named steps before or after the head."""

from mmda.models.necks.bottleneck import Bottleneck, Standardisation
from mmda.models.necks.cadm import CADM
from mmda.models.necks.class_memory import ClassMemory
from mmda.models.necks.correction import FeatureCorrection, LogitCorrection
from mmda.models.necks.target_shift import TargetShift

__all__ = [
    'CADM',
    'Bottleneck',
    'ClassMemory',
    'FeatureCorrection',
    'LogitCorrection',
    'Standardisation',
    'TargetShift',
]
