"""A list of image files with their labels."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mmda.datasets.images import file_size
from mmda.structures import UNLABELLED

_FILES_READ_FOR_FINGERPRINT = 2000


@dataclass(frozen=True)
class ImageSet:
    """The images of one domain. Arrays, unlike lists, stay shared between loader workers.

    Attributes:
        name: The domain's name.
        files: Absolute paths, as bytes.
        labels: Positions in `classes`, or `UNLABELLED`.
        classes: Class names; empty for an unlabelled set.
        skipped: Files that were passed over, with the reason.
        numbering: For a list file, the class name behind each of its label numbers.
    """

    name: str
    files: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    numbering: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, paths: Iterable[str], class_names: list[str] | None = None) -> ImageSet:
        """Make a set from paths and, if it is labelled, the class name of each."""
        files = np.array([os.fsencode(path) for path in paths], dtype=bytes)
        if not class_names:
            return cls(name, files, np.full(len(files), UNLABELLED))
        positions = {text: position for position, text in enumerate(sorted(set(class_names)))}
        return cls(name, files, np.array([positions[c] for c in class_names]), tuple(positions))

    def __len__(self) -> int:
        return len(self.files)

    def path(self, index: int) -> str:
        """Return one image's path."""
        return os.fsdecode(self.files[index])

    def take(self, rows: np.ndarray) -> ImageSet:
        """Return the images at `rows`."""
        return replace(self, files=self.files[rows], labels=self.labels[rows])

    def sample(self, most: int) -> ImageSet:
        """Return at most `most` images, drawn the same way each time."""
        return self.take(sample_rows(len(self), most))

    def unlabelled(self) -> ImageSet:
        """Return the images without labels, in an order that only their contents decide.

        Folder names are labels too: were they to set the order, they would steer training.
        """
        sizes = self._sizes
        _, group, counts = np.unique(sizes, return_inverse=True, return_counts=True)
        tied = counts[group] > 1
        heads = [self._head_digest(row) if tied[row] else b'' for row in range(len(self))]
        order = np.lexsort((np.array(heads, dtype=bytes), sizes))
        return ImageSet(self.name, self.files[order], np.full(len(self), UNLABELLED))

    def fingerprint(self) -> str:
        """Hash every size and label and a sample of contents; moving the files changes nothing."""
        digest = hashlib.sha256(self._sizes.tobytes() + self.labels.astype(np.int64).tobytes())
        for row in sample_rows(len(self), _FILES_READ_FOR_FINGERPRINT):
            digest.update(self._head_digest(row))
        return digest.hexdigest()[:16]

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.fromiter(map(file_size, self.files), np.int64, len(self))

    def _head_digest(self, row: int) -> bytes:
        try:
            with open(self.files[row], 'rb') as file:
                return hashlib.sha256(file.read(2**16)).digest()
        except OSError:
            return b''  # the loader names the file


def sample_rows(count: int, most: int) -> np.ndarray:
    """Return at most `most` of `count` positions, sorted, drawn the same way each time."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
