"""Progress lines for ``verbose``."""

import time

_SECONDS_BETWEEN_LINES = 1.0


class Progress:
    """Prints how far a job has come, and the time left, at most once a second."""

    def __init__(self, title: str, verbose: int) -> None:
        self._title = title
        self._verbose = verbose
        self._started = time.monotonic()
        self._printed = -float("inf")

    def report(self, done: float, total: float, detail: str) -> None:
        """Note that ``done`` of about ``total`` equal units of work are finished."""
        now = time.monotonic()
        due = done >= total or now - self._printed >= _SECONDS_BETWEEN_LINES
        if self._verbose and due:
            self._printed = now
            elapsed = now - self._started
            left = elapsed * (total - done) / done
            print(
                f"[{self._title}] {detail}, {elapsed:.1f} s elapsed, "
                f"about {left:.1f} s left",
                flush=True,
            )
