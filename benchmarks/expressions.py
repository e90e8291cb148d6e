"""Other functions and array sizes, against the SciPy expression for the same number."""

import numpy as np
from scipy import special

from benchmarks.harness import Comparison
from benchmarks.limits import (
    SIZE,
    compare_with_scipy,
    compare_without_background,
    compute_cls_with_scipy,
    draw_counts,
    draw_large_counts,
    rng,
)
from countlimits import gaussian, poisson, significance


def compare_scipy_expressions(size):
    """Yield the remaining functions for which SciPy has an expression."""
    n, b = draw_counts(size)
    z, p, dof = rng.uniform(0, 6, size), 10 ** rng.uniform(-12, 0, size), rng.integers(1, 7, size)
    pairs = {
        "lower limit": (
            lambda: poisson.lower_limit(n, b, alpha=0.05),
            lambda: np.maximum(special.gammaincinv(n, 0.05) - b, 0),
        ),
        "bayes lower limit": (
            lambda: poisson.lower_limit(n, b, alpha=0.05, method="bayes"),
            lambda: compute_cls_with_scipy(n, b, 0.95),
        ),
        "jeffreys": (
            lambda: poisson.upper_limit(n, b, alpha=0.05, method="jeffreys"),
            lambda: compute_cls_with_scipy(n - 0.5, b, 0.05),
        ),
        "at_most": (lambda: poisson.at_most(n, b), lambda: special.pdtr(n, b)),
        "detection_threshold": (
            lambda: poisson.detection_threshold(b, alpha=0.001),
            lambda: np.ceil(special.pdtrik(0.999, b)) + 1,
        ),
        "gaussian.upper_limit": (
            lambda: gaussian.upper_limit(b, z, level=0.9),
            lambda: b + special.ndtri(0.9) * z,
        ),
        "significance.p_value": (lambda: significance.p_value(z), lambda: special.ndtr(-z)),
        "significance.sigma": (lambda: significance.sigma(p), lambda: -special.ndtri(p)),
        "from_ts": (
            lambda: significance.from_ts(b, dof),
            lambda: -special.ndtri(special.chdtrc(dof, b) / 2),
        ),
        "post_trials": (
            lambda: significance.post_trials(z, 400),
            lambda: -special.ndtri(-np.expm1(400 * special.log_ndtr(z))),
        ),
    }
    for name, (run_countlimits, run_peer) in pairs.items():
        yield Comparison(f"{name}, {size:,} elements", run_countlimits, "SciPy", run_peer, 1, size)


def compare_coverage():
    signal, counts = rng.uniform(0, 20, 3000), np.arange(80)

    def compute_with_scipy():
        lower, upper = special.gammaincinv(counts, 0.05), special.gammainccinv(counts + 1, 0.05)
        first = np.searchsorted(upper - 3, signal)
        last = np.searchsorted(np.nan_to_num(lower) - 3, signal, side="right") - 1
        below = np.nan_to_num(special.pdtr(first - 1, signal + 3))
        return special.pdtr(last, signal + 3) - below

    return Comparison(
        "coverage of 3,000 signals",
        lambda: poisson.coverage(signal, 3, level=0.9, method="classical"),
        "SciPy, from one table of limits",
        compute_with_scipy,
        1,
        signal.size,
    )


def generate_comparisons():
    yield from compare_with_scipy(", counts 1e3 to 1e9", 30_000, draw_large_counts)
    for size in (10, 1000):
        counts = rng.integers(0, 51, size)
        yield compare_without_background(f"one level, {size:,} elements", counts, 0.05, 1)
        yield from compare_with_scipy(f", {size:,} elements", size, draw_counts, targets=(1, 1, 1))
    for size in (10, SIZE):
        yield from compare_scipy_expressions(size)
    yield compare_coverage()
