"""The many forms in which a caller can hand over images."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from mmda.datasets.folders import walk_images
from mmda.errors import MmdaError

_CHANNELS = (1, 3, 4)


def each_image(images: Any) -> Iterator[str | Image.Image]:
    """Yield a path or a Pillow image for each image in `images`, as lazily as it allows."""
    if isinstance(images, str | bytes | os.PathLike):
        path = os.fsdecode(images)
        yield from walk_images(path, {}) if os.path.isdir(path) else [path]
    elif isinstance(images, Image.Image):
        yield images
    elif isinstance(images, np.ndarray | Tensor) and images.ndim < 4 and _is_numeric(images):
        yield _from_array(images)
    elif isinstance(images, Iterable):
        for item in images:
            yield from each_image(item)
    else:
        raise MmdaError(f'Expected a path, a Pillow image, an array or a tensor, not {images!r}.')


def _is_numeric(array: np.ndarray | Tensor) -> bool:
    return isinstance(array, Tensor) or array.dtype.kind in 'buif'


def _from_array(array: np.ndarray | Tensor) -> Image.Image:
    """Read (H, W), (H, W, C) or (C, H, W); where both fit, a tensor has its channels first."""
    is_tensor = isinstance(array, Tensor)
    if isinstance(array, Tensor):
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or not (array.shape[0] in _CHANNELS or array.shape[2] in _CHANNELS):
        raise MmdaError(f'An image has shape (H, W), (H, W, C) or (C, H, W), not {array.shape}.')
    if array.shape[2] not in _CHANNELS or (is_tensor and array.shape[0] in _CHANNELS):
        array = array.transpose(1, 2, 0)
    white = {'f': 1, 'b': 1}.get(array.dtype.kind, 65535 if array.dtype == np.uint16 else 255)
    if not (array.min() >= 0 and array.max() <= white * 1.001):
        raise MmdaError(
            f'Pixels of type {array.dtype} must lie from 0 to {white}, not from {array.min():g} '
            f'to {array.max():g}. Pass images as they are; the model normalises them.'
        )
    pixels = (array * (255 / white)).round().astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
