"""The tables of a benchmark folder."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from tabulate import tabulate

from mmda import files
from mmda.analysis.latex import tabular
from mmda.errors import MmdaError

MANIFEST = 'benchmark.json'
FIGURES = ('source_only', 'last', 'selected', 'oracle')
_COLUMNS = (
    *('config', 'task', 'seeds'),
    *(name + end for name in FIGURES for end in ('', '_std')),
    *('minutes', 'published'),
)
_KINDS = {
    MANIFEST: files.Kind("a benchmark's list of runs", files.marked(rb'\A\[\s*\{\s*"config":')),
    'results.md': files.Kind('a table', files.marked(), editable=True, comment='<!-- {} -->'),
    'results.tex': files.Kind('a table', files.marked(), editable=True, comment='% {}'),
    'results.csv': files.table(_COLUMNS),
}


class Entry(NamedTuple):
    """One run of a benchmark; `folder` is relative to the benchmark's, `title` is for papers."""

    config: str
    setting: dict[str, Any]
    task: str
    seed: int
    folder: str
    published: float | None
    title: str = ''


class Row(NamedTuple):
    """One config, setting and task. `figures` holds each figure's value for each finished seed."""

    config: str
    setting: dict[str, Any]
    task: str
    figures: dict[str, list[float]]
    published: float | None
    title: str = ''

    @property
    def method(self) -> str:
        """The config and setting in one phrase."""
        return ' '.join([self.config, *(f'{key}={value}' for key, value in self.setting.items())])


def is_benchmark(folder: Path) -> bool:
    """Say whether `mmda benchmark` has run in `folder`."""
    return (folder / MANIFEST).is_file() and _KINDS[MANIFEST].recognises(folder / MANIFEST)


def read_entries(folder: Path) -> list[Entry]:
    """List the runs that a benchmark folder is meant to hold."""
    try:
        return [Entry(**entry) for entry in json.loads((folder / MANIFEST).read_text('utf-8'))]
    except (OSError, TypeError, ValueError) as error:
        raise MmdaError(f'Cannot read the list of runs {folder / MANIFEST}: {error}') from error


def add_entries(folder: Path, entries: Sequence[Entry], force: bool = False) -> None:
    """List `entries` after the folder's finished runs, if no other file is in the tables' way."""
    for name, kind in _KINDS.items():
        files.check(folder / name, kind, force)
    earlier = read_entries(folder) if is_benchmark(folder) else []
    given = {entry.folder: entry for entry in entries}
    kept = (
        e for e in earlier if e.folder in given or (folder / e.folder / 'results.json').exists()
    )
    listed = {entry.folder: entry._asdict() for entry in (*kept, *entries)}
    text = json.dumps(list(listed.values()), indent=1)
    files.write_text(folder / MANIFEST, text, _KINDS[MANIFEST], force=force)


def read_rows(folder: Path) -> list[Row]:
    """Gather the finished runs by config, setting and task; add the mean of several tasks."""
    methods: dict[str, dict[str, Row]] = defaultdict(dict)
    entries = read_entries(folder)
    first = {config: n for n, config in enumerate(dict.fromkeys(e.config for e in entries))}
    for entry in sorted(entries, key=lambda entry: (first[entry.config], entry.seed)):
        blank = Row(*entry[:3], defaultdict(list), entry.published, entry.title or entry.config)
        row = methods[blank.method].setdefault(entry.task, blank)
        for name, value in _figures_in(folder / entry.folder / 'results.json').items():
            row.figures[name] += [] if value is None else [value]
    groups = [list(tasks.values()) for tasks in methods.values()]
    return [row for rows in groups for row in ([*rows, _mean(rows)] if len(rows) > 1 else rows)]


def _figures_in(path: Path) -> dict[str, float | None]:
    try:
        results = json.loads(path.read_text('utf-8'))
        return dict(results['accuracy'], minutes=results['seconds'] / 60)
    except OSError, LookupError, TypeError, ValueError:  # the run is not finished
        return {}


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
    single = [row for row in rows if row.task != 'mean']
    tasks = list(dict.fromkeys(row.task for row in single))
    claims = Counter((_title(row), row.task) for row in single)
    ambiguous = {title for (title, _), count in claims.items() if count > 1}
    methods: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in single:
        methods[row.method if _title(row) in ambiguous else _title(row)][row.task] = row
    body = []
    for name, own in methods.items():
        figures = [own[task].figures['last'] if task in own else [] for task in tasks]
        if len(tasks) > 1:  # a mean of other tasks than the next row's would mislead
            figures.append(_mean([*own.values()]).figures['last'] if all(figures) else [])
        body.append([name, *map(_with_spread, figures)])
    return ['Method', *tasks, *['Mean'] * (len(tasks) > 1)], body


def _title(row: Row) -> str:
    setting = (f'{" ".join(key.split(".")[-2:])}={value}' for key, value in row.setting.items())
    return ', '.join([row.title, *setting])


def _with_spread(values: list[float]) -> str:
    if len(values) > 1:
        return f'{fmean(values):.1f} ± {stdev(values):.1f}'
    return f'{values[0]:.1f}' if values else ''


def write_tables(folder: Path, force: bool = False) -> str:
    """Write `results.md`, `results.tex` and `results.csv`; return the full table in Markdown."""
    rows = read_rows(folder)
    full, by_task = _markdown(*cells(rows)), _by_task(rows)
    texts = {
        'results.md': f'{full}\n\nThe last checkpoint, by task:\n\n{_markdown(*by_task)}',
        'results.tex': f'% Accuracy of the last checkpoint. Needs booktabs.\n{tabular(*by_task)}',
    }
    for name, text in texts.items():
        files.write_text(folder / name, text, _KINDS[name], force=force)
    files.write_csv(folder / 'results.csv', _COLUMNS, map(_numbers, rows), force=force)
    return full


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
