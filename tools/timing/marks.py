"""Components that announce the stages of a run to `measuring.measure`."""

from typing import Any

from mmengine.hooks import Hook

from mmda.registry import HOOKS, VALIDATORS
from timing.measuring import MARK


def mark(stage: str) -> None:
    """Say that `stage` ends now."""
    print(f'\n{MARK}{stage}', flush=True)


@HOOKS.register_module()
class MarkBefore(Hook):
    """Ends the stages that come before the other hooks."""

    priority = 'HIGHEST'

    def before_run(self, runner: Any) -> None:
        mark('importing, scanning and building')

    def before_phase(self, runner: Any) -> None:
        mark('filling the cache')

    def after_train_iter(self, runner: Any, data_batch: Any, **_: Any) -> None:
        half = 'first' if data_batch.progress < 0.5 else 'second'
        mark('the first step' if runner.iter == 0 else f'{runner.phase.name}, {half} half')


@HOOKS.register_module()
class MarkAfter(Hook):
    """Ends the stages that the other hooks make up."""

    priority = 'LOWEST'

    def before_phase(self, runner: Any) -> None:
        mark('filling the memory')

    def after_train_iter(self, runner: Any, **_: Any) -> None:
        if runner.record.step == runner.phase.end:
            mark('saving')


@VALIDATORS.register_module()
class MarkValidator:
    """Ends `stage` when its turn among the validators comes."""

    def __init__(self, stage: str) -> None:
        self.stage = stage

    def __call__(self, evidence: object) -> float:
        mark(self.stage)
        return 0.0
