"""Writing the report of one run, several, or a benchmark."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from mmda import console
from mmda.analysis.page import write_page
from mmda.analysis.tables import MANIFEST, read_rows
from mmda.apis.inspection import read_run
from mmda.datasets.images import ImageFormat, UnreadableImage
from mmda.engine.run_folder import RunFolder
from mmda.errors import MmdaError

_MOST_RUNS_IN_FULL = 3
_THUMBNAIL = ImageFormat(112, 112)


def report(
    runs: Sequence[str | Path],
    out: str | Path | None = None,
    data_root: str | None = None,
    imports: Sequence[str] = (),
) -> Path:
    """Write one HTML file that opens offline, and return its path.

    Args:
        runs: Run folders or benchmark folders. Up to three runs are shown in full.
        out: The file. Default: `report.html` in the first folder.
        data_root: Where the data set is, if it has moved since the run.
        imports: Modules that register your own components.
    """
    folders = [Path(run).absolute() for run in runs]
    path = Path(out or folders[0] / 'report.html').absolute()
    if path.suffix not in ('.html', '.htm'):
        raise MmdaError(f'--out must name an .html file, not {path}.')
    benchmarks = [folder for folder in folders if (folder / MANIFEST).is_file()]
    single = [folder for folder in folders if folder not in benchmarks]
    short = len({folder.name for folder in single}) == len(single)
    names = {folder.name if short else str(folder): folder for folder in single}
    summaries = {name: RunFolder(folder).read_results() for name, folder in names.items()}
    in_full = names if len(names) <= _MOST_RUNS_IN_FULL else {}
    shown = [
        replace(read_run(folder, data_root, imports), name=name) for name, folder in in_full.items()
    ]
    rows = [row for folder in benchmarks for row in read_rows(folder)]
    write_page(path, shown, summaries, rows, _thumbnail)
    console.say(f'The report is {path}')
    return path


def _thumbnail(path: str) -> Image.Image | None:
    try:
        return Image.fromarray(_THUMBNAIL.read(path).permute(1, 2, 0).numpy())
    except UnreadableImage:
        return None
