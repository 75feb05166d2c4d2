"""Matching class, domain and folder names that people spell differently."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence


def loose(name: str) -> str:
    """Return `name` without case, spaces and underscores."""
    return re.sub(r'[\s_]', '', unicodedata.normalize('NFC', name)).casefold()


def match_names(names: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """Return the position of each name in `known`: by exact spelling, else by a loose one."""
    exact = {name: position for position, name in enumerate(known)}
    spellings = Counter(map(loose, known))
    near = {
        loose(name): position for name, position in exact.items() if spellings[loose(name)] == 1
    }
    return [exact.get(name, near.get(loose(name))) for name in names]
