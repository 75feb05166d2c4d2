"""A convolution whose weight gradient is quick on CPUs without AVX-512."""

from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# oneDNN's AVX2 kernel for this gradient runs at half the speed of a matrix product.
_KERNEL_IS_SLOW = torch.backends.cpu.get_cpu_capability() == 'AVX2'
_FEWEST_CHANNELS = 8  # below this, the products are too thin to gain


def convolve(conv: nn.Conv2d, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Apply a plain (undilated, ungrouped) `conv` to `x`, with this weight and a frozen bias."""
    trains_on_cpu = weight.requires_grad and x.is_cpu and not torch.is_autocast_enabled('cpu')
    if (
        _KERNEL_IS_SLOW
        and trains_on_cpu
        and conv.in_channels >= _FEWEST_CHANNELS
        and not bias.requires_grad
    ):
        return ByProducts.apply(x, weight, bias, conv.stride[0], conv.padding[0])
    return F.conv2d(x, weight, bias, conv.stride, conv.padding)


class ByProducts(torch.autograd.Function):
    """`conv2d`, with the weight's gradient as one matrix product for each tap of the kernel."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: int
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry = stride, padding
        return F.conv2d(x, weight, bias, stride, padding)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (stride, padding) = ctx.saved_tensors, ctx.geometry
        to_input = None
        if ctx.needs_input_grad[0]:
            # nn.grad.conv2d_input would forget that x is channels-last.
            geometry = [stride] * 2, [padding] * 2, [1, 1], False, [0, 0], 1
            wanted = [True, False, False]
            to_input = torch.ops.aten.convolution_backward(
                gradient, x, weight, None, *geometry, wanted
            )[0]
        size = weight.shape[2]
        pixels = x.permute(0, 2, 3, 1)
        pixels = F.pad(pixels, (0, 0, *[padding] * 4)) if padding else pixels
        windows = pixels.unfold(1, size, stride).unfold(2, size, stride)
        rows = gradient.permute(0, 2, 3, 1).flatten(0, 2).T
        taps = [rows @ windows[..., i, j].flatten(0, 2) for i, j in product(range(size), repeat=2)]
        return (
            to_input,
            torch.stack(taps, 1).unflatten(1, (size, size)).permute(0, 3, 1, 2),
            None,
            None,
            None,
        )
