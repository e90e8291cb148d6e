"""The family `gaussian`: a measurement with a normal error, and the normal integrals."""

from countlimits.registry import domains, references
from countlimits.registry.schema import (
    Argument,
    Family,
    Method,
    declare_function,
    declare_limit_functions,
    index_by_name,
)

__all__ = ["FAMILY", "GAUSSIAN_METHODS"]

GAUSSIAN_METHODS = index_by_name(
    Method(
        "classical",
        "classical",
        r"The limits lie \(S\) standard deviations from the measured mean.",
        f"{references.BONAMENTE}, eqs. 5.15 and 5.16",
        covers=True,
    ),
    Method(
        "feldman-cousins",
        "Feldman–Cousins",
        "The Neyman interval for a mean known to be non-negative, ranked by likelihood ratio.",
        references.FELDMAN_COUSINS,
        two_sided=True,
        covers=True,
        domains={"sigma": domains.SIGMA_FROM_HALF},
        cost=1e-6,
    ),
)

_MEASUREMENT = (
    Argument("mean", domains.MEASUREMENT, "measured value", example=1.5),
    Argument("std", domains.POSITIVE_MEASUREMENT, "its standard deviation", example=1),
)
_Z = Argument(
    "z", domains.REAL, "distance from the mean, in standard deviations", symbol="z", example=1.96
)
_NON_NEGATIVE_Z = _Z._replace(domain=domains.NON_NEGATIVE)

_FUNCTIONS = (
    *declare_limit_functions(
        "gaussian", "the true mean", _MEASUREMENT, GAUSSIAN_METHODS, parameter_symbol=r"\mu"
    ),
    declare_function(
        "gaussian.z_at_fraction",
        "Where the density falls to a fraction of its peak",
        Argument("fraction", domains.PROBABILITY, "fraction of the peak", example=0.5),
    ),
    declare_function("gaussian.within", "Probability within ±z", _NON_NEGATIVE_Z),
    declare_function("gaussian.below", "Probability below z", _Z),
    declare_function("gaussian.from_mean", "Integral of the density from 0 to z", _NON_NEGATIVE_Z),
)

FAMILY = Family("gaussian", "A measurement with a Gaussian error", _FUNCTIONS, sort_key=70)
