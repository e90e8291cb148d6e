"""Worked Gaussian values. Examples and tables are those of Bonamente, chapter 5."""

import math

import pytest
from pytest import approx  # noqa: PT013

from countlimits import gaussian


def test_examples_5_5_and_5_6():
    assert gaussian.interval(0.42, 0.07, level=0.9) == approx((0.30, 0.54), abs=5e-3)
    assert gaussian.upper_limit(0.42, 0.07, level=0.9) == approx(0.51, abs=5e-3)


def test_threshold_of_example_5_7():
    assert gaussian.upper_limit(9.8, math.sqrt(9.8), level=0.99) == approx(17.08, abs=5e-3)


def test_problem_5_4():
    """19 counts over a background of 14 in 15 s: measured, then known, then known to 1%."""
    assert gaussian.below(5 / math.sqrt(19 + 14)) == approx(0.80796, abs=5e-6)
    assert gaussian.below(5 / math.sqrt(19)) == approx(0.87433, abs=5e-6)
    counts = 14 * 10714 / 15
    assert gaussian.interval(counts, math.sqrt(counts)).upper / counts == approx(1.01, abs=5e-7)


def test_unrounded_values_of_tables_5_1_to_5_3():
    assert gaussian.interval(0, 1, level=[0.5, 0.9]).upper == approx([0.6745, 1.6449], abs=5e-5)
    assert gaussian.within(2) == approx(0.9544997, abs=5e-8)


def test_classical_limit_can_be_negative():
    assert gaussian.interval(-5, 2, sigma=2) == (-9, -1)


def test_z_at_half_maximum_is_half_fwhm():
    assert 2 * gaussian.z_at_fraction(0.5) == approx(math.sqrt(8 * math.log(2)), rel=1e-15)


@pytest.mark.parametrize(
    ("x", "published"), [(-3, (0, 0.26)), (0, (0, 1.64)), (1.5, (0.22, 3.14)), (3, (1.37, 4.64))]
)
@pytest.mark.parametrize("std", [1, 250])
def test_feldman_cousins_1998_table_x(x, published, std):
    lower, upper = gaussian.interval(x * std, std, level=0.9, method="feldman-cousins")
    assert (lower / std, upper / std) == approx(published, abs=0.007)


@pytest.mark.parametrize("sigma", [0.68, 2.5, 37])
def test_feldman_cousins_interval_is_non_negative(sigma):
    means = [-1e12, -40, -3, -1e-9, 0, 1e-9, 0.5, 3, 40]
    lower, upper = gaussian.interval(means, 1, sigma=sigma, method="feldman-cousins")
    assert lower.min() == 0
    assert upper.min() > 0
