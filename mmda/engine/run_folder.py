"""A run's folder, and the rule that one run, in one process at a time, owns it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
from mmengine import dist

from mmda.config import Options
from mmda.datasets import Task
from mmda.engine.checkpoints import checkpoints_in
from mmda.errors import MmdaError, listing

# These may differ on resuming: none of them changes a weight.
_FREE_KEYS = (
    *('work_dir', 'custom_imports', 'visualizer', 'published', 'faster_recipe'),
    *('compile', 'cuda_graphs', 'cache.folder', 'data.workers'),
    *('default_hooks.checkpoint', 'default_hooks.logger'),
    *('task.root', 'task.sources', 'task.target', 'task.test'),  # the fingerprints cover these
)


@dataclass(frozen=True)
class RunFolder:
    """The files of a run."""

    path: Path

    config = property(lambda self: self.path / 'config.py')
    log = property(lambda self: self.path / 'train.log')
    model = property(lambda self: self.path / 'model.safetensors')
    source_only_model = property(lambda self: self.path / 'source_only.safetensors')
    scores = property(lambda self: self.path / 'scores.safetensors')
    predictions = property(lambda self: self.path / 'predictions.csv')
    results = property(lambda self: self.path / 'results.json')

    @property
    def finished(self) -> bool:
        """Whether the run is over; its results are the last thing that it writes."""
        return self.results.is_file()

    def read_results(self) -> dict[str, Any]:
        """Read `results.json`."""
        try:
            return json.loads(self.results.read_text('utf-8'))
        except (OSError, ValueError) as error:
            raise MmdaError(f'{self.path} holds no finished run: {error}') from error

    @contextmanager
    def claim(self, resume: bool) -> Iterator[None]:
        """Hold the folder, unless another process does or that would overwrite something."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.path / '.lock').acquire(timeout=1)
        except filelock.Timeout:
            raise MmdaError(
                f'Another process is running in {self.path}. Wait, or stop it.'
            ) from None
        except OSError as error:
            raise MmdaError(f'Cannot write to {self.path}: {error.strerror}.') from error
        with lock:
            self._check_nothing_is_lost(resume)
            yield

    def _check_nothing_is_lost(self, resume: bool) -> None:
        if self.finished and not resume:
            raise MmdaError(f'{self.path} holds a finished run. Choose another folder.')
        if checkpoints_in(self.path):
            if not resume:
                raise MmdaError(
                    f'{self.path} holds an unfinished run. Add --resume, or choose another folder.'
                )
        elif not self.log.exists():
            ours = (self.config, self.model, self.source_only_model, self.scores, self.predictions)
            if taken := [path.name for path in ours if path.exists()]:
                raise MmdaError(
                    f'A run would overwrite {listing(taken)} in {self.path}. Choose another folder.'
                )


def check_same_config(before: Options, cfg: Options) -> None:
    """Refuse to resume with another config."""
    old, new = _flatten(before), _flatten(cfg)
    changes = [
        f'{key} was {old.get(key)!r} and is {new.get(key)!r}'
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key) and not key.startswith(_FREE_KEYS)
    ]
    if changes:
        raise MmdaError(
            f'Cannot resume, as the config has changed: {listing(changes, 3)}. Repeat the first '
            "command with --resume, or train from the folder's config.py."
        )


def check_same_processes(provenance: Options) -> None:
    """Refuse to resume with another number of processes, which would change the batches."""
    if provenance['processes'] != dist.get_world_size():
        raise MmdaError(f'Resume with {provenance["processes"]} processes, as the run began.')


def check_same_data(provenance: Options, task: Task) -> None:
    """Refuse to resume with other images or labels."""
    if list(provenance['data'].values()) != list(task.fingerprint.values()):
        raise MmdaError(
            'Cannot resume, as the data has changed: the domains, images or labels differ from '
            'those that the run began with. Restore them, or start again in another folder.'
        )


def _flatten(cfg: Options, prefix: str = '') -> Options:
    flat: Options = {}
    for key, value in cfg.items():
        nested = isinstance(value, dict)
        flat |= _flatten(value, f'{prefix}{key}.') if nested else {f'{prefix}{key}': value}
    return flat
