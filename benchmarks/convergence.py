"""Goldman and Zhang's Figures 1 and 2: how the ordinary fit's slope nears the limit.

There is one event, and a standard normal majority of N rows. The theorem says that
sqrt(N) * (slope - limit) tends to a normal law.
"""

import argparse
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from joblib import Parallel, delayed
from scipy import stats

from sklearn_imbalance_logit import OwenLimitLogisticRegression
from sklearn_imbalance_logit.theory import gaussian_limit

from .report import print_table, save_figure

EVENTS = (1, 2)
SIZES = (100, 200, 500, 1000, 5000)
Errors = dict[tuple[int, int], np.ndarray]


def limiting_law(event: int) -> Any:
    return stats.norm(0, np.sqrt(gaussian_limit(0, 1, event)[1].item()))


def _scaled_errors(event: int, size: int, n_fits: int) -> np.ndarray:
    rng, y = np.random.default_rng([event, size]), np.arange(size + 1) == size
    model = OwenLimitLogisticRegression(regime="finite", n_jobs=1)
    # With the event beyond every other row, the slope is infinite.
    slopes = np.full(n_fits, np.inf)
    for i, majority in enumerate(rng.normal(size=(n_fits, size))):
        if majority.max() > event:
            slopes[i] = model.fit(np.append(majority, event)[:, None], y).coef_.item()
    return np.sqrt(size) * (slopes - gaussian_limit(0, 1, event)[0])


def simulate(n_fits: int) -> Errors:
    cases = [(event, size) for event in EVENTS for size in SIZES]
    results = Parallel(-1)(delayed(_scaled_errors)(*case, n_fits) for case in cases)
    return dict(zip(cases, results, strict=True))


def tabulate(errors: Errors) -> None:
    rows = [
        [f"event at {event}"]
        + [
            f"{stats.kstest(errors[event, size], limiting_law(event).cdf)[0]:.3f}"
            for size in SIZES
        ]
        for event in EVENTS
    ]
    noise = 0.87 / np.sqrt(len(errors[1, 100]))
    title = f"Greatest gap from the normal law (sampling alone gives about {noise:.3f})"
    print_table(title, ["N", *(f"{size:,}" for size in SIZES)], rows)


def draw(errors: Errors) -> Any:
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    colors = plt.get_cmap("viridis_r")(np.linspace(0.1, 0.8, len(SIZES)))
    for ax, event in zip(axes, EVENTS, strict=True):
        law = limiting_law(event)
        grid = law.std() * np.linspace(-3, 4, 400)
        for size, color in zip(SIZES, colors, strict=True):
            shares = (errors[event, size][:, None] <= grid).mean(axis=0)
            ax.plot(grid, shares, color=color, label=f"N = {size:,}")
        ax.plot(grid, law.cdf(grid), "k--", label="limiting law")
        ax.set(title=f"One event at {event}", xlabel=r"$\sqrt{N}(\beta_N - \beta^*)$")
    axes[0].set_ylabel("Cumulative share of fits")
    axes[0].legend()
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=4000, help="fits at each size")
    simulated = simulate(parser.parse_args().fits)
    tabulate(simulated)
    save_figure(draw(simulated), "convergence")
