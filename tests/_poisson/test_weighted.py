"""`poisson.weighted_interval`, with positive weights and with weights of both signs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from countlimits import poisson


@pytest.mark.parametrize(("sum_w", "sum_w2"), [(0.01, 200), (0, 2), (-1, 1), (-50, 60), (1, 1.001)])
def test_negative_weight_gives_gaussian_interval(sum_w, sum_w2):
    distribution = stats.norm(sum_w, np.sqrt(sum_w2))
    expected = distribution.interval(0.9)
    assert poisson.weighted_interval(sum_w, sum_w2, level=0.9) == pytest.approx(expected, rel=1e-13)
    expected = distribution.ppf(stats.norm.cdf([-1, 1]))
    assert poisson.weighted_interval(sum_w, sum_w2) == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize(
    "round_sum", [np.float64, np.float32, np.vectorize(lambda value: float(f"{value:.6g}"))]
)
def test_rounded_sums_of_one_event_give_poisson_interval(round_sum):
    weights = 10 ** np.random.default_rng(1).uniform(-3, 3, 2000)
    upper = poisson.weighted_interval(round_sum(weights), round_sum(weights**2)).upper
    np.testing.assert_allclose(upper, weights * stats.gamma.isf(stats.norm.sf(1), 2), rtol=1e-4)


def test_empty_bin_ignores_scale_of_bin_with_negative_weight():
    upper = poisson.weighted_interval([0, 0.01, 4], [0, 200, 8]).upper
    assert upper[0] == pytest.approx(-2 * np.log(stats.norm.sf(1)))
    with pytest.raises(ValueError, match="Pass empty_scale"):
        poisson.weighted_interval([0, 0.01], [0, 200])


def test_gaussian_interval_broadcasts_and_propagates_nan():
    lower, _ = poisson.weighted_interval([-3, np.nan, -3], [4, 4, np.nan], sigma=[[1], [2]])
    np.testing.assert_equal(lower, [[-5, np.nan, np.nan], [-7, np.nan, np.nan]])
    assert poisson.weighted_interval(pd.Series([-3.0], ["a"]), 4).upper["a"] == -1


@pytest.mark.parametrize("sum_w", [1, -1])
def test_nonzero_sum_with_zero_squares_raises(sum_w):
    with pytest.raises(ValueError, match="sum_w2 must be positive"):
        poisson.weighted_interval(sum_w, 0)


def test_unit_weights_give_exact_interval():
    counts = np.array([3.0, 0, 12])
    assert np.allclose(
        poisson.weighted_interval(counts, counts), poisson.interval(counts), 1e-12, 0
    )


def test_empty_bin_takes_nearest_scale():
    ends = poisson.weighted_interval([4, 0, 0, 9], [8, 0, 0, 9], sigma=1)
    expected = np.array(poisson.interval([2, 0, 0, 9])) * [2, 2, 1, 1]
    assert np.allclose(ends, expected, 1e-12, 0)


@pytest.mark.parametrize("sum_w2", [[8, 0, 4], [4, 0, 8]])
def test_tie_takes_larger_scale(sum_w2):
    upper = poisson.weighted_interval([4, 0, 4], sum_w2, sigma=1).upper
    assert upper[1] == pytest.approx(2 * poisson.interval(0).upper, rel=1e-12)


def test_nearest_scale_is_found_along_axis():
    sums = [[1, 0], [0, 3]], [[1, 0], [0, 9]]
    unit = poisson.interval(0).upper
    assert poisson.weighted_interval(*sums, sigma=1).upper[0, 1] == pytest.approx(unit)
    assert poisson.weighted_interval(*sums, sigma=1, axis=0).upper[0, 1] == pytest.approx(3 * unit)


def test_nan_bin_stays_nan_and_gives_no_scale():
    upper = poisson.weighted_interval([0, np.nan, 4], [0, np.nan, 8], sigma=1).upper
    assert upper[0] == pytest.approx(2 * poisson.interval(0).upper)
    assert np.isnan(upper[1])


@pytest.mark.parametrize(
    ("sum_w", "sum_w2", "message"),
    [([1, 2], [-1, 2], "sum_w2"), ([0, 0], [0, 0], "empty_scale")],
)
def test_negative_squares_or_missing_scale_raise(sum_w, sum_w2, message):
    with pytest.raises(ValueError, match=message):
        poisson.weighted_interval(sum_w, sum_w2, sigma=1)
