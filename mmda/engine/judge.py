"""Evaluating a model during a run, and choosing which one to keep without target labels."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch

from mmda.config import Options, entries
from mmda.datasets import Task
from mmda.engine.feeder import Feeder
from mmda.engine.record import Candidate, Evaluation, Record
from mmda.engine.scoring import labelled_outputs, score
from mmda.errors import MmdaError, check_name
from mmda.evaluation import Evidence, classification_metrics, is_collapsed
from mmda.models.model_file import Blueprint, ModelFile
from mmda.registry import VALIDATORS, build


@dataclass
class Judge:
    """The `selection` section of a config.

    Attributes:
        validators: Registered validators by name. Each scores every evaluation.
        by: The one whose highest score is kept, or None to keep the last model.
        floor: The score that the source-only model needs for any adapted one to be trusted.
        probe: Whether a run without a source-only phase fits a linear classifier on the
            pretrained features, as its source-only candidate.
    """

    validators: Options = field(default_factory=dict)
    by: str | None = None
    floor: float | None = None
    probe: bool = True

    def __post_init__(self) -> None:
        named = entries(self.validators)
        self._built = {
            key: build(VALIDATORS, named[key], f'selection.validators.{key}') for key in named
        }
        if self.by is not None:
            check_name('validator in selection.by:', self.by, self._built)

    def check(self, task: Task) -> None:
        """Refuse to select by a validator that would lack its held-out source images."""
        needs_source = self.by and getattr(self._built[self.by], 'needs_source', False)
        if needs_source and not any(map(len, task.source_val)):
            raise MmdaError(f"selection.by='{self.by}' needs source images: raise task.source_val.")

    def evaluate(
        self, feeder: Feeder, blueprint: Blueprint, task: Task, record: Record, **facts: Any
    ) -> Evaluation:
        """Score the feeder's model, and enter it in `record` with `facts` about its origin."""
        target = len(task.sources)
        scores = score(feeder, task.predicted, target)
        histogram = scores.label.bincount(minlength=len(task.classes)).tolist()
        evidence = Evidence(scores.outputs, *labelled_outputs(feeder, task.source_val) or ())
        entry: Evaluation = dict(
            facts,
            validators={
                name: float(validator(evidence))
                for name, validator in self._built.items()
                if evidence.source or not getattr(validator, 'needs_source', False)
            },
            histogram=histogram,
            collapsed=is_collapsed(histogram, [old['histogram'] for old in record.evaluations]),
            accuracy=None,
        )
        metrics = None
        if task.test:  # for display: nothing below reaches training or selection
            tested = scores if task.test is task.predicted else score(feeder, task.test, target)
            truth = torch.from_numpy(task.test.labels)[tested.index]
            metrics = classification_metrics(tested.label, truth, task.classes)
            entry['accuracy'] = metrics[task.metric]
            if 'pseudo_logits' in tested.outputs:
                right = tested.outputs['pseudo_logits'].argmax(1) == truth[tested.sample]
                entry['pseudo_label_accuracy'] = 100 * right.double().mean().item()

        kept = replace(scores, outputs={'features': scores.outputs['features'].half()})
        model = ModelFile.of(blueprint, feeder.model.state_dict(keep_vars=True))
        candidate = Candidate(entry, model, kept, metrics)
        record.evaluations.append(entry)
        best = record.candidates.get('best')
        if entry['source_only']:
            record.candidates['source_only'] = candidate
        elif best is None or self._merit(candidate) >= self._merit(best):
            record.candidates['best'] = candidate
        return entry

    def select(self, record: Record) -> tuple[Candidate, str]:
        """Return the model to keep, and a sentence that says why."""
        best, plain = record.candidates.get('best'), record.candidates.get('source_only')
        if best is None:
            assert plain is not None
            return plain, 'Kept the last model: this run trains on the sources only.'
        if self.by is None:
            return best, 'Kept the last model: the config names no validator.'
        if plain and self.floor is not None and self._merit(plain) < self.floor:
            return plain, (
                f"Kept the source-only model: its '{self.by}' score, {self._merit(plain):.3f}, is "
                f'below {self.floor}, where adapting tends to entrench errors.'
            )
        rival = f'{self._merit(plain):.3f} for source-only' if plain else 'no source-only model'
        if plain and self._merit(plain) > self._merit(best):
            return plain, (
                f"Kept the source-only model: its '{self.by}' score, {self._merit(plain):.3f}, "
                f'is above that of the best adapted model, {self._merit(best):.3f}.'
            )
        return best, (
            f'Kept the adapted model from step {best.evaluation["step"]}: it has the highest '
            f"'{self.by}' score of the adapted models, {self._merit(best):.3f}, beside {rival}."
        )

    def _merit(self, candidate: Candidate) -> float:
        return candidate.evaluation['validators'][self.by] if self.by else 0.0
