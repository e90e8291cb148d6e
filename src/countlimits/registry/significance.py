"""The family `significance`: p-values, σ, test statistics and trials factors."""

from countlimits.registry import domains
from countlimits.registry.schema import Argument, Family, Method, declare_function, index_by_name

__all__ = ["FAMILY", "TRIALS_METHODS"]

TRIALS_METHODS = index_by_name(
    Method(
        "sidak",
        "Šidák",
        r"The chance that any of \(N\) independent trials does as well: \(1 - (1 - p)^N\).",
        "Šidák 1967, J. Am. Stat. Assoc. 62, 626",
    ),
    Method(
        "bonferroni",
        "Bonferroni",
        r"The bound \(N p\), capped at 1, which holds for dependent trials too.",
        "Dunn 1961, J. Am. Stat. Assoc. 56, 52",
    ),
)

_SIGMA = Argument(
    "sigma", domains.REAL, "significance, in standard deviations", symbol="S", example=3
)
_DOF = Argument(
    "dof", domains.DEGREES_OF_FREEDOM, "degrees of freedom", title="Degrees of freedom", example=2
)
_TS = Argument(
    "ts", domains.NON_NEGATIVE, "test statistic, 2 Δln L", symbol=r"\mathrm{TS}", example=25
)
_TRIALS = Argument("trials", domains.TRIALS_FACTOR, "number of trials", example=100)
_SIDES_OPTION = {"sides": (1, 2)}

_FUNCTIONS = (
    declare_function(
        "significance.p_value",
        "The p-value of a significance",
        _SIGMA,
        options=_SIDES_OPTION,
        label="p-value",
    ),
    declare_function(
        "significance.sigma",
        "The significance of a p-value",
        Argument("p", domains.PROBABILITY, "p-value", symbol="p", example=0.05),
        options=_SIDES_OPTION,
        symbol="S",
        label="significance",
        unit="σ",
    ),
    declare_function(
        "significance.from_ts",
        "Two-sided significance of a test statistic, by Wilks' theorem",
        _TS,
        _DOF._replace(default=1.0),
        label="significance",
        unit="σ two-sided",
    ),
    declare_function(
        "significance.p_value_from_ts",
        "The p-value of a test statistic, by Wilks' theorem",
        _TS,
        _DOF._replace(default=1.0),
        symbol="p",
        label="p-value",
    ),
    declare_function(
        "significance.delta_ts",
        "The ΔTS that bounds a confidence region",
        _DOF,
        sides=2,
        symbol=r"\Delta\mathrm{TS}",
        label="ΔTS",
    ),
    *(
        declare_function(
            name,
            summary,
            _SIGMA,
            _TRIALS,
            methods=TRIALS_METHODS,
            options=_SIDES_OPTION,
            label="significance",
            unit="σ",
        )
        for name, summary in (
            ("significance.post_trials", "Significance after the trials factor"),
            ("significance.pre_trials", "Significance needed before the trials factor"),
        )
    ),
)

FAMILY = Family("significance", "Significances and p-values", _FUNCTIONS, sort_key=80)
