"""Passing over a ResNet's large maps as seldom as can be."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmda.models.tuning.convolution import convolve

_FIRST_SMALL_STAGE, _VALUES_AT_ONCE = 3, 8 * 3 * 224**2


def early_stages_in_pieces(
    run: Callable[[Tensor, Tensor | None, range], Tensor],
    x: Tensor,
    domain: Tensor | None,
    stages: range,
) -> Tensor:
    """Return `run(x, domain, stages)`, for a network whose rows are independent."""
    early = range(stages.start, min(stages.stop, _FIRST_SMALL_STAGE))
    if early and x.is_cpu and not torch.compiler.is_compiling():
        # The early stages' large maps stay in a CPU's cache only for a few rows at a time.
        rows = max(_VALUES_AT_ONCE // x[0].numel(), 1)
        pieces = x.split(rows)
        domains = [None] * len(pieces) if domain is None else domain.split(rows)
        x = torch.cat([run(*piece, early) for piece in zip(pieces, domains, strict=True)])
        stages = stages[len(early) :]
    return run(x, domain, stages)


def gated_end(
    conv: nn.Conv2d,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    gate: Callable[[Tensor], Tensor],
    shortcut: Tensor,
) -> Tensor:
    """End a bottleneck block, passing as few times as can be over its wide output."""
    # Pooling commutes with a 1x1 convolution, so pool its four times narrower input.
    scales = gate(F.linear(x.mean((2, 3)), weight.flatten(1), bias))
    trains_eagerly = torch.is_grad_enabled() and not torch.compiler.is_compiling()
    if trains_eagerly and x.is_cpu and x.shape[2] * x.shape[3] > 2 * x.shape[1]:
        # With more pixels than channels, a gated copy of the weights for each row is the smaller.
        pixels, kept = (maps.permute(0, 2, 3, 1).flatten(1, 2) for maps in (x, shortcut))
        branch = torch.baddbmm(
            (bias * scales)[:, None], pixels, weight.flatten(1).T * scales[:, None]
        )
        return branch.add_(kept).relu_().unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)
    branch, scales = convolve(conv, x, weight, bias), scales[:, :, None, None]
    if torch.is_grad_enabled():
        return (branch * scales).add_(shortcut).relu_()
    return torch.addcmul(shortcut, branch, scales, out=branch).relu_()
