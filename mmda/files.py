"""Writing files so that a crash loses nothing and text stays text."""

import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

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


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Stream `rows` to `path`. Text that a spreadsheet would run gets a leading apostrophe."""
    with (
        replacing(path) as partial,
        partial.open('w', newline='', encoding='utf-8', errors='surrogateescape') as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.startswith(('=', '+', '-', '@', '\t', '\r'))
    return f"'{cell}" if is_formula else cell
