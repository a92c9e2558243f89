"""Print the speed tables."""

import argparse
import warnings
from functools import partial

from ..data import add_folder_option
from ..report import print_machine
from . import against_r, frames, interfaces, minimax, others, owen

PARTS = {
    "r": against_r.r_speed,
    "shapes": against_r.awkward_shapes,
    "real": owen.real_speed,
    "large": owen.large_speed,
    "sparse": owen.sparse_speed,
    "firth": owen.firth_speed,
    "options": owen.feature_speed,
    "memory": owen.fit_memory,
    "frames": frames.frame_speed,
    "formulas": frames.formula_speed,
    "smooth": frames.large_smooth_speed,
    "scoring": minimax.scoring_speed,
    "paper": partial(minimax.scoring_speed, calibrate=False),
    "wide": minimax.wide_speed,
    "fit": minimax.fit_speed,
    "jobs": minimax.parallel_speed,
    "interfaces": interfaces.interface_speed,
    "tables": interfaces.table_speed,
    "growth": interfaces.growth,
    "regressor": others.regressor_speed,
    "densities": others.density_speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_option(parser)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    # The peers are run at tolerances that make them warn; errors are measured instead.
    warnings.simplefilter("ignore")
    print_machine()
    for part in options.only:
        PARTS[part](options.data)
