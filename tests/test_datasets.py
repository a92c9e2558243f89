import runpy
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

from sklearn_imbalance_logit import datasets


def test_the_flights_are_small_rare_and_credited():
    flights = datasets.load_flight_delays()
    assert flights.data.shape == (len(flights.target), len(flights.feature_names))
    assert np.isfinite(flights.data).all()
    assert 0.001 < flights.target.mean() < 0.01
    assert "nycflights13" in flights.DESCR
    files = Path(datasets.__file__).parent.glob("*.*")
    assert sum(file.stat().st_size for file in files) < 2e6


def test_the_frame_holds_the_same_rows():
    arrays, frames = (datasets.load_flight_delays(as_frame=f) for f in (False, True))
    assert_array_equal(frames.data[arrays.feature_names], arrays.data)
    assert_array_equal(frames.target, arrays.target)


def test_the_quick_start_runs_without_a_warning(capsys):
    runpy.run_path(Path(__file__).parents[1] / "doc/examples/quickstart.py")
    printed = capsys.readouterr().out
    assert "odds ratio" in printed
    assert "LogisticRegression" in printed
