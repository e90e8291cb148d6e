"""Proportions, hardness ratios and combined limits, against SciPy, statsmodels and pyhf."""

from functools import partial
from time import sleep

import numpy as np
from scipy import special

from benchmarks.harness import Comparison, import_peer
from countlimits import binomial, combined, rates

rng = np.random.default_rng()

_ONE_SECOND = "a budget of 1 s", partial(sleep, 1)  # for a job that no peer does in one call


def compare_proportions(size):
    trials = rng.integers(1, 2001, size).astype(float)
    successes = np.floor(rng.random(size) * trials)
    yield Comparison(
        "`clopper-pearson` upper limits, up to 2,000 trials",
        partial(binomial.upper_limit, successes, trials, level=0.95),
        "SciPy `betaincinv`",
        partial(special.betaincinv, successes + 1, trials - successes, 0.95),
        6,
        size,
    )
    peer = import_peer("statsmodels.stats.proportion", "proportion_confint")
    yield Comparison(
        "`wilson` intervals",
        partial(binomial.interval, successes, trials, level=0.95, method="wilson"),
        "statsmodels",
        peer and partial(peer, successes, trials, 0.05, "wilson"),
        2,
        size,
    )


def draw_bins(bin_count, mean_count):
    """Return a model whose backgrounds are known to 10%."""
    background = mean_count * rng.uniform(0.5, 1.5, bin_count)
    return {
        "n_obs": rng.poisson(background),
        "background": background,
        "signal": rng.uniform(0.05, 0.2, bin_count) * background,
        "background_error": 0.1 * background,
    }


def find_pyhf_limit(pyhf_infer, model):
    """Run pyhf's root search, which also gives five expected limits. It can fail at μ = 0."""
    create_model = import_peer("pyhf.simplemodels", "uncorrelated_background")
    pdf = create_model(*(list(model[key]) for key in ("signal", "background", "background_error")))
    data = [*model["n_obs"], *pdf.config.auxdata]
    return pyhf_infer.upper_limits.toms748_scan(data, pdf, 0.01, 10)


def compare_combined_limits(method):
    model, intervals = draw_bins(10, 50), import_peer("pyhf.infer", "intervals")
    solve = partial(combined.upper_limit, level=0.95, method=method)
    peer = intervals and partial(find_pyhf_limit, intervals, model)
    yield Comparison(f"`{method}`, 10 bins", partial(solve, **model), "pyhf", peer, 10_000)
    name = f"`{method}`, 1,000 bins with 1e6 counts"
    yield Comparison(name, partial(solve, **draw_bins(1000, 1000)), *_ONE_SECOND, 2)


def compare_hardness_ratios(size):
    hard, soft, off_hard, off_soft = rng.poisson([[30], [30], [50], [50]], (4, size))
    run_countlimits = partial(
        rates.hardness_interval, hard, soft, n_off_hard=off_hard, n_off_soft=off_soft, ratio=0.2
    )
    return Comparison(f"{size:,} hardness intervals", run_countlimits, *_ONE_SECOND, 1)


def generate_comparisons():
    yield from compare_proportions(200_000)
    for method in ("bayes", "asymptotic-cls"):
        yield from compare_combined_limits(method)
    yield compare_hardness_ratios(10_000)
