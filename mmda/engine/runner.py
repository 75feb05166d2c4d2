"""mmengine's Runner, for a run of phases that can stop and resume anywhere."""

import logging
import multiprocessing
import platform
import time
import uuid
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import mmengine
import numpy as np
import PIL
import torch
from mmengine import dist
from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.runner import Runner as BaseRunner

from mmda import console, hardware
from mmda.config import Options, dump_config, entries
from mmda.datasets import Task, TensorCache
from mmda.engine import signals
from mmda.engine.checkpoints import checkpoints_in, write_checkpoint
from mmda.engine.feeder import Feeder
from mmda.engine.judge import Judge
from mmda.engine.loop import PhasedLoop
from mmda.engine.phases import Phase, carry_weights, seed_of
from mmda.engine.probe import fit_probe
from mmda.engine.record import Record
from mmda.engine.run_folder import RunFolder
from mmda.engine.updates import NonFiniteLoss
from mmda.errors import Interrupted, MmdaError
from mmda.files import write_text
from mmda.models import DomainAdaptor
from mmda.registry import HOOKS, RUNNERS, build, construct
from mmda.version import __version__

_MOST_PROBE_IMAGES = 10_000


@RUNNERS.register_module()
class Runner(BaseRunner):
    """Trains the phases of one config on one task.

    Hooks find here the current `phase`, its `model` and `feeder`, the `task` and the `record`.

    Args:
        cfg: The whole config.
        task: Its images.
        phases: Its phases, the first with its starting weights loaded.
        folder: Where to write.
        checkpoint: What to resume from, if anything.
    """

    def __init__(
        self,
        cfg: Options,
        task: Task,
        phases: list[Phase],
        folder: RunFolder,
        checkpoint: dict[str, Any] | None = None,
    ) -> None:
        self.options, self.task, self.phases, self.folder = cfg, task, phases, folder
        self.judge: Judge = construct(Judge, cfg.get('selection') or {}, 'selection')
        self.judge.check(task)
        self.cache: TensorCache = construct(TensorCache, cfg.get('cache') or {}, 'cache')
        self.phase, self.record = phases[0], Record(compiled=self._should_compile())
        if checkpoint:
            self._restore(checkpoint)
        self.resumed_from_step = self.record.step
        self._clock = time.perf_counter()
        super().__init__(
            self.phase.model,
            str(folder.path),
            default_hooks=cfg.get('default_hooks'),
            custom_hooks=cfg.get('custom_hooks'),
            env_cfg=dict(
                cudnn_benchmark=True,
                mp_cfg=dict(mp_start_method=multiprocessing.get_start_method()),
            ),
            visualizer={
                'type': 'Visualizer',
                **(cfg.get('visualizer') or {}),
                'save_dir': str(folder.path),
            },
            default_scope='mmda',
            randomness=dict(seed=seed_of(cfg)),
            experiment_name=uuid.uuid4().hex,  # mmengine shares loggers between equal names
            cfg=Config(cfg),
        )
        with suppress(OSError):
            Path(self.log_dir).rmdir()  # mmengine's folder for each start stays empty
        self._train_loop = PhasedLoop(self)

    def train(self) -> DomainAdaptor:
        """Run every phase that is left, and make sure that there is a source-only candidate."""
        with signals.deferred():
            try:
                self.call_hook('before_run')
                self.train_loop.run()
                self._evaluate_probe()
            except Interrupted:
                self.save()
                raise Interrupted(
                    f'Stopped after step {self.record.step}, and saved in {self.folder.path}. '
                    'Repeat the command with --resume to go on.'
                ) from None
            except NonFiniteLoss as error:
                good = checkpoints_in(self.folder.path)
                raise MmdaError(
                    f'Stopped at step {self.record.step + 1}: {error} is not finite. Lower the '
                    "learning rate or the loss's weight. "
                    + (f'The last good checkpoint is {good[0]}.' if good else 'Nothing was saved.')
                ) from None
            finally:
                self.call_hook('after_run')
        self._read_clock()
        return self.model

    def enter_phase(self, phase: Phase) -> None:
        """Make `phase` the current one; it takes over the weights that it shares with the last."""
        if phase is not self.phase:
            carry_weights(self.phase.model.state_dict(), phase.model)
        self.phase, self.model = phase, phase.model.train()
        self.optim_wrapper, self.param_schedulers = phase.optim_wrapper, phase.schedulers
        self.feeder = self._feeder(phase.model, phase)

    def val(self) -> dict[str, Any]:
        """Evaluate the current model, as a candidate to keep."""
        self.call_hook('before_val_epoch')
        facts = dict(
            phase=self.phase.name, step=self.record.step, source_only=self.phase.source_only
        )
        entry = self.judge.evaluate(
            self.feeder, self.phase.blueprint, self.task, self.record, **facts
        )
        self.call_hook('after_val_epoch', metrics=entry)
        return entry

    def save(self, keep: int = 0) -> None:
        """Write a checkpoint of the run as it stands, and keep the newest `keep` (0 keeps all)."""
        state = dict(self.model.state_dict())
        if not all(tensor.isfinite().all() for tensor in state.values()):
            raise NonFiniteLoss('a weight')
        self._read_clock()
        contents = dict(
            cfg=self.options,
            provenance=self.provenance(),
            phase=self.phase.name,
            blueprint=asdict(self.phase.blueprint),
            state_dict=state,
            optimizer=self.optim_wrapper.state_dict(),
            param_schedulers=[scheduler.state_dict() for scheduler in self.param_schedulers],
            record=self.record.as_dict(),
        )
        self.call_hook('before_save_checkpoint', checkpoint=contents)
        if dist.is_main_process():
            write_checkpoint(self.folder.path, self.record.step, contents, keep)

    def provenance(self) -> dict[str, Any]:
        """Return what it would take to repeat the run."""
        return dict(
            versions=dict(
                mmda=__version__,
                python=platform.python_version(),
                **{
                    module.__name__: str(module.__version__)
                    for module in (torch, mmengine, np, PIL)
                },
            ),
            seed=self.seed,
            hardware=hardware.describe(),
            processes=self.world_size,
            precision=str(self.phase.model.compute_dtype).removeprefix('torch.'),
            compiled=self.record.compiled,
            data=self.task.fingerprint,
        )

    def _restore(self, checkpoint: dict[str, Any]) -> None:
        self.phase = next(phase for phase in self.phases if phase.name == checkpoint['phase'])
        self.phase.model.load_state_dict(checkpoint['state_dict'])
        self.phase.optim_wrapper.load_state_dict(checkpoint['optimizer'])
        for scheduler, state in zip(
            self.phase.schedulers, checkpoint['param_schedulers'], strict=True
        ):
            scheduler.load_state_dict(state)
        self.record = Record.from_dict(checkpoint['record'])
        self.record.compiled &= hardware.has_compiler()

    def _should_compile(self) -> bool:
        wanted = self.options.get('compile', 'auto')
        if wanted is True and not hardware.has_compiler():
            raise MmdaError(
                'compile=True needs Linux and a C++ compiler. Install g++, or unset it.'
            )
        if wanted != 'auto':
            return bool(wanted)
        images = sum(p.steps * sum(p.rows(self.task)) for p in self.phases if not p.data.views)
        return hardware.compiling_pays(self.phases[0].model.compute_dtype, images)

    def _evaluate_probe(self) -> None:
        first = self.phases[0]
        possible = getattr(first.model.backbone, 'pretrained', None) and all(
            map(len, self.task.sources)
        )
        if not (self.judge.probe and possible) or 'source_only' in self.record.candidates:
            return
        parts = dict(backbone=first.blueprint.model['backbone'], head=dict(type='LinearHead'))
        blueprint = replace(first.blueprint, model=parts)
        torch.manual_seed(self.seed)
        model = blueprint.build().to(hardware.device())
        model.init_weights()
        model.compute_dtype = first.model.compute_dtype
        feeder = self._feeder(model, first)
        fit_probe(feeder, self.task, min(self.record.train_images // 2, _MOST_PROBE_IMAGES))
        facts = dict(phase='linear probe', step=0, source_only=True)
        entry = self.judge.evaluate(feeder, blueprint, self.task, self.record, **facts)
        self.logger.info(f'Source-only linear probe: {entry}')

    def _feeder(self, model: DomainAdaptor, phase: Phase) -> Feeder:
        images, data = sum(map(len, self.task.domains)), phase.data
        return Feeder(
            model,
            data.image_format,
            self.cache,
            images,
            data.views,
            data.workers,
            self._note_unreadable,
        )

    def _note_unreadable(self, found: dict[str, str]) -> None:
        for path in sorted(found.keys() - self.record.unreadable.keys()):
            self.record.unreadable[path] = found[path]
            self.logger.info(message := f'Warning: cannot read {path} ({found[path]}); left out.')
            console.say(message)

    def _read_clock(self) -> None:
        before, self._clock = self._clock, time.perf_counter()
        self.record.seconds += self._clock - before

    # What follows replaces the parts of mmengine's Runner that its constructor calls.

    def build_logger(self, log_level: int | str = 'INFO', *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(log_level, str(self.folder.log))
        logger.handlers[0].setLevel(logging.ERROR)  # the console's
        return logger

    def wrap_model(self, model_wrapper_cfg: Any, model: DomainAdaptor) -> DomainAdaptor:
        return model

    def register_hooks(self, default_hooks: Any = None, custom_hooks: Any = None) -> None:
        custom = custom_hooks if isinstance(custom_hooks, list) else entries(custom_hooks).values()
        cfgs = [*entries(default_hooks).values(), *custom]
        needed = set().union(*(phase.model.needed_hooks() for phase in self.phases))
        cfgs += [dict(type=name) for name in sorted(needed - {cfg.get('type') for cfg in cfgs})]
        for cfg in map(dict, cfgs):
            priority = cfg.pop('priority', None)
            self.register_hook(build(HOOKS, cfg, f'the hook {cfg.get("type")}'), priority)

    def dump_config(self) -> None:
        if dist.is_main_process():
            write_text(self.folder.config, dump_config(self.options))

    def _log_env(self, env_cfg: Any) -> None:
        self.logger.info(f'Running with {self.provenance()}')
