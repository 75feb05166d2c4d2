"""Time every command, and each stage of an ADNT run, on generated images laid out as DomainNet is.

    python tools/command_cost.py FOLDER --images 60000 --classes 345 --domains 6

The images are written into FOLDER once. Weights are random, and the cache starts empty.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from tabulate import tabulate
from timing.measuring import MMDA, Cost, family_memory, measure

from mmda.config import Options, dump_config, load_config, merge, with_max_iters

BACKBONES = {
    'tiny': dict(depth=18, base_channels=8),
    **{f'resnet{depth}': dict(depth=depth) for depth in (18, 50, 101)},
    'vit': dict(type='TimmBackbone', name='vit_small_patch16_224'),
}
COMMANDS = ('train', 'resume', 'test', 'predict', 'mmda.load', 'export', 'report', 'adapt')
TEST_SHARE = 0.3


def write_images(home: Path, domains: list[str], images: int, classes: int, side: int) -> None:
    """Write noise in a colour for each class, and the train and test list of each domain."""
    chance = np.random.default_rng(0)
    colours = chance.integers(192, size=(classes, 3))
    grain = side // 2, side // 2, 3
    for domain in domains:
        lines = []
        for number in range(images // len(domains)):
            label = number % classes
            path = home / domain / f'class_{label}' / f'{domain}_{number:07}.jpg'
            if number < classes:
                path.parent.mkdir(parents=True)
            pixels = (colours[label] + chance.integers(64, size=grain)).astype(np.uint8)
            Image.fromarray(pixels).resize((side, side * 3 // 4)).save(path)
            lines.append(f'{path.relative_to(home)} {label}\n')
        cut = round(len(lines) * TEST_SHARE)
        (home / f'{domain}_test.txt').write_text(''.join(lines[:cut]))
        (home / f'{domain}_train.txt').write_text(''.join(lines[cut:]))


def recipe(arguments: argparse.Namespace) -> Options:
    """Return ADNT's DomainNet recipe at the sizes asked for, with marks between its stages."""
    cfg = with_max_iters(load_config('mmda::adnt/domainnet.py'), arguments.steps)
    cfg['selection']['validators'] = dict(
        first=dict(type='MarkValidator', stage='evaluation'),
        **cfg['selection']['validators'],
        last=dict(type='MarkValidator', stage='selection'),
    )
    changes = dict(
        task=dict(dataset=dict(domains=cfg['task']['dataset']['domains'][: arguments.domains])),
        model=dict(backbone=dict(BACKBONES[arguments.backbone], pretrained=None)),
        data=dict(
            batch_size=arguments.batch,
            image=dict(crop=arguments.size, resize=arguments.size * 8 // 7),
            workers=arguments.workers,
        ),
        default_hooks=dict(checkpoint=dict(interval=0, minutes=float('inf'))),
        custom_imports=dict(
            imports=['timing.marks'], folders=[str(Path(__file__).parent.absolute())]
        ),
        custom_hooks=[dict(type='MarkBefore'), dict(type='MarkAfter')],
        faster_recipe=None,
    )
    return merge(cfg, changes)


def costs(cfg: Options, home: Path, scratch: Path, names: list[str]) -> Iterator[tuple[str, Cost]]:
    """Run the commands in `names`, after the training that they need."""
    config, run, domains = scratch / 'config.py', scratch / 'run', cfg['task']['dataset']['domains']
    config.write_text(dump_config(cfg))
    train = (*MMDA, 'train', config, '--work-dir', run)
    stream = 'import mmda, sys; all(mmda.load(sys.argv[1]).stream(sys.argv[2]))'
    lines = {
        'train': train,
        'resume': (*train, '--resume'),
        'test': (*MMDA, 'test', config, run),
        'predict': (*MMDA, 'predict', run, home, '--out', scratch / 'labels.csv'),
        'mmda.load': (sys.executable, '-c', stream, run, home),
        'export': (*MMDA, 'export', run, '--onnx', scratch / 'model.onnx'),
        'report': (*MMDA, 'report', run),
        'adapt': (
            *(*MMDA, 'adapt', '--source', home / domains[1], '--target', home / domains[0]),
            *('--out', scratch / 'adapted', '--cfg-options', 'data.views=1'),
            f'model.backbone={dict(cfg["model"]["backbone"], **_frozen(cfg))}',
            f'data.image={cfg["data"]["image"]}',
        ),
    }
    for name in dict.fromkeys(['train', *names]):
        if name == 'resume':
            (run / 'results.json').unlink()
        folders = dict(MMDA_CACHE=str(scratch), MMDA_DATA=str(home.parent))
        done = measure(*lines[name], memory=family_memory, **folders)
        if name == 'train':
            yield from ((f'train: {stage}', cost) for stage, cost in done.stages.items())
        elif name == 'resume':
            yield name, next(iter(done.stages.values()))
        else:
            yield name, done.total


def _frozen(cfg: Options) -> Options:
    is_resnet = cfg['model']['backbone']['type'] == 'GatedResNet'
    return dict(frozen_stages=4) if is_resnet else dict(frozen=True)


def main() -> None:
    """Print one table."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument('folder', type=Path)
    sizes = dict(images=6000, classes=31, domains=2, photo=32, size=16, batch=16, steps=100)
    for name, default in sizes.items():
        parser.add_argument(f'--{name}', type=int, default=default, help=f'default: {default}')
    parser.add_argument('--workers', type=int)
    parser.add_argument('--backbone', choices=BACKBONES, default='tiny')
    parser.add_argument('--commands', nargs='+', choices=COMMANDS, default=COMMANDS)
    arguments = parser.parse_args()
    cfg = recipe(arguments)
    shape = arguments.images, arguments.classes, arguments.photo
    home = (
        arguments.folder.absolute() / '_'.join(map(str, (arguments.domains, *shape))) / 'domainnet'
    )
    if not home.exists():
        write_images(home, cfg['task']['dataset']['domains'], *shape)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        found = costs(cfg, home, Path(scratch).absolute(), arguments.commands)
        rows = [(name, cost.seconds, cost.gigabytes) for name, cost in found]
    print(tabulate(rows, ['', 'Seconds', 'Peak GB'], 'github', floatfmt=('', '.1f', '.2f')))


if __name__ == '__main__':
    main()
