"""Feeding a model: batches on its device, past the frozen prefix where that is cached."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor
from torch.utils.data import Dataset

from mmda import hardware
from mmda.datasets import ImageFormat, TensorCache
from mmda.datasets.images import stack_images
from mmda.datasets.loading import Delivery, Loaded, Requests, deliver
from mmda.datasets.views import Viewer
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
    ) -> None:
        self.model, self.cache, self.on_unreadable = model, cache, on_unreadable
        self.device = model.backbone.pixel_mean.device
        self.workers = hardware.loader_workers() if workers is None else workers
        self.rows_per_pass = hardware.inference_rows(image.crop)
        key = model.backbone.prefix_key() if views else None
        if key and views:
            blank = torch.zeros(1, 3, image.crop, image.crop, dtype=torch.uint8)
            one = self._compute_prefix(blank)
            fits = cache.fits(one.nbytes * images * views)
            key = f'{key} {model.compute_dtype} {self.device.type}' if fits else None
        keep_pixels = key is None and cache.fits(3 * image.resize**2 * images)
        self.viewer = Viewer(image, cache, keep_pixels, prefix_key=key)

    @property
    def caches_prefix(self) -> bool:
        """Whether batches come past the frozen prefix."""
        return self.viewer.prefix_key is not None

    def batches(
        self, source: Dataset[Delivery], requests: Requests, num_domains: int = 0
    ) -> Generator[Batch, None, None]:
        """Yield the batch of each request; with `num_domains`, as a training batch."""
        with closing(deliver(source, requests, self.workers)) as deliveries:
            for rows, teacher_rows, unreadable in deliveries:
                self.on_unreadable(unreadable)
                if len(rows.image):
                    view = self._batch(teacher_rows, num_domains) if teacher_rows else None
                    yield replace(self._batch(rows, num_domains), teacher_view=view)

    def _batch(self, rows: Loaded, num_domains: int) -> Batch:
        inputs = self._past_prefix(rows) if self.caches_prefix else rows.pixels
        assert inputs is not None
        counts = rows.domain.bincount(minlength=num_domains).tolist() if num_domains else ()
        inputs, domain, label, index = (
            tensor.to(self.device, non_blocking=True)
            for tensor in (inputs, rows.domain, rows.label, rows.image)
        )
        if self.caches_prefix and inputs.ndim > 2:
            inputs = inputs.to(self.model.compute_dtype)
        return Batch(inputs, domain, label, index, tuple(counts), self.caches_prefix)

    def _past_prefix(self, rows: Loaded) -> Tensor | None:
        if rows.pixels is None:
            return rows.cached
        chunks = rows.pixels.split(self.rows_per_pass)
        computed = torch.cat([self._compute_prefix(self._padded(c))[: len(c)] for c in chunks])
        for key, output in zip(rows.keys, computed, strict=True):
            self.cache.put(str(key), output)
        fresh, cached = iter(computed), iter(() if rows.cached is None else rows.cached)
        return stack_images([next(cached if hit else fresh) for hit in rows.is_cached.tolist()])

    def _padded(self, pixels: Tensor) -> Tensor:
        """Fill a CPU pass: kernels round by batch size, which a cached value must not show."""
        missing = self.rows_per_pass - len(pixels) if self.device.type == 'cpu' else 0
        return stack_images([*pixels, *[pixels[0]] * missing]) if missing else pixels

    @torch.no_grad()
    def _compute_prefix(self, pixels: Tensor) -> Tensor:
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
