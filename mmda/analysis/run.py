"""A finished run, as the figures and the report see it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mmda.analysis.thumbnails import ImageFile


@dataclass(frozen=True)
class Images:
    """Images as the run knew them, whatever has become of their files.

    Attributes:
        paths: Their paths.
        sizes: Their files' sizes.
        labels: Their true classes, or `UNLABELLED`.
        domain: The domain of each.
        levels: For each domain, the black and white of its deep images.
    """

    paths: list[str]
    sizes: np.ndarray
    labels: np.ndarray
    domain: np.ndarray
    levels: list[Any]

    def file(self, row: int) -> ImageFile:
        """Return what it takes to find and show one."""
        levels = self.levels[self.domain[row]]
        return ImageFile(self.paths[row], int(self.sizes[row]), tuple(levels) if levels else None)

    def take(self, rows: np.ndarray) -> Images:
        """Return those at `rows`."""
        paths = [self.paths[row] for row in rows.tolist()]
        return Images(paths, self.sizes[rows], self.labels[rows], self.domain[rows], self.levels)


@dataclass(frozen=True)
class Answered:
    """The kept model's own answers for `images` of one `kind`, such as 'check'."""

    images: Images
    label: np.ndarray
    confidence: np.ndarray
    kind: str

    @property
    def right(self) -> np.ndarray:
        """Which answers equal the true class."""
        return self.label == self.images.labels


@dataclass(frozen=True)
class Snapshot:
    """What one model makes of the data.

    Attributes:
        label: Its class for each target image.
        confidence: The probability of that class.
        strangeness: The chance that the image fits no class.
        sample: The rows, at most a few thousand, that the next two describe.
        target_features: Their features.
        runner_up: Their second most likely class if it is close to the first, else `UNLABELLED`.
        source_rows: Rows of the run's `source`, if any has features.
        source_features: Their features.
        activation_maps: Class-activation maps of the run's `mapped` images, if it has any.
    """

    label: np.ndarray
    confidence: np.ndarray
    strangeness: np.ndarray
    sample: np.ndarray
    target_features: np.ndarray
    runner_up: np.ndarray
    source_rows: np.ndarray | None = None
    source_features: np.ndarray | None = None
    activation_maps: np.ndarray | None = None


@dataclass(frozen=True)
class Run:
    """A finished run. `mmda.apis.inspection.read_run` makes one.

    Attributes:
        name: What to call it.
        folder: Its folder.
        results: Its `results.json`.
        config: The text of its config.
        target: The target images, in the order of the snapshots' labels, with every known label.
        taught: Which of them were taught.
        source: A sample of the sources, which may be empty.
        after: The model that was kept.
        before: The source-only model, if the run has one.
        labelled: The test images, or else the check images, if there are any.
        mapped: The rows of `target` that have activation maps.
        mapped_pixels: Those images as the model saw them, (N, H, W, 3).
    """

    name: str
    folder: Path
    results: dict[str, Any]
    config: str
    target: Images
    taught: np.ndarray
    source: Images
    after: Snapshot
    before: Snapshot | None = None
    labelled: Answered | None = None
    mapped: list[int] = field(default_factory=list)
    mapped_pixels: np.ndarray | None = None

    @property
    def paths(self) -> list[str]:
        """The target images' paths."""
        return self.target.paths

    @property
    def classes(self) -> list[str]:
        """The class names."""
        return self.results['classes']

    @property
    def trained(self) -> bool:
        """Whether it took any steps."""
        return bool(self.results['train_images'])

    @property
    def answered(self) -> Answered:
        """The kept model's answers on the whole target."""
        return Answered(self.target, self.after.label, self.after.confidence, 'target')

    @property
    def counts(self) -> np.ndarray:
        """How many target images the kept model gave to each class."""
        return np.bincount(self.after.label, minlength=len(self.classes))

    @property
    def charts(self) -> list[dict[str, Any]]:
        """What the model's parts drew, as `mmda.analysis.charts.draw` takes it."""
        return self.results.get('charts', [])

    @property
    def changed(self) -> np.ndarray:
        """The rows whose label adaptation changed."""
        return np.flatnonzero(self.after.label != (self.before or self.after).label)

    @property
    def feature_spaces(self) -> dict[str, Snapshot]:
        """The `snapshots`, or only the kept model's if adapting left the features as they were."""
        if self.before and np.array_equal(self.before.target_features, self.after.target_features):
            return {'Fixed features': self.after}
        return self.snapshots

    @property
    def snapshots(self) -> dict[str, Snapshot]:
        """The models to compare, by the title that figures give them."""
        if self.results['selection']['source_only']:
            return {'Unadapted (kept)': self.after}
        return ({'Before adapting': self.before} if self.before else {}) | {'Adapted': self.after}
