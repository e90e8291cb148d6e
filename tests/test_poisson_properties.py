"""Monotonicity and coverage of the `poisson` methods, on dense grids."""

import numpy as np
import pytest
from scipy import stats

from countlimits import poisson
from countlimits.registry.poisson import POISSON_METHODS
from tests.contracts.numerical import assert_monotonic

COVERING_METHODS = [name for name, method in POISSON_METHODS.items() if method.covers]


@pytest.mark.parametrize("method", POISSON_METHODS)
@pytest.mark.parametrize("background", [0, 3.3, 1000.5])
def test_limits_increase_with_every_count_to_3000(method, background):
    keywords = {"n_obs": np.arange(3000), "background": background, "level": 0.9, "method": method}
    for output in ("lower", "upper"):
        assert_monotonic("poisson.interval", output, 1, keywords)


@pytest.mark.parametrize("method", ["cls", "feldman-cousins"])
@pytest.mark.parametrize("level", [0.5, 0.6827, 0.9, 0.99, 1 - 1e-7])
def test_upper_limit_decreases_on_dense_background_grid(method, level):
    n_obs = np.array([[0], [1], [2], [4], [9], [20], [150], [10_000]])
    start = np.where(n_obs < 100, 0, n_obs + np.sqrt(n_obs))
    background = start + np.arange(0, 40, 0.01)
    keywords = {"n_obs": n_obs, "background": background, "level": level, "method": method}
    assert_monotonic("poisson.interval", "upper", -1, keywords)


@pytest.mark.parametrize("method", ["cls", "feldman-cousins"])
def test_upper_limit_decreases_over_background_domain(method):
    max_background = 1e12 if method == "cls" else 1e7
    keywords = {
        "n_obs": np.array([[0], [1], [7], [300], [1e5]]),
        "background": np.geomspace(1e-9, max_background, 600),
        "level": 0.9,
        "method": method,
    }
    assert_monotonic("poisson.interval", "upper", -1, keywords)


def test_exact_methods_are_declared_to_cover():
    assert {"classical", "cls", "feldman-cousins"} <= set(COVERING_METHODS)


@pytest.mark.parametrize("method", COVERING_METHODS)
@pytest.mark.parametrize("level", [0.5, 0.6827, 0.9, 0.999])
@pytest.mark.parametrize("background", [0, 0.3, 3, 11.2, 150])
def test_coverage_is_at_least_level(method, level, background):
    """Coverage is lowest just outside an interval's end, so that is where it is summed."""
    counts = np.arange(500)
    lower, upper = poisson.interval(counts, background, level=level, method=method)
    signal = np.concatenate([[0], lower - 1e-9, upper + 1e-9])
    signal = signal[(signal >= 0) & (signal < 100), None]
    contains_signal = (lower <= signal) & (signal <= upper)
    expected = np.sum(stats.poisson.pmf(counts, signal + background), axis=1, where=contains_signal)
    actual = poisson.coverage(signal[:, 0], background, level=level, method=method)
    assert actual == pytest.approx(expected, rel=1e-12)
    assert actual.min() >= level * (1 - 1e-12)
