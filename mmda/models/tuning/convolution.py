"""Choosing the quickest way to convolve. Only float32 on a CPU with AVX2 needs more than torch."""

from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmda.models.tuning import winograd

# oneDNN's AVX2 kernels have no Winograd, and find a weight's gradient at half the possible speed.
_KERNELS_ARE_SLOW = torch.backends.cpu.get_cpu_capability() == 'AVX2'
_FEWEST_CHANNELS = 8  # below this, the products are too thin to gain


def convolve(conv: nn.Conv2d, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Apply a plain (undilated, ungrouped) `conv` to `x`, with this weight and a frozen bias."""
    plain_cpu = x.is_cpu and not (torch.is_autocast_enabled('cpu') or torch.compiler.is_compiling())
    if _KERNELS_ARE_SLOW and plain_cpu and not bias.requires_grad:
        folded_for_good = weight is conv.weight and not x.requires_grad
        if winograd.pays(conv, x, kernel_is_kept=folded_for_good):
            if not folded_for_good:
                return winograd.Winograd.apply(x, weight, bias)
            if 'kernel_points' not in vars(conv):
                vars(conv)['kernel_points'] = winograd.kernel_points(weight)
            return winograd.convolve_points(x, vars(conv)['kernel_points'], bias)
        if weight.requires_grad and conv.in_channels >= _FEWEST_CHANNELS:
            return TapwiseConvolution.apply(x, weight, bias, conv.stride[0], conv.padding[0])
    return convolve_directly(conv, x, weight, bias)


def convolve_directly(conv: nn.Conv2d, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Apply `conv` to `x` with this weight and bias, by torch's own kernel."""
    # A stride across one column changes nothing, but oneDNN's bfloat16 kernel then leaves some of
    # the weight's gradient unwritten.
    stride = conv.stride if x.shape[3] > 1 else (conv.stride[0], 1)
    return F.conv2d(x, weight, bias, stride, conv.padding)


class TapwiseConvolution(torch.autograd.Function):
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
