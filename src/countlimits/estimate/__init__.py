"""Estimates of a distribution's parameters and quantiles.

Equation numbers are those of M. Bonamente, *Statistics and Analysis of Scientific Data*, chapter 5.
"""

from countlimits.estimate.averages import (
    Estimate,
    Rate,
    mean,
    poisson_rate,
    variance,
    weighted_mean,
)
from countlimits.estimate.family import Parameters
from countlimits.estimate.maximum_likelihood import maximum_likelihood
from countlimits.estimate.moments import moments
from countlimits.estimate.quantiles import interval, lower_limit, quantile, upper_limit

__all__ = [
    "Estimate",
    "Parameters",
    "Rate",
    "interval",
    "lower_limit",
    "maximum_likelihood",
    "mean",
    "moments",
    "poisson_rate",
    "quantile",
    "upper_limit",
    "variance",
    "weighted_mean",
]
