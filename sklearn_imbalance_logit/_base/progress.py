"""Progress lines for ``verbose``."""

import math
import time

from .._linalg.matrices import slices

_SECONDS_BETWEEN_LINES = 1.0
_ROUNDS = 20


class Progress:
    """Prints how far a job has come, and the time left, at most once a second."""

    def __init__(self, title: str, verbose: int) -> None:
        self._title = title
        self.shown = verbose > 0
        self._started = time.monotonic()
        self._printed = -math.inf
        self._iterations = 0

    def rounds(self, n_tasks: int, workers: int) -> list[slice]:
        """Cut tasks into rounds, since not every backend reports a task as it ends."""
        size = max(n_tasks // (_ROUNDS if self.shown else 1), 2 * workers)
        return slices(n_tasks, size) if n_tasks else []

    def report_iteration(self, excess: float) -> None:
        """Note a solver's iteration, whose error is ``excess`` times its goal."""
        self._iterations += 1
        # An iteration near the optimum gains about two digits.
        left = math.ceil(math.log10(max(excess, 1)) / 2)
        detail = f"iteration {self._iterations}, error {excess:.1e} times its goal"
        self.report(self._iterations, self._iterations + left, detail)

    def report(self, done: float, total: float, detail: str) -> None:
        """Note that ``done`` of about ``total`` equal units of work are finished."""
        now = time.monotonic()
        due = done >= total or now - self._printed >= _SECONDS_BETWEEN_LINES
        if self.shown and due:
            self._printed = now
            elapsed = now - self._started
            left = elapsed * (total - done) / done
            print(
                f"[{self._title}] {detail}, {elapsed:.1f} s elapsed, "
                f"about {left:.1f} s left",
                flush=True,
            )
