"""The runner, its loop and hooks, and what they need."""

from mmda.engine import hooks, schedulers
from mmda.engine.runner import Runner

__all__ = ['Runner', 'hooks', 'schedulers']
