"""Running configs by tasks by seeds, and tabulating the results."""

import itertools
import multiprocessing
import os
import queue
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from mmda import console
from mmda.analysis.tables import Entry, add_entries, write_tables
from mmda.apis.catalogue import title_of
from mmda.config import Options, load_config
from mmda.errors import Interrupted, MmdaError, check_name

Task = tuple[list[str] | None, str, str | None]  # the sources, the target and the test set
Chain = list[Options]  # a run, then those that label its target
_LABELLERS = ('chosen', 'random', 'no-source')


def benchmark(
    configs: Sequence[str],
    out: str | Path,
    tasks: Sequence[str] = (),
    seeds: Sequence[int] = (0,),
    grid: Mapping[str, Any] | None = None,
    gpus: Sequence[str] = (),
    cfg_options: Mapping[str, Any] | None = None,
    names: Sequence[str] = (),
    labels: Sequence[int | str] = (),
    labellers: Sequence[str] = ('chosen',),
    force: bool = False,
    **settings: Any,
) -> None:
    """Run every combination that is not finished yet, then write `results.md`, `.tex` and `.csv`.

    The tables keep the rows of runs that finished in `out` earlier.

    Args:
        configs: Config files.
        out: The folder for the runs and the tables.
        tasks: Each `SOURCE[+SOURCE]:TARGET[:TEST]`, of domains or paths, 'pairs' or
            'leave-one-out'. Default: each config's.
        seeds: The seeds.
        grid: A list of values for each dotted key; every combination runs.
        gpus: The GPUs to use, one run on each at a time, numbered among those that are visible.
        cfg_options: Config values for all runs.
        names: What the table by task calls each config. Default: its method, or its file.
        labels: Budgets of target labels, each a count or 'auto' for that of `mmda label`. Each run
            is repeated with that many true labels, and scored on the other images.
        labellers: Which images get them: 'chosen' as by `mmda label`, 'random', or 'no-source'
            for the chosen ones learnt without the sources.
        force: Whether to rename files of another kind that are in the way.
        settings: `data_root` and `max_iters`, as in `train`.
    """
    if names and len(names) != len(configs):
        raise MmdaError(f'Give one name for each of the {len(configs)} configs, not {len(names)}.')
    budgets = _budgets(labels, labellers)
    titles = dict(zip(configs, names, strict=False))
    slots: Sequence[str | None] = [*map(_visible_gpu, gpus)] or [None]
    settings |= dict(force=True) if force else {}
    out, chains, entries = Path(out).absolute(), [], []
    grid = {key: v if isinstance(v, list | tuple) else [v] for key, v in (grid or {}).items()}
    for config, values in itertools.product(configs, itertools.product(*grid.values())):
        setting = dict(zip(grid, values, strict=True))
        options = {**(cfg_options or {}), **setting}
        cfg, name = load_config(config, options), _name(config)
        title = titles.get(config) or title_of(config, cfg)
        for (sources, target, test), seed in itertools.product(_tasks(cfg, tasks), seeds):
            task = f'{"+".join(map(str, sources or ["others"]))}->{target}'
            published = (cfg.get('published') or {}).get(task)
            base = _folder(name, setting, task, seed)
            entries.append(Entry(name, setting, task, seed, base, published, title))
            job = dict(config=config, sources=sources, target=target, seed=seed, resume=True)
            job['cfg_options'] = options | ({'task.test': test} if test else {})
            chain = [dict(job, work_dir=out / base, **settings)]
            for budget in budgets:
                folder = _folder(name, setting | budget, task, seed)
                entries.append(Entry(name, setting | budget, task, seed, folder, None, title))
                chain.append(
                    dict(budget, base=out / base, work_dir=out / folder, seed=seed, force=force)
                )
            chains.append(chain)
    if len({entry.folder for entry in entries}) < len(entries):
        raise MmdaError('Two runs would share a folder. Give each config, task and seed once.')
    add_entries(out, entries, force)

    waiting: queue.SimpleQueue[Chain | None] = queue.SimpleQueue()
    for chain_or_end in (*chains, *[None] * len(slots)):
        waiting.put(chain_or_end)
    with ThreadPoolExecutor(len(slots)) as threads:
        failures = [
            f for found in threads.map(lambda gpu: _work(gpu, waiting), slots) for f in found
        ]
    add_entries(out, entries, force)  # another sweep may have written its list since
    console.say(write_tables(out, force))
    if failures:
        raise MmdaError(f'{len(failures)} of {len(entries)} runs failed:\n' + '\n'.join(failures))


def _work(gpu: str | None, waiting: queue.SimpleQueue[Chain | None]) -> list[str]:
    """Run jobs in one child process, which is replaced if it crashes; return the failures."""
    failures = []
    start = partial(ProcessPoolExecutor, 1, multiprocessing.get_context('spawn'), _use_gpu, (gpu,))
    pool = start()
    for job in itertools.chain.from_iterable(iter(waiting.get, None)):
        try:
            pool.submit(_train, job).result()
        except Interrupted, KeyboardInterrupt:
            break
        except Exception as error:
            crashed = not isinstance(error, MmdaError)
            failures.append(f'{job["work_dir"]}: {repr(error) if crashed else error}')
            console.say(f'Failed: {failures[-1]}')
            if crashed:
                pool.shutdown()
                pool = start()
    pool.shutdown()
    return failures


def _visible_gpu(number: str) -> str:
    """Name a GPU as CUDA does; a scheduler's `CUDA_VISIBLE_DEVICES` lists all that we may use."""
    if (visible := os.environ.get('CUDA_VISIBLE_DEVICES')) is None:
        return str(number)
    devices = {str(n): name for n, name in enumerate(re.findall(r'[^,\s]+', visible))}
    if str(number) not in devices:
        raise MmdaError(
            f'There is no GPU {number}: --gpus counts from 0 among the {len(devices)} in '
            f"CUDA_VISIBLE_DEVICES='{visible}'."
        )
    return devices[str(number)]


def _use_gpu(gpu: str | None) -> None:
    if gpu is not None:
        os.environ['CUDA_VISIBLE_DEVICES'] = gpu


def _train(job: Options) -> None:
    # Only the children need the engine.
    from mmda.apis.budgets import train_with_labels
    from mmda.apis.train import train

    train_with_labels(**job) if 'labels' in job else train(**job)


def _budgets(labels: Sequence[int | str], labellers: Sequence[str]) -> list[Options]:
    """Return the settings of the runs with labels. The run without any is always made."""
    for labeller in labellers:
        check_name('labeller', labeller, _LABELLERS)
    for count in map(str, labels):
        if not (count.isdecimal() or count == 'auto'):
            raise MmdaError(f"--labels takes counts of images or 'auto', not '{count}'.")
    counts = [count if count == 'auto' else int(count) for count in labels]
    return [dict(labels=n, labeller=labeller) for n in counts if n for labeller in labellers]


def _folder(name: str, setting: Options, task: str, seed: int) -> str:
    parts = (name, *(f'{key}={value}' for key, value in setting.items()), task, f'seed{seed}')
    return '/'.join(re.sub(r'[^\w+.=-]', '_', part.replace('->', '_to_')) for part in parts)


def _name(config: str) -> str:
    path = Path(config.removeprefix('mmda::')).absolute()
    return f'{path.parent.name}/{path.stem}'


def _tasks(cfg: Options, specs: Sequence[str]) -> list[Task]:
    task = cfg.get('task', {})
    domains = (task.get('dataset') or {}).get('domains', [])
    found: list[Task] = [] if specs else [(task.get('sources'), task.get('target'), None)]
    for spec in specs:
        if spec == 'pairs':
            found += [([one], other, None) for one, other in itertools.permutations(domains, 2)]
        elif spec == 'leave-one-out':
            found += [(None, target, None) for target in domains]
        elif spec.count(':') in (1, 2):
            sources, target, test, *_ = f'{spec}:'.split(':')
            found.append((sources.split('+') if sources else None, target, test or None))
        else:
            raise MmdaError(
                f"A task is SOURCE[+SOURCE]:TARGET[:TEST], pairs or leave-one-out, not '{spec}'."
            )
    return found
