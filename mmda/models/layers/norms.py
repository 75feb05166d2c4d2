"""Batch normalisation that is frozen, and so folds away, or is kept for each domain."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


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
        return F.conv2d(x, *weights, conv.stride, conv.padding, conv.dilation)  # type: ignore[arg-type]
    return norm(conv(x), domain) if isinstance(norm, DomainBatchNorm) else norm(conv(x))


class DomainBatchNorm(nn.Module):
    """Batch normalisation with statistics and affine parameters for each domain (DSBN)."""

    def __init__(self, channels: int, num_domains: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels) for _ in range(num_domains))

    def forward(self, x: Tensor, domain: Tensor) -> Tensor:
        """Normalise each row of `x` (B, C, H, W) as its domain does."""
        if self.training:
            present, rows = domain.unique_consecutive(return_counts=True)
            groups = zip(present.tolist(), x.split(rows.tolist()), strict=True)
            return torch.cat([self.norms[number](group) for number, group in groups])
        weight, bias, mean, variance = (
            torch.stack([getattr(norm, name) for norm in self.norms])[domain, :, None, None]
            for name in ('weight', 'bias', 'running_mean', 'running_var')
        )
        scale = weight * (variance + self.norms[0].eps).rsqrt()
        return torch.addcmul((bias - mean * scale).to(x.dtype), x, scale.to(x.dtype))
