"""Finding images and classes in folders."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mmda.datasets.image_set import ImageSet
from mmda.datasets.images import SUFFIXES, UnreadableImage, open_image
from mmda.datasets.names import loose
from mmda.errors import MmdaError, listing

_CLUTTER = ('__macosx', 'thumbs.db', 'desktop.ini', '@eadir')
_SPLITS = {'train', 'training', 'val', 'valid', 'validation', 'test', 'testing'}


def visible(folder: str | Path) -> list[os.DirEntry[str]]:
    """List a folder by name, without hidden files and what file managers leave behind."""
    try:
        with os.scandir(folder) as found:
            kept = [e for e in found if e.name[0] != '.' and e.name.lower() not in _CLUTTER]
    except OSError as error:
        raise MmdaError(f'Cannot read the folder {folder}: {error.strerror}.') from error
    return sorted(kept, key=lambda entry: entry.name)


def subfolders(folder: Path) -> list[Path]:
    """List the folders in `folder`."""
    return [Path(entry.path) for entry in visible(folder) if _is_folder(entry)]


def walk_images(
    folder: str | Path, skipped: dict[str, str], seen: set[str] | None = None
) -> Iterator[str]:
    """Yield every image under `folder`, entering each real folder once; note the other files."""
    seen = set() if seen is None else seen
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    for entry in visible(folder):
        if _is_folder(entry):
            # A link to a folder above would bring in its neighbours, then loop.
            if not Path(real).is_relative_to(os.path.realpath(entry.path)):
                yield from walk_images(entry.path, skipped, seen)
        elif reason := _why_no_image(entry):
            skipped[entry.path] = reason
        else:
            yield entry.path


def read_any_folder(name: str, folder: Path) -> ImageSet:
    """Read every image under `folder`, flat or nested, without labels."""
    skipped: dict[str, str] = {}
    return replace(ImageSet.of(name, walk_images(folder, skipped)), skipped=skipped)


def read_class_folders(name: str, folder: Path) -> ImageSet:
    """Read `folder/<class>/**`. A folder with no class folders gives an unlabelled set."""
    while True:
        skipped: dict[str, str] = {}
        by_class, strays = _images_by_subfolder(folder, skipped)
        if len(by_class) != 1 or strays or not subfolders(folder / next(iter(by_class))):
            break
        folder /= next(iter(by_class))  # a wrapper, such as Office-31's images/
    if not by_class or [loose(only) for only in by_class] == ['images']:
        return read_any_folder(name, folder)
    if set(map(loose, by_class)) <= _SPLITS:
        raise MmdaError(
            f'{folder} holds splits ({listing(by_class)}), not classes. Give one of them.'
        )
    skipped |= dict.fromkeys(strays, 'not in a class folder')
    paths = [path for images in by_class.values() for path in images]
    labels = [label for label, images in by_class.items() for _ in images]
    return replace(ImageSet.of(name, paths, labels), skipped=skipped)


def _images_by_subfolder(
    folder: Path, skipped: dict[str, str]
) -> tuple[dict[str, list[str]], list[str]]:
    by_class, strays = {}, []
    real = folder.resolve()
    classes = {os.path.realpath(subfolder) for subfolder in subfolders(folder)}
    for entry in visible(folder):
        if not _is_folder(entry):
            if reason := _why_no_image(entry):
                skipped[entry.path] = reason
            else:
                strays.append(entry.path)
        elif not real.is_relative_to(os.path.realpath(entry.path)):
            # Nor may a link lead from one class into another.
            others = {str(real), *classes} - {os.path.realpath(entry.path)}
            if images := list(walk_images(entry.path, skipped, others)):
                by_class[entry.name] = images
            else:
                skipped[entry.path] = 'a folder without images'
    return by_class, strays


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()


def _why_no_image(entry: os.DirEntry[str]) -> str | None:
    if not (os.path.isfile(entry.path) if entry.is_symlink() else entry.is_file()):
        return 'a broken link, or not a regular file'
    if not entry.name.lower().endswith(SUFFIXES):
        try:
            open_image(entry.path).close()
        except UnreadableImage:
            return 'not an image'
    return None
