"""The error arguments of the family `poisson`, with their constraints and costs."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from countlimits.registry.domains import SIGMA_FROM_HALF, Domain
from countlimits.registry.schema import DEFAULT_COST, Argument, Constraint

__all__ = [
    "BACKGROUND_ERROR",
    "BAYES_CONSTRAINTS",
    "ERROR_ARGUMENTS",
    "ERROR_MODEL_OPTION",
    "ERROR_NAMES",
    "EXACT_TEST_CONSTRAINT",
    "EXPECTED_LIMIT_CONSTRAINTS",
    "FELDMAN_COUSINS_CONFIDENCES",
    "FELDMAN_COUSINS_CONSTRAINTS",
    "LIMIT_CONSTRAINTS",
    "MEAN_LIMIT_CONSTRAINTS",
    "RELATIVE_BACKGROUND_ERROR",
    "SIGNIFICANCE_CONSTRAINTS",
    "THRESHOLD_CONSTRAINTS",
    "count_limits_in_mean",
    "estimate_feldman_cousins_cost",
    "estimate_marginal_cost",
    "estimate_profile_cost",
    "forbid_errors",
]

BACKGROUND_ERROR = Argument(
    "background_error",
    Domain(0, 1e8, "from 0 to 1e8", accepts_count_unit=True),
    "absolute error of the background",
    default=0.0,
    symbol=r"\sigma_b",
    keyword_only=True,
)
ERROR_ARGUMENTS = (
    BACKGROUND_ERROR,
    Argument(
        "efficiency",
        Domain(1e-100, 1e100, "positive, from 1e-100 to 1e100"),
        "expected counts for a unit of signal, such as acceptance times luminosity",
        default=1.0,
        symbol=r"\varepsilon",
        keyword_only=True,
    ),
    Argument(
        "efficiency_error",
        Domain(0, 1e100, "from 0 to 1e100"),
        "absolute error of the efficiency",
        default=0.0,
        symbol=r"\sigma_\varepsilon",
        keyword_only=True,
    ),
)
ERROR_MODEL_OPTION = {"error_model": ("gamma", "lognormal", "gaussian")}

ERROR_NAMES = ("background_error", "efficiency_error")
_MAX_BACKGROUND_ERROR_RATIO = 100  # a smaller gamma shape would cost its tails their accuracy
_MAX_EFFICIENCY_ERROR_RATIO = 10  # beyond which every gamma limit is astronomically large
_MAX_BAYES_ERROR_RATIO = 0.9999  # from here to 1, the posterior's median exceeds 1e1000
_MAX_SUMMED_COUNT = 250  # above this, the kernels integrate instead of summing
_MAX_AVERAGED_COUNT = "2e4"  # a mean then takes up to about 20 s
_TAIL_Z = 8.3  # beyond the largest quantile below 1


def _exceeds_with_error(maximum: float, error: Any, value: Any) -> Any:
    return (error > 0) & (value > maximum)


def _limit_with_errors(name: str, maximum: str, reason: str = "") -> tuple[Constraint, ...]:
    """Return the constraints that `name` is at most `maximum` wherever either error is not 0."""
    is_violated = partial(_exceeds_with_error, float(maximum))
    requirement = f"0 when {name} is above {maximum}{reason}"
    return tuple(Constraint((error, name), is_violated, requirement) for error in ERROR_NAMES)


def forbid_errors(method: str) -> tuple[Constraint, ...]:
    """Return the constraints of a method that takes no errors."""
    hint = "The methods that take errors are cls, classical, bayes, profile and feldman-cousins."
    return tuple(
        Constraint((name,), lambda error: error > 0, f"0 for {method}", hint)
        for name in ERROR_NAMES
    )


def _estimate_max_count(error_model: str, background: Any, error: Any) -> Any:
    """Estimate the largest count that the uncertain background can plausibly give."""
    if error_model == "gaussian":
        return background + _TAIL_Z * error
    relative_error = error / (background + error / _MAX_BACKGROUND_ERROR_RATIO + 1e-300)
    if error_model == "lognormal":
        return background * (1 + relative_error) ** _TAIL_Z
    return background + _TAIL_Z * error + _TAIL_Z**2 / 2 * error * relative_error


def _exceeds_max_count(error_model: str, maximum: float, error: Any, background: Any) -> Any:
    return (error > 0) & (_estimate_max_count(error_model, background, error) > maximum)


def _limit_max_count(maximum: str, hint: str = "") -> tuple[Constraint, ...]:
    return tuple(
        Constraint(
            ("background_error", "background"),
            partial(_exceeds_max_count, model, float(maximum)),
            f"small enough that the background's counts stay below {maximum}",
            hint,
            {"error_model": (model,)},
        )
        for model in ERROR_MODEL_OPTION["error_model"]
    )


RELATIVE_BACKGROUND_ERROR = Constraint(
    ("background_error", "background"),
    lambda error, background: error > _MAX_BACKGROUND_ERROR_RATIO * background,
    f"at most {_MAX_BACKGROUND_ERROR_RATIO} times the background",
)
_GAUSSIAN_HINT = "Only error_model='gaussian' describes a background of 0 with an error"
_COUNT_CONSTRAINTS = (
    *_limit_with_errors("n_obs", "1e7"),
    *_limit_with_errors("background", "1e8"),
)
_BACKGROUND_MODEL_CONSTRAINT = RELATIVE_BACKGROUND_ERROR._replace(
    requirement=f"{RELATIVE_BACKGROUND_ERROR.requirement} with gamma or lognormal errors",
    hint=f"{_GAUSSIAN_HINT}, for cls, classical, bayes, profile and feldman-cousins limits and "
    "for hybrid and profile significances.",
    options={"error_model": ("gamma", "lognormal")},
)

SIGNIFICANCE_CONSTRAINTS = (*_COUNT_CONSTRAINTS, _BACKGROUND_MODEL_CONSTRAINT)
THRESHOLD_CONSTRAINTS = (*_COUNT_CONSTRAINTS, RELATIVE_BACKGROUND_ERROR)
EXACT_TEST_CONSTRAINT = RELATIVE_BACKGROUND_ERROR._replace(
    requirement=f"{RELATIVE_BACKGROUND_ERROR.requirement} for exact",
    hint="Use the hybrid or profile method.",
)
LIMIT_CONSTRAINTS = (
    *SIGNIFICANCE_CONSTRAINTS,
    Constraint(
        ("efficiency_error", "efficiency"),
        lambda error, efficiency: error > _MAX_EFFICIENCY_ERROR_RATIO * efficiency,
        f"at most {_MAX_EFFICIENCY_ERROR_RATIO} times the efficiency",
        "It is an absolute error, not a percentage.",
    ),
)
EXPECTED_LIMIT_CONSTRAINTS = (*LIMIT_CONSTRAINTS, *_limit_max_count("1e13"))
MEAN_LIMIT_CONSTRAINTS = (
    *LIMIT_CONSTRAINTS,
    *_limit_max_count(
        _MAX_AVERAGED_COUNT, "The mean sums over them. expected_upper_limit gives the median."
    ),
)
BAYES_CONSTRAINTS = (
    Constraint(
        ("efficiency_error",),
        lambda error: error > 0,
        "0 for bayes with gaussian errors",
        "The posterior would be improper. Use gamma or lognormal errors, or the cls method.",
        {"error_model": ("gaussian",)},
    ),
    Constraint(
        ("efficiency_error", "efficiency"),
        lambda error, efficiency: error > _MAX_BAYES_ERROR_RATIO * efficiency,
        "below the efficiency for bayes with gamma errors",
        "The posterior is improper from there up. Use lognormal errors, or the cls method.",
        {"error_model": ("gamma",)},
    ),
)
FELDMAN_COUSINS_CONSTRAINTS = (
    *_limit_with_errors("n_obs", "1e3", " for feldman-cousins"),
    *_limit_with_errors("background", "1e4", " for feldman-cousins"),
)
_BELT_REASON = "for feldman-cousins with errors"
FELDMAN_COUSINS_CONFIDENCES = {
    "level": Domain(0.5, 1 - 1e-12, f"from 0.5 to 1 - 1e-12 {_BELT_REASON}"),
    "alpha": Domain(1e-12, 0.5, f"from 1e-12 to 0.5 {_BELT_REASON}"),
    "sigma": Domain(SIGMA_FROM_HALF.low, 7, f"from 0.6745 (50%) to 7 {_BELT_REASON}"),
}


def _estimate_uncertain_cost(
    values: Mapping[str, Any], summed: float, integrated: float, max_summed_count: float
) -> Any:
    """Return the seconds added by the errors, which are larger where the kernel integrates."""
    has_error = sum(values.get(name, 0) for name in ERROR_NAMES) > 0
    is_large = values.get("n_obs", 0) + values["background"] > max_summed_count
    return has_error * (summed + is_large * integrated)


def estimate_marginal_cost(values: Mapping[str, Any]) -> Any:
    """Return the seconds for a limit that averages over the errors."""
    return DEFAULT_COST + _estimate_uncertain_cost(values, 1e-4, 2e-2, _MAX_SUMMED_COUNT)


def estimate_profile_cost(values: Mapping[str, Any]) -> Any:
    """Return the seconds for a limit that profiles the errors."""
    return DEFAULT_COST + _estimate_uncertain_cost(values, 1e-6, 0, _MAX_SUMMED_COUNT)


def estimate_feldman_cousins_cost(values: Mapping[str, Any]) -> Any:
    """Return the seconds for an interval, whose belt reaches a few times the observed count."""
    return 1e-6 + _estimate_uncertain_cost(values, 2e-3, 0.5, _MAX_SUMMED_COUNT / 3)


def count_limits_in_mean(values: Mapping[str, Any]) -> Any:
    """Return the number of counts within about 10 standard deviations of the background.

    With an error, a long tail can give nearly the largest number.
    """
    has_error = values["background_error"] > 0
    return 50 + 10 * values["background"] ** 0.5 + has_error * float(_MAX_AVERAGED_COUNT) / 2
