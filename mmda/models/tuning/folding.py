"""Folding frozen batch normalisation into the convolution before it."""

import torch
from torch import Tensor, nn

from mmda.models.layers import DomainBatchNorm
from mmda.models.tuning.convolution import convolve, convolve_directly


def folded(conv: nn.Conv2d, norm: nn.Module) -> tuple[Tensor, Tensor] | None:
    """Return the weight and bias of one convolution equal to `norm(conv(x))`, if there is one."""
    if conv.bias is not None:  # `fold_for_good` has been here
        return conv.weight, conv.bias
    if not isinstance(norm, nn.BatchNorm2d) or norm.training:
        return None
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale


@torch.no_grad()
def fold_for_good(conv: nn.Conv2d, norm: nn.Module) -> None:
    """Write the folded weights into `conv`, for a copy that will only predict."""
    if weights := folded(conv, norm):
        conv.weight, conv.bias = (nn.Parameter(w, requires_grad=False) for w in weights)


def conv_norm(conv: nn.Conv2d, norm: nn.Module, x: Tensor, domain: Tensor | None) -> Tensor:
    """Return `norm(conv(x))`; frozen statistics scale the weights, not the far larger output."""
    if weights := folded(conv, norm):
        return convolve(conv, x, *weights)
    x = convolve_directly(conv, x, conv.weight, None)
    return norm(x, domain) if isinstance(norm, DomainBatchNorm) else norm(x)
