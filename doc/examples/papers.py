"""
The papers' results
===================

Short runs of two simulations in ``benchmarks/``, so this script needs a clone.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

sys.path.insert(0, str(Path(sys.argv[0]).resolve().parents[2]))

from benchmarks import convergence, excess_risk

# %%
# Goldman and Zhang's Figures 1 and 2
# -----------------------------------
# With one event and a standard normal majority, the scaled error of the ordinary fit's
# slope tends to a normal law. With the event at 2, few majority rows lie near it, and
# the approach is far slower.

convergence.draw(convergence.simulate(n_fits=400))
plt.show()

# %%
# Excess risk
# -----------
# SMP stays under its bound whether or not the model is right, and can even beat the
# model's best member. The plug-in wins where the model is right, or overstates the
# noise.

excess_risk.draw(excess_risk.simulate(n_trials=150))
plt.show()
