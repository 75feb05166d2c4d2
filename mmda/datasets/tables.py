"""Turning a text file into lines, or into rows of cells."""

import csv
import io
import json
import re
from pathlib import Path
from typing import NamedTuple

from mmda.errors import MmdaError

_ENCODINGS = ['utf-8', 'cp1252']  # in this order, unless there is a byte-order mark
_NO_LISTS = {
    'an archive. Unpack it, and give the folder or list inside': '.zip .tar .gz .tgz .7z .rar',
    'a spreadsheet. Save it as CSV': '.xlsx .xlsm .xls .ods .numbers',
    'a binary table. Export it as CSV': '.parquet .feather .arrow .h5 .npy .npz .mat',
    'a JSON file. Write it as CSV, with the columns path and label': '.json',
    'a model file. Give it with --model': '.safetensors .pth .pt .ckpt .onnx',
}
_GUARDED_FORMULA = re.compile(r"^'(?=[=+\-@\t\r])")
_LONGEST_CELL = 2**31 - 1


class Line(NamedTuple):
    """A row of a table, without empty cells at its end, and the line on which it starts."""

    number: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        """Return the text in `column`, which is empty if there is none."""
        return self.cells[column] if column is not None and column < len(self.cells) else ''


def read_text(file: Path) -> str:
    """Return the text of a list or table, or say what else the file is."""
    from bs4 import UnicodeDammit  # slow to import, and prediction reads no list

    for kind, suffixes in _NO_LISTS.items():
        if file.suffix.lower() in suffixes.split():
            raise MmdaError(f'{file} is {kind}.')
    try:
        text = UnicodeDammit(file.read_bytes(), user_encodings=_ENCODINGS).unicode_markup
    except OSError as error:
        raise MmdaError(f'Cannot read {file}: {error.strerror}.') from error
    if text is None or '\0' in text:
        raise MmdaError(f'{file} is not a text file. Give a folder of images, a list or a CSV.')
    return re.sub('\r\n?', '\n', text)


def split_cells(file: Path, text: str, delimiter: str) -> list[Line]:
    """Return the rows that are not blank, without the apostrophes that guard formulas."""
    csv.field_size_limit(_LONGEST_CELL)  # a mask may fill a cell
    # The blank line at the end is a row of its own, unless an open quotation mark swallows it.
    reader = csv.reader(io.StringIO(text + '\n\n'), delimiter=delimiter, skipinitialspace=True)
    lines, number, row = [], 1, list[str]()
    for row in reader:
        cells = [_GUARDED_FORMULA.sub('', cell.strip()) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            lines.append(Line(number, cells))
        number = reader.line_num + 1
    if row and lines:
        raise MmdaError(f'{file}, line {lines[-1].number}: a quotation mark is never closed.')
    return lines


def split_json_lines(file: Path, text: str) -> list[Line]:
    """Return one JSON object a line as a table, with the keys as its header."""
    records = {}
    for number, line in enumerate(text.split('\n'), 1):
        try:
            if line.strip():
                records[number] = {**json.loads(line)}
        except ValueError, TypeError:
            raise MmdaError(f'{file}, line {number}: expected one JSON object a line.') from None
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    rows = (
        Line(number, ['' if record.get(key) is None else str(record[key]) for key in keys])
        for number, record in records.items()
    )
    return [Line(0, keys), *rows]
