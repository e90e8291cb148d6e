"""Broadcasting, missing values, invalid input and extreme input in `combined`."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from countlimits import combined, threads

MODEL = {
    "n_obs": [5, 0, 12],
    "background": [3.0, 0.5, 10.0],
    "signal": [1.0, 2.0, 0.5],
    "background_error": [1.0, 0.1, 0.0],
    "level": 0.9,
}
BIN_ARGUMENTS = ["n_obs", "background", "signal", "background_error"]


def compute_upper_end(*arguments, **keywords):
    return combined.interval(*arguments, **keywords).upper


@pytest.fixture(
    params=[
        combined.upper_limit,
        partial(combined.upper_limit, method="asymptotic-cls"),
        partial(combined.expected_upper_limit, method="asymptotic-cls"),
        compute_upper_end,
    ],
    ids=["bayes", "asymptotic", "expected", "interval"],
)
def solve(request):
    return lambda **overrides: request.param(**MODEL | overrides)


def test_other_axes_and_settings_broadcast(solve):
    signals, errors = np.array([[1, 2, 0.5], [0, 1, 3]]), np.array([[0], [0.1], [0.3]])
    expected = [[solve(signal=s, efficiency_error=e) for s in signals] for e in errors[:, 0]]
    assert_allclose(solve(signal=signals, efficiency_error=errors), expected, 1e-13)
    columns = {name: np.array(MODEL[name])[:, None] for name in BIN_ARGUMENTS}
    assert_allclose(solve(**columns | {"signal": signals.T}, axis=0), expected[0], 1e-13)


def test_containers_give_the_same_float(solve):
    for convert in (tuple, np.array, pd.Series, np.ma.array):
        actual = solve(**{name: convert(MODEL[name]) for name in BIN_ARGUMENTS})
        assert type(actual) is float
        assert actual == solve()


def test_arguments_are_not_modified(solve):
    arrays = {name: np.array(MODEL[name], float) for name in BIN_ARGUMENTS}
    solve(**arrays)
    assert {name: array.tolist() for name, array in arrays.items()}.items() <= MODEL.items()


@pytest.mark.parametrize("name", [*BIN_ARGUMENTS, "level"])
def test_nan_affects_only_its_row(solve, name):
    values = np.array([MODEL[name]] * 2, float)
    values.flat[0] = np.nan
    assert_array_equal(solve(**{name: values}), [np.nan, solve()])
    assert np.isnan(solve(**{name: values[0]}))


def test_masked_bin_is_omitted(solve):
    counts = np.ma.array([MODEL["n_obs"]] * 2, mask=[[0, 0, 1], [1, 1, 1]])
    actual = solve(n_obs=counts)
    assert_allclose(actual[0], solve(**{name: MODEL[name][:2] for name in BIN_ARGUMENTS}), 1e-12)
    assert actual.mask.tolist() == [False, True]


def test_empty_scan_gives_empty_result(solve):
    assert solve(signal=np.ones((0, 3))).shape == (0,)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"n_obs": [5, 0.5, 1]}, r"n_obs\[1\] is 0.5"),
        ({"n_obs": [5, 10**400, 1]}, "n_obs must be"),
        ({"n_obs": ["5", "0", "1"]}, "n_obs must be real numbers"),
        ({"n_obs": [5, 0]}, "don't broadcast"),
        ({"background": [3, -1, 1]}, r"background\[1\] is -1"),
        ({"signal": [1, np.inf, 1]}, r"signal\[1\] is inf"),
        ({"signal": 0}, "signal must be positive in at least one bin"),
        ({"background": [0, 1, 1]}, "background_error must be at most"),
        ({"background": 0, "background_error": 0, "signal": [0, 1, 1]}, "neither background nor"),
        ({"efficiency_error": 10}, "for 10% pass 0.1"),
        ({"efficiency_error": [0.1] * 3, "signal": np.ones((2, 3))}, "one value for all the bins"),
        ({"level": 95}, "level must be"),
        ({"axis": 1}, "axis 1 is out of bounds"),
        ({name: [] for name in BIN_ARGUMENTS}, "1 to 1e6 bins"),
    ],
)
def test_invalid_argument_is_rejected(solve, overrides, message):
    with pytest.raises(ValueError, match=message):
        solve(**overrides)


def test_toys_depend_only_on_the_seed():
    compute_median = partial(combined.expected_upper_limit, [30, 20, 9], [1, 2, 1], level=0.9)
    with threads.limit(1):
        expected = compute_median(seed=1)
    assert compute_median(seed=1) == expected != compute_median(seed=2)


def test_too_many_bins_for_toys_are_rejected():
    with pytest.raises(ValueError, match="at most 10,000 bins"):
        combined.expected_upper_limit(np.ones(10_001), 1, level=0.9)


@pytest.mark.parametrize("seed", range(40))
def test_extreme_model_converges(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([1, 2, 8])
    background = 10 ** rng.uniform(*rng.choice([(-12, 1), (-1, 3), (0, 6)]), size)
    signal = 10 ** rng.uniform(-12, 3, size)
    means = background * rng.choice([0, 1, 2]) + 10 ** rng.uniform(-1, 4) * signal / signal.sum()
    model = {
        "n_obs": rng.poisson(means),
        "background": background,
        "signal": signal,
        "background_error": background * rng.choice([0, 1]) * 10 ** rng.uniform(-10, 1, size),
        "efficiency_error": rng.choice([0, 1e-9, 0.1, rng.random()]),
        "sigma": rng.uniform(0.68, rng.choice([5, 37])),
    }
    lower, upper = combined.interval(**model)
    assert 0 <= lower < upper
    assert combined.upper_limit(**model) > lower
    assert combined.upper_limit(**model, method="asymptotic-cls") > 0
