"""Turning a float ONNX file into an int8 one that gives the same answers."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from mmda import console
from mmda.errors import MmdaError

LEAST_AGREEMENT, MOST_SHIFT = 0.97, 0.05
# The first convolutions are few and narrow, and suffer most from rounding.
_FLOAT_SHARES = {
    0: 'every convolution',
    1 / 8: 'all but its first convolutions',
    1 / 2: 'its second half',
}
_LAYERS = ('Conv', 'Gemm', 'MatMul')
_FEWEST_WEIGHTS = 512  # a smaller tensor is not worth its scales


class Agreement(NamedTuple):
    """How close two models' answers are.

    Attributes:
        labels: The share of images that both give the same class.
        shift: The mean share of an image's probability that moves to other classes.
    """

    labels: float
    shift: float

    @classmethod
    def between(cls, first: np.ndarray, second: np.ndarray) -> Agreement:
        """Compare two (N, K) arrays of probabilities."""
        same = first.argmax(1) == second.argmax(1)
        return cls(float(same.mean()), float(np.abs(first - second).sum(1).mean() / 2))

    @property
    def good(self) -> bool:
        """Whether one model can stand in for the other."""
        return self.labels >= LEAST_AGREEMENT and self.shift <= MOST_SHIFT

    def __str__(self) -> str:
        return f'{self.labels:.1%} of labels agree, and probabilities shift by {self.shift:.3f}'


def quantise(source: Path, result: Path, calibration: np.ndarray, trial: np.ndarray) -> str:
    """Write the fastest int8 form of `source` that agrees with it, and say what it is.

    Args:
        source: The float model.
        result: The file to write, in a scratch folder.
        calibration: uint8 images (N, H, W, 3) that give the range of each activation; may be none.
        trial: Other images, on which the two must agree.
    """
    expected, float_seconds = _run(source, trial)
    paths = source, result
    ways: dict[str, Callable[[], None]] = {}
    if len(calibration) and _is_convolutional(source):
        for share, where in _FLOAT_SHARES.items():
            ways[f'int8 arithmetic in {where}'] = partial(_convolutions, *paths, calibration, share)
    elif len(calibration):
        ways['int8 arithmetic in its linear layers'] = partial(_products, *paths, False)
        ways['int8 arithmetic in most linear layers'] = partial(_products, *paths, True)
    ways['int8 weights and float arithmetic'] = partial(_weights_only, *paths)
    for name, write in ways.items():
        _remove_data(result)
        with _quiet():
            write()
        found, seconds = _run(result, trial)
        if (agreement := Agreement.between(expected, found)).good:
            return (
                f'It has {name}: {agreement}. Here an image takes {1000 * seconds:.1f} ms, '
                f'against {1000 * float_seconds:.1f} ms in float.'
            )
        console.say(f'Not close enough with {name}: {agreement}.')
    raise MmdaError(
        f'This model does not bear int8, so nothing was written: {LEAST_AGREEMENT:.0%} of labels '
        f'must agree, with a shift of at most {MOST_SHIFT}. Export it without --int8.'
    )


def _run(path: Path, images: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the probabilities, and the median time for one image."""
    session = onnxruntime.InferenceSession(path, providers=['CPUExecutionProvider'])
    rows, seconds = [], []
    for image in console.progress(images, desc='checking', unit='image'):
        start = time.perf_counter()
        rows.append(session.run(None, {'images': image[None]})[0][0])
        seconds.append(time.perf_counter() - start)
    return np.stack(rows), float(np.median(seconds))


def _is_convolutional(path: Path) -> bool:
    kinds = [node.op_type for node in onnx.load(path, load_external_data=False).graph.node]
    return kinds.count('Conv') > kinds.count('MatMul')


class _Images(quantization.CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self._images = iter(images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({'images': image[None]} for image in self._images), None)


def _convolutions(source: Path, result: Path, calibration: np.ndarray, float_share: float) -> None:
    """Keep feature maps in int8 from one convolution to the next, after the first `float_share`."""
    graph = onnx.load(source, load_external_data=False).graph
    maps = {value.name for value in graph.value_info if len(value.type.tensor_type.shape.dim) == 4}
    places = [n for n, node in enumerate(graph.node) if node.op_type == 'Conv']
    nodes = graph.node[places[int(float_share * len(places))] :]
    quantization.quantize_static(
        source,
        result,
        _Images(calibration),
        op_types_to_quantize=['Conv', 'Add', 'Relu', 'Clip', 'MaxPool'],
        nodes_to_quantize=[node.name for node in nodes if node.output[0] in maps],
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,  # with 8-bit weights, sums overflow on CPUs without VNNI
        use_external_data_format=True,
        extra_options=dict(CalibMovingAverage=True, CalibMovingAverageConstant=0.1),
    )


def _products(source: Path, result: Path, spare_narrowing: bool) -> None:
    """Scale each linear layer's input as it comes: a transformer's ranges vary too much to fix.

    The layer that narrows a block's MLP again meets the largest outliers, and can be spared.
    """
    graph = onnx.load(source, load_external_data=False).graph
    narrowing = {t.name for t in graph.initializer if len(t.dims) == 2 and t.dims[0] > t.dims[1]}
    spared = [node.name for node in graph.node if spare_narrowing and narrowing & {*node.input}]
    last = _last_layer(graph).name
    quantization.quantize_dynamic(
        source,
        result,
        op_types_to_quantize=['MatMul'],
        nodes_to_exclude=[*spared, last, f'{last}_MatMul'],  # onnxruntime's name for a Gemm
        per_channel=True,
        reduce_range=True,
        use_external_data_format=True,
    )
    if spared:
        _weights_only(result, result)


def _weights_only(source: Path, result: Path) -> None:
    """Store weights in int8, with a scale for each output channel; loading restores floats."""
    model = onnx.load(source)
    _remove_data(result)
    graph, make = model.graph, onnx.helper.make_node
    output_axes = {
        node.input[1]: -1 if node.op_type == 'MatMul' else 0
        for node in graph.node
        if node.op_type in _LAYERS
    }
    del output_axes[_last_layer(graph).input[1]]
    for tensor in [t for t in graph.initializer if t.name in output_axes]:
        name, weight = tensor.name, onnx.numpy_helper.to_array(tensor)
        if weight.size < _FEWEST_WEIGHTS:
            continue
        others = tuple(np.delete(np.arange(weight.ndim), output_axes[name]))
        scale = np.abs(weight).max(others, keepdims=True).clip(min=1e-12) / 127
        steps = (weight / scale).round().astype(np.int8)
        tensor.CopyFrom(onnx.numpy_helper.from_array(steps, f'{name}.int8'))
        graph.initializer.append(onnx.numpy_helper.from_array(scale, f'{name}.scale'))
        graph.node.insert(0, make('Mul', [f'{name}.steps', f'{name}.scale'], [name]))
        cast = make('Cast', [f'{name}.int8'], [f'{name}.steps'], to=onnx.TensorProto.FLOAT)
        graph.node.insert(0, cast)
    onnx.save(model, result, save_as_external_data=True, location=f'{result.name}.data')


def _last_layer(graph: onnx.GraphProto) -> onnx.NodeProto:
    """Return the layer that gives the scores. It is small and sensitive, so it stays in float."""
    return [node for node in graph.node if node.op_type in _LAYERS][-1]


def _remove_data(path: Path) -> None:
    """Delete a scratch model's weights, which onnx would append to."""
    path.with_name(f'{path.name}.data').unlink(missing_ok=True)


@contextmanager
def _quiet() -> Iterator[None]:
    """onnxruntime logs advice for its own users on the root logger."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
