"""Worked and published Poisson values, and edge cases on which other tools have failed.

"Example" and "problem" numbers are those of Bonamente, Statistics and Analysis of Scientific Data,
chapter 5. Values with no citation follow from the definitions in 60-digit arithmetic.
"""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from countlimits import poisson
from tests.oracle.distributions import poisson_pmf
from tests.oracle.known_background import Posterior


@pytest.mark.parametrize(
    ("n_obs", "background", "keywords", "expected"),
    [
        (0, 0, {"sigma": 1}, 1.84102),  # example 5.8
        (0, 0, {"sigma": 1, "method": "classical"}, 1.84102),
        (0, 0, {"sigma": 1, "method": "gehrels"}, 1.86603),
        (0, 0, {"sigma": 1, "method": "bayes"}, 1.84102),  # example 5.9
        (0, 37.5, {"sigma": 1, "method": "bayes"}, 1.84102),
        (1, 0, {"level": 0.9, "method": "classical"}, 3.88972),  # problem 5.6
        (1, 0, {"level": 0.9, "method": "bayes"}, 3.88972),
        (8, 9.8, {"level": 0.99, "method": "classical"}, 7.60265),  # problem 5.8
        (8, 0, {"level": 0.99, "method": "classical"}, 17.40265),
        (8, 9.8, {"level": 0.99, "method": "bayes"}, 9.33916),
        (8, 9.8, {"level": 0.99}, 9.33916),
        (2, 10, {"sigma": 2}, 4.45983),
        (2, 10, {"sigma": 2, "method": "profile"}, 2.43602),
        (np.uint8(255), 0, {"level": 0.95}, 282.87379),
    ],
)
def test_upper_limits(n_obs, background, keywords, expected):
    assert poisson.upper_limit(n_obs, background, **keywords) == approx(expected, abs=5e-6)


@pytest.mark.parametrize(
    ("method", "n_obs", "background", "level", "expected"),
    [
        ("kbn", 98, 3.8, 0.95, (76.04178, 114.92243)),
        ("kbn", 160, 154.543, 0.95, (0, 30.30455)),
        ("kbn", 0, 0, 0.9, (0, 2.30259)),
        ("kbn", 0, 3, 0.9, (0, 2.30259)),
        ("kbn", 50, 900, 0.9, (0, 2.43767)),
        ("feldman-cousins", 40, 40, 0.9, (0, 11.53300)),
        ("mid-p", 0, 0, 0.95, (0, 2.99573)),
    ],
)
def test_interval_for_large_and_zero_counts(method, n_obs, background, level, expected):
    ends = poisson.interval(n_obs, background, level=level, method=method)
    assert ends == approx(expected, abs=5e-6)
    assert (ends.lower, ends.upper) == tuple(ends)


def test_feldman_cousins_upper_end_is_supremum_over_background():
    ends = poisson.interval(9, 11.2, level=0.9, method="feldman-cousins")
    assert ends == approx((0, 4.291909), abs=5e-7)


@pytest.mark.parametrize(
    ("n_obs", "background", "published"),
    [(0, 0, (0, 2.44)), (0, 3, (0, 1.08)), (4, 0, (1.47, 8.60)), (10, 3, (2.63, 13.50))],
)
def test_feldman_cousins_1998_table_iv(n_obs, background, published):
    ends = poisson.interval(n_obs, background, level=0.9, method="feldman-cousins")
    assert ends == approx(published, abs=0.007)


def test_feldman_cousins_1998_table_xii():
    sensitivity = poisson.mean_upper_limit([0, 1, 3], level=0.9, method="feldman-cousins")
    assert sensitivity == approx([2.44, 3.28, 4.42], abs=0.01)


@pytest.mark.parametrize(
    ("n_obs", "published"), [(0, [1.87, 3.48, 5.60]), (1, [3.32, 5.40, 7.97])], ids=str
)
def test_gehrels_upper_limits_of_table_5_4(n_obs, published):
    assert poisson.upper_limit(n_obs, sigma=[1, 2, 3], method="gehrels") == approx(
        published, abs=5e-3
    )


def test_negative_gehrels_lower_limit_is_clipped():
    assert poisson.lower_limit(1, sigma=3, method="gehrels") == 0


@pytest.mark.parametrize("method", ["cls", "bayes"])
@pytest.mark.parametrize("background", [0, 1e-300, 3, 1e6, 1e12])
def test_zero_count_limit_is_independent_of_background(method, background):
    limit = poisson.upper_limit(0, background, level=0.9, method=method)
    assert limit == approx(math.log(10), rel=1e-12)


def test_far_tails():
    assert poisson.at_most(5, 1000, log=True) == approx(-970.243708, abs=5e-7)
    assert poisson.detection_threshold(3, alpha=1e-17) == 28
    lower = poisson.lower_limit(1e8, alpha=1e-7, method="classical")
    assert lower == approx(99948015.3016, abs=5e-5)


def test_threshold_of_example_5_7():
    assert poisson.detection_threshold(9.8, level=0.99) == 19


def test_significance_is_not_clipped():
    assert poisson.significance(1, 0) == math.inf
    assert poisson.significance(0, 3) == poisson.significance(0, 0) == -math.inf
    assert (poisson.p_value(1, 0), poisson.p_value(0, 3)) == (0, 1)


def test_threshold_is_smallest_significant_count():
    background = np.geomspace(1e-6, 1e11, 400)
    n = poisson.detection_threshold(background, alpha=1e-7)
    assert np.all(poisson.p_value(n, background) <= 1e-7)
    assert np.all(poisson.p_value(n - 1, background) > 1e-7)


@pytest.mark.parametrize("background", [2e3, 31_415.9])
def test_mean_feldman_cousins_limit_matches_direct_sum(background):
    half_width = 9 * math.sqrt(background)
    counts = range(int(background - half_width), int(background + half_width))
    weights = [float(poisson_pmf(n, background)) for n in counts]
    choices = {"level": 0.9, "method": "feldman-cousins"}
    direct = math.fsum(weights * poisson.upper_limit(counts, background, **choices))
    mean = poisson.mean_upper_limit(background, **choices)
    assert mean == approx(direct, rel=0, abs=1e-12 * direct + 1e-14 * background)


@pytest.mark.parametrize("method", ["cls", "classical", "profile", "kbn"])
@pytest.mark.parametrize("background", [40_000.5, 2.7e7, 4.1e8])
def test_extrapolated_mean_limit_matches_direct_sum(method, background):
    half_width = 9 * math.sqrt(background)
    counts = np.arange(int(background - half_width), int(background + half_width))
    log_weights = np.cumsum(np.log1p((background - counts) / counts), dtype=np.longdouble)
    weights = np.exp(log_weights - log_weights.max())
    limits = poisson.upper_limit(counts, background, level=0.9, method=method)
    direct = float(np.average(limits, weights=weights))
    assert poisson.mean_upper_limit(background, level=0.9, method=method) == approx(
        direct, rel=1e-12, abs=0
    )


class TestPosterior:
    @pytest.mark.parametrize("n_obs", [0, 1, 7, 10**9])
    def test_mean_is_count_plus_one(self, n_obs):  # eq. 5.28
        posterior = poisson.posterior(n_obs)
        assert (posterior.mean, posterior.mode) == approx((n_obs + 1, n_obs), rel=1e-12)

    @pytest.mark.parametrize(("prior", "method"), [("flat", "bayes"), ("jeffreys", "jeffreys")])
    def test_quantiles_equal_limits(self, prior, method):
        ends = poisson.posterior(8, 9.8, prior).quantile([0.125, 0.875])
        assert ends == approx(poisson.interval(8, 9.8, level=0.75, method=method), rel=1e-12)

    def test_support_is_non_negative(self):
        posterior = poisson.posterior(3, 1.5)
        assert list(posterior.pdf([-1, math.inf])) == [0, 0]
        assert list(posterior.cdf([-1, 0, math.inf])) == [0, 0, 1]

    @pytest.mark.parametrize(("n_obs", "background"), [(0, 2), (8, 9.8), (5000, 100)])
    def test_callable_prior_matches_closed_form(self, n_obs, background):
        numerical = poisson.posterior(n_obs, background, lambda s: (s + background) ** -0.5)
        exact = Posterior(n_obs, background, "jeffreys")
        assert numerical.mean == approx(float(exact.mean), rel=1e-9)
        assert numerical.quantile(0.9) == approx(float(exact.quantile(0.9)), rel=1e-9)


@pytest.mark.parametrize("sigma", [0, 1e-320, 1e-100])
def test_kbn_converges_to_mode(sigma):
    n, b = np.arange(0, 6000, 7), 687.3013799448081
    for end in poisson.interval(n, b, sigma=sigma, method="kbn"):
        np.testing.assert_allclose(end, np.maximum(n - b, 0), rtol=1e-12, atol=1e-11)


def test_equal_tailed_interval_excludes_zero():
    assert poisson.coverage(0, 1e-280, alpha=2e-280, method="jeffreys") == 0


def test_method_name_is_case_insensitive():
    assert poisson.interval(3, 1, method="CLs") == poisson.interval(3, 1, method="cls")


class TestValuesFromOtherTools:
    def test_cms_combine_bayesian_simple(self):
        errors = {"background_error": 0.735, "efficiency": 4.76, "efficiency_error": 0.952}
        limit = poisson.upper_limit(
            0, 1.47, **errors, error_model="lognormal", level=0.95, method="bayes"
        )
        assert limit == approx(0.672292, abs=1e-6)

    def test_root_trolke_tutorial(self):
        errors = {"background_error": 0.5, "efficiency": 0.9, "efficiency_error": 0.05}
        ends = poisson.interval(
            10, 5, **errors, error_model="gaussian", level=0.99, method="profile"
        )
        assert ends == approx((0, 17.5004), abs=1e-4)

    def test_pole(self):
        keywords = {"error_model": "gaussian", "level": 0.9, "method": "feldman-cousins"}
        ends = poisson.interval(1, 0, efficiency_error=0.2, **keywords)
        assert ends == approx((0.11, 4.64), abs=5e-3)

    def test_roostats_number_counting_tutorial(self):
        assert poisson.significance(150, 100, background_error=10) == approx(3.10804, abs=5e-6)
