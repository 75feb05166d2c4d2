"""One phase of a run: planned from its config, and built when it begins."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from mmengine import dist
from mmengine.optim import OptimWrapper, _ParamScheduler
from torch import Tensor

from mmda import hardware
from mmda.config import Options, entries
from mmda.datasets import Task
from mmda.datasets.augmentation import Augmentation
from mmda.engine.optim import OptimSettings, build_schedulers
from mmda.engine.settings import DataSettings, LoopSettings, Randomness
from mmda.engine.updates import Update
from mmda.errors import MmdaError
from mmda.models import DomainAdaptor
from mmda.models.layers.norms import running_statistics
from mmda.models.life_cycle import declared
from mmda.models.model_file import Blueprint
from mmda.registry import HOOKS, construct, look_up
from mmda.structures import UNLABELLED


class Phase:
    """One stretch of training, with its own model, optimiser and data settings.

    Args:
        name: Its key in `phases`.
        cfg: The config with its overlay laid on.
        task: The run's images.
        start: How many steps the phases before it take.
        loaded: Whether it only evaluates the model that the run starts from.

    Attributes:
        model: Its model, from `build` to `release`.
        hooks: The hooks that its parts need. `check` finds this and the next three.
        outputs: The outputs that they publish.
        losses: The names of its losses.
        shapes: The shape of each tensor that it can take over.
        weights: If it is `loaded`, those of the model that the run starts from.
    """

    model: DomainAdaptor
    hooks: set[str]
    outputs: set[str]
    losses: list[str]
    shapes: dict[str, torch.Size]

    def __init__(
        self, name: str, cfg: Options, task: Task, start: int, loaded: bool = False
    ) -> None:
        self.name, self.cfg, self.task, self.start, self.loaded = name, cfg, task, start, loaded
        self.data: DataSettings = construct(DataSettings, cfg.get('data') or {}, 'data')
        self.loop: LoopSettings = construct(LoopSettings, cfg.get('train_cfg') or {}, 'train_cfg')
        self.augment = Augmentation(self.data.augment, 'data.augment')
        self.target_augment = Augmentation(self.data.target_augment, 'data.target_augment')
        self.image_format = self.data.image_format.measured(task.domains)
        self.blueprint = Blueprint(
            cfg['model'],
            asdict(self.image_format),
            list(task.classes),
            task.public_domains,
            list(task.descriptions),
        )
        named = entries(self.loop.updates) or {'all': {}}
        self.updates = [construct(Update, named[key], f'train_cfg.updates.{key}') for key in named]
        self.optim = OptimSettings({})
        self.optim_wrapper: OptimWrapper | None = None
        self.schedulers: list[_ParamScheduler] = []
        self.weights: dict[str, Tensor] = {}
        self.steps = 0
        if self.loop.max_iters or self.loop.min_epochs:
            self._plan_steps()

    def _plan_steps(self) -> None:
        task = self.task
        if not self.cfg.get('optim_wrapper'):
            raise MmdaError(
                f"The phase '{self.name}' has steps but no optim_wrapper. Add one, or set "
                'train_cfg.max_iters=0 to fit its parts in closed form.'
            )
        self.optim = construct(OptimSettings, self.cfg['optim_wrapper'], 'optim_wrapper')
        if any(self.rows(task)[:-1]) and not all(map(len, task.sources)):
            raise MmdaError(
                f"The phase '{self.name}' trains on source images. Give them with --source."
            )
        rows = zip(task.domains, self.rows(task), strict=True)
        epoch = max(len(images) / count for images, count in rows if count) / dist.get_world_size()
        self.steps = max(self.loop.max_iters, math.ceil(epoch * (self.loop.min_epochs or 0)))

    def build(self, before: Phase | None = None) -> None:
        """Build its model and optimiser; the backbone is that of `before`, if they are alike."""
        self.model = self._build_model(before)
        if self.steps:
            self.optim_wrapper = self.optim.build(self.model)
            schedule = self.cfg.get('param_scheduler')
            self.schedulers = build_schedulers(schedule, self.optim_wrapper, self.steps)

    def optimiser_state(self) -> dict[str, Any]:
        """Return what a checkpoint holds of its optimiser and schedule."""
        return dict(
            optimizer=self.optim_wrapper.state_dict() if self.optim_wrapper else None,
            param_schedulers=[scheduler.state_dict() for scheduler in self.schedulers],
        )

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        """Load its weights, optimiser and schedule."""
        self.model.load_state_dict(checkpoint['state_dict'])
        if self.optim_wrapper:
            self.optim_wrapper.load_state_dict(checkpoint['optimizer'])
            states = zip(self.schedulers, checkpoint['param_schedulers'], strict=True)
            for scheduler, state in states:
                scheduler.load_state_dict(state)

    def release(self) -> None:
        """Give back the memory of its model and optimiser."""
        del self.model
        self.optim_wrapper, self.schedulers = None, []

    def _build_model(self, before: Phase | None) -> DomainAdaptor:
        alike = before is not None and before._backbone_plan() == self._backbone_plan()
        backbone = before.model.backbone if before and alike else None
        if backbone and declared(backbone, 'phase_state'):
            backbone = None
        torch.manual_seed(Randomness.of(self.cfg).seed)
        labels = np.concatenate([images.labels for images in self.task.domains])
        counts = np.bincount(labels[labels != UNLABELLED], minlength=len(self.task.classes))
        model = self.blueprint.build(len(self.task.target), backbone, counts.tolist())
        model.compute_dtype = hardware.compute_dtype(self.optim.precision(self.cfg))
        return model.to(hardware.device())

    def _backbone_plan(self) -> tuple[Options, Options]:
        return self.blueprint.model['backbone'], self.blueprint.image

    def check(self) -> None:
        """Refuse a built model that cannot train, and note what the run must know ahead."""
        model = self.model
        self.hooks, self.outputs = model.needed_hooks(), set(model.widths)
        self.losses = list(model.losses)
        self.shapes = {name: tensor.shape for name, tensor in _lasting_state(model).items()}
        for hook in self.hooks:
            look_up(HOOKS, hook, 'model')
        if not self.steps:
            return
        if not model.losses:
            raise MmdaError(f"The phase '{self.name}' has no loss. Add one to model.losses.")
        if self.data.batch_size == 1 and any(map(running_statistics, model.parts())):
            raise MmdaError('data.batch_size must be at least 2, for batch normalisation.')
        for update in self.updates:
            update.check(model, self.data.domains)

    def freezing(self) -> AbstractContextManager[None]:
        """Return the context in which the weights that it does not train are frozen."""
        return self.optim.freezing(self.model) if self.steps else nullcontext()

    @property
    def source_only(self) -> bool:
        """Whether it never sees the target."""
        return self.data.domains == 'source'

    @property
    def end(self) -> int:
        """How many steps the run has taken when it ends."""
        return self.start + self.steps

    def rows(self, task: Task) -> list[int]:
        """Return how many images each domain gives one process for one step."""
        teacher = self.cfg['model'].get('teacher')
        seen = {self.data.domains, None if teacher is None else teacher.get('sees', 'target')}
        sides = ['source'] * len(task.sources) + ['target']
        rows = self.data.batch_size * self.optim.accumulative_counts
        return [rows if seen & {side, 'all'} else 0 for side in sides]

    def evaluates_at(self, step: int) -> bool:
        """Say whether an evaluation follows the run's `step`th step."""
        interval, done = self.loop.val_interval, step - self.start
        return step == self.end or bool(interval and done and done % interval == 0)


def carry_weights(weights: Mapping[str, Tensor], model: DomainAdaptor) -> None:
    """Load those of `weights` that fit `model` and outlast a phase."""
    own = _lasting_state(model)
    for name in own.keys() & weights.keys():
        if own[name].shape == weights[name].shape:
            own[name].copy_(weights[name])


def _lasting_state(model: DomainAdaptor) -> dict[str, Tensor]:
    fleeting = declared(model, 'phase_state')
    return {name: tensor for name, tensor in model.state_dict().items() if name not in fleeting}
