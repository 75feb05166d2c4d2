"""The steps from the entries of a task to its sets of images."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mmda.datasets.benchmark import Benchmark
from mmda.datasets.classes import ClassSplit
from mmda.datasets.domains import DomainReader, Entries, Entry, as_list
from mmda.datasets.image_set import NOWHERE, ImageSet
from mmda.datasets.labels import GivenLabels, LabelDraw, with_origins
from mmda.datasets.lists import Listing
from mmda.datasets.names import match_names
from mmda.errors import MmdaError, check_name
from mmda.registry import construct

_MAX_HELD_OUT = 1000


def source_entries(sources: Entries, targets: Sequence[Entry], reader: DomainReader) -> list[Entry]:
    """Return the sources that are given, or else the benchmark's other domains."""
    if not targets:
        raise MmdaError('The task has no target. Give one with --target.')
    taken = set(map(reader.domain, targets)) - {None}
    if sources is None and reader.benchmark:
        return [name for name in reader.benchmark.domains if name not in taken]
    for entry in as_list(sources):
        if reader.domain(entry) in taken:
            raise MmdaError(f"'{entry}' is both a source and the target.")
    return as_list(sources)


def class_split(split: str | Mapping[str, Any], benchmark: Benchmark | None) -> ClassSplit:
    """Return the split that is spelt out, or the benchmark's of that name."""
    if isinstance(split, str):
        shipped = benchmark.class_splits if benchmark else {}
        check_name('task.split', split, shipped)
        split = shipped[split]
    return construct(ClassSplit, split, 'task.split')


def distinct_names(domains: Sequence[ImageSet]) -> list[str]:
    """Return the domains' names, numbering those that several share."""
    names = [images.name for images in domains]
    return [f'{name}_{n}' if names.count(name) > 1 else name for n, name in enumerate(names, 1)]


def neutral_names(sources: int) -> list[str]:
    """Name that many sources, and the target, by their roles."""
    return [
        *(['source'] if sources == 1 else [f'source_{n + 1}' for n in range(sources)]),
        'target',
    ]


def public_names(
    sources: Sequence[Entry], targets: Sequence[Entry], benchmark: Benchmark | None
) -> list[str]:
    """Name each domain as the benchmark does or, as folder names are private, by its role."""
    domains = benchmark.domains if benchmark else []
    sides, names = [*([entry] for entry in sources), targets], neutral_names(len(sources))
    for number, entries in enumerate(sides):
        found = [at for at in match_names(list(map(str, entries)), domains) if at is not None]
        if len(found) == len(entries):
            names[number] = '+'.join(domains[at] for at in found)
    return names


def pool_targets(parts: Sequence[ImageSet], names: Sequence[str]) -> ImageSet:
    """Join the targets into one domain."""
    pooled = ImageSet.pooled([p.named(name) for p, name in zip(parts, names, strict=True)])
    for row in np.flatnonzero(pooled.origin[pooled.rows_in(pooled)] != pooled.origin)[:1].tolist():
        raise MmdaError(f'{pooled.path(row)} is in two targets. Give sets that do not overlap.')
    return pooled


def pool_tests(parts: Sequence[ImageSet], target: ImageSet) -> ImageSet:
    """Join the test sets. An image that is in no target goes by its set's position."""
    pooled = ImageSet.pooled(parts)
    paired = len(parts) == len(target.origins)
    return with_origins(pooled, target, pooled.origin if paired else NOWHERE)


def gather_labels(
    listed: Sequence[Listing], draws: Sequence[LabelDraw], truth: ImageSet
) -> GivenLabels:
    """Join the labels that were read with those drawn from `truth`."""
    parts = [(ImageSet.of('', []), np.zeros(0, bool)), *(draw.draw(truth) for draw in draws)]
    for images, checks, _ in listed:
        is_check = np.array([images.path(row) in checks for row in range(len(images))], bool)
        parts.append((images, is_check))
    images = ImageSet.pooled([images for images, _ in parts])
    return GivenLabels.of(images, np.concatenate([checks for _, checks in parts]))


def hold_out(images: ImageSet, share: float) -> tuple[ImageSet, ImageSet]:
    """Split off `share` of each class, rounded down so that every class still trains."""
    share = min(share, _MAX_HELD_OUT / max(len(images), 1))
    shuffled = np.random.default_rng(0).permutation(len(images))
    by_class = shuffled[np.argsort(images.labels[shuffled], kind='stable')]
    held = np.zeros(len(images), bool)
    for rows in np.split(by_class, np.cumsum(np.bincount(images.labels))):
        held[rows[: int(len(rows) * share)]] = True
    return images.take(~held), images.take(held)
