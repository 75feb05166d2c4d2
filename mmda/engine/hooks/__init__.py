"""Runner hooks."""

from mmda.engine.hooks.checkpoint import CheckpointHook
from mmda.engine.hooks.logger import LoggerHook
from mmda.engine.hooks.progress import ProgressHook
from mmda.engine.hooks.state import (
    ClassMemoryHook,
    DomainStatisticsHook,
    MovingAverageHook,
    RefitHook,
)

__all__ = [
    'CheckpointHook',
    'ClassMemoryHook',
    'DomainStatisticsHook',
    'LoggerHook',
    'MovingAverageHook',
    'ProgressHook',
    'RefitHook',
]
