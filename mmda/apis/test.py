"""Scoring a trained model on a config's target."""

import json
from pathlib import Path
from typing import Any

import torch
from mmengine import dist

from mmda import console, hardware
from mmda.apis.models import read_model
from mmda.apis.train import configure, task_of
from mmda.config import Options
from mmda.datasets import ImageFormat, TensorCache
from mmda.engine.distributed import process_group
from mmda.engine.feeder import Feeder
from mmda.engine.scoring import score
from mmda.errors import MmdaError, listing
from mmda.evaluation import classification_metrics
from mmda.files import write_text
from mmda.models.model_file import ModelFile
from mmda.registry import construct


def test(
    config: str | Path,
    checkpoint: str | Path,
    *,
    work_dir: str | Path | None = None,
    launcher: str = 'none',
    **settings: Any,
) -> dict[str, Any]:
    """Return the accuracies and confusion matrix of a model on the target of `config`.

    Args:
        config: Names the data. The model is built as its file says.
        checkpoint: A `.pth` checkpoint, a `model.safetensors` or a run folder.
        work_dir: Where to write `test_results.json`, if anywhere.
        launcher: As in `train`.
        settings: The arguments of `configure`.
    """
    cfg, stored = configure(config, **settings), read_model(checkpoint)
    task = task_of(dict(task=dict(cfg['task'], sources=[])), stored)
    if task.test is None:
        raise MmdaError(f"'{task.target.name}' has no labels to score by. Use `mmda predict`.")
    unreadable: dict[str, str] = {}
    with process_group(launcher):
        feeder = feeder_for(stored, cfg, len(task.test))
        feeder.on_unreadable = unreadable.update
        scores = score(feeder, task.test, len(stored.blueprint.domains) - 1, keep=0)
        truth = torch.from_numpy(task.test.labels)[scores.index]
        metrics = classification_metrics(scores.label, truth, task.classes)
        if work_dir and dist.is_main_process():
            write_text(Path(work_dir, 'test_results.json'), json.dumps(metrics, indent=1))
    if unreadable:
        console.say(f'Left out {len(unreadable)} unreadable images: {listing(unreadable, 3)}')
    console.say(
        f'{task.test.name}, {len(truth)} images: accuracy {metrics["accuracy"]:.2f}%, '
        f'mean per-class accuracy {metrics["mean_class_accuracy"]:.2f}%'
    )
    return metrics


def feeder_for(stored: ModelFile, cfg: Options, images: int) -> Feeder:
    """Build a stored model, with a feeder that shares the cache of the run that `cfg` describes."""
    model = stored.build().to(hardware.device())
    model.compute_dtype = hardware.compute_dtype(cfg.get('precision', 'auto'))
    cache = construct(TensorCache, cfg.get('cache') or {}, 'cache')
    data = cfg.get('data', {})
    views = 1 if data.get('views') else None
    return Feeder(
        model, ImageFormat(**stored.blueprint.image), cache, images, views, data.get('workers')
    )
