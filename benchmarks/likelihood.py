"""Likelihood sums and fits, against gammapy and iminuit."""

from functools import partial

import numpy as np
from iminuit import Minuit
from iminuit.cost import poisson_chi2

from benchmarks.harness import Comparison, import_peer
from countlimits.likelihood import Binned

rng = np.random.default_rng()


def compare_log_likelihood(bin_count, min_mean, max_mean):
    """Both sides are given the means, so that the model's own time is in neither."""
    means = rng.uniform(min_mean, max_mean, bin_count)
    counts = rng.poisson(means).astype(float)
    run_countlimits = partial(Binned(counts, lambda amp: means).log_likelihood, amp=1.0)
    title = f"binned ln L, {bin_count:,} bins with means up to {max_mean}"
    peers = {
        "gammapy Cash sum": import_peer("gammapy.stats.fit_statistics_cython", "cash_sum_cython"),
        "iminuit Poisson": poisson_chi2,
    }
    for name, compute_cost in peers.items():
        run_peer = compute_cost and partial(compute_cost, counts, means)
        yield Comparison(title, run_countlimits, name, run_peer, 2, bin_count)


def compare_fit_and_interval(bin_count, start):
    """A peak over a background, with the parameters in `start` free."""
    x = np.linspace(-5, 5, bin_count)

    def compute_means(amp, bkg=10.0, pos=0.0, width=1.0):
        return bkg + amp * np.exp(-0.5 * ((x - pos) / width) ** 2)

    counts = rng.poisson(compute_means(20, 10)).astype(float)

    def run_countlimits():
        return Binned(counts, compute_means).fit(start, bounds={"amp": (0, None)}).interval("amp")

    def run_peer():
        minuit = Minuit(
            lambda *p: poisson_chi2(counts, compute_means(*p)), *start.values(), name=start
        )
        minuit.limits["amp"] = (0, None)
        return minuit.migrad().minos("amp")

    name = f"fit and interval, {len(start)} free, {bin_count:,} bins"
    return Comparison(name, run_countlimits, "iminuit MIGRAD and MINOS", run_peer, 1)


def generate_comparisons():
    for bin_count in (1000, 1_000_000):
        yield from compare_log_likelihood(bin_count, 0.5, 20)
        yield from compare_log_likelihood(bin_count, 0.01, 0.2)
    for bin_count in (100, 10_000):
        yield compare_fit_and_interval(bin_count, {"amp": 10})
        yield compare_fit_and_interval(bin_count, {"amp": 10, "bkg": 5})
        yield compare_fit_and_interval(bin_count, {"amp": 10, "bkg": 5, "pos": 0.2, "width": 1.3})
