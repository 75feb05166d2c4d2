"""Runner hooks."""

from mmda.engine.hooks.checkpoint import CheckpointHook
from mmda.engine.hooks.logger import LoggerHook
from mmda.engine.hooks.progress import ProgressHook
from mmda.engine.hooks.state import ClassMemoryHook, MovingAverageHook, PseudoLabelHook

__all__ = [
    'CheckpointHook',
    'ClassMemoryHook',
    'LoggerHook',
    'MovingAverageHook',
    'ProgressHook',
    'PseudoLabelHook',
]
