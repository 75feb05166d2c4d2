"""Heads: features to logits."""

from mmda.models.heads.linear import BottleneckHead, LinearHead

__all__ = ['BottleneckHead', 'LinearHead']
