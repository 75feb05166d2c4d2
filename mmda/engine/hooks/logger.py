"""Writing losses and evaluations to the log, the record and the visualiser's back ends."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from mmengine.hooks import Hook

from mmda.registry import HOOKS


@HOOKS.register_module()
class LoggerHook(Hook):
    """Logs the mean of each loss every `interval` steps, and every evaluation."""

    priority = 'BELOW_NORMAL'

    def __init__(self, interval: int = 10) -> None:
        self.interval = max(interval, 1)
        self._window: dict[str, list[float]] = defaultdict(list)

    def after_train_iter(self, runner: Any, outputs: dict[str, float], **_: Any) -> None:
        for name, value in outputs.items():
            self._window[name].append(value)
        step, phase = runner.record.step, runner.phase
        if step % self.interval == 0 or phase.evaluates_at(step):
            means = {name: fmean(values) for name, values in self._window.items()}
            self._window.clear()
            runner.record.curves.append(dict(phase=phase.name, step=step, values=means))
            runner.logger.info(f'{phase.name} step {step}/{runner.max_iters}  {_format(means)}')
            runner.visualizer.add_scalars({f'train/{k}': v for k, v in means.items()}, step)

    def after_val_epoch(self, runner: Any, metrics: dict[str, Any]) -> None:
        numbers = {k: v for k, v in metrics.items() if isinstance(v, float)} | metrics['validators']
        latest = runner.record.curves[-1]['values'] if runner.record.curves else {}
        runner.logger.info(
            f'{metrics["phase"]} evaluation at step {metrics["step"]}  {_format(numbers | latest)}'
            f'  target class histogram: {metrics["histogram"]}'
            + ('  The predictions are collapsing.' if metrics['collapsed'] else '')
        )
        runner.visualizer.add_scalars({f'val/{k}': v for k, v in numbers.items()}, metrics['step'])

    def after_run(self, runner: Any) -> None:
        runner.visualizer.close()


def _format(values: dict[str, float]) -> str:
    return '  '.join(f'{name}: {value:.4g}' for name, value in values.items())
