"""Time mmda beside a baseline script, each in its own process, on a quiet machine.

    python tools/speed.py train   DATA_ROOT --baseline plain.py
    python tools/speed.py predict DATA_ROOT --baseline plain.py

The baseline is called as `plain.py JOB OFFICE31_DIR --depth D --batch B --size S --steps N`, and
prints its images a second last. mmda starts from an empty cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from mmda import hardware
from mmda.config import load_config
from mmda.models.model_file import Blueprint, ModelFile

RECIPE = 'mmda::dcan/office31_a2w.py'
MMDA = (sys.executable, '-m', 'mmda')


class Finished(NamedTuple):
    """A process that has run."""

    output: str
    seconds: float
    gigabytes: float


def measure(*command: object, **environment: str) -> Finished:
    """Run a command; the memory is the peak of its largest process."""
    start = time.perf_counter()
    line, variables = [*map(str, command)], os.environ | environment
    process = subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=variables)
    assert process.stdout is not None
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f'{" ".join(line)} failed')
    unit = 1 if sys.platform == 'darwin' else 1024
    return Finished(output, time.perf_counter() - start, usage.ru_maxrss * unit / 1e9)


def time_training(
    arguments: argparse.Namespace, options: dict, scratch: Path
) -> tuple[float, float]:
    """Return the images a second of the paper's recipe, data loading included, and the memory."""
    settings = [f'{key}={value}' for key, value in (options | {'selection.probe': False}).items()]
    done = measure(
        *(
            *MMDA,
            'train',
            RECIPE,
            '--data-root',
            arguments.data_root,
            '--work-dir',
            scratch / 'run',
        ),
        *('--max-iters', arguments.steps + 1, '--cfg-options', *settings),
        MMDA_CACHE=str(scratch),
    )
    results = json.loads((scratch / 'run/results.json').read_text())
    return results['train_images_per_second'], done.gigabytes


def time_prediction(
    arguments: argparse.Namespace, options: dict, scratch: Path
) -> tuple[float, float]:
    """Return the images a second of a whole `mmda predict` over Office-31, and the memory."""
    cfg, path = load_config(RECIPE, options), scratch / 'model.safetensors'
    blueprint = Blueprint(cfg['model'], cfg['data']['image'], [*map(str, range(31))], ['a', 'w'])
    model = blueprint.build()
    model.init_weights()
    ModelFile.of(blueprint, model.state_dict()).write(path)
    images, table = arguments.data_root / 'office31', scratch / 'out.csv'
    one = measure(*MMDA, 'predict', path, next(images.rglob('*.jpg')), '--out', table)
    print(f'One image from a cold start: {one.seconds:.1f} s')
    done = measure(*MMDA, 'predict', path, images, '--out', table)
    return (len(table.read_text().splitlines()) - 1) / done.seconds, done.gigabytes


def main() -> None:
    """Print one table."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument('job', choices=['train', 'predict'])
    parser.add_argument('data_root', type=Path)
    parser.add_argument('--baseline', type=Path, required=True)
    sizes = {'depth': 50, 'batch': 32, 'size': 224, 'steps': 6}
    for name, default in sizes.items():
        parser.add_argument(f'--{name}', type=int, default=default)
    parser.add_argument('--compile', action='store_true', help='compile, as a long run may')
    arguments = parser.parse_args()
    options = {
        'model.backbone.depth': arguments.depth,
        'model.backbone.pretrained': f'timm/resnet{arguments.depth}.tv_in1k',
        'data.batch_size': arguments.batch,
        'data.image.crop': arguments.size,
        'data.image.resize': arguments.size * 8 // 7,
        'compile': arguments.compile,
    }
    flags = [f'--{name}={getattr(arguments, name)}' for name in sizes]
    plain = measure(
        sys.executable, arguments.baseline, arguments.job, arguments.data_root / 'office31', *flags
    )
    rows = {'baseline': (float(plain.output.split()[-1]), plain.gigabytes)}
    with tempfile.TemporaryDirectory() as scratch:
        job = time_training if arguments.job == 'train' else time_prediction
        rows['mmda'] = job(arguments, options, Path(scratch))
    print(f'{hardware.describe()}, {hardware.compute_dtype()}')
    table = [(name, rate, rate / rows['baseline'][0], gb) for name, (rate, gb) in rows.items()]
    print(tabulate(table, ['', 'Images a second', 'Ratio', 'Peak GB'], 'github', floatfmt='.2f'))


if __name__ == '__main__':
    main()
