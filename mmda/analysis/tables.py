"""The tables of a benchmark folder."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from tabulate import tabulate

from mmda.files import write_csv, write_text

MANIFEST = 'benchmark.json'
FIGURES = ('source_only', 'last', 'selected', 'oracle')


class Entry(NamedTuple):
    """One run of a benchmark; `folder` is relative to the benchmark's."""

    config: str
    setting: dict[str, Any]
    task: str
    seed: int
    folder: str
    published: float | None


class Row(NamedTuple):
    """One config, setting and task. `figures` holds each figure's value for each finished seed."""

    config: str
    setting: dict[str, Any]
    task: str
    figures: dict[str, list[float]]
    published: float | None

    @property
    def method(self) -> str:
        """The config and setting in one phrase."""
        return ' '.join([self.config, *(f'{key}={value}' for key, value in self.setting.items())])


def read_entries(folder: Path) -> list[Entry]:
    """List the runs that a benchmark folder is meant to hold."""
    return [Entry(**entry) for entry in json.loads((folder / MANIFEST).read_text('utf-8'))]


def read_rows(folder: Path) -> list[Row]:
    """Gather the finished runs by config, setting and task; add the mean of several tasks."""
    methods: dict[str, dict[str, Row]] = defaultdict(dict)
    for entry in read_entries(folder):
        blank = Row(entry.config, entry.setting, entry.task, defaultdict(list), entry.published)
        row = methods[blank.method].setdefault(entry.task, blank)
        if (path := folder / entry.folder / 'results.json').is_file():
            results = json.loads(path.read_text('utf-8'))
            for name, value in dict(results['accuracy'], minutes=results['seconds'] / 60).items():
                row.figures[name] += [] if value is None else [value]
    groups = [list(tasks.values()) for tasks in methods.values()]
    return [row for rows in groups for row in ([*rows, _mean(rows)] if len(rows) > 1 else rows)]


def _mean(rows: list[Row]) -> Row:
    """Average over tasks, seed by seed. A missing run leaves no mean, not a flattering one."""
    figures: dict[str, list[float]] = defaultdict(list)
    for name in (*FIGURES, 'minutes'):
        if len({len(row.figures[name]) for row in rows}) == 1:
            figures[name] = [
                fmean(s) for s in zip(*(row.figures[name] for row in rows), strict=True)
            ]
    published = [row.published for row in rows if row.published is not None]
    mean = fmean(published) if len(published) == len(rows) else None
    return rows[0]._replace(task='mean', figures=figures, published=mean)


def cells(rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """Return the header and the body of the full table, as text."""
    header = [
        'Config',
        'Task',
        'Seeds',
        'Source-only',
        'Last',
        'Selected',
        'Oracle',
        'Minutes',
        'Published',
    ]
    return header, [
        [
            row.method,
            row.task,
            str(len(row.figures['minutes'])),
            *(_with_spread(row.figures[name]) for name in FIGURES),
            f'{fmean(row.figures["minutes"]):.1f}' if row.figures['minutes'] else '',
            '' if row.published is None else f'{row.published:.1f}',
        ]
        for row in rows
    ]


def _by_task(rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """Return the table as papers print it: the last checkpoint, with a column for each task."""
    tasks = sorted(dict.fromkeys(row.task for row in rows), key=lambda task: task == 'mean')
    last = {(row.method, row.task): _with_spread(row.figures['last']) for row in rows}
    methods = dict.fromkeys(row.method for row in rows)
    return ['Config', *tasks], [[m, *(last.get((m, task), '') for task in tasks)] for m in methods]


def _with_spread(values: list[float]) -> str:
    if len(values) > 1:
        return f'{fmean(values):.1f} ± {stdev(values):.1f}'
    return f'{values[0]:.1f}' if values else ''


def write_tables(folder: Path) -> str:
    """Write `results.md`, `results.tex` and `results.csv`; return the full table in Markdown."""
    rows = read_rows(folder)
    tables = [cells(rows), _by_task(rows)]
    markdown = [_markdown(*table) for table in tables]
    write_text(folder / 'results.md', '\n\nThe last checkpoint, by task:\n\n'.join(markdown) + '\n')
    latex = [
        tabulate(body, header, 'latex_booktabs', disable_numparse=True) for header, body in tables
    ]
    write_text(folder / 'results.tex', '\n\n'.join(latex).replace('±', r'$\pm$') + '\n')
    header = ['config', 'task', 'seeds', *(f + end for f in FIGURES for end in ('', '_std'))]
    write_csv(folder / 'results.csv', [*header, 'minutes', 'published'], map(_numbers, rows))
    return markdown[0]


def _numbers(row: Row) -> list[object]:
    minutes = row.figures['minutes']
    numbers: list[object] = [row.method, row.task, len(minutes)]
    for values in (row.figures[name] for name in FIGURES):
        numbers += [fmean(values) if values else None, stdev(values) if len(values) > 1 else None]
    return [*numbers, fmean(minutes) if minutes else None, row.published]


def _markdown(header: list[str], body: list[list[str]]) -> str:
    head, *rest = (
        [re.sub(r'([\\|<*`\[$])', r'\\\1', cell) for cell in row] for row in (header, *body)
    )
    return tabulate(rest, head, 'github', disable_numparse=True)
