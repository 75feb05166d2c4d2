"""Batch normalisation that is frozen, and so folds away, or is kept for each domain."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from mmda.models.layers.convolution import convolve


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
    return norm(conv(x), domain) if isinstance(norm, DomainBatchNorm) else norm(conv(x))


def running_statistics(model: nn.Module) -> dict[str, Tensor]:
    """Return the buffers that the normalisation layers of `model` update in training, by name."""
    return {
        f'{layer}.{name}': buffer
        for layer, module in model.named_modules()
        if isinstance(module, _BatchNorm | DomainBatchNorm) and module.training
        for name, buffer in module.named_buffers()
        if buffer.is_floating_point()
    }


class DomainBatchNorm(nn.Module):
    """Batch normalisation with statistics for each domain, measured before it first trains.

    `weight` and `bias` are named as in plain batch normalisation, so they load from it.

    Args:
        channels: The width.
        num_domains: The sources and the target.
        affine: Whether each domain learns its own offset to `weight` and `bias` (DSBN).
            Otherwise both stay as they are.
    """

    hook = 'DomainStatisticsHook'
    EPSILON, MOMENTUM = 1e-5, 0.1
    means: Tensor
    variances: Tensor
    measured: Tensor

    def __init__(self, channels: int, num_domains: int, affine: bool = True) -> None:
        super().__init__()
        self.momentum = self.MOMENTUM
        self.weight, self.bias = (
            nn.Parameter(torch.ones(channels)),
            nn.Parameter(torch.zeros(channels)),
        )
        self.offsets = nn.Parameter(torch.zeros(2, num_domains, channels))
        self.requires_grad_(affine)
        self.register_buffer('means', torch.zeros(num_domains, channels))
        self.register_buffer('variances', torch.ones(num_domains, channels))
        self.register_buffer('measured', torch.tensor(False))

    def forward(self, x: Tensor, domain: Tensor) -> Tensor:
        """Normalise each row of `x` (B, C, ...) as its domain does."""
        weights, biases = self.weight + self.offsets[0], self.bias + self.offsets[1]
        if self.training:
            present, rows = domain.unique_consecutive(return_counts=True)
            groups = zip(present.tolist(), x.split(rows.tolist()), strict=True)
            normalise = partial(
                F.batch_norm, training=True, momentum=self.momentum, eps=self.EPSILON
            )
            return torch.cat(
                [
                    normalise(g, self.means[d], self.variances[d], weights[d], biases[d])
                    for d, g in groups
                ]
            )
        scales = weights * (self.variances + self.EPSILON).rsqrt()
        shift, scale = (
            values.index_select(0, domain).view(-1, x.shape[1], *[1] * (x.ndim - 2)).to(x.dtype)
            for values in (biases - self.means * scales, scales)
        )
        return torch.addcmul(shift, x, scale)
