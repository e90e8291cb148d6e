"""Published on/off values, and zero counts."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from countlimits import onoff, poisson


@pytest.mark.parametrize(
    ("n_on", "n_off", "tau", "z_bi", "z_pl"),
    [(4, 5, 5, 1.66, 1.95), (6, 18.78, 14.44, 2.63, 2.82), (2119449, 23650096, 11.21, 6.40, 6.40)],
)
def test_cousins_linnemann_tucker_2008_table_1(n_on, n_off, tau, z_bi, z_pl):
    assert onoff.significance(n_on, n_off, 1 / tau) == approx(z_bi, abs=0.006)
    assert onoff.significance(n_on, n_off, 1 / tau, method="li-ma") == approx(z_pl, abs=0.006)


@pytest.mark.parametrize(
    ("n_on", "n_off", "expected"), [(5, 0, 4.23292), (0, 100, -6.03857), (0, 0, 0)]
)
def test_li_ma_at_zero_counts(n_on, n_off, expected):
    assert onoff.significance(n_on, n_off, 0.2, method="li-ma") == approx(expected, abs=5e-6)


def test_exact_significance_in_far_tail():
    assert onoff.significance(300, 100, 1) == approx(10.173947, abs=5e-7)


def test_zero_on_counts_give_p_value_of_one():
    assert onoff.p_value(0, 7, 0.2) == 1
    assert onoff.significance(0, 7, 0.2) == -math.inf


@pytest.mark.parametrize("method", ["cls", "bayes", "profile"])
def test_long_off_exposure_gives_known_background_interval(method):
    measured = onoff.interval(9, 2.5e11, 1e-11, level=0.9, method=method)
    assert measured == approx(poisson.interval(9, 2.5, level=0.9, method=method), rel=1e-10)


def test_default_interval_without_counts_includes_zero():
    assert onoff.interval(0, 50, 0.1) == (0, approx(1.84102, abs=5e-6))


def test_cls_lower_limit_of_20_over_8():
    assert onoff.lower_limit(20, 80, 0.1, alpha=0.05) == approx(4.979492, abs=5e-7)


@pytest.mark.parametrize("sigma", [0.5, 1, 3, 5])
def test_lower_limit_is_positive_exactly_when_significance_exceeds_sigma(sigma):
    rng = np.random.default_rng(0)
    ratio, background = 10 ** rng.uniform(-2, 1, 5000), 10 ** rng.uniform(-1, 3, 5000)
    n_off = rng.poisson(background / ratio)
    excess = rng.uniform(0, 2 * sigma, 5000) * np.sqrt((background + 1) * (1 + ratio))
    arguments = rng.poisson(background + excess), n_off, ratio
    is_significant = onoff.significance(*arguments) > sigma
    assert 0.1 < is_significant.mean() < 0.9
    np.testing.assert_array_equal(onoff.lower_limit(*arguments, sigma=sigma) > 0, is_significant)


def test_cls_upper_limit_equals_bayes():
    arguments = np.arange(40)[:, None], [0, 3, 50, 400], 0.1
    expected = onoff.upper_limit(*arguments, level=0.9, method="bayes")
    np.testing.assert_array_equal(onoff.upper_limit(*arguments, level=0.9), expected)


def test_ciao_aplimits_example():
    assert onoff.detection_threshold(5, 1 / 4.065, alpha=0.1) == 4
    assert onoff.detection_limit(5, 1 / 4.065, alpha=0.1) == approx(2.231556, abs=5e-7)


def test_gammapy_sensitivity_example():
    assert onoff.required_excess(10, 0.1, sigma=5) == approx(9.82966, abs=5e-6)
