"""A task: labelled sources, an unlabelled target, and the classes that they share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from mmda.datasets.benchmark import Benchmark
from mmda.datasets.folders import read_any_folder, read_class_folders
from mmda.datasets.image_set import ImageSet
from mmda.datasets.lists import read_list
from mmda.datasets.names import match_names
from mmda.errors import MmdaError, listing
from mmda.registry import construct

_MAX_HELD_OUT = 1000


@dataclass(frozen=True)
class Task:
    """All the images of a run.

    Attributes:
        classes: Class names; every label is a position in them.
        sources: The labelled training images of each source domain.
        source_val: Those of each source that are held out of training.
        target: The target's training images, without labels.
        predicted: The target images that the run labels, with their labels if they have any.
        test: The labelled images that give the accuracy, if any; often `predicted` itself.
        metric: The headline figure, 'accuracy' or 'mean_class_accuracy'.
    """

    classes: tuple[str, ...]
    sources: list[ImageSet]
    source_val: list[ImageSet]
    target: ImageSet
    predicted: ImageSet
    test: ImageSet | None
    metric: str = 'accuracy'

    @property
    def domains(self) -> list[ImageSet]:
        """The training images of each domain, the target last."""
        return [*self.sources, self.target]

    @property
    def skipped(self) -> dict[str, str]:
        """Files that were passed over, with the reason."""
        sets = [*self.sources, self.predicted, *([self.test] if self.test else [])]
        return {path: why for images in sets for path, why in images.skipped.items()}

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        """A hash of each domain's training images."""
        return {images.name: images.fingerprint() for images in self.domains if len(images)}


def load_task(
    target: str,
    sources: Sequence[str] | None = None,
    test: str | None = None,
    dataset: dict | None = None,
    root: str | None = None,
    source_val: float = 0.0,
    known: tuple[Sequence[str], Sequence[str]] | None = None,
) -> Task:
    """Find the images that the `task` section of a config names.

    Args:
        target: A domain of `dataset`, or the path of a folder or list of unlabelled images.
        sources: Domains, or paths of class folders or lists. None means every other domain.
        test: The path of labelled target images, for scoring only.
        dataset: The facts of a `Benchmark`.
        root: The folder that holds the data set. Default: `$MMDA_DATA`, else `data`.
        source_val: The share of each source class to hold out of training.
        known: The classes and source domains of the model that the run starts from.
    """
    benchmark = construct(Benchmark, dataset, 'task.dataset') if dataset else None
    reader = _Reader(benchmark, data_root(root))
    names = _source_names(sources, target, benchmark)
    if not names and not known:
        raise MmdaError('The task has no source. Give one with --source.')
    if any(reader.domain(name) == reader.domain(target) for name in names if reader.domain(name)):
        raise MmdaError(f"'{target}' is both a source and the target.")

    labelled = [reader.labelled(name) for name in names]
    complete = benchmark.complete if benchmark else True
    classes = tuple(known[0]) if known else _shared_classes(labelled, complete)
    numbering = labelled[0].numbering if labelled else {}
    labelled = [_relabel(images, classes, numbering, complete) for images in labelled]
    if known and not labelled:
        labelled = [ImageSet.of(name, []) for name in known[1]]

    adapted_on = predicted = reader.target(target, 'train')
    if benchmark and benchmark.splits and reader.domain(target):
        predicted = reader.target(target, 'test')
    if predicted.classes:
        predicted = _relabel(
            predicted, classes, numbering, complete and bool(reader.domain(target))
        )
    scored = _relabel(reader.labelled(test), classes, numbering, False) if test else predicted

    labelled, adapted_on = _with_distinct_names([*labelled, adapted_on])
    splits = [_hold_out(images, source_val) for images in labelled]
    return Task(
        classes,
        sources=[train for train, _ in splits],
        source_val=[held_out for _, held_out in splits],
        target=adapted_on.unlabelled(),
        predicted=predicted,
        test=scored if scored.classes else None,
        metric=benchmark.metric if benchmark else 'accuracy',
    )


@dataclass(frozen=True)
class _Reader:
    """Reads a domain given by name or by path."""

    benchmark: Benchmark | None
    root: Path

    def domain(self, name: str) -> str | None:
        return self.benchmark.domain_named(name) if self.benchmark else None

    def locate(self, name: str, split: str = 'train') -> Path:
        if self.benchmark and (domain := self.domain(name)):
            return self.benchmark.locate(self.root, domain, split)
        if not absolute(name).exists():
            raise MmdaError(f'There is no folder or list file {absolute(name)}.')
        return absolute(name)

    def labelled(self, name: str) -> ImageSet:
        images = self._read(name, 'train', by_class=True)
        if not images.classes:
            raise MmdaError(
                f'{self.locate(name)} has no labels. Expected one folder for each class '
                '(<class>/<image>), or a list of `path label` lines.'
            )
        return images

    def target(self, name: str, split: str) -> ImageSet:
        # A user's own subfolders may mean anything; only a benchmark's are known to be classes.
        return self._read(name, split, by_class=self.domain(name) is not None)

    def _read(self, name: str, split: str, by_class: bool) -> ImageSet:
        path = self.locate(name, split)
        read = read_list if path.is_file() else read_class_folders if by_class else read_any_folder
        title = path.parent.name if path.stem in ('images', 'train') else path.stem
        images = read(self.domain(name) or title, path)
        if not len(images):
            others = f' Skipped: {listing(images.skipped, 3)}.' if images.skipped else ''
            raise MmdaError(f'{path} holds no images.{others}')
        return images


def data_root(given: str | None) -> Path:
    """Return the folder that holds the data sets: `given`, else `$MMDA_DATA`, else `data`."""
    return absolute(given or os.environ.get('MMDA_DATA') or 'data')


def absolute(path: str | os.PathLike[str]) -> Path:
    """Return a path as the user typed it in full, with `~` expanded and links kept."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def _source_names(
    sources: Sequence[str] | None, target: str, benchmark: Benchmark | None
) -> list[str]:
    if sources is None and benchmark:
        return [name for name in benchmark.domains if name != benchmark.domain_named(target)]
    return [sources] if isinstance(sources, str) else list(sources or ())


def _shared_classes(sources: list[ImageSet], complete: bool) -> tuple[str, ...]:
    classes = list(sources[0].classes)
    for images in [] if complete else sources[1:]:
        positions = match_names(images.classes, classes)
        classes += [name for name, at in zip(images.classes, positions, strict=True) if at is None]
    if len(classes) < 2:
        raise MmdaError(
            f"The source '{sources[0].name}' has one class, '{classes[0]}'. A classifier needs "
            'at least two: give the folder that holds one folder for each class.'
        )
    return tuple(classes)


def _relabel(
    images: ImageSet, classes: tuple[str, ...], numbering: dict[str, str], complete: bool
) -> ImageSet:
    """Number the labels of `images` by `classes`; `complete` demands that all are present."""
    positions = match_names(images.classes, classes)
    if None in positions and all(name in numbering for name in images.classes):
        positions = match_names([numbering[name] for name in images.classes], classes)
    extra = [name for name, at in zip(images.classes, positions, strict=True) if at is None]
    missing = [name for at, name in enumerate(classes) if at not in positions]
    if extra or (missing and complete):
        raise MmdaError(
            f"The classes of '{images.name}' differ from the model's, which the first source sets."
            + (f" Only in '{images.name}': {listing(extra)}." if extra else '')
            + (f" Missing from '{images.name}': {listing(missing)}." if missing else '')
            + ' Classes match by name: rename, add or remove them.'
        )
    return replace(images, labels=np.array(positions)[images.labels], classes=classes)


def _with_distinct_names(domains: list[ImageSet]) -> tuple[list[ImageSet], ImageSet]:
    names = [images.name for images in domains]
    *sources, target = (
        replace(images, name=f'{images.name}_{number}') if names.count(images.name) > 1 else images
        for number, images in enumerate(domains, 1)
    )
    return sources, target


def _hold_out(images: ImageSet, share: float) -> tuple[ImageSet, ImageSet]:
    """Split off `share` of each class, rounded down so that every class still trains."""
    share = min(share, _MAX_HELD_OUT / max(len(images), 1))
    shuffled = np.random.default_rng(0).permutation(len(images))
    by_class = shuffled[np.argsort(images.labels[shuffled], kind='stable')]
    held = np.zeros(len(images), bool)
    for rows in np.split(by_class, np.cumsum(np.bincount(images.labels))):
        held[rows[: int(len(rows) * share)]] = True
    return images.take(~held), images.take(held)
