"""The Owen fit from Parquet files that the workers cannot hold, and beside dask-ml."""

import argparse
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, SchedulerPlugin
from scipy.special import expit

from sklearn_imbalance_logit import OwenLimitLogisticRegression

from . import data
from .report import duration, print_machine, print_table, quietly

_WIDTH = 25
_FILE_ROWS = 100_000
_WORKER_BYTES = 750e6


class Graphs(SchedulerPlugin):
    """Counts the graphs that are computed, each of which is one pass."""

    name, count = "graphs", 0

    def update_graph(self, *arguments: Any, **keywords: Any) -> None:
        self.count += 1


@contextmanager
def two_workers(memory: float) -> Iterator[tuple[Client, Graphs]]:
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, memory_limit=memory, **local
        ) as cluster,
        Client(cluster) as client,
    ):
        cluster.scheduler.add_plugin(graphs := Graphs())
        yield client, graphs


def write_files(folder: Path, n_files: int) -> int:
    """Write rows with about 0.2% of events, and return their size on disk."""
    rng = np.random.default_rng(0)
    for number in range(n_files):
        X = rng.normal(size=(_FILE_ROWS, _WIDTH))
        event = rng.random(_FILE_ROWS) < expit(X.sum(axis=1) / 5 - 6.7)
        frame = pd.DataFrame(X).add_prefix("x").assign(event=event)
        frame.to_parquet(folder / f"{number}.parquet", use_dictionary=False)
    return sum(file.stat().st_size for file in folder.iterdir())


def timed(graphs: Graphs, job: Any, *arguments: Any) -> tuple[Any, float, int]:
    start, before = time.perf_counter(), graphs.count
    result = quietly(job, *arguments)
    return result, time.perf_counter() - start, graphs.count - before


def from_parquet(n_files: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        size = write_files(Path(folder), n_files)
        with two_workers(_WORKER_BYTES) as (client, graphs):
            frame = dd.read_parquet(folder)
            X, y = frame.drop(columns="event"), frame["event"]
            plain = timed(graphs, frame.sum().compute)[1]
            workers = client.run(os.getpid)
            first, spent, passes = timed(
                graphs, OwenLimitLogisticRegression().fit, X, y
            )
            assert client.run(os.getpid) == workers, "A worker ran out of memory."
            worker = next(iter(workers.values()))
            threading.Timer(spent / 2, os.kill, (worker, signal.SIGKILL)).start()
            second, again, _ = timed(graphs, OwenLimitLogisticRegression().fit, X, y)
            assert worker not in client.run(os.getpid).values()
    n_rows = n_files * _FILE_ROWS
    rows = [
        ["Rows × columns", f"{n_rows:,} × {_WIDTH}"],
        ["Parquet files", f"{size / 1e9:.2f} GB"],
        ["Workers' total memory limit", f"{2 * _WORKER_BYTES / 1e9:.2f} GB"],
        ["One plain pass, summing the columns", duration(plain)],
        ["Fit, with intervals", f"{duration(spent)}, in {passes} passes"],
        ["The same with a worker killed half-way", duration(again)],
        [
            "Change in any interval",
            f"{abs(first.conf_int() - second.conf_int()).max():g}",
        ],
        ["A billion rows: bytes a pass", f"{size / n_rows:.0f} GB"],
        ["On 100 such workers, if it scales", duration(spent * 1e9 / n_rows / 50)],
    ]
    print_table("A fit from Parquet files", ["quantity", "value"], rows)


def beside_dask_ml() -> None:
    # Workers import this module, and the peers would take much of their memory.
    from dask_ml.linear_model import LogisticRegression

    from .speed.peers import slope_errors

    X, y = data.dense(400_000, _WIDTH, 0.002)
    models = {
        "Owen, with intervals": OwenLimitLogisticRegression(),
        "Owen, without": OwenLimitLogisticRegression(intervals=False),
        "dask-ml, default (ADMM)": LogisticRegression(C=1e6),
        "dask-ml, L-BFGS": LogisticRegression(C=1e6, solver="lbfgs"),
        "dask-ml, Newton": LogisticRegression(C=1e6, solver="newton"),
    }
    rows = []
    with two_workers(4e9) as (client, graphs):
        lazy = [da.from_array(each, (100_000, *each.shape[1:])) for each in (X, y)]
        lazy = quietly(client.persist, lazy)
        lazy[0].sum().compute()
        # The workers' imports are no part of either fit.
        quietly(OwenLimitLogisticRegression().fit, *lazy)
        quietly(LogisticRegression(max_iter=1).fit, *lazy)
        for name, model in models.items():
            _, spent, passes = timed(graphs, model.fit, *lazy)
            theta = np.append(model.intercept_, model.coef_)
            error = slope_errors(
                X, y, theta, getattr(model, "regime_", None) == "limit"
            ).max()
            rows.append([name, duration(spent), passes, f"{error:.0e}"])
    title = f"400,000 × {_WIDTH}, held in the workers' memory"
    print_table(title, ["model", "time", "graphs", "error"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=310, help="of 20 MB each")
    print_machine()
    from_parquet(parser.parse_args().files)
    beside_dask_ml()
