"""Time the commands that take two folders to a shipped model, on a quiet machine.

    python tools/folder_cost.py SOURCE TARGET

Each command is a whole process, and the cache starts empty.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import timm
import torch
from tabulate import tabulate
from timing.measuring import MMDA, measure

from mmda import hardware
from mmda.datasets.folders import read_any_folder
from mmda.models.backbones.siglip import SigLIP2, tower_of

ENCODER, IMAGES_AT_ONCE = 'ViT-B-16-SigLIP2', 32


def costs(source: Path, target: Path, scratch: Path) -> Iterator[tuple[str, float, float, str]]:
    """Yield each command's seconds, its memory and the time that it said it expected."""
    run, small, table = scratch / 'run', scratch / 'small', scratch / 'predictions.csv'
    adapt = ('adapt', '--source', source, '--target', target, '--out', run, '--force')
    lines = {
        'adapt': adapt,
        'adapt again': adapt,
        'label --csv': ('label', run, '--csv', scratch / 'todo.csv'),
        'report': ('report', run),
        'predict, one image': ('predict', run, read_any_folder('', target).path(0)),
        'predict, the target': ('predict', run, target, '--out', table),
        'distill': ('distill', run, '--out', small),
        'export the student': ('export', small, '--onnx', scratch / 'float.onnx'),
        'the same with --int8': ('export', small, '--onnx', scratch / 'int8.onnx', '--int8'),
    }
    for name, line in lines.items():
        done = measure(*MMDA, *line, MMDA_CACHE=str(scratch / 'cache'))
        expected = ''.join(text.partition('Expected time: ')[2] for text in done.output)
        yield name, done.total.seconds, done.total.gigabytes, expected


@torch.no_grad()
def pace(network: torch.nn.Module, rows: int) -> float:
    """Return the images a second of passes over `rows` at a time."""
    batches = torch.randn(2 * IMAGES_AT_ONCE, 3, 224, 224, device=hardware.device()).split(rows)
    network(batches[0])
    start = time.perf_counter()
    for batch in batches:
        network(batch)[0].sum().item()
    return 2 * IMAGES_AT_ONCE / (time.perf_counter() - start)


def compare_encoders() -> str:
    """Time the default encoder as plain timm runs it, in float32, and as mmda does."""
    device, dtype = hardware.device(), hardware.compute_dtype()
    plain = pace(timm.create_model(tower_of(ENCODER)).to(device).eval(), IMAGES_AT_ONCE)
    hardware.keep_freed_memory()
    tuned = SigLIP2(ENCODER, None, frozen=True, with_patch_mean=True).to(device).for_inference()
    with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
        ours = pace(tuned, hardware.inference_rows(224))
    return f'The encoder: {ours:.1f} images a second, {ours / plain:.1f} times timm ({plain:.1f})'


def main() -> None:
    """Print one table or, without folders, the encoder's pace."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument('source', type=Path, nargs='?')
    parser.add_argument('target', type=Path, nargs='?', help='without them, only the encoder')
    arguments = parser.parse_args()
    print(f'{hardware.describe()}, {hardware.compute_dtype()}')
    if not arguments.target:
        print(compare_encoders())
        return
    with tempfile.TemporaryDirectory() as scratch:
        rows = list(costs(arguments.source, arguments.target, Path(scratch)))
    print(tabulate(rows, ['', 'Seconds', 'Peak GB', 'Expected'], 'github', floatfmt='.1f'))


if __name__ == '__main__':
    main()
