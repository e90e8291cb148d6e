"""A call of several blocks leaves validation to its kernel, and gives a small call's errors."""

import numpy as np
import pytest

from countlimits import binomial, poisson

SIZE = 200_000


@pytest.mark.parametrize("dtype", [np.int64, np.int16, np.float32, np.float64])
@pytest.mark.parametrize("background", [0, np.nan, np.geomspace(1e3, 1e9, SIZE)])
def test_invalid_last_count_is_named(dtype, background):
    counts = np.arange(SIZE).astype(np.uint8).astype(dtype)
    counts[-1] = -2
    with pytest.raises(ValueError, match=r"n_obs\[199999\] is -2"):
        poisson.upper_limit(counts, background, level=0.9)


@pytest.mark.parametrize("count", [3, np.nan])
def test_invalid_constant_is_named(count):
    with pytest.raises(ValueError, match="background is -1"):
        poisson.upper_limit(np.full(SIZE, count), -1, level=0.9)


@pytest.mark.parametrize(
    ("trials", "message"),
    [(2, "^successes must be at most trials"), (-1, "^trials must"), (7.5, "^trials must")],
)
def test_domain_error_precedes_constraint_error(trials, message):
    with pytest.raises(ValueError, match=message):
        binomial.interval(3, np.append(np.full(SIZE, 10.0), trials), method="wilson")


def test_nan_constant_gives_nan_in_every_block():
    assert np.isnan(poisson.significance(np.arange(SIZE), np.nan)).all()


def test_feldman_cousins_coverage_takes_any_layout():
    signals = np.linspace(0, 9, 1200).reshape(40, 30).T
    coverage = poisson.coverage(signals, 1.5, level=0.9, method="feldman-cousins")
    assert coverage[7, 11] == poisson.coverage(
        signals[7, 11], 1.5, level=0.9, method="feldman-cousins"
    )
