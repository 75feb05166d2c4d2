"""Decoding a stream of images for prediction, several at a time."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from mmda.datasets.cache import Entry
from mmda.datasets.image_files import UnreadableImage, picture_of
from mmda.datasets.images import ImageFormat, stack_images
from mmda.datasets.inputs import Source
from mmda.datasets.pictures import Picture
from mmda.datasets.views import Recall
from mmda.datasets.workers import sendable, worker_context

_IMAGES_IN_A_THREADS_TASK, _IMAGES_IN_A_PROCESSES_TASK = 4, 32


@dataclass
class Decoded:
    """Some images.

    Attributes:
        paths: The file of each, if it came from one.
        errors: Why each cannot be read, or None.
        omitted: Which pages, frames or bands of each were left out, or ''.
        features: The frozen prefix's output for each, if a run had cached it.
        pixels: The centre crops of the other readable ones, in one or more batches.
    """

    paths: list[str | None] = field(default_factory=list)
    errors: list[str | None] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)
    features: list[Tensor | None] = field(default_factory=list)
    pixels: list[Tensor] = field(default_factory=list)


def decode(
    images: Iterable[Source],
    image: ImageFormat,
    size: int,
    workers: int,
    recall: Recall | None = None,
) -> Iterator[Decoded]:
    """Decode what `recall` lacks, `size` images at a time, in `workers` processes or in threads."""
    chunks = _chunks(images, size)
    first = next(chunks, [])
    pool: Executor
    if workers and len(first) == size:  # fewer would not repay starting them
        pool = ProcessPoolExecutor(workers, worker_context(), torch.set_num_threads, (1,))
        task, task_size = _decode_to_send, _IMAGES_IN_A_PROCESSES_TASK
    else:
        pool = ThreadPoolExecutor(torch.get_num_threads())
        task, task_size = _decode, _IMAGES_IN_A_THREADS_TASK
    # Decoding ahead would take cores from a model on the CPU.
    ahead = 1 if workers or torch.cuda.is_available() else 0
    pending: deque[tuple[list[str | None], list[Entry | None], Iterator[Decoded]]] = deque()
    with pool:
        for chunk in itertools.chain([first], chunks):
            paths = [one if isinstance(one, str) else None for one in chunk]
            found: list[Entry | None] = recall(paths) if recall else [None] * len(chunk)
            rest = [one for one, entry in zip(chunk, found, strict=True) if not entry]
            pieces = pool.map(task, _chunks(rest, task_size), itertools.repeat(image))
            pending.append((paths, found, pieces))
            if len(pending) > ahead:
                yield _joined(*pending.popleft())
        yield from itertools.starmap(_joined, pending)


def _decode(images: list[Source], image: ImageFormat) -> Decoded:
    decoded, crops = Decoded(), []
    for one in images:
        error, omitted = None, ''
        try:
            if not isinstance(one, Picture):
                one = picture_of(one) if isinstance(one, Image.Image) else image.decode(one)
            crops.append(image.centre_crop(image.resized(one)))
            omitted = one.omitted
        except UnreadableImage as reason:
            error = str(reason)
        decoded.errors.append(error)
        decoded.omitted.append(omitted)
    decoded.pixels = [stack_images(crops)] if crops else []
    return decoded


def _decode_to_send(images: list[Source], image: ImageFormat) -> Decoded:
    return sendable(decoded := _decode(images, image), decoded.pixels)


def _joined(paths: list[str | None], found: list[Entry | None], rest: Iterable[Decoded]) -> Decoded:
    pieces = list(rest)
    whole = Decoded(paths, pixels=[batch for piece in pieces for batch in piece.pixels])
    remarks = (pair for piece in pieces for pair in zip(piece.errors, piece.omitted, strict=True))
    for entry in found:
        error, omitted = (None, entry.note) if entry else next(remarks)
        whole.errors.append(error)
        whole.omitted.append(omitted)
        whole.features.append(entry.tensor if entry else None)
    return whole


def _chunks(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    remaining = iter(items)
    while chunk := list(itertools.islice(remaining, size)):
        yield chunk
