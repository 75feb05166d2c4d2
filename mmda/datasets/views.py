"""Turning files into what the model sees of them. All use of the cache is here."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from mmda.datasets.augmentation import Augmentation, seeded
from mmda.datasets.cache import Entry, TensorCache
from mmda.datasets.image_files import MAX_BYTES, UnreadableImage, file_size, open_image
from mmda.datasets.images import ImageFormat, stack_images
from mmda.structures import UNLABELLED

# Part of every key: raise it when a cached value would change, to retire old entries.
_CACHE_VERSION = 3
_SMALLEST_FILE_WORTH_CACHING = 4096  # a smaller one decodes faster than the cache answers
_MOST_BYTES_IN_MEMORY, _BYTES_PER_ENTRY = 2**28, 1024
_FEWEST_FILES_WORTH_RECALLING = 32  # fewer are computed sooner than a backbone is hashed


class Row(NamedTuple):
    """One row of a batch that is yet to be read.

    Attributes:
        path: The file.
        domain: Its domain.
        image: Its position in that domain's images.
        label: The label to train with.
        augmentation: Which one follows a random crop. None takes the ten-crop `number`.
        number: With an augmentation, a fixed view's number or a fresh view's seed.
        fresh: Whether this view will never be asked for again.
        for_teacher: Whether the row is the teacher's. Such rows come last.
    """

    path: str
    domain: int = 0
    image: int = 0
    label: int = UNLABELLED
    augmentation: int | None = None
    number: int = 0
    fresh: bool = False
    for_teacher: bool = False


@dataclass
class Views:
    """What was read of some rows, as few tensors: each one costs a trip between processes.

    Attributes:
        rows: The rows that could be read.
        keys: For each, None if the cache had its output, else where that belongs.
        pixels: The images of the rows that have a key, if any.
        outputs: The prefix's output for the other rows, if any.
        unreadable: The files that could not be read, with the reasons.
        omitted: The files of which pages, frames or bands were left out, with what was.
    """

    rows: list[Row] = field(default_factory=list)
    keys: list[str | None] = field(default_factory=list)
    pixels: Tensor | None = None
    outputs: Tensor | None = None
    unreadable: dict[str, str] = field(default_factory=dict)
    omitted: dict[str, str] = field(default_factory=dict)

    def pin_memory(self) -> Views:
        """Return them in memory that a GPU reads sooner."""
        pixels, outputs = (t if t is None else t.pin_memory() for t in (self.pixels, self.outputs))
        return replace(self, pixels=pixels, outputs=outputs)


class Viewer:
    """Makes views of files. It caches the frozen prefix's outputs, or else resized images.

    Args:
        image: The resize and crop.
        cache: Where to keep them.
        images: How many files will be read again and again.
        prefix: The `prefix_name` of the frozen prefix, if views repeat.
        output_bytes: The size of its outputs for all views of one file.
    """

    def __init__(
        self,
        image: ImageFormat,
        cache: TensorCache,
        images: int = 1,
        prefix: str | None = None,
        output_bytes: int = 0,
    ) -> None:
        self.image, self.cache = image, cache
        self.prefix = prefix if cache.fits(output_bytes * images) else None
        pixel_bytes = 3 * image.frame[0] * image.frame[1]
        self._keeps_pixels = self.prefix is None and cache.fits(pixel_bytes * images)
        self.memory = _MOST_BYTES_IN_MEMORY
        self._formats: dict[int, tuple[ImageFormat, str]] = {}
        self._in_memory: dict[tuple[object, ...], Entry] = {}
        self._last_read: tuple[tuple[str, int], Entry] | None = None

    def load(self, rows: Sequence[Row], augmentations: Sequence[Augmentation] = ()) -> Views:
        """Read each row: the prefix's output if the cache has it, else pixels."""
        views = Views()
        pixels: list[Tensor] = []
        outputs: list[Tensor] = []
        for row in rows:
            try:
                key, found = self._look_up(row, augmentations) if self.prefix else ('', None)
                entry = found or self._crop(row, augmentations)
            except UnreadableImage as error:
                views.unreadable[row.path] = str(error)
                continue
            (outputs if found else pixels).append(entry.tensor)
            views.rows.append(row)
            views.keys.append(None if found else key)
            if entry.note:
                views.omitted[row.path] = entry.note
        self._last_read = None
        views.pixels, views.outputs = (stack_images(t) if t else None for t in (pixels, outputs))
        return views

    def inputs(self, views: Views, run_prefix: Callable[[Tensor], Tensor]) -> Tensor:
        """Return the model's input for each row, first computing and caching what is missing."""
        if self.prefix is None or views.pixels is None:
            inputs = views.outputs if views.pixels is None else views.pixels
            assert inputs is not None
            return inputs
        computed = iter(run_prefix(views.pixels))
        cached = iter(() if views.outputs is None else views.outputs)
        outputs = [next(cached if key is None else computed) for key in views.keys]
        for row, key, output in zip(views.rows, views.keys, outputs, strict=True):
            if key is not None:
                self.cache.put(key, output, views.omitted.get(row.path, ''))
        return stack_images(outputs)

    def cached(self, row: Row, augmentations: Sequence[Augmentation] = ()) -> Entry | None:
        """Return the prefix's output for a row if the cache has it, without reading the file."""
        if self.prefix is None:
            return None
        known = self._memo(row) in self._in_memory or self.cache.known_digest(row.path)
        return self._look_up(row, augmentations)[1] if known else None

    def pooled(self, row: Row, augmentations: Sequence[Augmentation] = ()) -> Entry | None:
        """Return what is `cached` if it is a vector."""
        found = self.cached(row, augmentations)
        return found if found and found.tensor.ndim == 1 else None

    def _look_up(self, row: Row, augmentations: Sequence[Augmentation]) -> tuple[str, Entry | None]:
        if found := self._in_memory.get(self._memo(row)):
            return '', found
        steps = None if row.augmentation is None else augmentations[row.augmentation].cfg
        key = self._key(row, self.prefix, row.number, steps)
        if found := self.cache.get(key):
            # A step on pooled features is quicker than fetching them from disk.
            size = found.tensor.nbytes + _BYTES_PER_ENTRY
            if len(self._in_memory) * size < self.memory:
                self._in_memory[self._memo(row)] = found
        return key, found

    def _crop(self, row: Row, augmentations: Sequence[Augmentation]) -> Entry:
        if not self._last_read or self._last_read[0] != (row.path, row.domain):
            self._last_read = (row.path, row.domain), self._resized(row)
        pixels, note = self._last_read[1]
        if row.augmentation is None:
            return Entry(self.image.ten_crop(pixels, row.number), note)
        self._last_read = None  # a transform may work in place
        # Only the file's contents and the number decide a fixed view, so that runs can share it.
        with seeded(row.number + (0 if row.fresh else int(self._digest(row.path)[:15], 16))):
            return Entry(augmentations[row.augmentation](self.image.random_crop(pixels)), note)

    def _resized(self, row: Row) -> Entry:
        kept = self._keeps_pixels and file_size(row.path) >= _SMALLEST_FILE_WORTH_CACHING
        key = self._key(row) if kept else None
        if key and (found := self.cache.get(key)):
            return found
        image = self._format(row.domain)[0]
        picture = image.decode(row.path)
        entry = Entry(image.resized(picture), picture.omitted)
        if key:
            self.cache.put(key, *entry)
        return entry

    def _key(self, row: Row, *facts: object) -> str:
        text = repr((_CACHE_VERSION, self._digest(row.path), self._format(row.domain)[1], facts))
        return hashlib.sha256(text.encode()).hexdigest()[:40]

    def _format(self, domain: int) -> tuple[ImageFormat, str]:
        if domain not in self._formats:
            self._formats[domain] = (image := self.image.of_domain(domain)), repr(image)
        return self._formats[domain]

    def _digest(self, path: str) -> str:
        if known := self.cache.known_digest(path):
            return known
        if file_size(path) > MAX_BYTES:
            open_image(path)  # refuses it before it is read
        try:
            return self.cache.digest(path)
        except OSError as error:
            raise UnreadableImage(error.strerror) from error

    @staticmethod
    def _memo(row: Row) -> tuple[object, ...]:
        return row.path, row.domain, row.augmentation, row.number


class Recall:
    """Finds the pooled features that a run has cached. It reads no image and stores nothing.

    Args:
        image: The format of the images' domain.
        prefix: Gives the `prefix_name`. That takes a while, so it is asked only if it may pay.
    """

    def __init__(self, image: ImageFormat, prefix: Callable[[], str | None]) -> None:
        self._image, self._prefix, self._files = image, prefix, 0
        self._cache: TensorCache | None = None
        self._viewer: Viewer | None = None

    def __call__(self, paths: Sequence[str | None]) -> list[Entry | None]:
        """Return the features of each file's centre crop, where the cache has them."""
        self._files += len(files := list(filter(None, paths)))
        if self._viewer is None and self._files >= _FEWEST_FILES_WORTH_RECALLING:
            self._cache = self._cache or TensorCache.existing()
            if any(map(self._cache.known_digest, files)):
                self._viewer = Viewer(self._image, self._cache, prefix=self._prefix())
                self._viewer.memory = 0  # each file comes once
        viewer = self._viewer
        return [viewer.pooled(Row(path)) if viewer and path else None for path in paths]


def prefix_name(key: str | None, dtype: torch.dtype, device: torch.device) -> str | None:
    """Name a prefix by its backbone's `prefix_key`, and by the arithmetic that rounds it."""
    return key and f'{key} {dtype} {device.type}'
