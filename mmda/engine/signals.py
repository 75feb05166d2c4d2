"""Turning Ctrl-C and SIGTERM into a stop at the next safe point."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from mmda.errors import Interrupted

_requested = threading.Event()


@contextmanager
def deferred() -> Iterator[None]:
    """While this is open, the first signal only sets a flag; a second Ctrl-C acts at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def note(number: int, frame: object) -> None:
        _requested.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        _requested.clear()
        for number, handler in before.items():
            signal.signal(number, handler)


def requested() -> bool:
    """Say whether a signal has come."""
    return _requested.is_set()


def check() -> None:
    """Stop here if a signal has come."""
    if requested():
        raise Interrupted('Stopped by a signal.')
