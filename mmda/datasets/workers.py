"""Reading batches in this process, or in workers that stay alive between passes."""

import atexit
import itertools
import multiprocessing.util
import os
import pickle
import shutil
import signal
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from multiprocessing.context import BaseContext
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mmda.datasets.augmentation import Augmentation
from mmda.datasets.views import Row, Viewer, Views
from mmda.errors import MmdaError

_SHARED_MEMORY = '/dev/shm'
_MOST_BATCHES_UNDER_WAY = 64
_BEFORE_QUEUES_CLOSE = 20  # multiprocessing closes them at priority 10


class Loader:
    """Reads one viewer's batches. Its workers end when it is closed or no longer referred to."""

    def __init__(self, viewer: Viewer, workers: int) -> None:
        self.viewer, self.workers = viewer, workers
        self._idle: _Workers | None = None

    def load(
        self, batches: Iterable[list[Row]], count: int, augmentations: Sequence[Augmentation] = ()
    ) -> Generator[Views]:
        """Yield the views of each of `count` batches."""
        batches = iter(batches)
        for done, rows in enumerate(batches):
            # Starting workers costs more than a batch, and asking them more than cached vectors.
            if self.workers and count - done > 1 and not self._at_hand(rows, augmentations):
                yield from self._in_workers(itertools.chain([rows], batches), augmentations)
            else:
                views = self.viewer.load(rows, augmentations)
                yield views.pin_memory() if torch.cuda.is_available() else views

    def close(self) -> None:
        """End the workers that wait for the next pass."""
        if self._idle:
            self._idle.close()
        self._idle = None

    def _at_hand(self, rows: list[Row], augmentations: Sequence[Augmentation]) -> bool:
        return all(self.viewer.pooled(row, augmentations) for row in rows)

    def _in_workers(
        self, batches: Iterator[list[Row]], augmentations: Sequence[Augmentation]
    ) -> Iterator[Views]:
        if augmentations:  # training, whose one pass lasts the phase
            with closing(_Workers(self.viewer, augmentations, self.workers)) as workers:
                yield from workers.load(batches)
            return
        workers, self._idle = self._idle or _Workers(self.viewer, (), self.workers), None
        try:
            yield from workers.load(batches)
        except BaseException:
            workers.close()
            raise
        self._idle = workers


def worker_context() -> BaseContext:
    """Fork in place of a fork server, which imports torch anew and runs the user's script again."""
    method = multiprocessing.get_start_method()
    return multiprocessing.get_context('fork' if method == 'forkserver' else method)


def sendable(value: Any, tensors: Iterable[Tensor | None]) -> Any:
    """Wrap a worker's result to go by pipe if shared memory is scarce, as it is in Docker."""
    size = sum(tensor.nbytes for tensor in tensors if tensor is not None)
    free = shutil.disk_usage(_SHARED_MEMORY).free if os.path.isdir(_SHARED_MEMORY) else None
    return _ByPipe(value) if free is not None and free < _MOST_BATCHES_UNDER_WAY * size else value


@dataclass
class _ByPipe:
    """Arrives as `value`. Only multiprocessing's own pickler moves tensors to shared memory."""

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (pickle.dumps(self.value),)


@dataclass
class _Reading(Dataset[Any]):
    viewer: Viewer
    augmentations: Sequence[Augmentation]

    def __getitem__(self, rows: list[Row]) -> Any:
        try:
            views = self.viewer.load(rows, self.augmentations)
        except MmdaError as error:
            return error  # raised here, it would be wrapped in the worker's traceback
        return sendable(views, (views.pixels, views.outputs))


class _Orders:
    """A sampler whose batches can be replaced between passes."""

    batches: Iterator[list[Row]] = iter(())

    def __iter__(self) -> Iterator[list[Row]]:
        return self.batches


class _Workers:
    def __init__(self, viewer: Viewer, augmentations: Sequence[Augmentation], count: int) -> None:
        self._orders = _Orders()
        self._loader: Any = DataLoader(
            _Reading(viewer, augmentations),
            batch_size=None,
            sampler=self._orders,
            num_workers=count,
            collate_fn=_unchanged,
            pin_memory=torch.cuda.is_available(),
            worker_init_fn=_ignore_stop_signals,
            multiprocessing_context=worker_context(),
            generator=torch.Generator(),  # leaves the global one alone
            persistent_workers=True,
        )
        # They ignore SIGTERM, so they must be told to end before Python's exit waits for them.
        self.close = multiprocessing.util.Finalize(
            self, _shut_down, (self._loader,), exitpriority=_BEFORE_QUEUES_CLOSE
        )
        atexit.register(self.close)

    def load(self, batches: Iterator[list[Row]]) -> Iterator[Views]:
        self._orders.batches = batches
        for views in self._loader:
            if isinstance(views, MmdaError):
                raise views
            yield views


def _shut_down(loader: Any) -> None:
    if loader._iterator is not None:
        loader._iterator._shutdown_workers()


def _unchanged(views: Any) -> Any:
    return views


def _ignore_stop_signals(worker: int) -> None:
    """Ctrl-C and schedulers signal every process; the main one must first finish its step."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
