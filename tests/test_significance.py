"""Worked conversions. The slides are Harding's, from the Fermi Summer School of 2018."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from countlimits import significance


def test_three_sigma_is_one_in_370():
    assert significance.p_value(3, sides=2) == approx(0.0026998, abs=5e-8)
    assert round(1 / significance.p_value(3, sides=2)) == 370


def test_delta_ts_for_two_and_four_dof():
    assert significance.delta_ts([2, 4], sigma=2) == approx([6.180, 9.716], abs=5e-4)


def test_from_ts_is_square_root_for_one_dof():
    ts = np.array([0, 1e-20, 1, 25, 2000, 1e12, 1e300])
    assert significance.from_ts(ts) == approx(np.sqrt(ts), rel=1e-12, abs=1e-12)
    assert significance.from_ts(2000) == approx(44.72, abs=5e-3)


@pytest.mark.parametrize(("sigma", "trials", "expected"), [(9, 1e6, 7.332607), (5, 400, 3.684327)])
def test_trials_in_the_far_tail(sigma, trials, expected):
    assert significance.post_trials(sigma, trials) == approx(expected, abs=5e-7)


@pytest.mark.parametrize("method", ["sidak", "bonferroni"])
@pytest.mark.parametrize("sides", [1, 2])
def test_pre_trials_is_the_inverse_of_post_trials(method, sides):
    sigma, choices = np.array([0.5, 3, 5, 60, 1e4]), {"method": method, "sides": sides}
    pre_trials = significance.pre_trials(sigma, 1e5, **choices)
    assert significance.post_trials(pre_trials, 1e5, **choices) == approx(sigma, rel=1e-11)


def test_bonferroni_caps_p_at_one():
    assert significance.post_trials(1, 100, method="bonferroni") == -math.inf
    assert significance.post_trials(1, 100, sides=2, method="bonferroni") == 0


def test_sigma_at_p_of_zero_and_one():
    assert list(significance.sigma([0, 0.5, 1])) == [math.inf, 0, -math.inf]
    assert list(significance.sigma([0, 1], sides=2)) == [math.inf, 0]


def test_p_value_from_ts_is_chi_squared_upper_tail():
    assert significance.p_value_from_ts(9) == approx(0.0026998, abs=5e-8)
    ts = np.array([0, 0.5, 9, 1400])
    assert significance.p_value_from_ts(ts, dof=2) == approx(np.exp(-ts / 2), rel=1e-12, abs=0)
