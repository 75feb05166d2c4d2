"""Labels for some target images: those that teach, and those that only check."""

from dataclasses import dataclass, replace

import numpy as np

from mmda.datasets.image_set import NOWHERE, ImageSet
from mmda.errors import MmdaError
from mmda.structures import UNLABELLED


@dataclass(frozen=True)
class LabelDraw:
    """Plays the labeller, from the labels that would otherwise only score the run.

    Attributes:
        shots: How many images of each class, in each target, to teach with.
        check: How many of the others to check with, drawn uniformly.
        seed: Decides which.
    """

    shots: int = 0
    check: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if not all(isinstance(n, int) and n >= 0 for n in (self.shots, self.check, self.seed)):
            raise ValueError('shots, check and seed are whole numbers, from 0')

    def draw(self, images: ImageSet) -> tuple[ImageSet, np.ndarray]:
        """Return the images drawn, and which of them check."""
        shuffled = np.random.default_rng(self.seed).permutation(len(images))
        images = images.take(shuffled[images.labels[shuffled] != UNLABELLED])
        if not len(images):
            raise MmdaError(
                'task.labels draws from labels, but the target has none. Set task.test.'
            )
        teaches = np.zeros(len(images), bool)
        groups = images.labels * (len(images.origins) + 1) + images.origin
        for group in np.unique(groups):
            teaches[np.flatnonzero(groups == group)[: self.shots]] = True
        checks = ~teaches & (np.cumsum(~teaches) <= self.check)
        return images.take(teaches | checks), checks[teaches | checks]


@dataclass(frozen=True)
class GivenLabels:
    """Labelled images, each once. A copy of an image is that image.

    Attributes:
        images: The images.
        checks: Which of them check; the others teach.
    """

    images: ImageSet
    checks: np.ndarray

    @classmethod
    def of(cls, images: ImageSet, checks: np.ndarray) -> GivenLabels:
        """Merge copies, refusing those that disagree. An image that teaches checks nothing."""
        first, only_checks = [], []
        for row, copies in enumerate(images.copies_in(images)):
            if images.labels[row] != images.labels[copies[0]]:
                one, other = (
                    f"'{images.classes[images.labels[at]]}' as {images.path(at)} in "
                    f"'{images.origins[images.origin[at]]}'"
                    for at in (copies[0], row)
                )
                raise MmdaError(f'One image is labelled {one}, but {other}. Keep one label.')
            if row == copies[0]:
                first.append(row)
                only_checks.append(checks[copies].all())
        return cls(images.take(np.array(first, int)), np.array(only_checks, bool))

    def by_row(self, other: ImageSet) -> dict[int, int]:
        """Return the label given to each row of `other` that has one."""
        labels = self._labels_in(other).tolist()
        return {row: label for row, label in enumerate(labels) if label != UNLABELLED}

    def left_to_score(self, test: ImageSet) -> ImageSet | None:
        """Return the labelled images of `test` that were not taught, if there are any."""
        kept = (test.labels != UNLABELLED) & (self._labels_in(test, teaching=True) == UNLABELLED)
        return test if kept.all() else test.take(kept) if kept.any() else None

    def taught(self, target: ImageSet) -> ImageSet:
        """Return `target` with only the labels that teach, and the taught images that it lacks."""
        teaching = self.images.take(~self.checks)
        if not len(teaching):
            return target.unlabelled()
        outside = teaching.take(np.array([not found for found in teaching.copies_in(target)]))
        return replace(
            target,
            files=np.concatenate([target.files, outside.files]),
            labels=np.concatenate([self._labels_in(target, teaching=True), outside.labels]),
            classes=teaching.classes,
            origin=np.concatenate([target.origin, np.full(len(outside), _sole_origin(target))]),
        )

    def checked(self, target: ImageSet) -> ImageSet | None:
        """Return the check images, under the paths that they have in `target`."""
        check = self.images.take(self.checks)
        rows = _rows_or_copies(check, target)
        paths = [
            check.path(n) if row == NOWHERE else target.path(row) for n, row in enumerate(rows)
        ]
        check = replace(check, name='check', files=ImageSet.of('check', paths).files)
        return with_origins(check, target, _sole_origin(target)) if len(check) else None

    def _labels_in(self, other: ImageSet, teaching: bool = False) -> np.ndarray:
        """Return the label given to each image of `other`, or only those given to teach with."""
        images = self.images.take(~self.checks) if teaching else self.images
        labels = np.full(len(other), UNLABELLED)
        for label, copies in zip(images.labels, images.copies_in(other), strict=True):
            labels[copies] = label
        return labels


def with_origins(images: ImageSet, target: ImageSet, otherwise: np.ndarray | int) -> ImageSet:
    """Give each image the origin of its file in `target`, or `otherwise` if that lacks it."""
    origin = np.zeros(len(images), int)
    if len(target.origins) > 1:
        rows = _rows_or_copies(images, target)
        origin = np.where(rows == NOWHERE, otherwise, target.origin[rows])
    return replace(images, origins=target.origins, origin=origin)


def _rows_or_copies(images: ImageSet, target: ImageSet) -> np.ndarray:
    rows = images.rows_in(target)
    copies = images.take(rows == NOWHERE).copies_in(target)
    rows[rows == NOWHERE] = [found[0] if found else NOWHERE for found in copies]
    return rows


def _sole_origin(target: ImageSet) -> int:
    return 0 if len(target.origins) == 1 else NOWHERE
