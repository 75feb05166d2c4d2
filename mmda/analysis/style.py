"""The look that all figures share."""

import functools
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from mmda import files

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ('#0072b2', '#e69f00', '#009e73', '#cc79a7', '#56b4e9', '#d55e00', '#000000')
MARKERS = 'os^vDP*X'
_SETTINGS: Any = {
    'text.parse_math': False,  # a class may be called $x_1$
    'axes.prop_cycle': cycler(linestyle=['-', '--', ':']) * cycler(color=COLOURS),
    'axes.spines.top': False,
    'axes.spines.right': False,
    'figure.constrained_layout.use': True,
    'font.size': 11,
    'legend.frameon': False,
    'pdf.fonttype': 42,
}
FIGURE = files.Kind('a figure', files.marked(b'mmda report'))


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph .* missing')
        yield


def styled[**P](draw: Callable[P, Figure | None]) -> Callable[P, Figure | None]:
    """Make a function that draws a figure do so in mmda's style."""

    @functools.wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Figure | None:
        with _style():
            return draw(*args, **kwargs)

    return wrapper


def panels(rows: int, columns: int, width: float = 4.0, height: float = 3.2) -> tuple[Figure, Any]:
    """Return a figure and its grid of axes; sizes are of one panel, in inches."""
    figure = Figure((width * columns, height * rows))
    return figure, figure.subplots(rows, columns, squeeze=False)


def save(figure: Figure, stem: Path, force: bool = False) -> bytes:
    """Save as PNG and PDF, and return the PNG's contents."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with _style():
        figure.savefig(png, format='png', dpi=110, metadata=dict(Software='mmda report'))
        figure.set_layout_engine('none')  # the layout just found serves the PDF too
        figure.savefig(pdf, format='pdf', metadata=dict(Creator='mmda report'))
    for suffix, contents in (('png', png), ('pdf', pdf)):
        with files.writing(stem.with_name(f'{stem.name}.{suffix}'), FIGURE, force) as partial:
            partial.write_bytes(contents.getvalue())
    return png.getvalue()
