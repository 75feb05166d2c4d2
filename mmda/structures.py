"""The typed values that pass between data, model and engine."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

UNLABELLED = -1
UNKNOWN = '(unknown)'
PREDICTION_COLUMNS = ('path', 'label', 'confidence')

Outputs = dict[str, Tensor]


@dataclass(frozen=True)
class Batch:
    """Rows grouped by domain: the sources in order, then the target.

    Attributes:
        inputs: uint8 images (B, 3, H, W), or the output of the backbone's frozen prefix.
        domain: Each row's domain, (B,). The target has the highest number.
        label: Each row's class, (B,). `UNLABELLED` on target rows that the user gave no label
            to teach with, and on every row outside training.
        index: Each row's position in its domain's image set, (B,).
        rows: How many rows each domain has. Empty outside training, where rows are independent.
        past_prefix: Whether `inputs` has been through the frozen prefix.
        progress: The share of the phase that is done, from 0 to 1.
        teacher_view: The same images without strong augmentation, for a model with a teacher.
    """

    inputs: Tensor
    domain: Tensor
    label: Tensor
    index: Tensor
    rows: tuple[int, ...] = ()
    past_prefix: bool = False
    progress: float = 1.0
    teacher_view: Batch | None = None

    @classmethod
    def of(cls, images: Tensor, domain: int) -> Batch:
        """Wrap unlabelled images of one domain."""
        zeros = torch.zeros(images.shape[0], dtype=torch.long, device=images.device)
        return cls(images, zeros + domain, zeros + UNLABELLED, zeros)

    @property
    def source(self) -> slice:
        """The rows of all source domains."""
        return slice(0, sum(self.rows[:-1]))

    @property
    def target(self) -> slice:
        """The rows of the target domain."""
        return slice(sum(self.rows[:-1]), None)

    @property
    def is_target(self) -> Tensor:
        """Which rows of a training batch are the target's, labelled or not, (B,)."""
        assert self.rows, 'only a training batch knows how many domains there are'
        return self.domain == len(self.rows) - 1

    def only(self, side: str) -> Batch:
        """Keep the 'source' rows, the 'target' rows or 'all'."""
        *sources, target = self.rows
        if side == 'source':
            return self._take(self.source, (*sources, 0))
        if side == 'target':
            return self._take(self.target, (0,) * len(sources) + (target,))
        return self

    def split(self, parts: int) -> list[Batch]:
        """Cut into `parts` equal batches, each with its share of every domain."""
        if parts == 1:
            return [self]
        rows = tuple(count // parts for count in self.rows)
        pieces = [self._take(slice(part, None, parts), rows) for part in range(parts)]
        views = self.teacher_view.split(parts) if self.teacher_view else [None] * parts
        return [replace(p, teacher_view=view) for p, view in zip(pieces, views, strict=True)]

    def every(self, step: int) -> Batch:
        """Keep one row in `step`, of a batch that is not for training."""
        return self._take(slice(None, None, step), ())

    def _take(self, which: slice, rows: tuple[int, ...]) -> Batch:
        return replace(
            self,
            inputs=self.inputs[which],
            domain=self.domain[which],
            label=self.label[which],
            index=self.index[which],
            rows=rows,
        )


@dataclass(frozen=True)
class Scores:
    """What a model made of a set of images, on the CPU.

    Attributes:
        index: The images that could be read, as positions in their set, (N,).
        label: The predicted class of each, (N,).
        confidence: Its probability, (N,).
        sample: The rows, at most a few thousand, for which `outputs` were kept, (S,).
        outputs: The model's named outputs on those rows, each (S, width).
        strangeness: The chance that each image fits no class, (N,), if the model publishes it.
    """

    index: Tensor
    label: Tensor
    confidence: Tensor
    sample: Tensor
    outputs: Outputs
    strangeness: Tensor | None = field(default=None, kw_only=True)
