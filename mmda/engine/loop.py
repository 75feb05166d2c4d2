"""The one training loop."""

import time
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from mmengine import dist
from mmengine.runner import BaseLoop

from mmda.datasets.loading import TrainingBatches
from mmda.datasets.sampler import DomainSampler
from mmda.engine import signals
from mmda.engine.distributed import average_statistics
from mmda.engine.phases import Phase
from mmda.engine.scoring import plain_batches
from mmda.errors import Interrupted
from mmda.registry import LOOPS
from mmda.structures import Batch

if TYPE_CHECKING:
    from mmda.engine.runner import Runner


@LOOPS.register_module()
class PhasedLoop(BaseLoop):
    """Runs the phases in order, from the record's step.

    Beside mmengine's hook points it calls `before_phase(runner)`, `after_phase(runner)` and
    `after_optimizer_step(runner, passes)`, where a pass is a batch and its detached outputs.
    All randomness follows from the seed and the step, so a resumed run equals an unbroken one.
    """

    epoch, max_epochs = 0, 1

    def __init__(self, runner: 'Runner') -> None:
        super().__init__(runner, dataloader=None)
        self.iter = runner.record.step
        self.max_iters = runner.phases[-1].end

    def run(self) -> None:
        """Train and evaluate to the end of the last phase."""
        runner = self.runner
        runner.call_hook('before_train')
        for phase in runner.phases[runner.phases.index(runner.phase) :]:
            runner.enter_phase(phase)
            self._fill_cache(phase)
            runner.call_hook('before_phase')
            self._evaluate_if_due(phase)  # a run may have stopped between a step and this
            cached = runner.feeder.caches_prefix
            with phase.model.tuned_for_training(
                past_prefix=cached,
                compiled=runner.record.compiled and not cached,
                graphs=runner.options.get('cuda_graphs', False),
            ):
                self._train(phase)
            runner.call_hook('after_phase')
        runner.call_hook('after_train')

    def _fill_cache(self, phase: Phase) -> None:
        """Cache the domains that the phase will go through whole, so that its time left is true."""
        task, feeder = self.runner.task, self.runner.feeder
        for domain, (images, rows) in enumerate(zip(task.domains, phase.rows(task), strict=True)):
            if feeder.caches_prefix and (phase.end - self.iter) * rows >= len(images):
                for _ in plain_batches(feeder, images, domain, 'caching'):
                    pass

    def _train(self, phase: Phase) -> None:
        runner, record = self.runner, self.runner.record
        seed = _seed(runner.seed, phase.start)
        steps = range(self.iter - phase.start, phase.steps)
        sizes, rows = [len(images) for images in runner.task.domains], phase.rows(runner.task)
        sampler = DomainSampler(sizes, rows, steps, seed, runner.rank, runner.world_size)
        source = TrainingBatches(
            runner.task.domains,
            runner.feeder.viewer,
            phase.augment,
            phase.target_augment,
            phase.data.views,
            teacher_sees=phase.model.teacher.sees if phase.model.teacher else None,
            student_sees=phase.data.domains,
            seed=seed,
        )
        with closing(runner.feeder.batches(source, sampler, len(sizes))) as batches:
            for step in steps:
                began = time.perf_counter()
                batch = replace(next(batches), progress=step / phase.steps)
                seconds = time.perf_counter() - began
                runner.call_hook('before_train_iter', batch_idx=self.iter, data_batch=batch)
                began = time.perf_counter()
                logged = self._step(phase, batch)
                record.step += 1
                record.train_images += (images := sum(rows) * runner.world_size)
                if step != steps[0] or len(steps) == 1:  # the first step warms up
                    record.timed_images += images
                    record.timed_seconds += seconds + time.perf_counter() - began
                runner.call_hook(
                    'after_train_iter', batch_idx=self.iter, data_batch=batch, outputs=logged
                )
                self.iter += 1
                if any(dist.all_gather_object(signals.requested())):
                    raise Interrupted('Stopped by a signal.')
                self._evaluate_if_due(phase)

    def _step(self, phase: Phase, batch: Batch) -> dict[str, float]:
        seed = _seed(self.runner.seed, self.iter, self.runner.rank)
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_available():
            torch.cuda.manual_seed(seed)
        batches = batch.split(phase.optim.accumulative_counts)
        logged: dict[str, float] = {}
        for update in phase.updates:
            for _ in range(update.repeat):
                values, passes = update.run(phase.model, phase.optim_wrapper, batches)
                average_statistics(phase.model)
                self.runner.call_hook('after_optimizer_step', passes=passes)
                logged = values | logged
        logged['lr'] = phase.optim_wrapper.param_groups[-1]['lr']
        for scheduler in phase.schedulers:
            scheduler.step()
        return logged

    def _evaluate_if_due(self, phase: Phase) -> None:
        done = [(entry['phase'], entry['step']) for entry in self.runner.record.evaluations]
        if phase.evaluates_at(self.iter) and (phase.name, self.iter) not in done:
            self.runner.val()


def _seed(*facts: int) -> int:
    return int(np.random.SeedSequence(facts).generate_state(1)[0])
