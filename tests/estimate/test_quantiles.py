import numpy as np
import pytest
from scipy import stats

from countlimits import estimate


def test_examples_5_5_to_5_7():
    tube = stats.norm(0.42, 0.07)
    assert estimate.interval(tube, level=0.9) == pytest.approx((0.30, 0.54), abs=0.006)
    assert estimate.upper_limit(tube, level=0.9) == pytest.approx(0.51, abs=0.005)
    background = stats.norm(9.8, np.sqrt(9.8))
    assert estimate.upper_limit(background, level=0.99) == pytest.approx(17.08, abs=0.005)


def test_far_tails_keep_precision():
    assert estimate.upper_limit(stats.expon(), alpha=1e-300) == pytest.approx(300 * np.log(10))
    assert estimate.lower_limit(stats.expon(), alpha=1e-300) == pytest.approx(1e-300, abs=0)
    assert estimate.interval(stats.norm(1, 2), sigma=30) == pytest.approx((-59, 61))


def test_discrete_quantile_is_integer():
    assert estimate.quantile(stats.poisson(9.8), [0.5, 0.99]).tolist() == [10, 18]


def test_large_sample_matches_its_distribution():
    x = np.random.default_rng(1).exponential(size=200_000)
    assert estimate.interval(x) == pytest.approx(estimate.interval(stats.expon()), rel=0.02)
    assert estimate.upper_limit(x, level=0.9) == pytest.approx(np.log(10), rel=0.02)


def test_sample_accepts_axis_and_mask():
    rows = [[1, 2, 3, 100], [1, 2, 3, 4], [1, np.nan, 3, 4]]
    x = np.ma.array(rows, mask=[[0, 0, 0, 1], [1, 1, 1, 1], [0, 0, 0, 0]])
    medians = estimate.quantile(x, 0.5, axis=1)
    assert medians[0] == 2
    assert medians[1] is np.ma.masked
    assert np.isnan(medians[2])


def test_invalid_arguments_raise():
    with pytest.raises(ValueError, match="check its parameters"):
        estimate.quantile(stats.norm(0, -1), 0.5)
    with pytest.raises(ValueError, match="probability must be"):
        estimate.quantile([1, 2], 90)


@pytest.mark.parametrize(
    ("function", "confidence", "required_size"),
    [
        (estimate.upper_limit, {"sigma": 3}, 741),
        (estimate.upper_limit, {"level": 0.9}, 10),
        (estimate.lower_limit, {"alpha": 1e-5}, 100_000),
        (estimate.interval, {"level": "95%"}, 40),
        (estimate.interval, {}, 7),
    ],
)
def test_limit_needs_one_expected_value_in_tail(function, confidence, required_size):
    sample = np.arange(required_size)
    assert np.isfinite(function(sample, **confidence)).all()
    message = f"needs at least {required_size} values, but source has {required_size - 1}"
    for short_sample in (sample[1:], np.ma.masked_equal(sample, 0)):
        with pytest.raises(ValueError, match=message):
            function(short_sample, **confidence)


@pytest.mark.parametrize("scalar", [5, np.float64(5), np.array(5)])
def test_scalar_source_points_to_poisson(scalar):
    with pytest.raises(ValueError, match=r"scalar 5.*countlimits\.poisson"):
        estimate.upper_limit(scalar, level=0.5)


def test_distribution_defined_by_data_needs_no_parameters():
    assert estimate.quantile(stats.rv_histogram(([1, 1], [0, 1, 2])), 0.25) == 0.5


@pytest.mark.parametrize("family", [stats.norm, stats.gamma, stats.Normal])
def test_unfrozen_family_raises(family):
    with pytest.raises(ValueError, match="Set the distribution's parameters"):
        estimate.quantile(family, 0.5)


def test_quantile_at_zero_is_start_of_support():
    assert estimate.quantile(stats.poisson(3), 0) == 0
    assert estimate.quantile(stats.geom(0.5, loc=[0, 4]), 0).tolist() == [1, 5]
    assert estimate.quantile(stats.binom(4, 0.5), [0, 0.5, 1]).tolist() == [0, 2, 4]
    assert estimate.quantile(stats.rv_discrete(values=([2, 5], [0.5, 0.5])), 0) == 2
    assert estimate.quantile(stats.norm(), 0) == -np.inf


def test_nan_probability_affects_only_its_element():
    np.testing.assert_equal(estimate.quantile([1, 2, 3], [0.5, np.nan]), [2, np.nan])
    assert np.isnan(estimate.quantile([1, 2, 3], np.nan))
    rows = np.ma.masked_equal([[1, 2, 3, 0], [2, 4, 6, 0]], 0)
    limits = estimate.upper_limit(rows, level=[np.nan, 0.625], axis=1)
    np.testing.assert_equal(limits, [[np.nan, np.nan], [2.25, 4.5]])
    with pytest.raises(ValueError, match="needs at least"):
        estimate.upper_limit([1, 2, 3], sigma=[np.nan, 5])


@pytest.mark.parametrize(
    "function",
    [
        estimate.interval,
        lambda x: estimate.quantile(x, 0.5),
        lambda x: estimate.upper_limit(x, level=0.9),
        lambda x: estimate.lower_limit(x, level=0.9),
        estimate.mean,
        estimate.variance,
        lambda x: estimate.weighted_mean(x, 1),
        lambda x: estimate.moments(x, "norm"),
        lambda x: estimate.maximum_likelihood(x, "norm"),
    ],
)
@pytest.mark.parametrize("estimator", [estimate.mean, estimate.poisson_rate, estimate.interval])
def test_result_tuple_as_sample_raises(function, estimator):
    result = estimator(range(10))
    for source in (result, [result, result]):
        with pytest.raises(ValueError, match=f"not the fields of {type(result).__name__}"):
            function(source)


def test_result_as_distribution_or_known_mean_raises():
    with pytest.raises(ValueError, match=r"pass the fit's \.distribution"):
        estimate.interval(estimate.moments([1, 2, 3], "norm"))
    with pytest.raises(ValueError, match="true mean, not an Estimate"):
        estimate.variance([1, 3], mean=estimate.mean([1, 3]))
    assert estimate.quantile((1, 2, 3), 0.5) == 2
