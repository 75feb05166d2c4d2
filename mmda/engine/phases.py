"""The phases of a run, each built and checked before any of them trains."""

import math
from dataclasses import asdict, dataclass, field
from functools import cached_property

import torch
from mmengine import dist
from torch import Tensor

from mmda import hardware
from mmda.config import Options, entries, phase_configs
from mmda.datasets import ImageFormat, Task
from mmda.datasets.views import Augmentation
from mmda.engine.optim import OptimSettings, build_schedulers
from mmda.engine.updates import Update
from mmda.errors import MmdaError, check_name, suggest
from mmda.models import DomainAdaptor
from mmda.models.layers.norms import running_statistics
from mmda.models.model_file import Blueprint
from mmda.registry import HOOKS, construct, look_up


@dataclass(frozen=True)
class DataSettings:
    """The `data` section of a config.

    Attributes:
        batch_size: The rows of each domain in one process's batch.
        domains: Which to train on: 'source', 'target' or 'all'.
        image: The fields of an `ImageFormat`.
        augment: Named transforms that follow the random crop.
        target_augment: Takes their place on the target rows that the student sees.
        views: How many fixed views each image has, the centre crop first; their outputs from the
            backbone's frozen prefix are cached. None augments afresh each time.
        workers: The number of loader processes. Default: chosen from the hardware.
    """

    batch_size: int = 32
    domains: str = 'all'
    image: Options = field(default_factory=dict)
    augment: Options | None = None
    target_augment: Options | None = None
    views: int | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        check_name('data.domains', self.domains, ('source', 'target', 'all'))
        if self.batch_size < 1 or (self.views is not None and self.views < 1):
            raise ValueError('batch_size and views must be at least 1')

    @cached_property
    def image_format(self) -> ImageFormat:
        """The resize and crop."""
        return construct(ImageFormat, self.image, 'data.image')


@dataclass(frozen=True)
class LoopSettings:
    """The `train_cfg` section of a config.

    Attributes:
        max_iters: The steps of a phase.
        min_epochs: Lengthens the phase until its largest domain is gone through this often.
        val_interval: The steps between evaluations. A phase also ends with one.
        updates: Named `Update`s that make one step, in order. Default: one with every loss.
    """

    max_iters: int
    min_epochs: float | None = None
    val_interval: int | None = None
    updates: Options | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.max_iters, int) or self.max_iters < 0:
            raise ValueError(f'max_iters must be a whole number, not {self.max_iters!r}')


class Phase:
    """One stretch of training, with its own model, optimiser and data settings.

    Args:
        name: Its key in `phases`.
        cfg: The config with its overlay laid on.
        task: The run's images.
        start: How many steps the phases before it take.
    """

    def __init__(self, name: str, cfg: Options, task: Task, start: int) -> None:
        self.name, self.cfg, self.start = name, cfg, start
        self.data: DataSettings = construct(DataSettings, cfg.get('data', {}), 'data')
        self.loop: LoopSettings = construct(LoopSettings, cfg['train_cfg'], 'train_cfg')
        self.optim: OptimSettings = construct(OptimSettings, cfg['optim_wrapper'], 'optim_wrapper')
        self.augment = Augmentation(self.data.augment, 'data.augment')
        self.target_augment = Augmentation(self.data.target_augment, 'data.target_augment')

        domains = [images.name for images in task.domains]
        image = asdict(self.data.image_format)
        self.blueprint = Blueprint(cfg['model'], image, list(task.classes), domains)
        self.model = self.blueprint.build(len(task.target))
        self.model.compute_dtype = hardware.compute_dtype(cfg.get('precision', 'auto'))
        self.model.to(hardware.device())
        if not self.model.losses:
            raise MmdaError(f"The phase '{name}' has no loss. Add one to model.losses.")
        after_backbone = (self.model.necks, self.model.head)
        if self.data.batch_size == 1 and any(map(running_statistics, after_backbone)):
            raise MmdaError('data.batch_size must be at least 2, for batch normalisation.')
        for hook in self.model.needed_hooks():
            look_up(HOOKS, hook, 'model')

        rows = zip(task.domains, self.rows(task), strict=True)
        epoch = max(len(images) / count for images, count in rows if count) / dist.get_world_size()
        self.steps = max(self.loop.max_iters, math.ceil(epoch * (self.loop.min_epochs or 0)))
        if self.source_only and cfg.get('load_from'):
            self.steps = 0  # the model to start from takes its place

        named = entries(self.loop.updates) or {'all': {}}
        self.updates = [construct(Update, named[key], f'train_cfg.updates.{key}') for key in named]
        for update in self.updates:
            update.check(self.model, self.data.domains)
        self.optim_wrapper = self.optim.build(self.model)
        self.schedulers = build_schedulers(
            cfg.get('param_scheduler'), self.optim_wrapper, self.steps
        )
        if self.steps and any(self.rows(task)[:-1]) and not all(map(len, task.sources)):
            raise MmdaError(f"The phase '{name}' trains on source images. Give them with --source.")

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
        seen = {self.data.domains, self.model.teacher.sees if self.model.teacher else None}
        sides = ['source'] * len(task.sources) + ['target']
        rows = self.data.batch_size * self.optim.accumulative_counts
        return [rows if seen & {side, 'all'} else 0 for side in sides]

    def evaluates_at(self, step: int) -> bool:
        """Say whether an evaluation follows the run's `step`th step."""
        interval, done = self.loop.val_interval, step - self.start
        return step == self.end or bool(interval and done and done % interval == 0)


@dataclass(frozen=True)
class _Randomness:
    seed: int = 0


def seed_of(cfg: Options) -> int:
    """Return the run's seed."""
    seed = construct(_Randomness, cfg.get('randomness') or {}, 'randomness').seed
    if seed not in range(2**32):
        raise MmdaError(f'The seed must be a whole number from 0 to 2**32 - 1, not {seed!r}.')
    return seed


def outlives_phase(name: str) -> bool:
    """Say whether a tensor passes on: each phase seeds its own teacher and counts its rounds."""
    return not name.startswith('teacher.') and not name.endswith('.rounds_done')


def carry_weights(weights: dict[str, Tensor], model: DomainAdaptor) -> list[str]:
    """Load those of `weights` that fit `model`, and name them."""
    own = model.state_dict()
    fitting = {
        name: tensor
        for name, tensor in weights.items()
        if name in own and own[name].shape == tensor.shape and outlives_phase(name)
    }
    model.load_state_dict(own | fitting)
    return list(fitting)


def build_phases(cfg: Options, task: Task) -> list[Phase]:
    """Build every phase of `cfg`, with initial weights that its seed decides."""
    phases: list[Phase] = []
    for name, phase_cfg in phase_configs(cfg).items():
        torch.manual_seed(seed_of(cfg))
        phases.append(Phase(name, phase_cfg, task, phases[-1].end if phases else 0))
    _check_custom_keys(phases)
    return phases


def _check_custom_keys(phases: list[Phase]) -> None:
    """Refuse a learning-rate key that matches nothing, nor anything that a config has dropped."""
    names = {'backbone.gates', 'necks'}
    for phase in phases:
        names |= dict(phase.model.named_modules()).keys() | phase.model.state_dict().keys()
        for group in ('necks', 'losses'):
            names |= {f'{group}.{name}' for name in phase.cfg['model'].get(group) or ()}
    for key in (key for phase in phases for key in phase.optim.custom_keys):
        if not any(key in name for name in names):
            parts = (name for name in names if name and name.count('.') < 2)
            raise MmdaError(
                f"optim_wrapper.paramwise_cfg.custom_keys: '{key}' matches no weight. "
                + suggest(key, parts)
            )
