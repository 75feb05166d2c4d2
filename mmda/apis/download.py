"""Fetching and unpacking a benchmark data set."""

import hashlib
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from mmda import console
from mmda.datasets import task
from mmda.datasets.downloads import DOWNLOADS, RemoteFile
from mmda.errors import MmdaError, check_name, import_extra


def download(name: str, data_root: str | None = None, archives: Sequence[str] = ()) -> Path:
    """Lay the data set `name` out under the data root, and return its folder.

    Args:
        name: A data set from `mmda list datasets`.
        data_root: The folder that holds the data sets.
        archives: Files fetched by hand, to unpack in place of a download.
    """
    check_name('data set', name, DOWNLOADS)
    facts, home = DOWNLOADS[name], task.data_root(data_root) / name
    console.say(f'{facts.credit}. {facts.terms}')
    if home.exists():
        raise MmdaError(f'{home} already exists. Move it away to lay the data set out again.')
    if not archives and not facts.files:
        raise MmdaError(f'mmda knows no address for {name}. Fetch it by hand, and pass --archive.')
    files = [Path(path) for path in archives]
    for path in files:
        if not path.is_file():
            raise MmdaError(f'There is no archive {path}.')
        if not any(_matches(path, remote) for remote in _candidates(path, facts.files)):
            console.say(f'Note: {path.name} matches no known checksum of {name}.')
    files = files or [_fetch(remote, home.parent / 'archives' / name) for remote in facts.files]

    home.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix='.unpacking', dir=home.parent) as scratch:
        (unpacked := Path(scratch, name)).mkdir()
        for path in console.progress(files, desc='unpacking'):
            _unpack(path, unpacked)
        unpacked.rename(home)
    console.say(f'{name} is in {home}')
    return home


def _candidates(path: Path, remotes: Sequence[RemoteFile]) -> Sequence[RemoteFile]:
    return remotes if len(remotes) == 1 else [r for r in remotes if r.name == path.name]


def _fetch(remote: RemoteFile, folder: Path) -> Path:
    gdown, path = import_extra('gdown', 'download'), folder / remote.name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        gdown.download(remote.url, str(path), resume=True, use_cookies=False)
    except Exception as error:
        raise MmdaError(
            f'Cannot download {remote.url} ({type(error).__name__}). Run the command again to '
            'resume, or fetch the file by hand and pass --archive.'
        ) from error
    if not _matches(path, remote):
        path.unlink()
        raise MmdaError(
            f'{remote.url} gave a file with the wrong checksum, which was deleted. Try again, or '
            'fetch it by hand and pass --archive.'
        )
    return path


def _matches(path: Path, remote: RemoteFile) -> bool:
    algorithm, digest = remote.checksum.split(':')
    with path.open('rb') as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == digest


def _unpack(path: Path, folder: Path) -> None:
    """Unpack an archive, or copy a list file. Neither library writes outside `folder`."""
    try:
        if path.suffix == '.txt':
            shutil.copy(path, folder)
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                archive.extractall(folder)
        else:
            with tarfile.open(path) as tar:
                tar.extractall(folder, filter='data')
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise MmdaError(f'Cannot unpack {path}: {str(error).splitlines()[0]}') from error
