"""How often the default 95% intervals hold the truth, in simulation."""

import argparse

import numpy as np
from joblib import Parallel, delayed

from .designs import designs, measure
from .report import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=2000, help="fits of each design")
    n_fits, listed = parser.parse_args().fits, list(designs())
    results = Parallel(-1)(delayed(measure)(design, n_fits) for design in listed)
    rows = [
        [
            design,
            design.n_events,
            f"{design.n_majority:,}",
            design.n_columns,
            design.distance,
            f"{slopes:.1%}",
            f"{chances:.1%}",
            " / ".join(f"{share:.0%}" for share in regimes),
        ]
        for design, (slopes, chances, *regimes) in zip(listed, results, strict=True)
    ]
    header = ["features", "events", "majority", "columns", "distance", "slopes"]
    header += ["probabilities", "limit / with prior / finite"]
    print_table(f"Coverage of 95% intervals, in {n_fits:,} fits each", header, rows)
    for column, name in enumerate(("Slopes", "Probabilities")):
        low, middle, high = np.quantile(np.array(results)[:, column], [0, 0.5, 1])
        print(f"\n{name}: {low:.1%} to {high:.1%}, median {middle:.1%}")


if __name__ == "__main__":
    main()
