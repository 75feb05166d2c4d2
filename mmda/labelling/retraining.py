"""Running a run again with the sheet's answers, and saying what that changed."""

import importlib
import queue
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mmda import console
from mmda.config import Options
from mmda.engine import Runner
from mmda.engine.run_folder import RunFolder
from mmda.errors import Interrupted, MmdaError
from mmda.labelling.asking import shuffled
from mmda.labelling.desk import Desk
from mmda.labelling.finished_run import FinishedRun
from mmda.labelling.sheet import Question
from mmda.structures import UNKNOWN

Train = Callable[[Options, RunFolder, bool, Callable[[Runner], None]], object]


@dataclass(frozen=True)
class Change:
    """How a model differs from the one before.

    Attributes:
        compared: How many images both have classified, and no person has been asked about.
        moves: Those that changed class, by old and new class, the commonest move first.
        checked: How many check images have an answer.
        right: How many of them the old model got right, and the new one.
        new_classes: The classes that the old model lacked.
    """

    compared: int
    moves: dict[tuple[str, str], list[str]]
    checked: int
    right: tuple[int, int]
    new_classes: list[str]

    @classmethod
    def between(cls, old: FinishedRun, new: FinishedRun, questions: list[Question]) -> Change:
        """Compare two runs on one target."""
        asked = {q.path for q in questions} | new.given
        # Pictures of the first few are shown, so they are those that checks would reach last.
        paths = map(new.target.path, shuffled(new.target)[::-1])
        both = [path for path in paths if path in old.guesses and path in new.guesses]
        moves = defaultdict(list)
        for path in (compared := [path for path in both if path not in asked]):
            if old.guesses[path] != new.guesses[path]:
                moves[old.guesses[path], new.guesses[path]].append(path)
        checks = new.task.check
        truth = (
            {checks.path(n): new.task.classes[k] for n, k in enumerate(checks.labels)}
            if checks
            else {}
        )
        checked = [path for path in both if path in truth]
        before, after = (sum(run.guesses[p] == truth[p] for p in checked) for run in (old, new))
        known = {*old.results['classes'], UNKNOWN}
        return cls(
            len(compared),
            dict(sorted(moves.items(), key=lambda move: -len(move[1]))),
            len(checked),
            (before, after),
            [name for name in new.results['classes'] if name not in known],
        )


class Retraining:
    """Takes requests from the page's threads, and trains in the thread that calls `work`.

    Args:
        desk: The run and its sheet.
        train: Trains a config in a folder, as `mmda.apis.train.run` does.
        afterwards: Called with the folder once the page has its answer.

    Attributes:
        change: What the last retraining changed, if it ended well.
        error: Why it did not, if it did not.
        owes_report: Whether `afterwards` has yet to end for the newest model.
    """

    def __init__(self, desk: Desk, train: Train, afterwards: Callable[[RunFolder], None]) -> None:
        self.desk, self._train, self._afterwards = desk, train, afterwards
        self.change: Change | None = None
        self.error: str | None = None
        self.owes_report = False
        self._requests: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._since: float | None = None
        self._runner: Runner | None = None
        run = desk.run
        is_current = run.learns_from(run.sheet) and run.task.same_data(
            run.results['provenance']['data']
        )
        self._learnt = _answers(desk.questions()) if is_current else set()

    def is_due(self, questions: list[Question]) -> bool:
        """Say whether the answers differ from those that the model was made with."""
        return _answers(questions) != self._learnt

    def progress(self) -> dict[str, Any] | None:
        """Return the seconds spent and the share of steps done, while a request is open."""
        since, runner = self._since, self._runner
        if since is None:
            return None
        share = runner.record.step / runner.max_iters if runner and runner.max_iters else None
        return dict(seconds=time.monotonic() - since, share=share)

    def request(self) -> None:
        """Ask for a retraining, unless one is under way."""
        if self._since is None:
            self._since, self.error = time.monotonic(), None
            self._requests.put(True)

    def stop(self) -> None:
        """Make `work` return, after the requests so far."""
        self._requests.put(False)

    def work(self) -> None:
        """Serve requests. In the main thread, Ctrl-C stops a training at a safe point."""
        importlib.import_module('timm')  # takes seconds: better now than after the button
        while self._requests.get():
            try:
                self._retrain()
            except Interrupted:
                raise KeyboardInterrupt from None
            except Exception as error:  # the page stays open, and the old model in place
                known = isinstance(error, MmdaError)
                self.error = str(error) if known else repr(error)
                console.tell(f'Error: {error}' if known else traceback.format_exc())
            self.owes_report = self.error is None
            self._since = self._runner = None
            if self.owes_report:
                self._afterwards(self.desk.run.folder)
                self.owes_report = False

    def _retrain(self) -> None:
        old, questions = self.desk.run, self.desk.questions()
        self._train(old.config_with(old.sheet), old.folder, False, self._watch)
        new = FinishedRun.read(old.folder.path)
        self.change = Change.between(old, new, self.desk.questions())
        self.desk.run, self._learnt = new, _answers(questions)

    def _watch(self, runner: Runner) -> None:
        self._runner = runner


def _answers(questions: list[Question]) -> set[Question]:
    return {question for question in questions if question.label}
