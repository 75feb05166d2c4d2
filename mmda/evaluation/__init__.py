"""Metrics, and validators that need no target labels."""

from mmda.evaluation.metrics import classification_metrics, effective_classes, is_collapsed
from mmda.evaluation.validators import (
    ClusterAgreement,
    Evidence,
    ImportanceWeightedAccuracy,
    InformationScore,
    SourceAccuracy,
)

__all__ = [
    'ClusterAgreement',
    'Evidence',
    'ImportanceWeightedAccuracy',
    'InformationScore',
    'SourceAccuracy',
    'classification_metrics',
    'effective_classes',
    'is_collapsed',
]
