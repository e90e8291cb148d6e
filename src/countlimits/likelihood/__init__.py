"""Poisson likelihood fits, profile intervals and likelihood-ratio tests.

The method follows J. P. Harding, *Probability, Statistics, and Maximum Likelihood* (Fermi Summer
School, 2018).

Examples
--------
>>> import numpy as np
>>> peak = np.array([0.0, 0.2, 0.6, 0.2, 0.0])
>>> model = Binned([4, 9, 21, 8, 5], lambda amp, bkg: amp * peak + bkg)
>>> fit = model.fit(start={"amp": 1, "bkg": 2}, bounds={"amp": (0, None)})
>>> round(fit.values["amp"]), round(fit.errors["amp"])
(26, 7)
>>> null = model.fit(start={"bkg": 2}, fixed={"amp": 0})
>>> round(ratio_test(null, fit).sigma, 2)
4.1
"""

from countlimits._optimize.objective import ConvergenceError
from countlimits.likelihood.fit import Fit, Scan
from countlimits.likelihood.models import Binned, Model, OnOff, Unbinned
from countlimits.likelihood.ratio import RatioTest, ratio_test
from countlimits.likelihood.sampling import Chain

__all__ = [
    "Binned",
    "Chain",
    "ConvergenceError",
    "Fit",
    "Model",
    "OnOff",
    "RatioTest",
    "Scan",
    "Unbinned",
    "ratio_test",
]
