"""A bounded cache on disk for decoded images and the outputs of a frozen prefix."""

import hashlib
import os
import sqlite3
from contextlib import suppress
from pathlib import Path

import diskcache
import platformdirs
import safetensors.torch
from torch import Tensor

from mmda.errors import MmdaError

_DISK_TROUBLE = (OSError, sqlite3.Error, diskcache.Timeout)


class TensorCache:
    """Tensors keyed by the contents of an image file, shared between runs and processes.

    A cache only saves time: a missing or damaged entry is computed again, to the same value.

    Args:
        folder: Default: `$MMDA_CACHE`, else the user's cache folder.
        gigabytes: The bound, past which the oldest entries go. 0 turns the cache off.
    """

    def __init__(self, folder: str | None = None, gigabytes: float = 20) -> None:
        home = folder or os.environ.get('MMDA_CACHE') or platformdirs.user_cache_dir('mmda')
        self.limit = int(gigabytes * 1e9)
        self._store = None
        try:
            if self.limit:
                self._store = diskcache.Cache(Path(home, 'tensors'), size_limit=self.limit)
        except _DISK_TROUBLE as error:
            raise MmdaError(
                f'Cannot use the cache in {home}: {error}. Delete it, or set $MMDA_CACHE.'
            ) from error

    def fits(self, size: int) -> bool:
        """Say whether `size` bytes would stay; more would only push each other out."""
        return size < 0.9 * self.limit

    def digest(self, path: str) -> str:
        """Hash a file's contents, reading it only if it has changed since last time."""
        status = os.stat(path)
        key = ascii((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        if (known := self._read(key)) is None:
            with open(path, 'rb') as file:
                known = hashlib.file_digest(file, 'sha256').digest()
            self._write(key, known)
        return known.hex()

    def get(self, key: str) -> Tensor | None:
        """Return the tensor stored under `key`, if there is one."""
        with suppress(safetensors.SafetensorError):
            if (stored := self._read(key)) is not None:
                tensor = safetensors.torch.load(stored)['tensor']
                return tensor.permute(2, 0, 1) if tensor.ndim == 3 else tensor
        return None

    def put(self, key: str, tensor: Tensor) -> None:
        """Store a tensor; images and feature maps lie channels-last, as batches do."""
        tensor = tensor.permute(1, 2, 0) if tensor.ndim == 3 else tensor
        self._write(key, safetensors.torch.save({'tensor': tensor.contiguous()}))

    def _read(self, key: str) -> bytes | None:
        with suppress(*_DISK_TROUBLE):
            return None if self._store is None else self._store.get(key)
        return None

    def _write(self, key: str, value: bytes) -> None:
        with suppress(*_DISK_TROUBLE):
            if self._store is not None:
                self._store.set(key, value)
