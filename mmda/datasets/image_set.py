"""A list of image files with their labels."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mmda.datasets.image_files import file_size
from mmda.datasets.names import usual_spellings
from mmda.structures import UNLABELLED

NOWHERE = -1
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
        numbering: For a list file, the folder behind each of its label numbers.
        origins: The names of the sets that were pooled into this one; else its own name.
        origin: Each image's position in `origins`, or `NOWHERE`.
    """

    name: str
    files: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    numbering: dict[str, str] = field(default_factory=dict)
    origins: tuple[str, ...] = ()
    origin: np.ndarray = field(default_factory=lambda: np.zeros(0, int))

    def __post_init__(self) -> None:
        if not self.origins:
            object.__setattr__(self, 'origins', (self.name,))
            object.__setattr__(self, 'origin', np.zeros(len(self.files), int))

    @classmethod
    def of(cls, name: str, paths: Iterable[str], class_names: list[str] | None = None) -> ImageSet:
        """Make a set from paths and, if it is labelled, the class name of each."""
        files = np.array([os.fsencode(path) for path in paths], dtype=bytes)
        if not class_names:
            return cls(name, files, np.full(len(files), UNLABELLED))
        usual = usual_spellings(class_names)
        positions = {text: position for position, text in enumerate(sorted(set(usual.values())))}
        labels = np.array([positions[usual[text]] for text in class_names])
        return cls(name, files, labels, tuple(positions))

    @classmethod
    def pooled(cls, parts: Sequence[ImageSet]) -> ImageSet:
        """Join sets whose labels are numbered alike; each becomes one origin."""
        return cls(
            '+'.join(part.name for part in parts),
            np.concatenate([part.files for part in parts]),
            np.concatenate([part.labels for part in parts]),
            max((part.classes for part in parts), key=len),
            {path: why for part in parts for path, why in part.skipped.items()},
            origins=tuple(part.name for part in parts),
            origin=np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.files)

    def path(self, index: int) -> str:
        """Return one image's path."""
        return os.fsdecode(self.files[index])

    def named(self, name: str) -> ImageSet:
        """Return the images under another name, as one origin."""
        return replace(self, name=name, origins=())

    def take(self, rows: np.ndarray) -> ImageSet:
        """Return the images at `rows`."""
        return replace(
            self, files=self.files[rows], labels=self.labels[rows], origin=self.origin[rows]
        )

    def sample(self, most: int) -> ImageSet:
        """Return at most `most` images, drawn the same way each time."""
        return self.take(sample_rows(len(self), most))

    def rows_in(self, other: ImageSet) -> np.ndarray:
        """Return the row of `other` that has each image's path, or `NOWHERE`."""
        rows = {file: row for row, file in enumerate(other.files.tolist())}
        return np.array([rows.get(file, NOWHERE) for file in self.files.tolist()], dtype=int)

    def copies_in(self, other: ImageSet) -> list[list[int]]:
        """Return, for each image, the rows of `other` whose files have the same contents."""
        if not len(self):
            return []
        heads, copies = set(map(self._head_digest, range(len(self)))), defaultdict(list)
        for row in np.flatnonzero(np.isin(other._sizes, self._sizes)).tolist():
            if other._head_digest(row) in heads:  # uncompressed files all have one size
                copies[other._digest(row)].append(row)
        return [copies.get(self._digest(row), []) if copies else [] for row in range(len(self))]

    @cached_property
    def content_order(self) -> np.ndarray:
        """The rows in an order that only their contents decide.

        Folder names are labels too: were they to set the order, they would steer training.
        """
        sizes = self._sizes
        _, group, counts = np.unique(sizes, return_inverse=True, return_counts=True)
        tied = counts[group] > 1
        heads = [self._head_digest(row) if tied[row] else b'' for row in range(len(self))]
        return np.lexsort((np.array(heads, dtype=bytes), sizes))

    def unlabelled(self) -> ImageSet:
        """Return the images without labels."""
        return replace(self, labels=np.full(len(self), UNLABELLED), classes=(), numbering={})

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

    def _digest(self, row: int) -> bytes:
        """Hash a whole file. One that is empty or unreadable is a copy of no other."""
        try:
            with open(self.files[row], 'rb') as file:
                if self._sizes[row]:
                    return hashlib.file_digest(file, 'sha256').digest()
        except OSError:
            pass  # the loader names the file
        return bytes(self.files[row])


def sample_rows(count: int, most: int) -> np.ndarray:
    """Return at most `most` of `count` positions, sorted, drawn the same way each time."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
