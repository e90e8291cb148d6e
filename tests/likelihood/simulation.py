"""Seeded simulations of the search, of limits and of toys: `python -m tests.likelihood.simulation`.

It exits with status 1 if any check fails. test_simulation.py runs a sample of each.
"""

import argparse
import sys
import time
from typing import NamedTuple

import numpy as np
from scipy import stats

from countlimits.likelihood import Binned, OnOff, ratio_test
from tests.likelihood.brute_force import LineScan, make_line_model
from tests.likelihood.peaks import MIN_P_VALUE, POSITIVE

LEVEL = 0.95
WILKS_DELTA_TS = stats.norm.ppf(LEVEL) ** 2
# The fits of each size, for each number of shapes. Time grows as the square of the size.
FIT_COUNTS = {
    30: 60,
    64: 50,
    128: 45,
    256: 35,
    512: 25,
    1024: 18,
    2048: 10,
    4096: 4,
    8192: 2,
    16_384: 1,
}
OFF_MEANS = (0.1, 0.3, 1, 3, 10)
# The scan's ln L is a lower bound, so a fit may be below it only by its own tolerance.
MAX_SHORTFALL = 1e-3
# The scan's spacing limits the precision of its integral.
MIN_LIMIT_RATIO = 0.99


class SearchResult(NamedTuple):
    bin_count: int
    shortfall: float
    """How far the fit's ln L is below the scan's."""
    wilks_shortfall: float
    """How far the scan's ΔTS is below 2.71, at the ΔTS limit or beyond it."""
    limit_ratio: float
    """The default limit over the scan's."""
    is_covered: bool

    @property
    def has_missed_maximum(self):
        return self.shortfall > MAX_SHORTFALL

    @property
    def has_low_limit(self):
        return self.wilks_shortfall > 2 * MAX_SHORTFALL or self.limit_ratio < MIN_LIMIT_RATIO


def fit_line(counts, width_bounds):
    """Return the null and the fit of a line that may be anywhere, from a start in the middle."""
    model = Binned(counts, make_line_model(len(counts)))
    start = {"amp": 1, "bkg": 1, "pos": len(counts) / 2, "width": np.mean(width_bounds)}
    bounds = {"amp": POSITIVE, "bkg": POSITIVE, "pos": (0, len(counts) - 1), "width": width_bounds}
    null = model.fit({"bkg": 1}, {"amp": 0, "pos": 0, "width": start["width"]})
    return null, model.fit(start, bounds=bounds)


def simulate_search(seed, bin_count, shape_count):
    """Compare one fit and its limits with the scan. The line is from 0 to about 8σ."""
    rng = np.random.default_rng([seed, bin_count, shape_count])
    min_width = 0.5 if bin_count <= 2048 else 1.0
    width = np.exp(rng.uniform(np.log(min_width), np.log(3)))
    width_bounds = (min_width, 6.0) if shape_count == 2 else (width, width)
    bkg = 10 ** rng.uniform(-0.5, 2)
    amp = rng.choice([0, 2, 4, 8]) * np.sqrt((bkg + 1) / (np.sqrt(np.pi) * width))
    pos = rng.uniform(0, bin_count - 1)
    counts = rng.poisson(make_line_model(bin_count)(amp, bkg, pos, width))

    fit, scan = fit_line(counts, width_bounds)[1], LineScan(counts, *width_bounds)
    wilks_limit = fit.upper_limit("amp", level=LEVEL, method="wilks")
    limit = fit.upper_limit("amp", level=LEVEL)
    highest = max(scan.profile(factor * wilks_limit) for factor in (1, 1.1, 1.4, 2))
    return SearchResult(
        bin_count,
        scan.maximize() - fit.log_likelihood,
        WILKS_DELTA_TS - 2 * (fit.log_likelihood - highest),
        limit / scan.compute_integral_limit(LEVEL, 3 * max(limit, wilks_limit)),
        amp <= limit,
    )


def count_onoff_coverage(off_mean, ratio, trial_count, bin_count=1000):
    """Return how many limits cover a source that is 5σ above 0, where they should be exact."""
    rng = np.random.default_rng([round(10 * off_mean), round(10 * ratio)])
    shape = np.linspace(1.5, 0.5, bin_count) / bin_count
    background = off_mean * np.linspace(1.3, 0.7, bin_count)
    source = 25 + 5 * np.sqrt(ratio * (1 + ratio) * background.sum())
    covered_count = 0
    for _ in range(trial_count):
        n_on, n_off = rng.poisson([source * shape + ratio * background, background])
        model = OnOff(n_on, n_off, ratio, lambda total: total * shape)
        fit = model.fit({"total": 1}, bounds={"total": POSITIVE})
        covered_count += source <= fit.upper_limit("total", level=LEVEL)
    return int(covered_count)


def compute_toy_uniformity(data_set_count, toy_count, bin_count, width_bounds):
    """Return the p-value of a χ² test that toy p-values are uniform under the null."""
    rng = np.random.default_rng([bin_count, toy_count])
    histogram = np.zeros(toy_count + 1)
    for seed in range(data_set_count):
        fits = fit_line(rng.poisson(10, bin_count), width_bounds)
        p_value = ratio_test(*fits, toys=toy_count, seed=seed).p_value
        histogram[round(p_value * (toy_count + 1)) - 1] += 1
    return stats.chisquare(histogram).pvalue


def report_search(max_bins):
    has_passed = True
    bin_counts = [
        bins for bins, count in FIT_COUNTS.items() for _ in range(count) if bins <= max_bins
    ]
    for shape_count in (1, 2):
        results = [simulate_search(*case, shape_count) for case in enumerate(bin_counts)]
        for seed, result in enumerate(results):
            if result.has_missed_maximum or result.has_low_limit:
                has_passed = False
                print(f"  failed: seed {seed}, {result}")
        ratios = [result.limit_ratio for result in results]
        print(
            f"{shape_count} free shape(s), {len(results)} fits: "
            f"{sum(result.has_missed_maximum for result in results)} missed maxima, "
            f"{sum(result.has_low_limit for result in results)} low limits, "
            f"limit / scan's from {min(ratios):.4f} to {max(ratios):.4f}, "
            f"{sum(result.is_covered for result in results)} limits cover",
            flush=True,
        )
    return has_passed


def report_coverage(trial_count):
    has_passed = True
    for ratio in (0.2, 1):
        counts = [count_onoff_coverage(mean, ratio, trial_count) for mean in OFF_MEANS]
        p_values = [stats.binomtest(count, trial_count, LEVEL).pvalue for count in counts]
        has_passed &= min(p_values) > MIN_P_VALUE
        print(f"OnOff, ratio {ratio}, off means {OFF_MEANS}: {counts} of {trial_count} cover")
    return has_passed


def report_toys(data_set_count):
    has_passed = True
    for bin_count, width_bounds in ((512, (1, 1)), (30, (0.5, 6))):
        p_value = compute_toy_uniformity(data_set_count, 9, bin_count, width_bounds)
        has_passed &= p_value > MIN_P_VALUE
        print(
            f"toy p-values, {bin_count} bins, widths {width_bounds}: uniform at p = {p_value:.2f}"
        )
    return has_passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-bins", type=int, default=16_384, help="the largest fit to check")
    parser.add_argument("--trials", type=int, default=300, help="OnOff spectra in each setting")
    parser.add_argument("--nulls", type=int, default=150, help="null data sets to test with toys")
    options = parser.parse_args()
    checks = (
        (report_search, options.max_bins),
        (report_coverage, options.trials),
        (report_toys, options.nulls),
    )
    outcomes = [report(count) for report, count in checks if count]
    print(f"{'passed' if all(outcomes) else 'FAILED'} in {time.process_time():.0f} s of CPU time")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
