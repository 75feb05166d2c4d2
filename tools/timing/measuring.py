"""Running a command in its own process, and measuring each stage that it announces."""

import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil

MMDA = (sys.executable, '-m', 'mmda')
MARK = 'end of stage: '
_SECONDS_BETWEEN_SAMPLES = 0.5


@dataclass
class Cost:
    """Wall time and peak memory."""

    seconds: float = 0.0
    gigabytes: float = 0.0


@dataclass
class Finished:
    """A command that has run. What follows its last mark is the stage 'ending'."""

    output: list[str]
    stages: dict[str, Cost]

    @property
    def total(self) -> Cost:
        """The cost of all its stages."""
        costs = self.stages.values()
        return Cost(sum(c.seconds for c in costs), max(c.gigabytes for c in costs))


def own_memory(process: psutil.Process) -> int:
    """Return the resident bytes of one process, which cost nothing to read."""
    return process.memory_info().rss


def family_memory(process: psutil.Process) -> int:
    """Return the bytes of a process and its children, with shared pages counted once (PSS).

    Reading them holds up page faults, and so slows eager PyTorch by a tenth.
    """
    family = [process, *process.children(recursive=True)]
    return sum(member.memory_full_info().pss for member in family)


def measure(
    *command: object, memory: Callable[[psutil.Process], int] = own_memory, **environment: str
) -> Finished:
    """Run a command. Each line of its output that starts with `MARK` ends the stage it names."""
    line, last = [*map(str, command)], time.perf_counter()
    process = psutil.Popen(line, stdout=subprocess.PIPE, text=True, env=os.environ | environment)
    finished, samples, over = Finished([], defaultdict(Cost)), [0.0], threading.Event()

    def sample() -> None:
        while not over.wait(_SECONDS_BETWEEN_SAMPLES):
            with suppress(psutil.Error):  # a child may end at any moment
                samples.append(memory(process) / 1e9)

    def end(stage: str) -> None:
        nonlocal last
        cost, now = finished.stages[stage], time.perf_counter()
        cost.seconds, last = cost.seconds + now - last, now
        cost.gigabytes = max(cost.gigabytes, *samples[1:] or samples)
        del samples[:-1]

    threading.Thread(target=sample, daemon=True).start()
    for text in map(str.strip, process.stdout):
        if text.startswith(MARK):
            end(text.removeprefix(MARK))
        else:
            finished.output.append(text)
    failed = process.wait()
    over.set()
    if failed:
        sys.exit(f'{" ".join(line)} failed')
    end('ending')
    return finished
