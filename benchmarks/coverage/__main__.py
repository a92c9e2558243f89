"""Print the tables of coverage."""

import argparse
import itertools
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from .. import data
from ..report import print_table
from . import bands, designs, questions, real

_HEADER = ["mean", "worst term", "width", "probabilities"]


def _cells(figures: list[float]) -> list[str]:
    return [f"{v:.2f}" if i == 2 else f"{v:.1%}" for i, v in enumerate(figures)]


def _spread(figures: np.ndarray) -> list[list[str]]:
    ends = zip(
        ("least", "median", "most"), np.quantile(figures, [0, 0.5, 1], 0), strict=True
    )
    return [[name, "–", *_cells(row)] for name, row in ends]


def on_real_sets(folder: Path | None, n_fits: int) -> None:
    named = {name: data.read(folder, name) for name in data.names_in(folder)}
    narrow = {name: each for name, each in named.items() if real.is_narrow(each[0])}
    sets = {
        name: real.population(*each)
        for name, each in (narrow if folder else real.installed()).items()
    }
    cells = list(itertools.product(sets, real.EVENTS))
    for modelled, title in (
        (True, "labels from the fitted model"),
        (False, "their own labels"),
    ):
        tallies = Parallel(-1)(
            delayed(real.measure)(*sets[name], events, modelled, n_fits)
            for name, events in cells
        )
        figures = np.array(
            [
                [*t.figures(), np.nanmean(t.rival)] if t.rival else t.figures()
                for t in tallies
            ]
        )
        rows = [[*cell, *_cells(row)] for cell, row in zip(cells, figures, strict=True)]
        header = ["data", "events", *_HEADER, *["HC0"] * (not modelled)]
        print_table(f"Real rows, with {title}", header, rows + _spread(figures))


def on_designs(folder: Path | None, n_fits: int) -> None:
    listed = list(designs.designs())
    tallies = Parallel(-1)(delayed(designs.measure)(each, n_fits) for each in listed)
    figures, rows = np.array([tally.figures() for tally in tallies]), []
    for name in dict.fromkeys(map(str, listed)):
        part = figures[[str(design) == name for design in listed]]
        cells = zip(_cells(part.min(axis=0)), _cells(part.max(axis=0)), strict=True)
        rows.append([name, len(part), *(" to ".join(dict.fromkeys(c)) for c in cells)])
    print_table(
        "Generated designs", ["features", "designs", *_HEADER], rows + _spread(figures)
    )


def _with_widths(figures: np.ndarray) -> list[str]:
    return [f"{coverage:.1%} ({width:.2f})" for coverage, width in figures]


def with_groups(folder: Path | None, n_fits: int) -> None:
    cells = list(itertools.product((15, 30, 200), (60, 300), (0, 0.2)))
    found = Parallel(-1)(delayed(questions.clustered)(*c, 5 * n_fits) for c in cells)
    rows = [[*c, *_with_widths(row)] for c, row in zip(cells, found, strict=True)]
    header = ["groups", "events", "correlation", "row's own", "group's", "group's 0/1"]
    print_table("Unequal groups: coverage (width) of each kind of column", header, rows)
    trials = {
        f"{treated} of 30 equal sites": ([200] * 30, treated)
        for treated in (15, 3, 2, 1)
    } | {"10 of 20 sites, one with 70% of the rows": ([4200] + [95] * 19, 10)}
    found = Parallel(-1)(
        delayed(questions.trial)(*t, 5 * n_fits) for t in trials.values()
    )
    rows = [[name, *_with_widths(row)] for name, row in zip(trials, found, strict=True)]
    print_table("Few treated sites", ["treated", "coverage (width)"], rows)


def with_weights(folder: Path | None, n_fits: int) -> None:
    cells = list(itertools.product(("by arm", "by label", "log-normal"), (20, 60, 300)))
    found = Parallel(-1)(delayed(questions.survey)(*c, 5 * n_fits) for c in cells)
    rows = [[*c, *_with_widths(row)] for c, row in zip(cells, found, strict=True)]
    header = ["weights", "events", "first column", "second column", "the arm"]
    print_table("Sampling weights: coverage (width)", header, rows)


def of_effects(folder: Path | None, n_fits: int) -> None:
    cells = list(itertools.product((15, 50, 200), (0.15, 0.5)))
    found = Parallel(-1)(delayed(questions.effects)(*c, 3 * n_fits) for c in cells)
    rows = [
        [*c, *(f"{v:.1%}" for v in row)] for c, row in zip(cells, found, strict=True)
    ]
    header = ["events", "share exposed", "derivative", "risk difference", "risk ratio"]
    print_table("Effects", header, rows)


def of_bands(folder: Path | None, n_fits: int) -> None:
    counts = (20, 100, 400, 2000)
    found = Parallel(-1)(delayed(bands.measure)(n, n_fits // 2) for n in counts)
    rows = [[n, *_with_widths(row)] for n, row in zip(counts, found, strict=True)]
    title = "Smooth terms' bands: coverage along the curve (width in log-odds)"
    print_table(title, ["events", *bands.SHAPES], rows)


PARTS = {
    "real": on_real_sets,
    "designs": on_designs,
    "groups": with_groups,
    "weights": with_weights,
    "effects": of_effects,
    "bands": of_bands,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_folder_option(parser)
    parser.add_argument("--fits", type=int, default=200, help="fits of each design")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    for part in options.only:
        PARTS[part](options.data, options.fits)
