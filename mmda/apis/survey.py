"""What `mmda adapt` says before it trains: what it found, and how long it expects to take."""

import time

import numpy as np
import torch
from tabulate import tabulate

from mmda import console, hardware
from mmda.datasets import ImageSet, Task
from mmda.datasets.images import UnreadableImage, open_image
from mmda.engine import Runner
from mmda.engine.phases import Phase
from mmda.errors import MmdaError, listing

_MOST_CLASSES_SHOWN, _MOST_FILES_SHOWN = 50, 10
_SECONDS_PER_STEP, _SECONDS_FOR_THE_REST = 0.01, 15


def announce(runner: Runner) -> None:
    """Print the images of each class and domain, the files skipped and the expected time."""
    task = runner.task
    skipped = dict(task.skipped)
    counts = [
        _readable_by_class(train, task, skipped) + _readable_by_class(held_out, task, skipped)
        for train, held_out in zip(task.sources, task.source_val, strict=True)
    ]
    unlabelled = _readable_by_class(task.target, task, skipped)[-1]
    rows = [[name, *(count[k] for count in counts)] for k, name in enumerate(task.classes)]
    if len(rows) > _MOST_CLASSES_SHOWN:
        rows[_MOST_CLASSES_SHOWN:] = [[f'({len(rows) - _MOST_CLASSES_SHOWN} more classes)']]
    rows.append(['(all)', *(count.sum() for count in counts)])
    console.say(tabulate(rows, ['class', *(s.name for s in task.sources)], disable_numparse=True))
    console.say(f"\nTarget '{task.target.name}': {unlabelled} unlabelled images")
    if skipped:
        runner.logger.info(f'Skipped files: {skipped}')
        console.say(f'Skipped {len(skipped)} files (all are in {runner.folder.log.name}):')
        for path, reason in list(skipped.items())[:_MOST_FILES_SHOWN]:
            console.say(f'  {path}: {reason}')

    if not unlabelled:
        raise MmdaError(f"No image of the target '{task.target.name}' can be read.")
    totals = np.sum(counts, axis=0)[:-1]
    if scarce := [f"'{name}'" for name, n in zip(task.classes, totals, strict=True) if n < 2]:
        raise MmdaError(
            f'A class needs at least two labelled images, but {listing(scarce)} has only one image '
            'or none. Add images, or remove the class.'
        )
    left = console.duration(_expected_seconds(runner))
    console.say(f'Expected time: about {left}; less if these images have been cached before.\n')


def _readable_by_class(images: ImageSet, task: Task, skipped: dict[str, str]) -> np.ndarray:
    """Count the images whose headers can be read; unlabelled ones come last."""
    counts = np.zeros(len(task.classes) + 1, int)
    for row, label in enumerate(images.labels):
        try:
            open_image(images.path(row)).close()
            counts[label] += 1
        except UnreadableImage as error:
            skipped[images.path(row)] = str(error)
    return counts


def _expected_seconds(runner: Runner) -> float:
    task, seconds, cached = runner.task, float(_SECONDS_FOR_THE_REST), set()
    images = sum(map(len, (*task.domains, *task.source_val)))
    for phase in runner.phases:
        prefix, suffix = _seconds_per_image(phase)
        trained = phase.steps * sum(phase.rows(task))
        scored = len(task.predicted) * (phase.steps // (phase.loop.val_interval or 10**9) + 1)
        if not phase.data.views:
            seconds += (trained + scored) * prefix
        elif (key := repr(phase.model.backbone.frozen_modules())) not in cached:
            cached.add(key)
            seconds += images * phase.data.views * prefix
        seconds += (3 * trained + scored) * suffix + phase.steps * _SECONDS_PER_STEP
    return seconds


@torch.no_grad()
def _seconds_per_image(phase: Phase) -> tuple[float, float]:
    """Time a few blank images through the frozen prefix, and through the rest of the backbone."""
    model, crop = phase.model, phase.data.image_format.crop
    rows = max(hardware.inference_rows(crop) // 4, 1)
    images = torch.zeros(rows, 3, crop, crop, dtype=torch.uint8, device=hardware.device())
    model.eval()
    for _ in range(2):  # the first pass warms up
        start = time.perf_counter()
        x = model.run_prefix(images)
        x.sum().item()
        middle = time.perf_counter()
        with model.autocast():
            model.backbone.suffix(x, images.new_zeros(rows, dtype=torch.long)).sum().item()
    return (middle - start) / rows, (time.perf_counter() - middle) / rows
