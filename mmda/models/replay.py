"""Replaying a backbone's passes from CUDA graphs.

A ResNet's step launches many short kernels, each through Python; a graph launches them at once.
`torch.cuda.make_graphed_callables` hands out gradients that its next replay overwrites, which would
break accumulation.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from mmda.errors import MmdaError

_WARM_UP_PASSES = 2


class Replayed:
    """Stands in for `function`, recording it once for each input shape and set of trained weights.

    Args:
        function: Takes tensors to one tensor, without writing state or waiting for the GPU.
        weights: All the weights that it uses.
    """

    def __init__(self, function: Callable[..., Tensor], weights: Iterable[Tensor]) -> None:
        self._function, self._weights = function, list(weights)
        self._recordings: dict[tuple[Any, ...], _Recording] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        trained = [w for w in self._weights if w.requires_grad and torch.is_grad_enabled()]
        key = (*(tensor.shape for tensor in inputs), *map(id, trained))
        if key not in self._recordings:
            self._recordings[key] = _Recording(self._function, inputs, trained)
        return _Replay.apply(self._recordings[key], inputs, *trained)


class _Recording:
    def __init__(
        self, function: Callable[..., Tensor], inputs: tuple[Tensor, ...], trained: list[Tensor]
    ) -> None:
        self.inputs = [tensor.clone() for tensor in inputs]
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        self.awaits: object = None

        def gradients(output: Tensor) -> tuple[Tensor, ...]:
            return torch.autograd.grad(output, trained, self.upstream) if trained else ()

        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_PASSES):  # compiling and cuDNN's search cannot be recorded
                output = function(*self.inputs)
                self.upstream = torch.zeros_like(output)
                gradients(output)
                del output
        record = partial(torch.cuda.graph, stream=stream, capture_error_mode='thread_local')
        with record(self.forward):
            output = function(*self.inputs)
        if trained:
            with record(self.backward, pool=self.forward.pool()):
                self.gradients = gradients(output)
        self.output = output.detach()


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recording: _Recording, inputs: tuple[Tensor, ...], *_: Tensor) -> Tensor:
        for recorded, tensor in zip(recording.inputs, inputs, strict=True):
            recorded.copy_(tensor)
        recording.forward.replay()
        ctx.recording = recording
        ctx.turn = recording.awaits = object()
        return recording.output.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        recording = ctx.recording
        if recording.awaits is not ctx.turn:  # the activations have been overwritten
            raise MmdaError(
                'With CUDA graphs, a pass of the backbone allows one backward pass, before the '
                'next. Set cuda_graphs=False for a method that needs more.'
            )
        recording.awaits = None
        recording.upstream.copy_(upstream)
        recording.backward.replay()
        return None, None, *torch._foreach_mul(recording.gradients, 1.0)  # copies, in few kernels
