"""The public functions that reduce an axis of bins or strata.

They are not elementwise, so they have no sweep or calculator page. Each has a command and an HTTP
route, in which the reduced axis is the last.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from countlimits.registry import domains
from countlimits.registry.combined import COMBINED_METHODS
from countlimits.registry.domains import Domain
from countlimits.registry.poisson_errors import BACKGROUND_ERROR
from countlimits.registry.rates import STANDARDISED_METHODS
from countlimits.registry.schema import DEFAULT_COST, Argument, Function, index_by_name

__all__ = ["COMBINED_DOMAINS", "REDUCTIONS", "STANDARDISED_DOMAINS", "Reduction"]


class Reduction(NamedTuple):
    """A function that gives one result for several bins.

    Attributes
    ----------
    function : Function
        Its parameters and outputs. The cost is that of one bin.
    reduced_arguments : tuple of str
        The arguments that have a value for each bin. The others broadcast with the result.
    example : str
        The arguments of a command line for `--help`.
    """

    function: Function
    reduced_arguments: tuple[str, ...]
    example: str


# Bayesian limits with errors are integrals, whose measured cost for each bin grows as a power of
# its counts. The factors are for errors of 100% on the backgrounds and 60% on the efficiency.
_SECONDS_PER_BIN = 1e-4
_COUNT_EXPONENT = 0.4
_LIMITS_PER_INTERVAL = 13
_LIMITS_PER_BAND = 2000  # the most toys that are solved


def _estimate_bayes_cost(values: Mapping[str, Any]) -> Any:
    has_error = (values["background_error"] > 0) | (values["efficiency_error"] > 0)
    counts = values["background"] + values["background_error"] + values.get("n_obs", 0)
    return _SECONDS_PER_BIN * (1 + has_error * counts) ** _COUNT_EXPONENT


_COUNT = domains.COUNT.with_maximum(1e7, "in each bin")
_N_OBS = Argument("n_obs", _COUNT, "observed counts in each bin")
_MODEL = (
    Argument(
        "background",
        domains.MEAN.with_maximum(1e8, "in each bin"),
        "expected background counts in each bin",
    ),
    Argument(
        "signal",
        Domain(0, 1e100, "from 0 to 1e100", accepts_count_unit=True),
        "expected signal counts in each bin, for a signal strength of 1",
    ),
    BACKGROUND_ERROR._replace(description="absolute error of each bin's background"),
    Argument(
        "efficiency_error",
        Domain(0, 1 - 2**-53, "at least 0 and below 1", hint="It is relative: for 10% pass 0.1."),
        "relative error of the signal, common to all bins",
        default=0.0,
        keyword_only=True,
    ),
)
_QUANTILE = Argument(
    "quantile",
    Domain(0.001, 0.999, "from 0.001 to 0.999"),  # a little beyond ±3σ, where the toys run out
    "0.5 for the median, or 0.16 and 0.84 for the 1 sigma band",
    default=0.5,
)
_BIN_NAMES = ("n_obs", "background", "signal", "background_error")
_MODEL_EXAMPLE = "50,52 12,11 --background-error 3,7"

_BAYES, _ASYMPTOTIC = COMBINED_METHODS.values()
_ASYMPTOTIC = _ASYMPTOTIC._replace(cost=_SECONDS_PER_BIN)

_STRATUM_VALUE = Domain(0, 1e100, "from 0 to 1e100")
_STRATA = (
    Argument("counts", domains.COUNT._replace(hint=""), "events in each stratum"),
    Argument("exposures", _STRATUM_VALUE, "each stratum's exposure, such as its person-years"),
    Argument("weights", _STRATUM_VALUE, "each stratum's size in the standard population"),
)

COMBINED_DOMAINS = {argument.name: argument.domain for argument in (_N_OBS, *_MODEL, _QUANTILE)}
STANDARDISED_DOMAINS = {argument.name: argument.domain for argument in _STRATA}

_UPPER_LIMIT = Function(
    "combined.upper_limit",
    "Upper limit on the signal strength",
    (_N_OBS, *_MODEL),
    ("upper",),
    sides=1,
    methods=index_by_name(_BAYES._replace(cost=_estimate_bayes_cost), _ASYMPTOTIC),
)
_INTERVAL = Function(
    "combined.interval",
    "Shortest credible interval for the signal strength",
    (_N_OBS, *_MODEL),
    ("lower", "upper"),
    sides=2,
    default_sigma=1.0,
    # Without a method, the factor multiplies the default cost.
    cost_factor=lambda values: _LIMITS_PER_INTERVAL * _estimate_bayes_cost(values) / DEFAULT_COST,
)
_EXPECTED_LIMIT = Function(
    "combined.expected_upper_limit",
    "Quantile of the upper limit on the signal strength when there is no signal",
    (*_MODEL, _QUANTILE),
    ("expected_upper_limit",),
    sides=1,
    methods=index_by_name(
        _BAYES._replace(cost=lambda values: _LIMITS_PER_BAND * _estimate_bayes_cost(values)),
        _ASYMPTOTIC,
    ),
)
_STANDARDISED_INTERVAL = Function(
    "rates.standardised_interval",
    "Directly standardised rate and its interval",
    _STRATA,
    ("value", "lower", "upper"),
    sides=2,
    default_sigma=1.0,
    methods=STANDARDISED_METHODS,
)

REDUCTIONS = {
    reduction.function.name: reduction
    for reduction in (
        Reduction(_UPPER_LIMIT, _BIN_NAMES, f"51,48 {_MODEL_EXAMPLE} --level 95%"),
        Reduction(_INTERVAL, _BIN_NAMES, f"75,70 {_MODEL_EXAMPLE} --level 90%"),
        Reduction(
            _EXPECTED_LIMIT,
            _BIN_NAMES,
            f"{_MODEL_EXAMPLE} --quantile 16%,50%,84% --level 95%",
        ),
        Reduction(
            _STANDARDISED_INTERVAL,
            tuple(STANDARDISED_DOMAINS),
            "0,2,7 1000,800,300 50,30,20 --level 95%",
        ),
    )
}
"""Each reduction, by its function's name."""
