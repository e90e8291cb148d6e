"""The family `binomial`: the probability behind a number of successes in a number of trials."""

from countlimits.registry import domains, references
from countlimits.registry.domains import Domain
from countlimits.registry.schema import (
    Argument,
    Command,
    Constraint,
    Family,
    Method,
    PointEstimate,
    declare_function,
    declare_limit_functions,
    index_by_name,
)

__all__ = ["BINOMIAL_METHODS", "FAMILY", "MAX_BELT_TRIALS"]

MAX_BELT_TRIALS = 1e6
"""The most trials for the methods that rank the counts."""

_COUNT = domains.COUNT._replace(hint="")
_BELT_COST = 3e-6
_LIMITS_PER_COVERAGE = 20  # two bisections over the counts


def _limit_trials(method: str) -> dict[str, Domain]:
    domain = _COUNT.with_maximum(MAX_BELT_TRIALS, f"for {method}")
    return {"successes": domain, "trials": domain}


BINOMIAL_METHODS = index_by_name(
    Method(
        "clopper-pearson",
        "Clopper–Pearson",
        r"The lower limit \(p\) solves \(P(X \ge x; p) = \alpha\). "
        r"The upper limit solves \(P(X \le x; p) = \alpha\).",
        "Clopper & Pearson 1934, Biometrika 26, 404",
        covers=True,
        cost=3e-7,
    ),
    Method(
        "mid-p",
        "mid-p",
        r"The Clopper–Pearson limits, with half of \(P(X = x)\) in each tail.",
        references.LANCASTER,
        cost=3e-7,
    ),
    Method(
        "wilson",
        "Wilson",
        r"Each limit solves \((x - n p)^2 = S^2 n p (1 - p)\).",
        "Wilson 1927, J. Am. Stat. Assoc. 22, 209",
    ),
    Method(
        "agresti-coull",
        "Agresti–Coull",
        r"The normal approximation after adding \(S^2 / 2\) successes and as many failures, "
        "clipped to 0 and 1.",
        "Agresti & Coull 1998, Am. Stat. 52, 119",
    ),
    Method(
        "jeffreys",
        "Jeffreys-prior Bayesian",
        r"Each limit leaves \(\alpha\) of the posterior beyond it, "
        r"with the prior \(1 / \sqrt{p (1 - p)}\).",
        references.JEFFREYS,
        cost=3e-7,
    ),
    Method(
        "bayes",
        "flat-prior Bayesian",
        r"Each limit leaves \(\alpha\) of the posterior beyond it, with a flat prior on \(p\).",
        "Brown, Cai & DasGupta 2001, Stat. Sci. 16, 101",
        cost=3e-7,
    ),
    Method(
        "blaker",
        "Blaker",
        r"The smallest interval that holds every \(p\) at which the counts whose smaller tail is "
        r"no larger than that of \(x\) have a probability above one minus the level.",
        "Blaker 2000, Can. J. Stat. 28, 783",
        two_sided=True,
        covers=True,
        domains=_limit_trials("blaker"),
        cost=_BELT_COST,
    ),
    Method(
        "feldman-cousins",
        "Feldman–Cousins",
        "The Neyman interval with counts ranked by likelihood ratio.",
        references.FELDMAN_COUSINS,
        two_sided=True,
        covers=True,
        domains=_limit_trials("feldman-cousins"),
        cost=_BELT_COST,
    ),
)

_SUCCESSES = Argument("successes", _COUNT, "number of successes", symbol="x", example=47)
_TRIALS = Argument("trials", _COUNT, "number of trials", symbol="n", example=50)
_SHAPE = Domain(0.5, 2 * domains.MAX_COUNT, "from 0.5 to 2e12")

_FUNCTIONS = (
    *declare_limit_functions(
        "binomial",
        "the probability of success",
        (_SUCCESSES, _TRIALS),
        BINOMIAL_METHODS,
        constraints=(
            Constraint(
                ("successes", "trials"),
                lambda successes, trials: successes > trials,
                "at most trials",
                "trials counts the successes and the failures.",
            ),
        ),
        parameter_symbol="p",
    ),
    declare_function(
        "binomial.coverage",
        "Chance that the interval holds the true probability",
        Argument("probability", domains.PROBABILITY, "true probability", symbol="p", example=0.9),
        _TRIALS,
        sides=2,
        default_sigma=1.0,
        methods=BINOMIAL_METHODS,
        cost_factor=_LIMITS_PER_COVERAGE,
    ),
)

_BETA_TAIL = declare_function(
    "binomial.beta_tail",
    "Lower tail of the beta distribution",
    Argument("a", _SHAPE, "first shape"),
    Argument("b", _SHAPE, "second shape"),
    Argument("odds", Domain(1e-101, 1e101, "from 1e-101 to 1e101"), "x / (1 - x)"),
)

_COMMAND = Command(
    "binomial",
    "a confidence interval for a proportion",
    "A two-sided confidence interval for the probability of success, such as an efficiency.\n\n"
    "The default confidence is 1 sigma (68.27%). --limits gives one-sided limits instead.",
    ("binomial.interval", "binomial.upper_limit"),
    (
        "countlimits binomial 47 50 --level 95%",
        "countlimits binomial 0 300 --level 95% --limits",
        "countlimits binomial 29 99 --level 95% --method blaker --json",
    ),
    estimates=(
        PointEstimate(
            "fraction",
            "fraction",
            ("successes", "trials"),
            lambda successes, trials: successes / trials,
        ),
    ),
)

FAMILY = Family(
    "binomial", "Proportions and efficiencies", _FUNCTIONS, (_COMMAND,), (_BETA_TAIL,), sort_key=30
)
