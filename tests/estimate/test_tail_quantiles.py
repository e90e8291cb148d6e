"""Quantiles in the far tails of SciPy's distributions, against mpmath."""

import mpmath
import numpy as np
import pytest
from scipy import stats

from countlimits import estimate
from tests.oracle.distributions import gamma_tails
from tests.oracle.numerics import mpf


def gamma_cdf(shape, x):
    return gamma_tails(mpf(shape), mpf(x)).below


@pytest.mark.parametrize("alpha", [1e-3, 3e-7, 1e-30, 1e-300])
@pytest.mark.parametrize("shape", [1e4 + 0.3, 1e6, 1e8 + 0.5, 1e12])
def test_large_gamma_and_poisson_match_oracle(shape, alpha):
    x = estimate.lower_limit(stats.gamma(shape), alpha=alpha)
    assert gamma_cdf(shape, x * (1 - 1e-12)) < alpha < gamma_cdf(shape, x * (1 + 1e-12))
    n = estimate.upper_limit(stats.poisson(shape), alpha=alpha)
    assert gamma_cdf(n + 1, shape) <= alpha < gamma_cdf(n, shape)


def test_correction_is_independent_of_argument_form():
    x = estimate.lower_limit(stats.gamma(1e8), sigma=5)
    assert x == pytest.approx(99950008, abs=0.5)
    assert estimate.lower_limit(stats.erlang(10**8, 7, 3), sigma=5) == 7 + 3 * x
    assert estimate.lower_limit(stats.chi2(scale=3, df=2e8), sigma=5) == 6 * x
    assert estimate.interval(stats.gamma(a=1e8), sigma=5).lower == pytest.approx(x, rel=1e-12)
    n = estimate.upper_limit(stats.poisson(1e8), alpha=2**-22)
    assert estimate.quantile(stats.poisson(mu=1e8, loc=2), 1 - 2**-22) == n + 2


def test_arrays_mix_near_and_far_tails():
    shapes, probabilities = [2, 1e8], [[1e-9], [0.5], [np.nan], [0]]
    expected = stats.gamma(shapes).ppf(probabilities)
    expected[0, 1] = estimate.lower_limit(stats.gamma(1e8), alpha=1e-9)
    np.testing.assert_array_equal(estimate.quantile(stats.gamma(shapes), probabilities), expected)


def test_shape_beyond_core_range_raises():
    with pytest.raises(ValueError, match="shape or mean up to 1e"):
        estimate.lower_limit(stats.gamma(1e15), sigma=5)


SHAPE, TAIL = 1e8, 1e-9
Gamma = stats.make_distribution(stats.gamma)


@pytest.mark.parametrize(
    ("distribution", "is_upper", "to_gamma"),
    [
        (stats.chi(2 * SHAPE), False, lambda x: x**2 / 2),
        (stats.ncx2(2 * SHAPE, 0), False, lambda x: x / 2),
        (stats.nakagami(SHAPE, scale=3), False, lambda x: SHAPE * (x / 3) ** 2),
        (stats.invgamma(SHAPE), True, lambda x: 1 / x),
        (stats.gengamma(SHAPE, 2), False, lambda x: x**2),
        (stats.gengamma(SHAPE, -2), True, lambda x: x**-2),
        (stats.loggamma(SHAPE), False, np.exp),
        (stats.pearson3(2e-4, 1), False, lambda x: SHAPE + 1e4 * (x - 1)),
        (stats.pearson3(-2e-4), True, lambda x: SHAPE - 1e4 * x),
        (Gamma(a=SHAPE), False, lambda x: x),
        (stats.make_distribution(stats.chi2)(df=2 * SHAPE), False, lambda x: x / 2),
        (3 * Gamma(a=SHAPE) + 7, False, lambda x: (x - 7) / 3),
        (-Gamma(a=SHAPE), True, lambda x: -x),
        (1 / Gamma(a=SHAPE), True, lambda x: 1 / x),
        (2 * stats.log(Gamma(a=SHAPE)), False, lambda x: np.exp(x / 2)),
    ],
)
def test_transformed_gamma_matches_oracle(distribution, is_upper, to_gamma):
    limit = (estimate.upper_limit if is_upper else estimate.lower_limit)(distribution, alpha=TAIL)
    assert float(gamma_cdf(SHAPE, to_gamma(limit))) == pytest.approx(TAIL, rel=1e-8, abs=0)
    other_limit = (estimate.lower_limit if is_upper else estimate.upper_limit)(
        distribution, alpha=TAIL
    )
    assert to_gamma(other_limit) == pytest.approx(stats.gamma.isf(TAIL, SHAPE), rel=1e-13)


def test_double_gamma_beside_median_matches_oracle():
    x = estimate.quantile(stats.dgamma(SHAPE), 0.5 - 2**-31)
    assert float(gamma_cdf(SHAPE, -x)) == pytest.approx(2**-30, rel=1e-8, abs=0)


def test_order_statistic_matches_oracle():
    minimum = stats.order_statistic(Gamma(a=SHAPE), r=1, n=10)
    x = estimate.lower_limit(minimum, alpha=TAIL)
    assert float(1 - (1 - gamma_cdf(SHAPE, x)) ** 10) == pytest.approx(TAIL, rel=1e-5, abs=0)
    small = stats.order_statistic(Gamma(a=3), r=2, n=5)
    assert estimate.interval(small, level=0.8) == pytest.approx(small.icdf([0.1, 0.9]))


def test_poisson_variable_matches_oracle():
    n = estimate.upper_limit(stats.make_distribution(stats.poisson)(mu=SHAPE), alpha=TAIL)
    assert gamma_cdf(n + 1, SHAPE) <= TAIL < gamma_cdf(n, SHAPE)


def test_uncorrectable_variable_raises_only_for_large_shape():
    for variable in (
        stats.truncate(Gamma(a=SHAPE), lb=1),
        stats.Mixture([Gamma(a=SHAPE), stats.Normal()]),
    ):
        with pytest.raises(ValueError, match="gamma shape above"):
            estimate.lower_limit(variable, alpha=TAIL)
    assert estimate.quantile(stats.truncate(Gamma(a=1), lb=1), 0.5) == pytest.approx(1 + np.log(2))


def binomial_sf(k):
    return mpmath.betainc(k + 1, 1000 - k, 0, 0.1, regularized=True)


@pytest.mark.parametrize("alpha", [1e-7, 1e-20, 1e-100])
@pytest.mark.parametrize(
    ("distribution", "sf"),
    [
        (stats.poisson(3), lambda k: mpmath.gammainc(k + 1, 0, 3, regularized=True)),
        (stats.binom(1000, 0.1), binomial_sf),
        (stats.Binomial(n=1000, p=0.1), binomial_sf),
        (stats.nbinom(3, 0.5), lambda k: mpmath.betainc(k + 1, 3, 0, 0.5, regularized=True)),
        (stats.geom(0.25, loc=2), lambda k: mpmath.mpf(0.75) ** (k - 2)),
    ],
)
def test_discrete_upper_limit_below_machine_epsilon(distribution, sf, alpha):
    limit = estimate.upper_limit(distribution, alpha=alpha)
    assert sf(limit) <= alpha < sf(limit - 1)


def test_continuous_upper_limit_below_machine_epsilon():
    alphas = np.array([0.1, 1e-9, 1e-30, np.nan])
    limits = estimate.upper_limit(stats.f(2, [[4], [10]]), alpha=alphas)
    degrees = np.array([[4], [10]])
    np.testing.assert_allclose(limits, degrees / 2 * (alphas ** (-2 / degrees) - 1), rtol=1e-12)
    limit = estimate.upper_limit(stats.pearson3(2), alpha=1e-30)
    assert limit == pytest.approx(30 * np.log(10) - 1, rel=1e-13)
    assert estimate.upper_limit(stats.genlogistic(1), alpha=1e-30) == pytest.approx(30 * np.log(10))
    assert estimate.interval(stats.pearson3(0), sigma=10) == pytest.approx((-10, 10))


def test_unresolved_upper_tail_raises():
    with pytest.raises(ValueError, match="upper tail of skellam only to a probability"):
        estimate.upper_limit(stats.skellam(3, 2), alpha=1e-20)
    assert estimate.upper_limit(stats.uniform(), alpha=1e-20) == 1
    assert estimate.upper_limit(stats.randint(0, 7), alpha=1e-20) == 6


@pytest.mark.parametrize("distribution", [stats.poisson(-1), stats.gamma(SHAPE, scale=-1)])
def test_invalid_parameters_are_not_corrected(distribution):
    with pytest.raises(ValueError, match="check its parameters"):
        estimate.interval(distribution, sigma=6)
