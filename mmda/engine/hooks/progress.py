"""What the console shows during training."""

from typing import Any

from mmengine.hooks import Hook
from tqdm import tqdm

from mmda import console, hardware
from mmda.registry import HOOKS


@HOOKS.register_module()
class ProgressHook(Hook):
    """Shows a progress bar with the time left, and a line for each evaluation."""

    priority = 'LOW'

    def __init__(self) -> None:
        self._bar: tqdm | None = None
        self._estimated = self._warm = False

    def before_phase(self, runner: Any) -> None:
        self._warm = False
        if runner.phase.steps:
            self._start_bar(runner)

    def _start_bar(self, runner: Any) -> None:
        phase = runner.phase
        done = runner.record.step - phase.start
        self._bar = console.progress(desc=phase.name, total=phase.steps, initial=done, unit='step')

    def after_train_iter(self, runner: Any, outputs: dict[str, float], **_: Any) -> None:
        assert self._bar is not None
        self._bar.set_postfix(loss=f'{outputs["loss"]:.3f}', refresh=False)
        if self._warm:
            self._bar.update()
        else:  # the first step may compile for minutes, which must not count in the time left
            self._warm = True
            self._bar.close()
            self._start_bar(runner)
        record, faster = runner.record, runner.cfg.get('faster_recipe')
        if (
            faster
            and record.timed_images
            and not self._estimated
            and hardware.device().type == 'cpu'
        ):
            self._estimated = True
            images = (runner.max_iters - record.step) * record.train_images / record.step
            left = console.duration(images * record.timed_seconds / record.timed_images)
            console.say(
                f'Estimated time on this CPU: {left}. This recipe is meant for a GPU; '
                f'{faster} is a short one.'
            )

    def after_val_epoch(self, runner: Any, metrics: dict[str, Any]) -> None:
        where = f'{metrics["phase"]}, step {metrics["step"]}'
        if (accuracy := runner.record.evaluations[-1]['accuracy']) is not None:
            console.say(f'{where}: accuracy {accuracy:.1f}%')
        if metrics['collapsed']:
            share = max(metrics['histogram']) / sum(metrics['histogram'])
            console.say(
                f'Warning ({where}): the predictions are collapsing onto few classes; '
                f'one has {share:.0%} of the target.'
            )

    def after_phase(self, runner: Any) -> None:
        if self._bar is not None:
            self._bar.close()

    after_run = after_phase
