"""The sets of images that a task names, from reading them to numbering their labels alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mmda.datasets.benchmark import Benchmark
from mmda.datasets.class_file import read_class_file
from mmda.datasets.classes import ClassList, ClassSplit, only_classes
from mmda.datasets.domains import DomainReader, Entry, absolute
from mmda.datasets.image_set import ImageSet
from mmda.datasets.labels import LabelDraw
from mmda.datasets.lists import Listing
from mmda.datasets.names import loose
from mmda.errors import MmdaError
from mmda.registry import construct
from mmda.structures import UNKNOWN

Known = tuple[Sequence[str], Sequence[str]] | None


@dataclass(frozen=True)
class FoundImages:
    """One set of images for each entry of a task.

    Attributes:
        sources: Each source.
        adapted_on: The training images of each target.
        predicted: The images of each target that the run labels.
        in_benchmark: Whether each target is a benchmark's domain, whose class names are right.
        tests: Each test set.
        labels: Each set of labels that a person gave.
        draws: The labels that are yet to be drawn.
    """

    sources: list[ImageSet]
    adapted_on: list[ImageSet]
    predicted: list[ImageSet]
    in_benchmark: list[bool]
    tests: list[ImageSet]
    labels: list[Listing]
    draws: list[LabelDraw]

    @classmethod
    def read(
        cls,
        reader: DomainReader,
        sources: Sequence[Entry],
        targets: Sequence[Entry],
        tests: Sequence[Entry],
        labels: Sequence[Entry],
        known: Known,
    ) -> FoundImages:
        """Read each entry."""
        labelled = [reader.source(entry, [*targets, *tests, *labels]) for entry in sources]
        names = [*(known[0] if known else ()), *(n for images in labelled for n in images.classes)]
        in_benchmark = [reader.domain(entry) is not None for entry in targets]
        adapted_on = [reader.target(entry, 'train') for entry in targets]
        has_splits = reader.benchmark and reader.benchmark.splits
        predicted = [
            reader.target(entry, 'test') if has_splits and named else images
            for entry, images, named in zip(targets, adapted_on, in_benchmark, strict=True)
        ]
        drawn = [entry for entry in labels if isinstance(entry, Mapping) and 'type' not in entry]
        return cls(
            labelled,
            adapted_on,
            predicted,
            in_benchmark,
            tests=[reader.truth(entry, names).images for entry in tests],
            labels=[reader.truth(e, names, unfinished=True) for e in labels if e not in drawn],
            draws=[construct(LabelDraw, entry, 'task.labels') for entry in drawn],
        )

    @property
    def skipped(self) -> dict[str, str]:
        """Files that were passed over, with the reason."""
        sets = [*self.sources, *self.adapted_on, *self.predicted, *self.tests]
        sets += [listed.images for listed in self.labels]
        return {path: why for images in sets for path, why in images.skipped.items()}

    def split(self, split: ClassSplit) -> FoundImages:
        """Keep on each side only its classes."""
        sets = [*self.sources, *self.adapted_on, *self.tests]
        every = {loose(name): name for images in sets for name in images.classes}
        in_source, in_target = split.sides(list(every.values()))
        return replace(
            self,
            sources=[only_classes(images, in_source) for images in self.sources],
            adapted_on=[only_classes(images, in_target) for images in self.adapted_on],
            predicted=[only_classes(images, in_target) for images in self.predicted],
            tests=[only_classes(images, in_target) for images in self.tests],
        )

    def class_list(
        self, known: Known, file: str | None, unknown: bool, benchmark: Benchmark | None
    ) -> ClassList:
        """Take the model's classes or the sources', and add those of `file` and of the labels."""
        for images in self.sources:
            if UNKNOWN in map(loose, images.classes):
                raise MmdaError(
                    f"The source '{images.name}' has a class {UNKNOWN}, which stands for things "
                    'that no source has. Rename it, or give those images with --labels.'
                )
        first = self.sources[0] if self.sources else ImageSet.of('', [])
        classes = ClassList(known[0] if known else first.classes, first.numbering, unknown)
        if not known and benchmark and not benchmark.complete:
            for images in self.sources + ([] if unknown else self._benchmark_targets()):
                classes.add(images)
        elif not known:
            for images in self.sources[1:]:
                classes.check_has(images, first.classes)
        if file:
            classes.add_described(read_class_file(absolute(file)), file)
        for listed in self.labels:
            classes.add_labelled(listed.images)
        if len(classes.named) < 2:
            holder = f"The source '{first.name}'" if self.sources else 'The task'
            held = f"one class, '{classes.named[0]}'" if classes.named else 'no class'
            raise MmdaError(
                f'{holder} has {held}. A classifier needs at least two: give the folder that '
                'holds one folder for each class, or more names with --classes.'
            )
        return classes

    def numbered(self, classes: ClassList, is_split: bool) -> FoundImages:
        """Number every label by `classes`."""

        def on_target(images: ImageSet, in_benchmark: bool = False) -> ImageSet:
            if is_split or (classes.unknown and in_benchmark):
                return classes.numbered(images, others='accept')
            return classes.numbered(images, 'unless misspelt' if classes.unknown else 'refuse')

        return replace(
            self,
            sources=[classes.numbered(images) for images in self.sources],
            predicted=list(map(on_target, self.predicted, self.in_benchmark, strict=True)),
            adapted_on=[classes.numbered(images, others='accept') for images in self.adapted_on],
            tests=list(map(on_target, self.tests)),
            labels=[each._replace(images=classes.numbered(each.images)) for each in self.labels],
        )

    def _benchmark_targets(self) -> list[ImageSet]:
        return [i for i, named in zip(self.predicted, self.in_benchmark, strict=True) if named]
