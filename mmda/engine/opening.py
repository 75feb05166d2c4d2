"""Gathering and checking all that a run starts from."""

from dataclasses import dataclass
from typing import Any

from mmda import hardware
from mmda.config import Options
from mmda.datasets import Task, load_task
from mmda.engine.checkpoints import read_newest_checkpoint
from mmda.engine.compiling import should_compile
from mmda.engine.phases import Phase, carry_weights
from mmda.engine.record import Record
from mmda.engine.run_folder import (
    RunFolder,
    check_same_config,
    check_same_data,
    check_same_processes,
)
from mmda.errors import MmdaError
from mmda.models.model_file import ModelFile
from mmda.models.reading import read_model
from mmda.registry import construct


class AlreadyFinished(MmdaError):
    """The run to resume has nothing left to do."""


@dataclass(frozen=True)
class Opening:
    """What a run starts from.

    Attributes:
        task: Its images.
        start: The model that `load_from` names, if any.
        checkpoint: What to resume from, if anything.
    """

    task: Task
    start: ModelFile | None = None
    checkpoint: dict[str, Any] | None = None

    @classmethod
    def read(cls, cfg: Options, folder: RunFolder, resume: bool) -> Opening:
        """Find them; refuse to resume a run that began with another config or other data."""
        start = read_model(cfg['load_from']) if cfg.get('load_from') else None
        task = task_of(cfg, start)
        if resume and folder.finished:
            results = folder.read_results()
            check_same_config(results['config'], cfg)
            check_same_data(results['provenance'], task)
            raise AlreadyFinished(f'The run in {folder.path} has already finished.')
        checkpoint = read_newest_checkpoint(folder.path) if resume else None
        if checkpoint:
            check_same_config(checkpoint['cfg'], cfg)
            check_same_data(checkpoint['provenance'], task)
            check_same_processes(checkpoint['provenance'])
        return cls(task, start, checkpoint)

    def take_up(self, phases: list[Phase], compile: bool | str) -> tuple[Phase, Record]:
        """Return the phase to begin with, built, and the record so far."""
        first = phases[0]
        if not self.checkpoint:
            if first.loaded:
                carry_weights(first.weights, first.model)
            else:
                first.model.init_weights()
            compiled = should_compile(compile, phases)
            return first, Record(compiled=compiled)
        phase = next(phase for phase in phases if phase.name == self.checkpoint['phase'])
        if phase is not first:
            phase.build(first)
            first.release()
        record = Record.from_dict(self.checkpoint['record'])
        record.compiled &= hardware.has_compiler() and compile is not False
        return phase, record


def task_of(cfg: Options, model: ModelFile | None = None) -> Task:
    """Find the images of `cfg`; with a `model`, number their classes as it does."""
    known = (model.blueprint.classes, model.blueprint.domains[:-1]) if model else None
    return construct(load_task, cfg.get('task') or {}, 'task', known=known)
