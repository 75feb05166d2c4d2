"""Reading the views of a whole batch, in this process or in workers."""

import signal
import zlib
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mmda.datasets.image_set import ImageSet
from mmda.datasets.images import UnreadableImage, stack_images
from mmda.datasets.sampler import DomainSampler, Draw
from mmda.datasets.views import Augmentation, View, Viewer
from mmda.errors import MmdaError
from mmda.structures import UNLABELLED

_MOST_UNREADABLE_IN_A_ROW = 100

Requests = DomainSampler | Sequence[Sequence[int]]


class Loaded(NamedTuple):
    """The rows of a batch, as few tensors: each one costs a trip between processes.

    Attributes:
        domain: Each row's domain.
        image: Its position in that domain's images.
        label: Its label.
        pixels: The images of the rows that the cache could not serve, if any.
        keys: Where in the cache the prefix's output for each of those belongs.
        cached: The prefix's output for the other rows, if any.
        is_cached: Which rows those are.
    """

    domain: Tensor
    image: Tensor
    label: Tensor
    pixels: Tensor | None
    keys: list[str | None]
    cached: Tensor | None
    is_cached: Tensor


class Delivery(NamedTuple):
    """A batch, the teacher's view of it, and the files that could not be read, with reasons."""

    rows: Loaded
    teacher_rows: Loaded | None
    unreadable: dict[str, str]


@dataclass
class PlainBatches(Dataset[Delivery]):
    """Centre crops of one domain's images; unreadable ones are left out."""

    images: ImageSet
    domain: int
    viewer: Viewer

    def __getitem__(self, indices: Sequence[int]) -> Delivery:
        rows, unreadable = [], {}
        for index in indices:
            try:
                view = self.viewer.plain(self.images.path(index))
                rows.append((Draw(self.domain, index), UNLABELLED, view))
            except UnreadableImage as error:
                unreadable[self.images.path(index)] = str(error)
        return Delivery(_collate(rows), None, unreadable)


@dataclass
class TrainingBatches(Dataset[Delivery]):
    """Augmented rows. The next readable image of its domain stands in for an unreadable one.

    Attributes:
        domains: The training images of each domain, the target last.
        viewer: Makes the views.
        augment: The augmentation after the random crop.
        target_augment: Takes its place on target rows, if it has any steps.
        views: How many fixed views each image has, the centre crop first. None draws afresh.
        teacher_sees: 'source' or 'target', if the model has a teacher.
        student_sees: 'source', 'target' or 'all'.
        seed: Decides fresh augmentations.
    """

    domains: list[ImageSet]
    viewer: Viewer
    augment: Augmentation
    target_augment: Augmentation
    views: int | None
    teacher_sees: str | None
    student_sees: str
    seed: int

    def __getitem__(self, draws: Sequence[Draw]) -> Delivery:
        unreadable: dict[str, str] = {}
        student, teacher = [], []
        for draw in draws:
            side = 'target' if draw.domain == len(self.domains) - 1 else 'source'
            if self.student_sees in (side, 'all'):
                strong = side == 'target' and bool(self.target_augment.steps)
                student.append(self._row(draw, strong, 'student', unreadable))
            if self.teacher_sees == side:
                teacher.append(self._row(draw, False, 'teacher', unreadable))
        return Delivery(_collate(student), _collate(teacher) if teacher else None, unreadable)

    def _row(
        self, draw: Draw, strong: bool, reader: str, unreadable: dict[str, str]
    ) -> tuple[Draw, int, View]:
        images = self.domains[draw.domain]
        for offset in range(min(len(images), _MOST_UNREADABLE_IN_A_ROW)):
            index = (draw.image + offset) % len(images)
            try:
                view = self._view(images.path(index), draw, strong, reader)
                return draw._replace(image=index), int(images.labels[index]), view
            except UnreadableImage as error:
                unreadable[images.path(index)] = str(error)
        path, reason = unreadable.popitem()
        raise MmdaError(f"Cannot read the images of '{images.name}', such as {path}: {reason}.")

    def _view(self, path: str, draw: Draw, strong: bool, reader: str) -> View:
        augmentation = self.target_augment if strong else self.augment
        if self.views is None:
            seed = zlib.crc32(repr((self.seed, *draw, reader)).encode())
            return self.viewer.fresh(path, augmentation, seed)
        turn = draw.epoch + draw.image + (reader == 'teacher')
        number = 1 + turn % max(self.views - 1, 1) if strong else turn % self.views
        return self.viewer.fixed(path, augmentation, number) if number else self.viewer.plain(path)


def _collate(rows: list[tuple[Draw, int, View]]) -> Loaded:
    facts = [(draw.domain, draw.image, label, view.past_prefix) for draw, label, view in rows]
    domain, index, label, is_cached = torch.tensor(facts, dtype=torch.long).view(-1, 4).T.clone()
    fresh = [view for _, _, view in rows if not view.past_prefix]
    cached = [view.value for _, _, view in rows if view.past_prefix]
    return Loaded(
        domain.contiguous(),
        index.contiguous(),
        label.contiguous(),
        pixels=stack_images([view.value for view in fresh]) if fresh else None,
        keys=[view.key for view in fresh],
        cached=stack_images(cached) if cached else None,
        is_cached=is_cached.bool(),
    )


@dataclass
class _Guarded(Dataset[Any]):
    """Hands a user's error over as a value: a worker would wrap it in its traceback."""

    batches: Dataset[Delivery]

    def __getitem__(self, request: Any) -> Delivery | MmdaError:
        try:
            return self.batches[request]
        except MmdaError as error:
            return error


def deliver(
    batches: Dataset[Delivery], requests: Requests, workers: int
) -> Generator[Delivery, None, None]:
    """Yield `batches[request]` for each request. Close the generator to end its workers."""
    workers = min(workers, max(len(requests) - 1, 0))  # starting one costs more than a batch
    loader: Any = DataLoader(
        _Guarded(batches),
        batch_size=None,
        sampler=requests,
        num_workers=workers,
        collate_fn=_unchanged,
        pin_memory=torch.cuda.is_available(),
        worker_init_fn=_ignore_stop_signals,
        generator=torch.Generator(),  # leaves the global one alone
    )
    deliveries = iter(loader)
    try:
        for delivery in deliveries:
            if isinstance(delivery, MmdaError):
                raise delivery
            yield delivery
    finally:
        if workers:
            deliveries._shutdown_workers()


def _unchanged(delivery: Any) -> Any:
    return delivery


def _ignore_stop_signals(worker: int) -> None:
    """Ctrl-C and schedulers signal every process; the main one must first finish its step."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
