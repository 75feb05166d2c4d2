"""Training from a config."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from mmengine import dist

from mmda import console, hardware
from mmda.apis.models import read_model
from mmda.config import Options, load_config, override, with_max_iters
from mmda.datasets import Task, load_task
from mmda.engine import Runner
from mmda.engine.checkpoints import read_newest_checkpoint
from mmda.engine.distributed import process_group
from mmda.engine.outcome import write_outcome
from mmda.engine.phases import build_phases, carry_weights, outlives_phase
from mmda.engine.run_folder import (
    RunFolder,
    check_same_config,
    check_same_data,
    check_same_processes,
)
from mmda.errors import MmdaError, listing
from mmda.models import DomainAdaptor
from mmda.models.model_file import ModelFile
from mmda.registry import construct


def train(
    config: str | Path,
    *,
    work_dir: str | Path | None = None,
    resume: bool = False,
    launcher: str = 'none',
    **settings: Any,
) -> dict[str, Any]:
    """Train a config, and return what `results.json` holds.

    Args:
        config: A config file, or `mmda::` and the path of a shipped one.
        work_dir: The run's folder. Default: one under `work_dirs`, named after config and task.
        resume: Go on from the folder's newest checkpoint, if it has one.
        launcher: 'pytorch', 'slurm' or 'mpi', for a job of several processes.
        settings: The arguments of `configure`.
    """
    cfg = configure(config, **settings)
    folder = work_dir or cfg.get('work_dir') or _default_folder(config, cfg)
    with process_group(launcher):
        return run(cfg, RunFolder(Path(folder).absolute()), resume)


def configure(
    config: str | Path,
    data_root: str | Path | None = None,
    sources: Sequence[str] | None = None,
    target: str | None = None,
    seed: int | None = None,
    max_iters: int | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> Options:
    """Read a config and apply the command line's settings.

    Args:
        config: A config file, or `mmda::` and the path of a shipped one.
        data_root: The folder that holds the data sets.
        sources: The source domains.
        target: The target domain. Given alone, every other domain is a source.
        seed: The seed.
        max_iters: The steps of each phase.
        cfg_options: Values by dotted key, such as `{'data.batch_size': 16}`.
    """
    cfg = load_config(config, cfg_options)
    for key in ('task', 'model', 'train_cfg', 'optim_wrapper'):
        if key not in cfg:
            raise MmdaError(f'{config} has no `{key}`. Inherit a recipe with `_base_`.')
    if target:
        cfg = override(cfg, 'task.target', target)
    if sources or (target and cfg['task'].get('dataset')):
        cfg = override(cfg, 'task.sources', list(sources) if sources else None)
    if not cfg['task'].get('target'):
        raise MmdaError(f'{config} names no target. Give one with --target.')
    if data_root:
        cfg = override(cfg, 'task.root', str(Path(data_root).absolute()))
    if seed is not None:
        cfg = override(cfg, 'randomness.seed', seed)
    return cfg if max_iters is None else with_max_iters(cfg, max_iters)


def run(
    cfg: Options,
    folder: RunFolder,
    resume: bool = False,
    announce: Callable[[Runner], None] | None = None,
) -> dict[str, Any]:
    """Train `cfg` in `folder`. `announce` is called once all is checked, before the first step."""
    hardware.keep_freed_memory()
    with folder.claim(resume) if dist.is_main_process() else nullcontext():
        dist.barrier()
        start = read_model(cfg['load_from']) if cfg.get('load_from') else None
        task = task_of(cfg, start)
        if folder.finished:
            results = folder.read_results()
            check_same_config(results['config'], cfg)
            check_same_data(results['provenance'], task)
            console.say(f'The run in {folder.path} has already finished.')
            return results
        checkpoint = read_newest_checkpoint(folder.path) if resume else None
        if checkpoint:
            check_same_config(checkpoint['cfg'], cfg)
            check_same_data(checkpoint['provenance'], task)
            check_same_processes(checkpoint['provenance'])
        phases = build_phases(cfg, task)
        if start:
            _load_start(start, phases[0].model, cfg['load_from'])
        elif not checkpoint:
            phases[0].model.init_weights()
        runner = Runner(cfg, task, phases, folder, checkpoint)
        (announce or _announce)(runner)
        runner.train()
        results = write_outcome(runner)
    console.say(summary(results) + f'\nThe run is in {folder.path}')
    return results


def task_of(cfg: Options, model: ModelFile | None = None) -> Task:
    """Find the images of `cfg`; with a `model`, number their classes as it does."""
    known = (model.blueprint.classes, model.blueprint.domains[:-1]) if model else None
    return construct(load_task, cfg['task'], 'task', known=known)


def summary(results: Mapping[str, Any]) -> str:
    """Say which model was kept and, if there are labels, how the candidates scored."""
    lines = [results['selection']['reason']]
    figures = {name: value for name, value in results['accuracy'].items() if value is not None}
    if figures:
        shown = ', '.join(
            f'{name.replace("_", "-")} {value:.1f}%' for name, value in figures.items()
        )
        lines.append(f'{results["metric"].replace("_", " ").capitalize()}: {shown}')
    if results['unreadable']:
        count = results['unreadable_images']
        lines.append(f'Left out {count} unreadable images: {listing(results["unreadable"], 3)}')
    return '\n'.join(lines)


def _announce(runner: Runner) -> None:
    task, facts = runner.task, runner.provenance()
    sizes = [f'{images.name} ({len(images)})' for images in task.domains]
    console.say(
        f'{", ".join(sizes[:-1])} -> {sizes[-1]}: {len(task.classes)} classes, '
        f'{runner.max_iters} steps in {facts["precision"]} on {facts["hardware"]}'
    )
    if task.skipped:
        runner.logger.info(f'Skipped files: {task.skipped}')
        console.say(f'Skipped {len(task.skipped)} files: {listing(task.skipped, 3)}')
    if runner.resumed_from_step:
        console.say(f'Resuming after step {runner.resumed_from_step}')


def _load_start(start: ModelFile, model: DomainAdaptor, path: str) -> None:
    """Load a model to start from, which must cover the backbone (but its gates) and the head."""
    loaded = carry_weights(start.weights, model)
    needed = [name for name in model.state_dict() if name.startswith(('backbone.', 'head.'))]
    missing = [name for name in needed if name not in loaded and '.gates.' not in name]
    unused = [name for name in start.weights if name not in loaded and outlives_phase(name)]
    if unplaced := unused + missing:
        raise MmdaError(
            f"load_from: {path} does not match the config's model in {listing(unplaced, 3)}. "
            'Use the same parts, or load a backbone alone with model.backbone.pretrained.'
        )


def _default_folder(config: str | Path, cfg: Options) -> Path:
    path = Path(str(config).removeprefix('mmda::')).absolute()
    sources = cfg['task'].get('sources') or ['others']
    task = '+'.join(Path(name).name for name in sources) + '_to_' + Path(cfg['task']['target']).name
    return Path('work_dirs', f'{path.parent.name}_{path.stem}', re.sub(r'[^\w+.-]', '_', task))
