"""Writing files so that a crash loses nothing and text stays text."""

import csv
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from mmda.errors import MmdaError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name; once it is written whole and on disk, it becomes `path`."""
    partial = path.with_name(f'.{path.name}.partial')
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open('rb+') as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise MmdaError(f'Cannot write {path}: {error.strerror or error}.') from error
    finally:
        if partial.exists():
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    """Replace `path` by `text`."""
    with replacing(path) as partial:
        partial.write_text(text, encoding='utf-8', errors='backslashreplace')


def write_csv(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Stream `rows` to `path`, or to standard output.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    with ExitStack() as stack:
        file: IO[str] = sys.stdout
        if path:
            partial = stack.enter_context(replacing(path))
            options: dict[str, Any] = dict(newline='', encoding='utf-8', errors='surrogateescape')
            file = stack.enter_context(partial.open('w', **options))
        csv.writer(file).writerows(map(_inert, row) for row in itertools.chain([header], rows))


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.startswith(('=', '+', '-', '@', '\t', '\r'))
    return f"'{cell}" if is_formula else cell
