"""The family `poisson`: one count over a background that is known, exactly or with an error."""

from functools import partial
from importlib import import_module
from math import inf
from typing import Any

from countlimits.registry import domains, poisson_errors, references
from countlimits.registry.schema import (
    Argument,
    Command,
    Family,
    Function,
    Interpolation,
    Method,
    Route,
    declare_function,
    declare_limit_functions,
    index_by_name,
)

__all__ = ["FAMILY", "POISSON_METHODS", "POISSON_TESTS"]

_AVERAGED = "With errors, each probability is averaged over the background and the efficiency."

POISSON_METHODS = index_by_name(
    Method(
        "cls",
        "CLs",
        r"The upper limit \(s\) solves \(P(N \le n; s + b) / P(N \le n; b) = \alpha\), and is "
        "always positive. The lower limit is the classical one. " + _AVERAGED,
        f"{references.ZECH}; Read 2002, J. Phys. G 28, 2693",
        covers=True,
        cost=poisson_errors.estimate_marginal_cost,
    ),
    Method(
        "classical",
        "classical",
        r"The upper limit \(s\) solves \(P(N \le n; s + b) = \alpha\). "
        r"The lower limit solves \(P(N \ge n; s + b) = \alpha\). " + _AVERAGED,
        f"Garwood 1936, Biometrika 28, 437; {references.BONAMENTE}, eqs. 5.19 and 5.20",
        may_be_empty=True,
        covers=True,
        cost=poisson_errors.estimate_marginal_cost,
    ),
    Method(
        "gehrels",
        "Gehrels",
        "A closed-form approximation to the classical limits, less the background.",
        f"Gehrels 1986, ApJ 303, 336; {references.BONAMENTE}, eq. 5.22",
        may_be_empty=True,
        constraints=poisson_errors.forbid_errors("gehrels"),
        is_interpolated=False,
    ),
    Method(
        "bayes",
        "flat-prior Bayesian",
        r"Each limit leaves \(\alpha\) of the posterior beyond it, "
        r"with a flat prior on \(s \ge 0\). " + _AVERAGED,
        f"{references.BONAMENTE}, eqs. 5.29 to 5.31",
        constraints=poisson_errors.BAYES_CONSTRAINTS,
        cost=poisson_errors.estimate_marginal_cost,
    ),
    Method(
        "jeffreys",
        "Jeffreys-prior Bayesian",
        r"Each limit leaves \(\alpha\) of the posterior beyond it, "
        r"with the prior \(1 / \sqrt{s + b}\) on \(s \ge 0\).",
        references.JEFFREYS,
        constraints=poisson_errors.forbid_errors("jeffreys"),
    ),
    Method(
        "mid-p",
        "mid-p",
        r"The classical limits, with half of \(P(N = n)\) in each tail.",
        references.LANCASTER,
        may_be_empty=True,
        constraints=poisson_errors.forbid_errors("mid-p"),
    ),
    Method(
        "profile",
        "likelihood-ratio",
        r"Each limit solves \(2 \Delta \ln L = S^2\), with the best fit held to \(s \ge 0\). "
        "With errors, the background and the efficiency are profiled.",
        references.ROLKE,
        cost=poisson_errors.estimate_profile_cost,
    ),
    Method(
        "kbn",
        "Kraft–Burrows–Nousek",
        "The shortest interval that holds the level's share of the flat-prior posterior.",
        references.KRAFT,
        two_sided=True,
        constraints=poisson_errors.forbid_errors("kbn"),
    ),
    Method(
        "feldman-cousins",
        "Feldman–Cousins",
        "The Neyman interval with counts ranked by likelihood ratio. "
        r"Its upper end is the supremum over all backgrounds from \(b\) up. "
        "With errors, each probability is averaged over them, and the upper end is at least the "
        "one without them.",
        references.FELDMAN_COUSINS,
        two_sided=True,
        covers=True,
        domains={
            "n_obs": domains.COUNT.with_maximum(1e7, "for feldman-cousins"),
            "background": domains.MEAN.with_maximum(1e7, "for feldman-cousins"),
            "signal": domains.MEAN.with_maximum(1e7, "for feldman-cousins"),
            "sigma": domains.SIGMA_FROM_HALF,
        },
        constraints=poisson_errors.FELDMAN_COUSINS_CONSTRAINTS,
        cost=poisson_errors.estimate_feldman_cousins_cost,
        narrowed_domains=poisson_errors.FELDMAN_COUSINS_CONFIDENCES,
        narrowing_arguments=poisson_errors.ERROR_NAMES,
        is_interpolated=False,
    ),
)

POISSON_TESTS = index_by_name(
    Method(
        "exact",
        "exact",
        r"The Poisson tail \(P(N \ge n; b)\). With a background error \(e\), the binomial test for "
        r"\((b / e)^2\) off counts at the exposure ratio \(e^2 / b\).",
        references.COUSINS_LINNEMANN_TUCKER,
        constraints=(poisson_errors.EXACT_TEST_CONSTRAINT,),
    ),
    Method(
        "hybrid",
        "hybrid",
        r"The Poisson tail \(P(N \ge n; b)\), averaged over the background's error.",
        references.COUSINS_LINNEMANN_TUCKER,
        cost=poisson_errors.estimate_marginal_cost,
    ),
    Method(
        "profile",
        "likelihood-ratio",
        "The signed root of the likelihood-ratio statistic, with the background profiled.",
        references.COWAN,
    ),
)

_N_OBS = Argument(
    "n_obs",
    domains.COUNT,
    "observed counts, background included",
    symbol=r"n_\mathrm{obs}",
    title="Observed counts",
    example=8,
)
_BACKGROUND = Argument(
    "background",
    domains.MEAN,
    "expected background counts",
    symbol="b",
    short_flag="-b",
    example=3.2,
)
_OPTIONAL_BACKGROUND = _BACKGROUND._replace(default=0.0)
_SIGNAL = Argument(
    "signal", domains.MEAN, "true source mean", symbol="s", title="Source mean", example=2
)
_TAIL_ARGUMENTS = (
    Argument("n", domains.COUNT, "counts", symbol="n", example=8),
    Argument("mean", domains.MEAN, "Poisson mean", example=5),
)
_LOG_OPTION = {"log": (False, True)}
_POSTERIOR_POINT = Argument("s", domains.MEASUREMENT._replace(low=-inf, high=inf), "source mean")

_LIMITS_PER_COVERAGE = 20  # two bisections over the counts
_TAILS_PER_THRESHOLD = 5
_TAILS_PER_UNCERTAIN_ROOT = 300


def _declare_posterior_function(name: str, summary: str, *arguments: Argument) -> Function:
    options = {"prior": ("jeffreys", "flat")}  # The posterior's shape is n + (index + 1) / 2.
    return declare_function(
        f"posterior.{name}", summary, _N_OBS, _BACKGROUND, *arguments, options=options
    )


_FUNCTIONS = (
    *declare_limit_functions(
        "poisson",
        "the source mean",
        (_N_OBS, _OPTIONAL_BACKGROUND, *poisson_errors.ERROR_ARGUMENTS),
        POISSON_METHODS,
        options=poisson_errors.ERROR_MODEL_OPTION,
        constraints=poisson_errors.LIMIT_CONSTRAINTS,
        interpolation=Interpolation(),
    ),
    declare_function("poisson.at_most", "P(N ≤ n)", *_TAIL_ARGUMENTS, options=_LOG_OPTION),
    declare_function("poisson.at_least", "P(N ≥ n)", *_TAIL_ARGUMENTS, options=_LOG_OPTION),
    declare_function(
        "poisson.p_value",
        "Chance of n or more from the background",
        _N_OBS,
        _BACKGROUND,
        poisson_errors.BACKGROUND_ERROR,
        methods=POISSON_TESTS,
        options=poisson_errors.ERROR_MODEL_OPTION,
        constraints=poisson_errors.SIGNIFICANCE_CONSTRAINTS,
        label="p-value",
    ),
    declare_function(
        "poisson.significance",
        "One-sided significance in σ",
        _N_OBS,
        _BACKGROUND,
        poisson_errors.BACKGROUND_ERROR,
        methods=POISSON_TESTS,
        options=poisson_errors.ERROR_MODEL_OPTION,
        constraints=poisson_errors.SIGNIFICANCE_CONSTRAINTS,
        unit="σ one-sided",
        interpolation=Interpolation(offset=0, magnitude=1),
    ),
    declare_function(
        "poisson.expected_significance",
        "Median significance of a signal, in σ",
        _SIGNAL,
        _BACKGROUND,
        poisson_errors.BACKGROUND_ERROR,
        options=poisson_errors.ERROR_MODEL_OPTION,
        constraints=poisson_errors.SIGNIFICANCE_CONSTRAINTS,
        unit="σ one-sided",
    ),
    declare_function(
        "poisson.detection_threshold",
        "Least count that is a detection",
        _BACKGROUND,
        poisson_errors.BACKGROUND_ERROR,
        sides=1,
        constraints=poisson_errors.THRESHOLD_CONSTRAINTS,
        cost_factor=_TAILS_PER_THRESHOLD,
    ),
    declare_function(
        "poisson.detection_limit",
        "Least source mean that is detected with the given power",
        _BACKGROUND,
        Argument("power", domains.OPEN_PROBABILITY, "chance of a detection", 0.5),
        poisson_errors.BACKGROUND_ERROR,
        sides=1,
        constraints=poisson_errors.THRESHOLD_CONSTRAINTS,
        cost_factor=lambda values: (
            _TAILS_PER_THRESHOLD + _TAILS_PER_UNCERTAIN_ROOT * (values["background_error"] > 0)
        ),
    ),
    declare_function(
        "poisson.expected_upper_limit",
        "Quantile of the upper limit when there is no source",
        _BACKGROUND,
        Argument("quantile", domains.OPEN_PROBABILITY, "0.5 for the median", 0.5),
        *poisson_errors.ERROR_ARGUMENTS,
        sides=1,
        options=poisson_errors.ERROR_MODEL_OPTION,
        constraints=poisson_errors.EXPECTED_LIMIT_CONSTRAINTS,
        methods=POISSON_METHODS,
    ),
    declare_function(
        "poisson.mean_upper_limit",
        "Mean upper limit when there is no source",
        _BACKGROUND,
        *poisson_errors.ERROR_ARGUMENTS,
        sides=1,
        methods=POISSON_METHODS,
        options=poisson_errors.ERROR_MODEL_OPTION,
        constraints=poisson_errors.MEAN_LIMIT_CONSTRAINTS,
        cost_factor=poisson_errors.count_limits_in_mean,
    ),
    declare_function(
        "poisson.coverage",
        "Chance that the interval holds the true source mean",
        _SIGNAL,
        _OPTIONAL_BACKGROUND,
        sides=2,
        default_sigma=1.0,
        methods=POISSON_METHODS,
        cost_factor=_LIMITS_PER_COVERAGE,
    ),
)

_INTERNAL_FUNCTIONS = (
    _declare_posterior_function("mean", "Mean of the posterior"),
    _declare_posterior_function("pdf", "Density of the posterior", _POSTERIOR_POINT),
    _declare_posterior_function("cdf", "Posterior probability below s", _POSTERIOR_POINT),
    _declare_posterior_function(
        "quantile",
        "Quantile of the posterior",
        Argument("probability", domains.PROBABILITY, "posterior probability below the result"),
    ),
    Function(
        "poisson.effective_interval",
        "Classical interval for a count that need not be an integer",
        (Argument("sum_w**2 / sum_w2", domains.MEAN, "effective count"), _BACKGROUND),
        ("lower", "upper"),
        sides=2,
        default_sigma=1.0,
        methods=index_by_name(POISSON_METHODS["classical"]),
    ),
)

_COMMANDS = (
    Command(
        "limit",
        "lower and upper limits for a count",
        "Lower and upper limits on a source's mean counts, over a background.\n\n"
        "Each limit is one-sided. kbn and feldman-cousins build intervals only, and give an "
        "interval's ends.",
        ("poisson.upper_limit",),
        (
            "countlimits limit 0 --level 90%",
            "countlimits limit 8 --background 9.8 --level 99%",
            "countlimits limit 3 --background 1.2 --background-error 0.4 --efficiency 0.85 "
            "--efficiency-error 0.05 --level 90%",
            "countlimits limit 8 --background 9.8 --sigma 3 --method classical --json",
            "countlimits limit 2 --exposure 12000 --level 95%",
        ),
        takes_exposure=True,
    ),
    Command(
        "interval",
        "a confidence interval for a count",
        "A two-sided confidence interval for a source's mean counts, over a background.\n\n"
        "The default confidence is 1 sigma (68.27%).",
        ("poisson.interval",),
        (
            "countlimits interval 9",
            "countlimits interval 8 --background 3.2 --level 90% --method feldman-cousins",
            "countlimits interval 8 --sigma 2 --json",
        ),
        takes_exposure=True,
    ),
)


def _evaluate_posterior(name: str, n_obs: Any, background: Any, prior: str, **point: Any) -> Any:
    posterior = import_module("countlimits.poisson").posterior(n_obs, background, prior)
    attribute = getattr(posterior, name)
    return attribute(**point) if point else attribute


def _declare_posterior_route(name: str, summary: str, *arguments: Argument) -> Route:
    function = Function(
        f"poisson.posterior.{name}",
        summary,
        (_N_OBS, _OPTIONAL_BACKGROUND, *arguments),
        (name,),
        options={"prior": ("flat", "jeffreys")},
    )
    return Route(function, partial(_evaluate_posterior, name))


_MAX_DIMENSIONS = 8  # of an array in a request
_ROUTES = (
    Route(
        Function(
            "poisson.weighted_interval",
            "Error bars for the bins of a weighted histogram",
            (
                Argument("sum_w", domains.MEASUREMENT, "sum of the weights in each bin"),
                Argument("sum_w2", domains.WEIGHT_SUM, "sum of their squares"),
            ),
            ("lower", "upper"),
            sides=2,
            default_sigma=1.0,
            options={"axis": (*range(-1, -_MAX_DIMENSIONS - 1, -1), *range(_MAX_DIMENSIONS))},
        ),
        optional_arguments=(
            Argument(
                "empty_scale", domains.POSITIVE_MEASUREMENT, "weight of an event in an empty bin"
            ),
        ),
    ),
    _declare_posterior_route("mode", "Mode of the posterior"),
    *(
        _declare_posterior_route(function.outputs[0], function.summary, *function.arguments[2:])
        for function in _INTERNAL_FUNCTIONS
        if function.family_name == "posterior"
    ),
)

FAMILY = Family(
    "poisson",
    "Counts over a background",
    _FUNCTIONS,
    _COMMANDS,
    _INTERNAL_FUNCTIONS,
    sort_key=10,
    routes=_ROUTES,
)
