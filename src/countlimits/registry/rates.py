"""The family `rates`: ratios of rates, hardness ratios and standardised rates."""

from typing import Any

from countlimits.registry import domains
from countlimits.registry.binomial import BINOMIAL_METHODS, MAX_BELT_TRIALS
from countlimits.registry.domains import Domain
from countlimits.registry.schema import (
    Argument,
    Command,
    Constraint,
    Family,
    Function,
    Method,
    PointEstimate,
    declare_function,
    index_by_name,
)

__all__ = ["FAMILY", "RATIO_METHODS", "STANDARDISED_METHODS"]

_BISECTION_STEP_COUNT = 60  # of a p-value that inverts its interval
_MAX_HARDNESS_COUNT = 1e5  # the cost grows in proportion


def _limit_total(maximum: float, text: str) -> Constraint:
    return Constraint(
        ("n_1", "n_2"),
        lambda n_1, n_2: n_1 + n_2 > maximum,
        f"small enough that n_1 + n_2 is at most {text}",
    )


def _adapt_method(method: Method) -> Method:
    """Return a binomial method, as applied to the share of the counts that the first rate has."""
    constraints = (
        (_limit_total(MAX_BELT_TRIALS, f"1e6 for {method.name}"),) if method.domains else ()
    )
    definition = (
        rf"The {method.title} interval for the probability \(p\) of \(n_1\) in \(n_1 + n_2\), "
        r"mapped to \(p / (1 - p)\) times the second exposure over the first."
    )
    return method._replace(definition=definition, domains={}, constraints=constraints)


RATIO_METHODS = index_by_name(*map(_adapt_method, BINOMIAL_METHODS.values()))

STANDARDISED_METHODS = index_by_name(
    Method(
        "fay-feuer",
        "Fay–Feuer",
        "Quantiles of the gamma distribution that has the rate's mean and variance. "
        "For the upper end, one count of the largest weight is added.",
        "Fay & Feuer 1997, Stat. Med. 16, 791",
    ),
    Method(
        "tiwari",
        "Tiwari",
        "As Fay–Feuer, but the upper end adds the mean weight and the mean squared weight.",
        "Tiwari, Clegg & Zou 2006, Stat. Methods Med. Res. 15, 547",
    ),
    Method(
        "dobson",
        "Dobson",
        "The exact interval of the total count, moved and scaled to the rate's mean and variance.",
        "Dobson et al. 1991, Stat. Med. 10, 457",
    ),
)

_COUNT = domains.COUNT._replace(hint="")
_EXPOSURE = Domain(1e-50, 1e50, "positive, from 1e-50 to 1e50")
_RATIO_ARGUMENTS = (
    Argument("n_1", _COUNT, "counts of the first rate", symbol="n_1", example=31),
    Argument("n_2", _COUNT, "counts of the second rate", symbol="n_2", example=40),
    Argument("exposure_1", _EXPOSURE, "exposure of n_1", 1.0, "t_1", keyword_only=True),
    Argument("exposure_2", _EXPOSURE, "exposure of n_2", 1.0, "t_2", keyword_only=True),
)
_RATIO_CONSTRAINTS = (_limit_total(domains.MAX_COUNT, "1e12"),)

_BAND_COUNT = domains.COUNT.with_maximum(_MAX_HARDNESS_COUNT, "for a hardness ratio")
_HARDNESS_ARGUMENTS = (
    Argument("n_hard", _BAND_COUNT, "counts in the hard band", symbol="H", example=15),
    Argument("n_soft", _BAND_COUNT, "counts in the soft band", symbol="S", example=20),
    *(
        Argument(
            f"n_off_{band}",
            domains.MEAN,
            f"{band} counts in the off region",
            0.0,
            rf"{band[0].upper()}_\mathrm{{off}}",
            keyword_only=True,
        )
        for band in ("hard", "soft")
    ),
    Argument(
        "ratio",
        domains.RATIO._replace(low=0, requirement="from 0 to 1e12"),
        "on exposure over off exposure, or 0 for no background",
        0.0,
        keyword_only=True,
    ),
)
_HARDNESS_CONSTRAINTS = tuple(
    Constraint(
        (name, "ratio"),
        lambda n_off, ratio: (n_off > 0) & (ratio == 0),
        "0 unless there is a ratio",
        domains.RATIO.hint,
    )
    for name in ("n_off_hard", "n_off_soft")
)


def _count_hardness_terms(values: Any) -> Any:
    """Return the number of terms in the double sum, over that of a typical kernel."""
    counts = values["n_hard"] + values["n_soft"] + 100
    return 2 * counts**0.5 * (10 + (counts - 10) * (values["ratio"] > 0))


_FUNCTIONS = (
    Function(
        "rates.ratio_interval",
        "Interval for the ratio of two rates",
        _RATIO_ARGUMENTS,
        ("lower", "upper"),
        sides=2,
        default_sigma=1.0,
        methods=RATIO_METHODS,
        constraints=_RATIO_CONSTRAINTS,
        cost_factor=2,
        implementation="countlimits._rates.ratio:compute_ratio_interval",
        parameter_symbol="R",
    ),
    declare_function(
        "rates.ratio_p_value",
        "Two-sided p-value for equal rates",
        *_RATIO_ARGUMENTS,
        methods=RATIO_METHODS,
        constraints=_RATIO_CONSTRAINTS,
        cost_factor=_BISECTION_STEP_COUNT,
        implementation="countlimits._rates.ratio:compute_ratio_p_value",
        symbol="p",
        label="two-sided p-value",
    ),
    Function(
        "rates.hardness_interval",
        "Interval for the hardness ratio",
        _HARDNESS_ARGUMENTS,
        ("lower", "upper"),
        sides=2,
        default_sigma=1.0,
        constraints=_HARDNESS_CONSTRAINTS,
        cost_factor=_count_hardness_terms,
        parameter_symbol=r"\mathrm{HR}",
    ),
    declare_function(
        "rates.hardness_ratio",
        "Median of the hardness ratio",
        *_HARDNESS_ARGUMENTS,
        constraints=_HARDNESS_CONSTRAINTS,
        cost_factor=_count_hardness_terms,
        symbol=r"\mathrm{HR}",
    ),
)

_COMMAND = Command(
    "ratio",
    "a confidence interval for the ratio of two rates",
    "A two-sided confidence interval for the first rate over the second, and the p-value for "
    "equal rates.\n\nThe default confidence is 1 sigma (68.27%).",
    ("rates.ratio_interval", "rates.ratio_p_value"),
    (
        "countlimits ratio 31 40 --exposure-1 12000 --exposure-2 30000 --level 95%",
        "countlimits ratio 2 10 --method mid-p --json",
    ),
    estimates=(
        PointEstimate(
            "ratio",
            "rate ratio",
            tuple(argument.name for argument in _RATIO_ARGUMENTS),
            lambda n_1, n_2, exposure_1, exposure_2: n_1 * exposure_2 / (n_2 * exposure_1),
        ),
    ),
)

FAMILY = Family("rates", "Ratios of rates, and hardness", _FUNCTIONS, (_COMMAND,), sort_key=40)
