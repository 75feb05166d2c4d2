"""Adapting from a user's own labelled images to their unlabelled ones."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from mmda import console
from mmda.apis.catalogue import methods
from mmda.apis.recipes import with_backbone
from mmda.apis.report import report
from mmda.apis.survey import announce
from mmda.apis.train import run
from mmda.config import Options, load_config, merge, override, with_max_iters
from mmda.datasets.task import absolute
from mmda.engine.run_folder import RunFolder
from mmda.errors import MmdaError, check_name

PathLike = str | os.PathLike[str]


def adapt(
    source: PathLike | Sequence[PathLike],
    target: PathLike,
    out: PathLike,
    *,
    test: PathLike | None = None,
    method: str | None = None,
    backbone: str | None = None,
    weights: PathLike | None = None,
    thorough: bool = False,
    seed: int = 0,
    max_iters: int | None = None,
    resume: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Train a classifier for `target`, and return what `results.json` holds.

    Args:
        source: Labelled images, or several sets: class folders, list files or CSVs.
        target: A folder of unlabelled images, flat or nested.
        out: The folder for `model.safetensors`, `predictions.csv`, `report.html` and the config.
        test: Labelled target images. They give the accuracy and steer nothing.
        method: A method from `mmda list methods`. Default: the recipe made for this command.
        backbone: The name of a timm or mmpretrain model, in place of the recipe's.
        weights: A file of the backbone's weights, in place of a download.
        thorough: Whether to use the recipe that fine-tunes the backbone.
        seed: The seed.
        max_iters: The steps of each phase.
        resume: Go on from the newest checkpoint in `out`.
        cfg_options: Config values by dotted key.
    """
    given = [source] if isinstance(source, str | os.PathLike) else source
    sources = [str(absolute(path)) for path in given]
    target, test = str(absolute(target)), test and str(absolute(test))
    folder = RunFolder(absolute(out))
    for images in filter(None, (*sources, target, test)):
        if folder.path.is_relative_to(images):
            raise MmdaError(f'--out lies inside {images}, where its figures would count as data.')

    cfg = _recipe(method, thorough)
    task = dict(sources=sources, target=target, test=test, source_val=cfg['task']['source_val'])
    cfg |= dict(task=task, published=None)
    cfg = with_backbone(cfg, backbone, str(absolute(weights)) if weights else None)
    cfg = merge(cfg, dict(randomness=dict(seed=seed)))
    for key, value in (cfg_options or {}).items():
        cfg = override(cfg, key, value)
    results = run(
        cfg if max_iters is None else with_max_iters(cfg, max_iters), folder, resume, announce
    )
    try:
        report([folder.path])
    except Exception as error:  # the model is saved, and no drawing is worth failing for
        console.say(f'Warning: no report ({error!r}). The model is whole; try `mmda report`.')
    return results


def _recipe(method: str | None, thorough: bool) -> Options:
    check_name('method', method or 'adapt', methods())
    if method in (None, 'adapt'):
        return load_config(f'mmda::adapt/{"thorough" if thorough else "default"}.py')
    cfg = load_config(f'mmda::{method}/office31{"" if thorough else "_fast"}.py')
    return cfg | dict(faster_recipe=None)
