"""`binomial` against published values, brute-force belts and directly summed coverage."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from countlimits import binomial
from countlimits.registry import FUNCTIONS

METHODS = FUNCTIONS["binomial.interval"].methods
BELT_METHODS = ["blaker", "feldman-cousins"]


@pytest.mark.parametrize(
    ("method", "successes", "trials", "expected", "tolerance"),
    [
        # Newcombe 1998, Stat. Med. 17, 857
        ("clopper-pearson", 81, 263, (0.2527, 0.3676), 5e-5),
        ("wilson", 81, 263, (0.2553, 0.3662), 5e-5),
        # The R package BlakerCI. The accepted set has a gap, at which Blaker's algorithm stops.
        ("blaker", 29, 99, (0.2097022, 0.3929079), 5e-8),
        # ROOT's TEfficiency
        ("feldman-cousins", 15, 148, (0.056054, 0.158979), 5e-7),
    ],
)
def test_interval_matches_published_value(method, successes, trials, expected, tolerance):
    actual = binomial.interval(successes, trials, level=0.95, method=method)
    assert actual == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("trials", [0, 1, 50, 1_000_000])
def test_ends_are_exact_without_successes_or_failures(method, trials):
    assert binomial.interval(0, trials, method=method).lower == 0
    assert binomial.interval(trials, trials, method=method).upper == 1


@pytest.mark.parametrize("alpha", [0.05, 1e-12, 1e-290])
@pytest.mark.parametrize("trials", [1, 300, 1e12])
def test_default_limits_have_closed_forms_at_the_extremes(trials, alpha):
    exponent = np.log(alpha) / trials
    assert_allclose(binomial.upper_limit(0, trials, alpha=alpha), -np.expm1(exponent), 1e-12)
    assert_allclose(binomial.lower_limit(trials, trials, alpha=alpha), np.exp(exponent), 1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("trials", [0, 3, 50])
def test_long_array_of_successes_with_scalar_trials(method, trials):
    """Such a call tabulates a range of counts, which extends past `trials`."""
    successes = np.random.default_rng(0).integers(trials + 1, size=5000)
    expected = binomial.interval(successes, np.full(successes.size, trials), method=method)
    assert_array_equal(binomial.interval(successes, trials, method=method), expected)


@pytest.mark.parametrize("successes", [51, [1, 51], np.full(5000, 51)])
def test_successes_above_trials_are_rejected(successes):
    with pytest.raises(ValueError, match="successes must be at most trials"):
        binomial.interval(successes, 50)


def compute_belt_p_values(probabilities, trials, method):
    """Return the mass of the counts that don't outrank x, by probability and then by x."""
    counts, p = np.arange(trials + 1), probabilities[:, None]
    masses = stats.binom.pmf(counts, trials, p)
    if method == "blaker":
        ranks = np.minimum(masses.cumsum(1), masses[:, ::-1].cumsum(1)[:, ::-1])
    else:
        ranks = masses / stats.binom.pmf(counts, trials, counts / trials)
    return np.einsum("pxk,pk->px", ranks[:, None, :] <= ranks[:, :, None], masses)


@pytest.mark.parametrize("method", BELT_METHODS)
@pytest.mark.parametrize("trials", [1, 2, 3, 9, 10, 20, 31, 42])
def test_belt_interval_is_hull_of_accepted_set(method, trials):
    grid = special.expit(np.linspace(-14, 14, 4000) * np.linspace(-1, 1, 4000) ** 2 + 1e-7)
    p_values = compute_belt_p_values(grid, trials, method)
    for alpha in (0.4999, 0.3173, 0.1, 0.05, 0.01, 1e-4):
        lower, upper = binomial.interval(np.arange(trials + 1), trials, alpha=alpha, method=method)
        is_outside = (grid[:, None] < lower) | (grid[:, None] > upper)
        assert not (is_outside & (p_values > alpha)).any()
        for ends, step in ((lower, 1e-10), (upper, -1e-10)):
            is_interior = (ends > 0) & (ends < 1)
            for shift, is_accepted in ((step, True), (-step, False)):
                at_ends = compute_belt_p_values(np.clip(ends + shift, 0, 1), trials, method)
                assert np.all((at_ends.diagonal() > alpha)[is_interior] == is_accepted)


@pytest.mark.parametrize("method", BELT_METHODS)
def test_exact_tie_at_one_half_is_accepted(method):
    trials = np.arange(2, 30)
    lower = binomial.lower_limit(trials, trials, alpha=2.0 ** (1 - trials), method=method)
    assert_allclose(lower, 0.5, 1e-12)


def test_likelihood_ratio_p_value_increases_over_rank_swaps():
    """The search for a Feldman–Cousins end assumes this. For Blaker's it holds by definition."""
    for trials in [*range(2, 60), 200]:
        x, k = np.tril_indices(trials + 1, -1)
        best = special.xlogy([x, k], [x, k]) + special.xlogy(*[[trials - x, trials - k]] * 2)
        p = special.expit((best[0] - best[1]) / (x - k))
        p_values = stats.binom.sf(x - 1, trials, p) + stats.binom.cdf(k, trials, p)
        assert np.all(np.diff(p_values)[np.diff(x) == 0] > 0)


@pytest.mark.parametrize("method", METHODS)
def test_ends_increase_with_successes(method):
    """`coverage` assumes this."""
    trials, successes = np.tril_indices(50)
    sigma = np.array([[0.68], [1], [1.96], [5], [37]])
    ends = binomial.interval(successes, trials, sigma=sigma, method=method)
    assert np.all(np.diff(ends)[..., np.diff(trials) == 0] >= -1e-15)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("trials", [0, 1, 10, 57])
@pytest.mark.parametrize("level", [0.6827, 0.95])
def test_coverage_equals_direct_sum(method, trials, level):
    counts, keywords = np.arange(trials + 1), {"level": level, "method": method}
    lower, upper = binomial.interval(counts, trials, **keywords)
    ends = np.r_[lower, upper]  # Coverage is lowest just outside an end.
    p = np.clip(np.r_[np.linspace(0, 1, 41), ends, ends - 1e-11, ends + 1e-11], 0, 1)[:, None]
    expected = np.sum(stats.binom.pmf(counts, trials, p) * ((lower <= p) & (p <= upper)), axis=1)
    assert_allclose(binomial.coverage(p[:, 0], trials, **keywords), expected, rtol=0, atol=1e-12)
    if method in ("clopper-pearson", *BELT_METHODS):
        assert expected.min() >= level


@pytest.mark.parametrize("method", ["clopper-pearson", *BELT_METHODS])
def test_coverage_reaches_level_with_many_trials(method):
    rng = np.random.default_rng(0)
    trials, p = np.round(10 ** rng.uniform(0, 6, 500)), special.expit(rng.normal(0, 4, 500))
    level = rng.uniform(0.5, 1, 500)
    assert np.all(binomial.coverage(p, trials, level=level, method=method) >= level)
