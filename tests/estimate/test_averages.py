import statistics
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy.nddata import CCDData
from scipy import stats

from countlimits import estimate

COUNTS, SECONDS = np.array([100, 180, 33]), np.array([10, 20, 3])


def test_example_5_3():
    weighted = estimate.weighted_mean(COUNTS / SECONDS, np.sqrt(COUNTS) / SECONDS)
    assert weighted == pytest.approx((9.4422, 0.5349), abs=5e-5)
    assert estimate.poisson_rate(COUNTS, SECONDS)[:2] == pytest.approx((9.4848, 0.5361), abs=5e-5)


@pytest.mark.parametrize("offset", [0, 1e9, -1e14])
def test_large_offset_keeps_precision(offset):
    x = (offset + np.random.default_rng(1).normal(size=1001)).tolist()
    variance = statistics.variance(x)
    assert estimate.mean(x).value == pytest.approx(statistics.mean(x), rel=2e-16, abs=1e-16)
    assert estimate.mean(x).error == pytest.approx(np.sqrt(variance / 1001), rel=1e-13)
    assert estimate.variance(x).value == pytest.approx(variance, rel=1e-13)
    assert estimate.variance(x, unbiased=False).value == pytest.approx(
        statistics.pvariance(x), rel=1e-13
    )
    known = sum((Fraction(value) - Fraction(offset)) ** 2 for value in x) / 1001
    assert estimate.variance(x, mean=offset).value == pytest.approx(float(known), rel=1e-13)


def test_errors_match_scatter_of_estimates():
    x = np.random.default_rng(2).normal(5, 2, (20_000, 30))
    for value, error in (estimate.mean(x, axis=1), estimate.variance(x, axis=1)):
        assert error.mean() == pytest.approx(value.std(), rel=0.025)


@pytest.mark.parametrize("unit", [1e-300, 1e-160, 1e160, 5e307])
def test_mean_is_scale_invariant(unit):
    assert estimate.mean([unit, 3 * unit]) == pytest.approx((2 * unit, unit), rel=1e-15, abs=0)
    rows = np.ma.array([[unit, 3 * unit, 1], [1, 3, unit]], mask=[[0, 0, 1], [0, 0, 1]])
    value, error = estimate.mean(rows, axis=1)
    assert [*value, *error] == pytest.approx([2 * unit, 2, unit, 1], rel=1e-15, abs=0)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_weights_do_not_overflow(unit):
    result = estimate.weighted_mean(np.array([1, 6]) * unit, np.array([1, 2]) * unit)
    assert result == pytest.approx((2 * unit, unit / np.sqrt(1.25)), abs=0)


@pytest.mark.parametrize(
    "estimator",
    [
        estimate.mean,
        estimate.variance,
        estimate.poisson_rate,
        lambda x, **axis: estimate.weighted_mean(x, x + 1, **axis),
    ],
)
def test_axis_and_mask_match_row_by_row_results(estimator):
    rows = [[1, 5, 9, 2], [3, -7, 4, 8], [1, 1, 1, 1], [2, np.nan, 3, 4]]
    x = np.ma.array(rows, mask=[[0, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 0]])
    for result in (estimator(x, axis=1), estimator(x.T, axis=0)):
        for i in (0, 1):
            assert [part[i] for part in result] == pytest.approx(estimator(x[i].compressed()))
        assert result.value[2] is np.ma.masked
        assert np.isnan(result.value[3])
    assert estimator(x[:2]) == pytest.approx(estimator(x[:2].compressed()))


def test_list_of_masked_arrays_keeps_masks():
    runs = [np.ma.array([1, 99], mask=[0, 1]), np.array([3, 5])]
    assert estimate.mean(runs) == pytest.approx(estimate.mean([1, 3, 5]))
    assert estimate.mean([1, np.ma.masked, 3]).value == 2


def test_known_mean_for_each_row():
    x = [[1, 3], [10, 14]]
    assert estimate.variance(x, mean=[2, 10], axis=1).value == pytest.approx([1, 8])


def test_small_integer_types_do_not_overflow():
    assert estimate.mean(np.array([255, 255], np.uint8)) == (255, 0)
    assert estimate.poisson_rate(pd.Series([200, 200], dtype="UInt8")).value == 200


def test_single_value_has_nan_error():
    assert estimate.mean(3.0).value == 3
    assert np.isnan([estimate.mean([3]).error, estimate.variance([3]).value]).all()


@pytest.mark.parametrize("counts", [[0, 0], [3, 4]])
def test_rate_has_garwood_interval(counts):
    rate, n = estimate.poisson_rate(counts, [1.5, 2.5], level=0.9), sum(counts)
    assert rate.lower == pytest.approx(stats.chi2.ppf(0.05, 2 * n) / 8 if n else 0)
    assert rate.upper == pytest.approx(stats.chi2.isf(0.05, 2 * n + 2) / 8)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (estimate.mean, ([],), "at least one value"),
        (estimate.mean, ([1, np.inf],), r"x\[1\] is inf"),
        (estimate.weighted_mean, ([1, 2], [1, 0]), r"errors\[1\] is 0"),
        (estimate.weighted_mean, ([1, 2], [1, 2, 3]), r"values \(2,\), errors \(3,\)"),
        (estimate.poisson_rate, ([1, 2.5],), "whole counts"),
        (estimate.poisson_rate, ([1, 2], [1, 0]), "positive wherever there are counts"),
        (estimate.poisson_rate, ([1, 2], -1), "exposures must be"),
    ],
)
def test_invalid_input_raises(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)


def test_mismatched_indexes_raise():
    values, errors = pd.Series([1, 2], ["a", "b"]), pd.Series([0.1, 10], ["b", "a"])
    with pytest.raises(ValueError, match="index of 'errors' differs"):
        estimate.weighted_mean(values, errors)
    assert estimate.weighted_mean(values, errors[values.index]).value == pytest.approx(2, abs=1e-3)
    square = xr.DataArray([[1, 2], [3, 4]], dims=["x", "y"])
    with pytest.raises(ValueError, match="index of 'exposures' differs"):
        estimate.poisson_rate(square, square.T)


def test_ccd_data_keeps_mask():
    assert estimate.poisson_rate(CCDData([[1.0, 200]], unit="ct", mask=[[0, 1]])).value == 1


@pytest.mark.parametrize("level", [[0.68, 0.9], [[0.68], [0.9], [0.99]]])
def test_confidences_broadcast_against_rates(level):
    counts, totals = np.array([[1, 2, 3], [4, 5, 6]]), np.array([6, 15])
    tail = (1 - np.array(level)) / 2
    for rows, axis in ((counts, 1), (counts.T, 0), (counts[:, None], (1, 2))):
        rate = estimate.poisson_rate(rows, axis=axis, level=level)
        assert rate.value.tolist() == [2, 5]
        assert rate.lower == pytest.approx(stats.chi2.ppf(tail, 2 * totals) / 6)
        assert rate.upper == pytest.approx(stats.chi2.isf(tail, 2 * totals + 2) / 6)
    with pytest.raises(ValueError, match=r"level \(3,\)"):
        estimate.poisson_rate(counts, axis=1, level=[0.68, 0.9, 0.99])


def test_rate_of_zero_counts_has_profile_likelihood_error():
    error = estimate.poisson_rate([0, 0], [4, 6]).error
    assert stats.poisson.logpmf(0, error * np.array([4, 6])).sum() == pytest.approx(-0.5)
