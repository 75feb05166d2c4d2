"""Time mmda beside a baseline script, each in its own process, on a quiet machine.

    python tools/speed.py train   DATA_ROOT --baseline plain.py
    python tools/speed.py predict DATA_ROOT --baseline plain.py

The baseline is called as `plain.py JOB OFFICE31_DIR --depth D --batch B --size S --steps N`, and
prints its images a second last. mmda starts from an empty cache.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import torch
from tabulate import tabulate
from timing.measuring import MMDA, measure
from torch.utils.flop_counter import FlopCounterMode

from mmda import hardware
from mmda.config import Options, load_config
from mmda.models.model_file import Blueprint, ModelFile

RECIPE = 'mmda::dcan/office31_a2w.py'
# What `hardware.keep_freed_memory` sets, for a process that does not call it.
ALLOCATOR = dict(MALLOC_MMAP_MAX_='0', MALLOC_TRIM_THRESHOLD_=str(2**62))
SIZES = dict(depth=50, batch=32, size=224, steps=6)

Row = tuple[str, float, float]


def time_baseline(arguments: argparse.Namespace, name: str, **environment: str) -> Row:
    """Return the baseline's images a second and memory."""
    flags = [f'--{size}={getattr(arguments, size)}' for size in SIZES]
    images = arguments.data_root / 'office31'
    done = measure(sys.executable, arguments.baseline, arguments.job, images, *flags, **environment)
    return name, float(done.output[-1]), done.total.gigabytes


def time_training(arguments: argparse.Namespace, options: Options, scratch: Path) -> list[Row]:
    """Time the paper's recipe, data loading included."""
    settings = [f'{key}={value}' for key, value in (options | {'selection.probe': False}).items()]
    done = measure(
        *(*MMDA, 'train', RECIPE, '--data-root', arguments.data_root),
        *('--work-dir', scratch / 'run', '--max-iters', arguments.steps + 1),
        *('--cfg-options', *settings),
        MMDA_CACHE=str(scratch),
    )
    results = json.loads((scratch / 'run/results.json').read_text())
    return [('mmda train', results['train_images_per_second'], done.total.gigabytes)]


def time_prediction(arguments: argparse.Namespace, options: Options, scratch: Path) -> list[Row]:
    """Time `mmda predict` over Office-31's webcam images, as the baseline's are."""
    blueprint, path = blueprint_of(options), scratch / 'model.safetensors'
    ModelFile.of(blueprint, blueprint.build().state_dict()).write(path)
    folder, table = arguments.data_root / 'office31/webcam', scratch / 'out.csv'
    one = measure(*MMDA, 'predict', path, next(folder.rglob('*.jpg')), '--out', table).total
    print(f'One image from a cold start: {one.seconds:.1f} s')
    whole = measure(*MMDA, 'predict', path, *[folder] * arguments.repeat, '--out', table).total
    count = len(table.read_text().splitlines()) - 1
    return [
        (f'mmda predict, {count} images, whole process', count / whole.seconds, whole.gigabytes),
        ('the same, less the cold start', count / (whole.seconds - one.seconds), whole.gigabytes),
    ]


def blueprint_of(options: Options) -> Blueprint:
    """Return the recipe's model for Office-31."""
    cfg = load_config(RECIPE, options)
    return Blueprint(cfg['model'], cfg['data']['image'], [*map(str, range(31))], ['a', 'w'])


def ceiling(options: Options, training: bool) -> float:
    """Return the images a second that the backbone would reach at a large matrix product's pace."""
    blueprint = blueprint_of(options)
    backbone = blueprint.build().backbone.to('meta')  # where every convolution is the direct one
    image = torch.zeros(1, 3, *[blueprint.image['crop']] * 2, device='meta')
    with FlopCounterMode(display=False) as counter, torch.set_grad_enabled(training):
        (features,) = backbone(image)
        if training:
            features.sum().backward()
    device, times = hardware.device(), []
    side = 8192 if device.type == 'cuda' else 3072
    matrix = torch.randn(side, side, device=device, dtype=hardware.compute_dtype())
    for _ in range(8):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * side**3 / min(times) / counter.get_total_flops()


def main() -> None:
    """Print one table."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument('job', choices=['train', 'predict'])
    parser.add_argument('data_root', type=Path)
    parser.add_argument('--baseline', type=Path, required=True)
    for name, default in SIZES.items():
        parser.add_argument(f'--{name}', type=int, default=default)
    parser.add_argument('--repeat', type=int, default=1, help='how often to predict the folder')
    parser.add_argument('--compile', action='store_true', help='compile, as a long run may')
    parser.add_argument('--graphs', action='store_true', help='replay from CUDA graphs')
    parser.add_argument('--allocator', action='store_true', help='also give the baseline ours')
    arguments = parser.parse_args()
    training = arguments.job == 'train'
    options = {
        'model.backbone.depth': arguments.depth,
        'data.batch_size': arguments.batch,
        'data.image.crop': arguments.size,
        'data.image.resize': arguments.size * 8 // 7,
        'compile': arguments.compile,
        'cuda_graphs': arguments.graphs,
    }
    if arguments.depth != SIZES['depth']:
        options['model.backbone.pretrained'] = None
    rows = [time_baseline(arguments, 'baseline')]
    if arguments.allocator:
        rows.append(time_baseline(arguments, "baseline with mmda's allocator", **ALLOCATOR))
    with tempfile.TemporaryDirectory() as scratch:
        rows += (time_training if training else time_prediction)(arguments, options, Path(scratch))
    most = ceiling(options, training)
    print(f'{hardware.describe()}, {hardware.compute_dtype()}; ceiling {most:.1f} images a second')
    table = [(name, rate, rate / rows[0][1], rate / most, gb) for name, rate, gb in rows]
    header = ['', 'Images a second', 'Ratio', 'Of the ceiling', 'Peak GB']
    print(tabulate(table, header, 'github', floatfmt=('', '.2f', '.2f', '.0%', '.1f')))


if __name__ == '__main__':
    main()
