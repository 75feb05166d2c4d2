"""What a run has found so far. Each checkpoint holds it, so a resumed run loses none of it."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from mmda.models.model_file import ModelFile
from mmda.structures import Outputs, Scores

Evaluation = dict[str, Any]
PROBE = 'linear probe'  # the phase named in the probe's evaluation


def plain(value: Any) -> Any:
    """Return `value` as JSON would give it back, with tensors and arrays as lists."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def numbers_of(entry: Evaluation) -> dict[str, float]:
    """Return an evaluation's scores, accuracies and noted numbers, by name."""
    merged = entry.get('notes', {}) | entry | entry['validators']
    return {name: value for name, value in merged.items() if isinstance(value, float)}


@dataclass(frozen=True)
class Candidate:
    """A model that the run could keep.

    Attributes:
        evaluation: Its entry in the record's `evaluations`.
        model: Its weights.
        scores: Its labels for the target.
        metrics: Its accuracies and confusion matrix, if there are labels to score it by.
        extras: What it made of check, test and source images, named as in `kept_scores`.
    """

    evaluation: Evaluation
    model: ModelFile
    scores: Scores
    metrics: dict[str, Any] | None
    extras: Outputs = field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        """Return the tensors and builtins that a checkpoint stores."""
        return dict(vars(self), model=self.model.as_dict(), scores=dict(vars(self.scores)))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Candidate:
        """Undo `as_dict`."""
        model, scores = ModelFile.from_dict(stored['model']), Scores(**stored['scores'])
        return replace(cls(**stored), model=model, scores=scores)


@dataclass
class Record:
    """The history of a run.

    Attributes:
        step: The steps done, over all phases.
        compiled: Whether the backbone is compiled; decided once, as it changes the rounding.
        train_images: The images trained on, by all processes.
        timed_images: Those outside warm-up.
        timed_seconds: The time that they took.
        seconds: The time from start to finish, over all resumptions.
        curves: The logged losses and learning rates.
        evaluations: One entry for each evaluation.
        unreadable: The files that could not be read, with the reasons.
        partly_read: Those of which pages, frames or bands were left out.
        candidates: The 'best' adapted model by the validator, and the 'source_only' one.
        notes: What the current phase's parts noted when they were last fitted.
        charts: The parts' figures, by title.
        stopped: Whether a hook has ended the training.
    """

    step: int = 0
    compiled: bool = False
    train_images: int = 0
    timed_images: int = 0
    timed_seconds: float = 0.0
    seconds: float = 0.0
    curves: list[dict[str, Any]] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    partly_read: dict[str, str] = field(default_factory=dict)
    candidates: dict[str, Candidate] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    charts: dict[str, dict[str, Any]] = field(default_factory=dict)
    stopped: bool = False

    def history(self, phase: str) -> dict[str, list[tuple[int, float]]]:
        """Return the (step, value) points of each number that a phase logged or evaluated."""
        rows = [(point, point['values']) for point in self.curves]
        rows += [(entry, numbers_of(entry)) for entry in self.evaluations]
        series = defaultdict(list)
        for where, values in rows:
            for name in values if where['phase'] == phase else ():
                series[name].append((where['step'], values[name]))
        return dict(series)

    def as_dict(self) -> dict[str, Any]:
        """Return the tensors and builtins that a checkpoint stores."""
        return dict(vars(self), candidates={k: c.as_dict() for k, c in self.candidates.items()})

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Record:
        """Undo `as_dict`."""
        candidates = {key: Candidate.from_dict(c) for key, c in stored['candidates'].items()}
        return replace(cls(**stored), candidates=candidates)
