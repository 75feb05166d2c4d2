"""Time what a method adds to a source-only step of the same size.

    python tools/method_cost.py configs/adnt/domainnet.py --classes 345 --domains 6

The backbone's passes are timed on a few rows and scaled to the batch. Everything after the
backbone, with the optimiser and the hooks' updates, is timed on the whole batch.
"""

import argparse
import time
from collections.abc import Callable
from types import SimpleNamespace

import torch

from mmda import hardware
from mmda.config import load_config, phase_configs
from mmda.engine.hooks import ClassMemoryHook, MovingAverageHook
from mmda.engine.optim import OptimSettings
from mmda.engine.updates import Update
from mmda.models.model_file import Blueprint
from mmda.structures import UNLABELLED, Batch

BACKBONE_ROWS = 8


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest of a few timings, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def main() -> None:
    """Print both times and their ratio, on the CPU."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('config', help='a recipe with one update a step, a ResNet and no teacher')
    parser.add_argument('--classes', type=int, default=31)
    parser.add_argument('--domains', type=int, default=2)
    arguments = parser.parse_args()
    hardware.keep_freed_memory()
    *_, cfg = phase_configs(load_config(arguments.config)).values()
    names = [[*map(str, range(count))] for count in (arguments.classes, arguments.domains)]
    rows, image = cfg['data']['batch_size'], cfg['data']['image']
    domain = torch.arange(arguments.domains).repeat_interleave(rows)
    label = torch.randint(arguments.classes, domain.shape)
    label[-rows:] = UNLABELLED

    backbone = Blueprint(cfg['model'], image, *names).build().backbone
    images = torch.randn(BACKBONE_ROWS, 3, image['crop'], image['crop'])
    passes = seconds(lambda: backbone(images)[0].sum().backward(), 1) * len(domain) / BACKBONE_ROWS

    frozen = cfg['model']['backbone'] | dict(frozen_stages=4, gated_stages=[])
    model = Blueprint(cfg['model'] | dict(backbone=frozen), image, *names).build(rows)
    optimizer, runner = (
        OptimSettings(**cfg['optim_wrapper']).build(model),
        SimpleNamespace(model=model),
    )
    features = torch.rand(len(domain), backbone.out_channels, requires_grad=True)
    batch = Batch(
        features, domain, label, domain * 0, (rows,) * arguments.domains, past_prefix=True
    )

    def step() -> None:
        _, outputs = Update().run(model, optimizer, [batch])
        for hook in (MovingAverageHook(), ClassMemoryHook()):
            hook.after_optimizer_step(runner, outputs)

    rest = seconds(step)
    print(f'Backbone {passes:.2f} s, the rest {rest:.3f} s: {100 * rest / passes:.1f}% more')


if __name__ == '__main__':
    main()
