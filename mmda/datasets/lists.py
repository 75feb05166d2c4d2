"""Reading list files and CSV tables of path and label."""

import csv
import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mmda.datasets.image_set import ImageSet
from mmda.datasets.images import SUFFIXES
from mmda.datasets.list_paths import PathResolver
from mmda.datasets.names import loose
from mmda.errors import MmdaError

_LABEL_HEADINGS = {'label', 'class', 'classname', 'category', 'labelname', 'target', 'y'}
_SUFFIX = '|'.join(re.escape(suffix) for suffix in SUFFIXES)
_PATH_THEN_LABEL = re.compile(rf'"?(.*(?:{_SUFFIX}))"?(?:\s+(.*))?', re.IGNORECASE)
_PATH_THEN_DELIMITER = re.compile(rf'(?:{_SUFFIX})"? *([,;\t|])', re.IGNORECASE)
_HAS_PATH = re.compile(rf'(?:{_SUFFIX})\b', re.IGNORECASE)
_NO_VALUE = re.compile(
    r'|n/a|N/A|nan|NaN|inf|NULL|#[A-Z/0]+[!?]?'
)  # as spreadsheets and pandas write it
_WHOLE_NUMBER = re.compile(r'(\d+)(?:[.,]0*)?')


class _Row(NamedTuple):
    line: int
    path: str
    label: str


def read_list(name: str, file: Path) -> ImageSet:
    """Read lines of `path label`, or a table with a column of paths and one of labels."""
    try:
        lines = file.read_text('utf-8-sig').split('\n')
    except (OSError, UnicodeError) as error:
        raise MmdaError(f'Cannot read {file} as UTF-8 text ({error}). Save it as UTF-8.') from error
    rows = _parse(file, lines)
    unlabelled = [row for row in rows if _NO_VALUE.fullmatch(row.label)]
    if 0 < len(unlabelled) < len(rows):
        raise MmdaError(f'{file}, line {unlabelled[0].line}: no label, but other lines have one.')

    resolver = PathResolver(file)
    first_listed: dict[str, _Row] = {}
    skipped = {}
    for row in rows:
        path = resolver.resolve(row.path, row.line)
        if path is None:
            skipped[row.path] = f'{file.name}, line {row.line}: no such file'
        elif (first := first_listed.setdefault(path, row)).label != row.label:
            raise MmdaError(
                f"{file}, line {row.line}: {row.path} is labelled '{row.label}', but "
                f"'{first.label}' on line {first.line}. Keep one."
            )
    if len(skipped) > len(first_listed):
        path, reason = next(iter(skipped.items()))
        raise MmdaError(
            f'Most images in {file} are missing; the first is {path} ({reason}). Put the list '
            'in or beside the folder that holds them.'
        )
    labels = {path: row.label for path, row in first_listed.items() if not unlabelled}
    numbering = _folder_behind_each_number(labels)
    names = [numbering.get(label, label) for label in labels.values()]
    return replace(ImageSet.of(name, first_listed, names), skipped=skipped, numbering=numbering)


def _parse(file: Path, lines: list[str]) -> list[_Row]:
    """Split the lines from the first that names an image; those above are a title or header."""
    start = next((number for number, line in enumerate(lines) if _HAS_PATH.search(line)), None)
    if start is None:
        raise MmdaError(f'{file} names no image file. A line is `path label` or `path,label`.')
    delimiter = _delimiter(lines[start])
    if delimiter:
        table = [_cells(line, delimiter) for line in lines]
        path_column, label_column = _columns(file, table, start)
        width = max(len(cells) for cells in table[: start + 1])
    rows = []
    for number, line in enumerate(lines[start:], start + 1):
        if not line.strip(' \t,;|"') or (line.startswith('#') and not _HAS_PATH.search(line)):
            continue
        if delimiter:
            cells = table[number - 1]
            if len(cells) > width:
                raise MmdaError(
                    f"{file}, line {number}: too many columns. Quote a cell with '{delimiter}'."
                )
            cells += [''] * width
            path, label = cells[path_column], '' if label_column is None else cells[label_column]
        elif match := _PATH_THEN_LABEL.fullmatch(line.strip()):
            path, label = match[1], match[2] or ''
        else:
            raise MmdaError(f'{file}, line {number}: expected `path label`, not {line[:80]!r}.')
        if not path:
            raise MmdaError(f'{file}, line {number}: there is no path.')
        number_label = _WHOLE_NUMBER.fullmatch(label)
        rows.append(_Row(number, path, number_label[1] if number_label else label))
    return rows


def _delimiter(line: str) -> str | None:
    """Return what separates the columns, or None for spaces."""
    if after_path := _PATH_THEN_DELIMITER.search(line):
        return after_path[1]
    match = _PATH_THEN_LABEL.fullmatch(line.strip())
    if match and match[2]:
        return None
    return next((mark for mark in '\t;,' if mark in line), None)  # the path is the last column


def _cells(line: str, delimiter: str) -> list[str]:
    cells = [
        c.strip() for c in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _columns(file: Path, table: list[list[str]], start: int) -> tuple[int, int | None]:
    first = table[start]
    path = next(column for column, cell in enumerate(first) if _HAS_PATH.search(cell))
    for header in reversed(table[:start]):
        named = [column for column, cell in enumerate(header) if loose(cell) in _LABEL_HEADINGS]
        if len(named) == 1 and len(header) > path and named[0] != path:
            return path, named[0]
    others = [column for column, cell in enumerate(first) if cell and column != path]
    if len(others) > 1:
        raise MmdaError(
            f'{file}, line {start + 1}: several columns could be the label. Add a header row '
            "that calls exactly one of them 'label'."
        )
    return path, others[0] if others else (1 if path == 0 else None)


def _folder_behind_each_number(labels: dict[str, str]) -> dict[str, str]:
    """Name numeric labels after their folders, if labels and folders pair off exactly."""
    folders = defaultdict(set)
    for path, label in labels.items():
        folders[label].add(path.rpartition(os.sep)[0])
    names = {label: {os.path.basename(f) for f in found} for label, found in folders.items()}
    numeric = all(label.isdecimal() for label in names)
    distinct = set().union(*names.values())
    if numeric and 1 < len(names) == len(distinct) and all(len(n) == 1 for n in names.values()):
        return {label: name for label, (name,) in names.items()}
    return {}
