"""The family `onoff`: a count whose background is measured in an off region."""

from collections.abc import Mapping
from typing import Any

from countlimits.registry import domains, references
from countlimits.registry.schema import (
    DEFAULT_COST,
    Argument,
    Command,
    Constraint,
    Family,
    Interpolation,
    Method,
    PointEstimate,
    declare_function,
    declare_limit_functions,
    index_by_name,
)

__all__ = ["FAMILY", "ONOFF_METHODS", "ONOFF_TESTS"]

_LOREDO = "Loredo 1992, Statistical Challenges in Modern Astronomy, 275"
_SECONDS_PER_TERM = 1e-8
_MAX_MIXTURE_COUNT = 1e7  # the posterior has a term for each count, and holds them in memory
_MAX_MIXTURE_RATIO = 1e4  # the tail of the background's counts is up to 700 times as long
_LIMITS_PER_SHORTEST_INTERVAL = 12
_TESTS_PER_THRESHOLD = 20


def _estimate_mixture_cost(values: Mapping[str, Any]) -> Any:
    """A Poisson term for each probable count, and a weight for each probable background count."""
    ratio, shape = values["ratio"], values["n_off"] + 1
    background_std = (ratio * (1 + ratio) * shape) ** 0.5
    n_on = values.get("n_on", (ratio * shape + 10 * background_std).clip(max=_MAX_MIXTURE_COUNT))
    weight_count = (80 * background_std + 750 * ratio).clip(max=n_on)
    return DEFAULT_COST + _SECONDS_PER_TERM * (300 + 80 * n_on**0.5 + weight_count)


def _limit_background(maximum: float, text: str) -> Constraint:
    """Return the constraint on the mean background, which bounds the counts that it can give."""
    return Constraint(
        ("n_off", "ratio"),
        lambda n_off, ratio: (n_off + 1) * ratio > maximum,
        f"small enough that (n_off + 1) × ratio is at most {text}",
    )


ONOFF_METHODS = index_by_name(
    Method(
        "cls",
        "CLs",
        r"The upper limit \(s\) solves \(P(N \le n_\mathrm{on}; s) / P(N \le n_\mathrm{on}; 0) = "
        r"\alpha\). The lower limit solves \(P(N \ge n_\mathrm{on}; s) = \alpha\), or is 0. "
        "Each probability is averaged over the flat-prior posterior of the background.",
        references.ZECH,
        domains={"n_on": domains.COUNT.with_maximum(_MAX_MIXTURE_COUNT, "for cls")},
        cost=_estimate_mixture_cost,
    ),
    Method(
        "bayes",
        "flat-prior Bayesian",
        r"Each limit leaves \(\alpha\) of the posterior beyond it, "
        "with flat priors on the source and the background.",
        _LOREDO,
        domains={"n_on": domains.COUNT.with_maximum(_MAX_MIXTURE_COUNT, "for bayes")},
        cost=_estimate_mixture_cost,
    ),
    Method(
        "profile",
        "profile-likelihood",
        r"Each limit solves \(2 \Delta \ln L = S^2\), with the background profiled "
        r"and the best fit held to \(s \ge 0\).",
        references.ROLKE,
    ),
    Method(
        "kbn",
        "shortest Bayesian",
        "The shortest interval that holds the level's share of the posterior, "
        "with flat priors on the source and the background.",
        f"{references.KRAFT}; {_LOREDO}",
        two_sided=True,
        domains={
            "n_on": domains.COUNT.with_maximum(_MAX_MIXTURE_COUNT, "for kbn"),
            "sigma": domains.SIGMA_FROM_HALF._replace(
                requirement="from 0.6745 (50%) to 37 for kbn", hint=""
            ),
        },
        cost=lambda values: _LIMITS_PER_SHORTEST_INTERVAL * _estimate_mixture_cost(values),
    ),
)

ONOFF_TESTS = index_by_name(
    Method(
        "exact",
        "exact binomial",
        r"The chance of \(n_\mathrm{on}\) or more of the \(n_\mathrm{on} + n_\mathrm{off}\) counts "
        "falling in the on region.",
        "Alexandreas et al. 1993, Nucl. Instrum. Meth. A 328, 570",
    ),
    Method(
        "li-ma",
        "Li & Ma",
        "The signed root of the likelihood-ratio statistic.",
        "Li & Ma 1983, ApJ 272, 317, eq. 17",
        is_interpolated=False,
    ),
)

_ARGUMENTS = (
    Argument(
        "n_on", domains.COUNT, "counts in the on region", symbol=r"n_\mathrm{on}", example=140
    ),
    Argument(
        "n_off", domains.MEAN, "counts in the off region", symbol=r"n_\mathrm{off}", example=100
    ),
    Argument(
        "ratio",
        domains.RATIO,
        "on exposure over off exposure, Li & Ma's alpha",
        keyword_only=True,
        example=0.83,
    ),
)

_OFF_ARGUMENTS = _ARGUMENTS[1:]
_MIXTURE_OFF_ARGUMENTS = (
    _ARGUMENTS[1],
    _ARGUMENTS[2]._replace(
        domain=domains.RATIO._replace(high=_MAX_MIXTURE_RATIO, requirement="from 1e-12 to 1e4")
    ),
)
_MIXTURE_CONSTRAINTS = (_limit_background(_MAX_MIXTURE_COUNT, "1e7"),)

_FUNCTIONS = (
    *declare_limit_functions(
        "onoff", "the source mean", _ARGUMENTS, ONOFF_METHODS, interpolation=Interpolation()
    ),
    declare_function(
        "onoff.p_value",
        "Chance of such an excess",
        *_ARGUMENTS,
        methods=ONOFF_TESTS,
        label="p-value",
    ),
    declare_function(
        "onoff.significance",
        "One-sided significance in σ",
        *_ARGUMENTS,
        methods=ONOFF_TESTS,
        unit="σ one-sided",
        interpolation=Interpolation(magnitude=1),
    ),
    declare_function(
        "onoff.detection_threshold",
        "Least on count that is a detection",
        *_OFF_ARGUMENTS,
        sides=1,
        methods=ONOFF_TESTS,
        constraints=(_limit_background(domains.MAX_COUNT, "1e12"),),
        cost_factor=_TESTS_PER_THRESHOLD,
    ),
    declare_function(
        "onoff.detection_limit",
        "Least source mean that is detected with the given power",
        *_MIXTURE_OFF_ARGUMENTS,
        Argument("power", domains.OPEN_PROBABILITY, "chance of a detection", 0.5),
        sides=1,
        constraints=_MIXTURE_CONSTRAINTS,
        cost_factor=lambda values: _estimate_mixture_cost(values) / DEFAULT_COST,
    ),
    declare_function(
        "onoff.required_excess",
        "Excess at which Li & Ma's significance is reached",
        *_OFF_ARGUMENTS,
        sides=1,
    ),
    declare_function(
        "onoff.expected_upper_limit",
        "Quantile of the upper limit when there is no source",
        *_MIXTURE_OFF_ARGUMENTS,
        Argument("quantile", domains.OPEN_PROBABILITY, "0.5 for the median", 0.5),
        sides=1,
        methods=ONOFF_METHODS,
        constraints=_MIXTURE_CONSTRAINTS,
    ),
)

_COMMAND = Command(
    "onoff",
    "significance and limits with a measured background",
    "The significance of an excess over a background that was measured in an off region.\n\n"
    "Give a confidence to get limits on the source's mean counts too, or --interval for an "
    "interval.",
    ("onoff.significance", "onoff.p_value", "onoff.upper_limit", "onoff.interval"),
    (
        "countlimits onoff 140 100 --ratio 0.83",
        "countlimits onoff 140 100 --ratio 0.83 --method li-ma --json",
        "countlimits onoff 5 40 --ratio 0.1 --level 95% --method profile",
        "countlimits onoff 140 100 --ratio 0.83 --interval",
    ),
    heading="On/off counts",
    estimates=(
        PointEstimate(
            "net",
            "net counts",
            ("n_on", "n_off", "ratio"),
            lambda n_on, n_off, ratio: n_on - ratio * n_off,
        ),
    ),
)

FAMILY = Family("onoff", "Counts with a measured background", _FUNCTIONS, (_COMMAND,), sort_key=20)
