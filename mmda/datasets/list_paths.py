"""Finding on this computer the files that a list names."""

import os
import unicodedata
from functools import cache
from pathlib import Path

from mmda.datasets.folders import subfolders
from mmda.datasets.names import match_names
from mmda.errors import MmdaError


class PathResolver:
    """Maps each folder that a list names to a real one.

    A path that exists from the list's folder is taken as it is. Otherwise leading folders are
    dropped, as few as possible, and the rest is sought in and above the list's folder.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._folders: dict[str, str] = {}
        self._listed_as: dict[str, str] = {}
        self._subfolders = cache(subfolders)
        self._names = cache(_file_names)

    def resolve(self, path: str, line: int) -> str | None:
        """Return the absolute path of a listed file, or None if there is none."""
        listed, _, name = path.replace('\\', '/').rpartition('/')
        name = unicodedata.normalize('NFC', name)
        if listed not in self._folders:
            folder = self._search(listed, name, line)
            if folder is None:
                return None
            self._folders[listed] = folder
        folder = self._folders[listed]
        real_name = self._names(folder).get(name)
        return None if real_name is None else folder + os.sep + real_name

    def _search(self, listed: str, name: str, line: int) -> str | None:
        here = self._file.parent
        if name in self._names(exact := os.path.abspath(here / listed)):
            return exact
        parts = [part for part in listed.split('/') if part not in ('', '.', '..')]
        for dropped in range(len(parts) + 1):
            for base in (here, here / self._file.stem, here.parent):
                folder = self._descend(base, parts[dropped:], name)
                if folder is None:
                    continue
                other = self._listed_as.setdefault(folder, listed)
                if other != listed:
                    raise MmdaError(
                        f'{self._file}, line {line}: both {other} and {listed} could mean '
                        f'{folder}. Make the paths relative to the list.'
                    )
                return folder
        return None

    def _descend(self, folder: Path, parts: list[str], name: str) -> str | None:
        if not parts and name in self._names(str(folder)):
            return str(folder)
        children = self._subfolders(folder) if folder.is_dir() else []
        names = [child.name for child in children]
        # Published lists often leave out an images/ level.
        for step, rest in [*([(parts[0], parts[1:])] if parts else []), ('images', parts)]:
            (position,) = match_names([step], names)
            if position is not None and (found := self._descend(children[position], rest, name)):
                return found
        return None


def _file_names(folder: str) -> dict[str, str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return {unicodedata.normalize('NFC', name): name for name in names}
