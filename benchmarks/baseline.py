"""The build for processors without AVX2, against SciPy."""

from benchmarks.harness import Comparison
from benchmarks.limits import SIZE, compare_with_scipy, compute_onoff_with_scipy, draw_counts, rng
from countlimits import onoff


def generate_comparisons():
    yield from compare_with_scipy("", SIZE, draw_counts, targets=(3, 3, 3))
    n_on, b = draw_counts()
    ratio = 0.2
    n_off = rng.poisson(b / ratio)
    yield Comparison(
        "onoff.significance, one ratio",
        lambda: onoff.significance(n_on, n_off, ratio),
        "ndtri of betainc",
        lambda: compute_onoff_with_scipy(n_on, n_off, ratio),
        3,
        SIZE,
    )
