"""Checkpoints: written whole or not at all, and read without running code."""

import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import torch

from mmda import console
from mmda.errors import MmdaError
from mmda.files import replacing
from mmda.models.model_file import check_version

FORMAT_VERSION = 1


class DamagedCheckpoint(MmdaError):
    """A checkpoint cannot be read."""


def checkpoints_in(folder: Path) -> list[Path]:
    """List a run's checkpoints, the newest first."""
    found = (path for path in folder.glob('iter_*.pth') if re.fullmatch(r'iter_\d+', path.stem))
    return sorted(found, key=_step, reverse=True)


def write_checkpoint(folder: Path, step: int, contents: dict[str, Any], keep: int) -> Path:
    """Write `iter_<step>.pth`; only then delete all but the newest `keep`, if that is positive."""
    path = folder / f'iter_{step}.pth'
    with replacing(path) as partial, partial.open('wb') as file:
        try:
            torch.save({'format_version': FORMAT_VERSION, **contents}, file)
        except RuntimeError as error:  # how torch reports a write that fell short
            raise OSError('the disk is full or failing; earlier checkpoints are kept') from error
    for old in (
        [old for old in checkpoints_in(folder) if _step(old) <= step][keep:] if keep > 0 else ()
    ):
        old.unlink()
    return path


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Read a checkpoint, and check it against its checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile('a checksum differs')
        contents = torch.load(path, map_location='cpu', weights_only=True)
        check_version(path, contents['format_version'], FORMAT_VERSION)
    except pickle.UnpicklingError as error:
        raise DamagedCheckpoint(f'{path} holds more than tensors, and could run code.') from error
    except (OSError, RuntimeError, ValueError, LookupError, EOFError, zipfile.BadZipFile) as error:
        raise DamagedCheckpoint(
            f'{path} is damaged, or no checkpoint of mmda ({error}).'
        ) from error
    return contents


def read_newest_checkpoint(folder: Path) -> dict[str, Any] | None:
    """Read the newest checkpoint that is whole; None if the run has written none."""
    paths = checkpoints_in(folder)
    for path in paths:
        try:
            return read_checkpoint(path)
        except DamagedCheckpoint as error:
            console.say(f'Warning: {error} Trying the one before.')
    if paths:
        raise MmdaError(f'No checkpoint in {folder} can be read. Start again in another folder.')
    return None


def _step(path: Path) -> int:
    return int(path.stem.removeprefix('iter_'))
