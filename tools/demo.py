"""Adapt across a small shift, with no data set and no download.

The source is half of the handwritten digits that scikit-learn ships (Alpaydin and Kaynak, 1998).
The target is the other half, faint, over patches of the photographs that it ships.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits, load_sample_images

import mmda

SIDE = 18


def write_images(root: Path) -> None:
    """Write `plain/<digit>/` and `on_photos/<digit>/` under `root`."""
    digits, photos, chance = load_digits(), load_sample_images().images, np.random.default_rng(0)
    for number, (small, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        grey = Image.fromarray((small * 255 / 16).astype(np.uint8))
        pixels = np.array(grey.resize((SIDE, SIDE), Image.Resampling.BICUBIC).convert('RGB'))
        domain = 'on_photos' if number % 2 else 'plain'
        if domain == 'on_photos':
            photo = photos[chance.integers(len(photos))]
            top, left = (chance.integers(size - SIDE) for size in photo.shape[:2])
            pixels = 0.4 * pixels + 0.6 * photo[top : top + SIDE, left : left + SIDE]
        path = root / 'demo' / domain / str(label) / f'{number}.png'
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(path)


def main() -> None:
    """Train source-only and DCAN for as many steps, and print both accuracies."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--out', type=Path, help='default: a new folder under work_dirs')
    parser.add_argument('--max-iters', type=int)
    arguments = parser.parse_args()
    if not arguments.out:
        Path('work_dirs').mkdir(exist_ok=True)
    out = arguments.out or Path(tempfile.mkdtemp(prefix='demo_', dir='work_dirs'))
    write_images(out)
    accuracy = {}
    for method in ('source_only', 'dcan'):
        settings = dict(data_root=out, work_dir=out / method, max_iters=arguments.max_iters)
        accuracy[method] = mmda.train(f'mmda::{method}/demo.py', **settings)['accuracy']['last']
    print(f'\nSource-only accuracy: {accuracy["source_only"]:.1f}%')
    print(f'Adapted accuracy (DCAN): {accuracy["dcan"]:.1f}%')


if __name__ == '__main__':
    main()
