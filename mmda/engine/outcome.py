"""Writing what a finished run leaves: the model, its predictions and the results."""

import json
from typing import Any

import safetensors.torch
from mmengine import dist

from mmda.engine.record import Candidate
from mmda.engine.runner import Runner
from mmda.files import replacing, write_csv, write_text
from mmda.structures import PREDICTION_COLUMNS


def write_outcome(runner: Runner) -> dict[str, Any]:
    """Select the model to keep, write the run's files and return its results."""
    record, folder, task = runner.record, runner.folder, runner.task
    for found in dist.all_gather_object(record.unreadable):
        record.unreadable |= found
    selected, reason = runner.judge.select(record)
    results = _results(runner, selected, reason)
    runner.logger.info(f'{reason} Accuracy: {results["accuracy"]}')
    if not dist.is_main_process():
        return results

    selected.model.write(folder.model)
    compared = {'after': selected}
    if plain := record.candidates.get('source_only'):
        compared['before'] = plain
        if plain is not selected:
            plain.model.write(folder.source_only_model)
    tensors = {
        f'{when}.{name}': tensor.clone()
        for when, candidate in compared.items()
        for name, tensor in (vars(candidate.scores) | candidate.scores.outputs).items()
        if name != 'outputs'
    }
    with replacing(folder.scores) as partial:
        partial.write_bytes(safetensors.torch.save(tensors))
    scores = selected.scores
    rows = zip(
        scores.index.tolist(), scores.label.tolist(), scores.confidence.tolist(), strict=True
    )
    named = ((task.predicted.path(row), task.classes[label], round(p, 6)) for row, label, p in rows)
    write_csv(folder.predictions, PREDICTION_COLUMNS, named)
    write_text(folder.results, json.dumps(results, indent=1))
    return results


def _results(runner: Runner, selected: Candidate, reason: str) -> dict[str, Any]:
    record, task = runner.record, runner.task
    plain = record.candidates.get('source_only')
    last = [entry for entry in record.evaluations if entry['phase'] == runner.phases[-1].name][-1]
    accuracies = [entry['accuracy'] for entry in record.evaluations]
    return dict(
        accuracy=dict(
            last=last['accuracy'],
            selected=selected.evaluation['accuracy'],
            oracle=max(accuracies) if task.test else None,
            source_only=plain.evaluation['accuracy'] if plain else None,
        ),
        metric=task.metric,
        selection=dict(
            {key: selected.evaluation[key] for key in ('phase', 'step', 'source_only')},
            validator=runner.judge.by,
            reason=reason,
        ),
        resumed_from_step=runner.resumed_from_step,
        train_images=record.train_images,
        train_images_per_second=record.timed_images / (record.timed_seconds or 1),
        seconds=record.seconds,
        sources=[images.name for images in task.sources],
        target=task.target.name,
        classes=list(task.classes),
        unreadable_images=len(record.unreadable),
        unreadable=record.unreadable,
        skipped_files=len(task.skipped),
        provenance=runner.provenance(),
        predicted_fingerprint=task.predicted.fingerprint(),
        config=runner.options,
        metrics=selected.metrics,
        evaluations=record.evaluations,
        curves=record.curves,
    )
