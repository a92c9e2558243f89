"""Excess log loss against sample size, for SMP, the plug-in rule and SMP's bound."""

import argparse
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from joblib import Parallel, delayed

from .report import print_table, save_figure
from .risk_problems import PROBLEMS

_RULES = ("SMP", "plug-in", "SMP's bound")
# For each problem: means and their Monte Carlo errors, by sample size and rule.
Results = dict[str, tuple[np.ndarray, np.ndarray]]


def measure(name: str, n_trials: int) -> tuple[np.ndarray, np.ndarray]:
    """Return ``n`` times each excess risk, and its Monte Carlo error."""
    (problem, sizes), rng = PROBLEMS[name], np.random.default_rng(0)
    risks = np.array(
        [[n * np.array(problem(n, rng)) for n in sizes] for _ in range(n_trials)]
    )
    with np.errstate(invalid="ignore"):
        return risks.mean(axis=0), risks.std(axis=0) / np.sqrt(n_trials)


def simulate(n_trials: int) -> Results:
    results = Parallel(-1)(delayed(measure)(name, n_trials) for name in PROBLEMS)
    return dict(zip(PROBLEMS, results, strict=True))


def _cell(mean: float, error: float) -> str:
    if np.isinf(mean):
        return "infinite"
    return f"{mean:.2f} ± {error:.2f}" if error > 0.005 else f"{mean:.2f}"


def tabulate(results: Results) -> None:
    rows = [
        [name, f"{n:,}", *map(_cell, means, errors), _RULES[means[:2].argmin()]]
        for name, result in results.items()
        for n, means, errors in zip(PROBLEMS[name][1], *result, strict=True)
    ]
    header = ["problem", "n", *_RULES, "better"]
    print_table("n times the excess log loss, with Monte Carlo errors", header, rows)


def draw(results: Results) -> Any:
    figure, grid = plt.subplots(4, 2, figsize=(8, 9), layout="constrained")
    *axes, corner = grid.ravel()
    for ax, (name, (means, errors)) in zip(axes, results.items(), strict=True):
        for rule, style in enumerate(("o-C0", "s-C1", "--k")):
            shown = np.where(np.isfinite(means[:, rule]), means[:, rule], np.nan)
            bars = 2 * errors[:, rule]
            ax.errorbar(PROBLEMS[name][1], shown, bars, fmt=style, label=_RULES[rule])
        ax.set(xscale="log", xlabel="Training rows, n", ylabel="n × excess log loss")
        ax.set_title(name, fontsize="medium")
    corner.axis("off")
    note = "Bars are two Monte Carlo errors.\nA missing point is infinite."
    corner.legend(*axes[0].get_legend_handles_labels(), loc="center", title=note)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="samples of each size")
    simulated = simulate(parser.parse_args().trials)
    tabulate(simulated)
    save_figure(draw(simulated), "excess_risk")
