"""The oracle against slower and more direct calculations."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

from countlimits.registry.poisson import POISSON_METHODS
from tests.oracle import branch_points, compute_exact, distributions, numerics
from tests.oracle.known_background import Posterior
from tests.oracle.numerics import mp


def is_close(actual, expected, tolerance=1e-20):
    return abs(actual - expected) <= tolerance * abs(expected)


@pytest.mark.parametrize("a", [0.5, 1, 7.5, 100, 101, 3000])
@pytest.mark.parametrize("z", [-9, -4.9, -1, 0, 0.01, 2, 4.9, 5.1, 40])
def test_gamma_tails_match_mpmath(a, z):
    x = a * mp.exp(z / mp.sqrt(a))
    tails = distributions.gamma_tails(a, x)
    assert is_close(tails.below, mp.gammainc(a, 0, x, regularized=True))
    assert is_close(tails.above, mp.gammainc(a, x, regularized=True))


@pytest.mark.parametrize("z", [-37, -5.5, -3, 0, 4, 6, 37])
def test_adjacent_tails_differ_by_one_term_at_1e12_counts(z):
    n = mp.mpf(10**12)
    mean = n + z * 10**6
    step = distributions.poisson_at_most_tails(n, mean).subtract(
        distributions.poisson_at_most_tails(n - 1, mean)
    )
    assert is_close(step, distributions.poisson_pmf(n, mean), 1e-16)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (3, 40), (150, 101), (400, 2), (700, 1500)])
@pytest.mark.parametrize("t", [1e-9, 0.07, 0.3, 0.33, 0.6, 0.995])
def test_beta_tails_match_binomial_sums(a, b, t):
    t, n = mp.mpf(t), a + b - 1
    terms = [mp.binomial(n, k) * t**k * (1 - t) ** (n - k) for k in range(n + 1)]
    tails = distributions.beta_tails(a, b, t)
    assert is_close(tails.below, mp.fsum(terms[a:]))
    assert is_close(tails.above, mp.fsum(terms[:a]))


@pytest.mark.parametrize("method", POISSON_METHODS)
@pytest.mark.parametrize("start", [0.0, 1e-9, 7.0, 1e5, np.nan])
def test_result_is_independent_of_initial_value(method, start):
    keywords = {"n_obs": 12, "background": 2.5, "level": 0.9, "method": method}
    started = compute_exact("poisson.interval", initial=(start, start), **keywords)
    assert all(map(is_close, started, compute_exact("poisson.interval", **keywords), strict=True))


@pytest.mark.parametrize("sigma", [0, 1e-20, 1e-150])
def test_kbn_interval_converges_to_mode(sigma):
    ends = compute_exact("poisson.interval", n_obs=7, background=2.5, sigma=sigma, method="kbn")
    assert all(is_close(end, 4.5, 1e-19) for end in ends)


def test_smooth_sum_matches_direct_sum():
    def term(n):
        return distributions.poisson_pmf(n, 400) * mp.sqrt(n)

    direct = mp.fsum(term(n) for n in range(390, 620))
    assert is_close(numerics.sum_smooth_terms(term, 390, 619, 20), direct, 1e-15)


@pytest.mark.parametrize(("method", "sigma"), [("cls", 2), ("profile", 0.3), ("kbn", 0.3)])
def test_mean_upper_limit_matches_direct_sum(method, sigma):
    keywords = {"background": 400.5, "sigma": sigma, "method": method}
    direct = mp.fsum(
        distributions.poisson_pmf(n, 400.5)
        * compute_exact("poisson.upper_limit", n_obs=n, **keywords)[0]
        for n in range(235, 590)
    )
    assert is_close(compute_exact("poisson.mean_upper_limit", **keywords)[0], direct, 1e-14)


@pytest.mark.parametrize(("prior", "power"), [("flat", 3), ("jeffreys", 2.5)])
def test_posterior_matches_direct_integration(prior, power):
    def density(s):
        return (s + 4.5) ** power * mp.exp(-s)

    posterior, norm = Posterior(3, 4.5, prior), mp.quad(density, [0, 10, mp.inf])
    assert is_close(posterior.mean, mp.quad(lambda s: s * density(s), [0, 10, mp.inf]) / norm)
    assert is_close(posterior.pdf(2), density(mp.mpf(2)) / norm)
    for q in (1e-9, 0.3, 0.99):
        assert is_close(mp.quad(density, [0, posterior.quantile(q)]) / norm, q)


@pytest.mark.parametrize(("n_on", "n_off", "ratio"), [(0, 3, 1), (6, 2.5, 0.4), (90, 20, 0.25)])
def test_onoff_bayes_matches_integration_over_the_background(n_on, n_off, ratio):
    def integrate_above(s):
        def density(b):
            return (
                b**n_off
                * mp.exp(-b)
                * distributions.poisson_at_most_tails(n_on, s + ratio * b).below
            )

        with mp.workdps(35):
            return mp.quad(density, [0, 20, 60, 300], maxdegree=5)

    keywords = {"n_on": n_on, "n_off": n_off, "ratio": ratio, "alpha": 0.125}
    lower, upper = compute_exact("onoff.interval", **keywords, method="bayes")
    distributions.gamma_tails.cache_clear()
    total = integrate_above(0)
    fractions = integrate_above(lower) / total, integrate_above(upper) / total
    distributions.gamma_tails.cache_clear()  # it now holds values of lower precision
    assert is_close(fractions[0], 0.9375, 1e-15)
    assert is_close(fractions[1], 0.0625, 1e-15)


def is_accepted(n, signals, b, level):
    """Whether n is in each signal's acceptance set, found by ranking every count."""
    counts = np.arange(int(n + b + signals[-1] + 10 * np.sqrt(n + b + signals[-1]) + 10))
    mean, best = (signals + b)[:, None], np.maximum(counts, b)
    log_mean = np.log(mean)
    rank = counts * log_mean - mean - (special.xlogy(counts, best) - best)
    mass = np.exp(counts * log_mean - mean - special.gammaln(counts + 1))
    return np.sum(mass, axis=1, where=rank > rank[:, [n]]) < level


def scan_interval(n, b, level, max_signal, step):
    signals = np.arange(step / 2, max_signal, step)
    accepted_signals = signals[is_accepted(n, signals, b, level)]
    return (accepted_signals[0], accepted_signals[-1]) if accepted_signals.size else (0, 0)


@pytest.mark.parametrize(
    ("n", "level"), [(0, 0.5), (0, 0.9), (1, 0.6827), (2, 0.99), (5, 0.5), (9, 0.9)]
)
def test_feldman_cousins_matches_a_scan_of_signal_and_background(n, level):
    step, backgrounds = 0.01, np.arange(0, 20, 0.025)
    max_signal = n + 3 + stats.norm.isf((1 - level) / 2) * (np.sqrt(n) + 2)
    lower, raw = np.transpose([scan_interval(n, b, level, max_signal, step) for b in backgrounds])
    upper = np.maximum.accumulate(raw[::-1])[::-1]
    for i in range(0, 520, 7):
        keywords = {"n_obs": n, "background": backgrounds[i], "level": level}
        ends = compute_exact("poisson.interval", method="feldman-cousins", **keywords)
        # A scan can only miss accepted points: between its steps, or at a narrow local maximum.
        assert -1e-9 <= lower[i] - ends[0] <= step or (ends[0] == 0 and n <= backgrounds[i])
        assert -1e-9 <= ends[1] - upper[i] <= step + 0.025


@pytest.mark.parametrize("x", [-3, -0.4, 0, 0.9, 1.5, 2.5, 6])
def test_gaussian_feldman_cousins_matches_a_ranked_grid(x):
    grid = np.arange(-12, 16, 0.0005)
    ends = compute_exact("gaussian.interval", mean=x, std=1, level=0.9, method="feldman-cousins")
    for mu in map(float, filter(None, ends)):
        rank = np.minimum(grid, 0) ** 2 - (grid - mu) ** 2
        outranking = grid[rank > min(x, 0) ** 2 - (x - mu) ** 2]
        assert stats.norm.pdf(outranking, mu).sum() * 0.0005 == pytest.approx(0.9, abs=2e-4)


@pytest.mark.parametrize("method", POISSON_METHODS)
def test_coverage_matches_a_sum_over_every_count(method):
    keywords = {"background": 3.2, "level": 0.8, "method": method}
    intervals = [compute_exact("poisson.interval", n_obs=n, **keywords) for n in range(25)]
    for signal in (0.3, 1.7, 6):
        direct = mp.fsum(
            distributions.poisson_pmf(n, mp.mpf(signal) + 3.2)
            for n, (lower, upper) in enumerate(intervals)
            if lower <= signal <= upper
        )
        assert is_close(compute_exact("poisson.coverage", signal=signal, **keywords)[0], direct)


def test_branch_points_are_constants_of_the_kernels():
    sources = (Path(__file__).parents[2] / "src" / "countlimits" / "_kernels").rglob("*.pxi")
    text = "".join(source.read_text(encoding="utf-8") for source in sources)
    constants = set(map(float, re.findall(r'const double \w+ "([\d.e+-]+)"', text)))
    assert {value for value in branch_points.THRESHOLDS.values() if value not in constants} == set()
