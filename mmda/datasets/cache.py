"""A bounded store on disk for decoded images and the outputs of a frozen prefix."""

import hashlib
import json
import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import diskcache
import platformdirs
import torch
from torch import Tensor

from mmda.errors import MmdaError

_DISK_TROUBLE = (OSError, sqlite3.Error, diskcache.Timeout)
_DTYPES = {str(t): t for t in (torch.uint8, torch.float16, torch.bfloat16, torch.float32)}


class Entry(NamedTuple):
    """A tensor, and what there is to say about the file that it came from."""

    tensor: Tensor
    note: str = ''


class TensorCache:
    """Tensors keyed by the contents of an image file, shared between one user's runs.

    A cache only saves time: a missing or damaged entry is computed again, to the same value.

    Args:
        folder: Default: `$MMDA_CACHE`, else the user's cache folder.
        gigabytes: The bound, past which the oldest entries go. 0 turns the cache off.
    """

    def __init__(self, folder: str | None = None, gigabytes: float = 20) -> None:
        self.limit = int(gigabytes * 1e9)
        self._store = None
        try:
            if self.limit:
                (own := _own_folder(folder)).mkdir(0o700, parents=True, exist_ok=True)
                if not _is_mine(own):
                    raise PermissionError(f'{own.name} belongs to another user')
                with suppress(PermissionError):  # some file systems have no modes
                    own.chmod(0o700)
                self._store = diskcache.Cache(own, size_limit=self.limit)
        except _DISK_TROUBLE as error:
            raise MmdaError(
                f'Cannot use the cache in {_home(folder)}: {error}. Delete it, or set $MMDA_CACHE.'
            ) from error

    @classmethod
    def existing(cls) -> TensorCache:
        """Open the default cache with the bound that it has; one that is off if there is none."""
        cache = cls(gigabytes=0)
        with suppress(*_DISK_TROUBLE):
            if ((own := _own_folder(None)) / diskcache.core.DBNAME).exists() and _is_mine(own):
                cache._store = diskcache.Cache(own, timeout=1)
                cache.limit = cache._store.size_limit
        return cache

    def fits(self, size: int) -> bool:
        """Say whether `size` bytes would stay; more would only push each other out."""
        return size < 0.9 * self.limit

    def digest(self, path: str) -> str:
        """Hash a file's contents, and remember the result until the file changes."""
        key = _identity(path)
        with open(path, 'rb') as file:
            digest = hashlib.file_digest(file, 'sha256').digest()
        self._write(key, digest)
        return digest.hex()

    def known_digest(self, path: str) -> str | None:
        """Return a file's `digest` if it is remembered, without reading the file."""
        with suppress(OSError):
            return (self._read(_identity(path)) or b'').hex() or None
        return None

    def get(self, key: str) -> Entry | None:
        """Return what is stored under `key`, if anything."""
        head, _, values = (self._read(key) or b'').partition(b'\n')
        with suppress(ValueError, KeyError, TypeError, RuntimeError):
            dtype, shape, note = json.loads(head)
            tensor = torch.frombuffer(bytearray(values), dtype=_DTYPES[dtype]).view(shape)
            return Entry(tensor.permute(2, 0, 1) if tensor.ndim == 3 else tensor, note)
        return None

    def put(self, key: str, tensor: Tensor, note: str = '') -> None:
        """Store a tensor; images and feature maps lie channels-last, as batches do."""
        tensor = tensor.permute(1, 2, 0) if tensor.ndim == 3 else tensor
        head = json.dumps([str(tensor.dtype), tensor.shape, note])
        values = tensor.contiguous().flatten().view(torch.uint8).numpy().tobytes()
        self._write(key, head.encode() + b'\n' + values)

    def _read(self, key: str) -> bytes | None:
        with suppress(*_DISK_TROUBLE):
            return None if self._store is None else self._store.get(key)
        return None

    def _write(self, key: str, value: bytes) -> None:
        with suppress(*_DISK_TROUBLE):
            if self._store is not None:
                self._store.set(key, value)


def _home(folder: str | None) -> Path:
    return Path(folder or os.environ.get('MMDA_CACHE') or platformdirs.user_cache_dir('mmda'))


def _own_folder(folder: str | None) -> Path:
    """Users who share a home each get a folder: it holds copies of their images."""
    usual = _home(folder).expanduser() / 'tensors'
    return (
        usual
        if not usual.exists() or _is_mine(usual)
        else usual.with_name(f'tensors-{os.getuid()}')
    )


def _is_mine(folder: Path) -> bool:
    return not hasattr(os, 'getuid') or folder.stat().st_uid == os.getuid()


def _identity(path: str) -> str:
    """The same by whatever folders and links the file is reached, until it changes."""
    status = os.stat(path)
    file = (status.st_dev, status.st_ino) if status.st_ino else os.path.abspath(path)
    return ascii(
        (file, os.path.basename(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    )
