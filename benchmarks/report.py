"""Timing, and the tables that the benchmarks print."""

import os
import platform
import statistics
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

# BLAS and OpenMP threads spin for a while after their work, and slow whatever is next.
_SETTLING_SECONDS = 0.2


def seconds(job: Callable[[], Any], budget: float = 1.0, runs: int = 1) -> float:
    """Return the median time of as many runs as fit in ``budget``, or of ``runs``."""
    time.sleep(_SETTLING_SECONDS)
    times: list[float] = []
    while len(times) < runs or (sum(times) < budget and len(times) < 2000):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_bytes(job: Callable[[], Any]) -> int:
    """Return the most memory that a job allocates at once."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function without its warnings, also inside a joblib worker."""
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments)


def duration(value: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if value >= 0.9995 * size:
            return f"{value / size:.3g} {unit}"
    return f"{value * 1e6:.3g} µs"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence]) -> None:
    """Print a table in reStructuredText, ready for the manual."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rule = ["=" * width for width in widths]
    print(f"\n{title}\n")
    for row in (rule, cells[0], rule, *cells[1:], rule):
        print("  ".join(map(str.ljust, row, widths)).rstrip(), flush=True)


def save_figure(figure: Any, name: str) -> None:
    path = Path(__file__).parent / "figures" / f"{name}.png"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)
    print(f"\nThe figure is in {path}", file=sys.stderr)


def print_machine() -> None:
    packages = ("scikit-learn", "numpy", "scipy")
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, BLAS for {sorted(kernels)},",
        f"Python {platform.python_version()},",
        ", ".join(f"{name} {version(name)}" for name in packages),
        file=sys.stderr,
    )
