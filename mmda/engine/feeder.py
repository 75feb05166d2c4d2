"""Feeding a model: batches on its device, past the frozen prefix where that is cached."""

import hashlib
import itertools
import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from mmda import hardware
from mmda.datasets import ImageFormat, ImageSet, TensorCache
from mmda.datasets.images import stack_images
from mmda.datasets.loading import PlainBatches, TrainingBatches
from mmda.datasets.sampler import DomainSampler
from mmda.datasets.views import Row, Viewer, prefix_name
from mmda.datasets.workers import Loader
from mmda.models import Backbone, DomainAdaptor
from mmda.structures import Batch


class Feeder:
    """Turns requests for images into batches for one model.

    Args:
        model: The model, on its device, with its final frozen weights.
        image: The resize and crop.
        cache: The cache on disk.
        images: How many files will be read again and again.
        views: How many fixed views each has; None if views never repeat.
        workers: The number of loader processes. Default: chosen from the hardware.
        on_unreadable: Told of the files that could not be read, with the reasons.
        on_omitted: Told of the files of which pages, frames or bands were left out.
    """

    def __init__(
        self,
        model: DomainAdaptor,
        image: ImageFormat,
        cache: TensorCache,
        images: int,
        views: int | None,
        workers: int | None = None,
        on_unreadable: Callable[[dict[str, str]], None] = lambda _: None,
        on_omitted: Callable[[dict[str, str]], None] = lambda _: None,
    ) -> None:
        self.model, self.on_unreadable, self.on_omitted = model, on_unreadable, on_omitted
        self.device = model.backbone.pixel_mean.device
        self.rows_per_pass = hardware.inference_rows(math.isqrt(math.prod(image.size)))
        self._cache = cache
        key = model.backbone.prefix_key() if views else None
        prefix = prefix_name(key, model.compute_dtype, self.device)
        size = views * self._bytes_of_a_row(prefix, image.size) if prefix and views else 0
        self.viewer = Viewer(image, cache, images, prefix, size)
        self._loader = Loader(
            self.viewer, hardware.loader_workers() if workers is None else workers
        )

    @property
    def caches_prefix(self) -> bool:
        """Whether batches come past the frozen prefix."""
        return self.viewer.prefix is not None

    def cached_share(self, images: ImageSet, domain: int = -1) -> float:
        """Return the share of a few images whose centre crop is cached past the prefix."""
        rows = PlainBatches(images, domain, self.viewer).rows(range(len(images)))
        return sum(self.viewer.cached(row) is not None for row in rows) / max(len(rows), 1)

    def batches(
        self,
        source: PlainBatches | TrainingBatches,
        requests: DomainSampler | Sequence[Sequence[int]],
        num_domains: int = 0,
    ) -> Generator[Batch]:
        """Yield the batch of each request; with `num_domains`, as a training batch."""
        ahead: Any
        asked: Any
        ahead, asked = itertools.tee(requests)
        loaded = self._loader.load(map(source.rows, ahead), len(requests), source.augmentations)
        with closing(loaded):
            for found, request in zip(loaded, asked, strict=True):
                views = source.mended(request, found)
                self.on_unreadable(views.unreadable)
                self.on_omitted(views.omitted)
                if rows := views.rows:
                    inputs = self._on_device(self.viewer.inputs(views, self._run_prefix))
                    own = sum(not row.for_teacher for row in rows)
                    batch = self._batch(inputs[:own], rows[:own], num_domains)
                    if own < len(rows):
                        view = self._batch(inputs[own:], rows[own:], num_domains)
                        batch = replace(batch, teacher_view=view)
                    yield batch

    def embed_text(self, texts: Sequence[str]) -> Tensor | None:
        """Return the backbone's `embed_text`, which is cached for the same list of texts."""
        backbone = self.model.backbone
        if not (texts and (key := backbone.text_key())):
            return backbone.embed_text(texts)
        name = hashlib.sha256(ascii((key, self.device.type, list(texts))).encode()).hexdigest()
        if entry := self._cache.get(f'text {name}'):
            return entry.tensor.to(self.device)
        with torch.random.fork_rng([]):  # building the tower must not show in what is drawn next
            vectors = backbone.embed_text(texts)
        if vectors is not None:
            self._cache.put(f'text {name}', vectors.cpu())
        return vectors

    def close(self) -> None:
        """End the workers that wait for the next pass."""
        self._loader.close()

    def _batch(self, inputs: Tensor, rows: list[Row], num_domains: int) -> Batch:
        facts = torch.tensor([(row.domain, row.label, row.image) for row in rows]).T.contiguous()
        counts = facts[0].bincount(minlength=num_domains).tolist() if num_domains else ()
        domain, label, index = (fact.clone().to(self.device, non_blocking=True) for fact in facts)
        return Batch(inputs, domain, label, index, tuple(counts), self.caches_prefix)

    def _on_device(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self.device, non_blocking=True)
        is_map = self.caches_prefix and inputs.ndim > 2
        return inputs.to(self.model.compute_dtype) if is_map else inputs

    def _bytes_of_a_row(self, prefix: str, size: tuple[int, int]) -> int:
        """Measure the prefix's output. A run on cached features need never run the backbone."""
        # One that trains is copied for inference now, before a step has changed or compiled it.
        trains = any(weight.requires_grad for weight in self.model.backbone.parameters())
        key = f'blank {prefix} {size}'
        if not trains and (entry := self._cache.get(key)):
            return entry.tensor.nbytes
        (row,) = self._one_pass(torch.zeros(1, 3, *size, dtype=torch.uint8))
        if not trains:
            self._cache.put(key, row)
        return row.nbytes

    def _run_prefix(self, pixels: Tensor) -> Tensor:
        chunks = pixels.split(self.rows_per_pass)
        return torch.cat([self._one_pass(self._padded(chunk))[: len(chunk)] for chunk in chunks])

    def _padded(self, pixels: Tensor) -> Tensor:
        """Fill a CPU pass: kernels round by batch size, which a cached value must not show."""
        missing = self.rows_per_pass - len(pixels) if self.device.type == 'cpu' else 0
        return stack_images([*pixels, *[pixels[0]] * missing]) if missing else pixels

    @torch.no_grad()
    def _one_pass(self, pixels: Tensor) -> Tensor:
        with self.model.autocast():
            output = self._frozen.prefix(self._frozen.normalise(pixels.to(self.device)))
        if output.ndim == 2:
            return output.float().cpu()
        if self.model.compute_dtype == torch.bfloat16:
            return output.bfloat16().cpu()
        largest = torch.finfo(torch.float16).max
        return output.clamp(-largest, largest).half().cpu()

    @cached_property
    def _frozen(self) -> Backbone:
        return self.model.backbone.for_inference()
