"""What a command shows while it works. Only the first process of a job speaks."""

import os
import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):
    _lock = threading.RLock()  # tqdm's own spans processes, and starts one to clean up after it


def say(text: str) -> None:
    """Print a line, above any progress bar."""
    if _speaks():
        _Bar.write(text)
        sys.stdout.flush()


def tell(text: str) -> None:
    """Print a line on standard error, where it cannot mix with a command's results."""
    if _speaks():
        _Bar.write(text, sys.stderr)


def progress(items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """Return a progress bar with the time left; in a log file it is redrawn rarely."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return _Bar(
        items, disable=not _speaks(), mininterval=interval, maxinterval=60, leave=False, **options
    )


def duration(seconds: float) -> str:
    """Say roughly how long `seconds` is."""
    for unit, size in (('days', 86400), ('hours', 3600), ('minutes', 60)):
        if seconds >= 1.5 * size:
            return f'{seconds / size:.0f} {unit}'
    return f'{max(seconds, 2):.0f} seconds'


def _speaks() -> bool:
    return os.environ.get('RANK', '0') == '0'
