"""The oracle for uncertain backgrounds and efficiencies, against independent calculations."""

import numpy as np
import pytest
from scipy import optimize, special

from tests.oracle import averaged, averaged_belt, known_background, nuisance_profile, onoff
from tests.oracle.confidence import convert_confidence
from tests.oracle.distributions import poisson_at_most_tails, poisson_pmf
from tests.oracle.error_models import create_error_model
from tests.oracle.numerics import ONE, mp, mpf

MODELS = ["gamma", "lognormal", "gaussian"]
every_model = pytest.mark.parametrize("model", MODELS)


def is_close(actual, expected, tolerance):
    return abs(actual - expected) <= tolerance * abs(expected)


def compute_density(model, value, error, x):
    """The three densities, as the manual defines them."""
    if model == "gamma":
        shape, rate = (value / error) ** 2, value / error**2
        return rate * mp.exp((shape - 1) * mp.log(rate * x) - rate * x - mp.loggamma(shape))
    if model == "lognormal":
        return mp.npdf(mp.log(x / value), 0, mp.log(1 + error / value)) / x
    return mp.npdf(x, value, error) / mp.ncdf(value / error)


@every_model
@pytest.mark.parametrize(("value", "error"), [(2.5, 0.5), (20.0, 20.0)])
def test_count_probabilities_match_direct_integration(model, value, error):
    pmf = create_error_model(model, value, error).list_count_pmf(ONE, 9)
    for k in (0, 9):
        expected = mp.quad(
            lambda x, k=k: compute_density(model, mpf(value), mpf(error), x) * poisson_pmf(k, x),
            [0, 0.5, 2, 4, 10, 30, 120],
            maxdegree=5,
        )
        assert is_close(pmf[k], expected, 1e-18)


@pytest.mark.parametrize("model", MODELS[1:])
@pytest.mark.parametrize(("value", "error"), [(3.0, 3.0), (25.0, 2.5e-8), (70.0, 10.0)])
def test_integrated_tail_matches_summed_probabilities(model, value, error):
    background = create_error_model(model, value, error)
    below = mp.fsum(background.list_count_pmf(ONE, 44))
    tails = background.compute_at_least_tails(mpf(45))
    assert is_close(tails.above, below, 1e-15)
    assert is_close(tails.below, 1 - below, 1e-15)


@every_model
@pytest.mark.parametrize(
    ("n", "background", "relative_errors"),
    [(0, 3.0, (1, 0.3)), (12, 1e6, (1e-3, 1)), (35, 20.0, (0.3, 1e-9)), (35, 2.0, (1e-9, 0.2))],
)
def test_integrated_ratio_matches_summed_ratio(model, n, background, relative_errors):
    models = (
        create_error_model(model, background, background * relative_errors[0]),
        create_error_model(model, 0.5, 0.5 * relative_errors[1]),
    )
    summed, integrated = averaged.SummedRatio(n, *models), averaged.IntegratedRatio(n, *models)
    for s in map(mpf, (1e-6, 3, 20, 70)):
        if min(summed.sf(s), summed.cdf(s)) > 1e-13:
            tolerance = 1e-11 + 1e-14 * background
            assert is_close(integrated.sf(s), summed.sf(s), tolerance)
            assert is_close(integrated.cdf(s), summed.cdf(s), tolerance)


@every_model
def test_integrated_ratio_matches_mpmath_at_1e7_counts(model):
    """With errors of half the Poisson width, a Gauss-Hermite rule converges quickly."""
    n, b, b_error, s, s_error = map(mpf, (1e7, 6e6, 1500, 4.01e6, 1500))
    nodes, weights = special.roots_hermitenorm(14)

    def list_points(value, error):
        return [
            (x, weight * error * compute_density(model, value, error, x) / mp.npdf(z))
            for z, weight in zip(map(mpf, nodes), weights / weights.sum(), strict=True)
            for x in [value + z * error]
        ]

    expected = mp.fsum(
        b_weight * s_weight * poisson_at_most_tails(n, x + y).below
        for x, b_weight in list_points(b, b_error)
        for y, s_weight in list_points(s, s_error)
    )
    models = create_error_model(model, b, b_error), create_error_model(model, s, s_error)
    assert is_close(averaged.IntegratedRatio(n, *models).sf(ONE), expected, 1e-11)


@every_model
@pytest.mark.parametrize(
    ("n", "b", "s"), [(0, 3, 2), (5, 2, 20), (60, 0.5, 1), (400, 2, 0.3), (400, 0.3, 2)]
)
def test_profile_deviance_matches_grid_search(model, n, b, s):
    """The errors are 100%, where the lognormal penalty gives several local minima."""
    penalty = {
        "gamma": lambda t: 2 * (np.expm1(t) - t),
        "lognormal": lambda t: (t / np.log(2)) ** 2,
        "gaussian": lambda t: np.expm1(t) ** 2,
    }[model]

    def compute_deviance(t):
        mean = b * np.exp(t[0]) + s * np.exp(t[1])
        return 2 * special.kl_div(n, mean) + penalty(t[0]) + penalty(t[1])

    grid = np.reshape(np.meshgrid(*[np.linspace(-25, 8, 400)] * 2), (2, -1))
    start = grid[:, compute_deviance(grid).argmin()]
    options = {"xatol": 1e-9, "fatol": 1e-12}
    expected = optimize.minimize(compute_deviance, start, method="Nelder-Mead", options=options).fun
    models = create_error_model(model, b, b), create_error_model(model, 1, 1)
    actual = nuisance_profile.compute_profile_deviance(mpf(n), *models, mpf(s))
    assert is_close(actual, expected, 1e-9)


@every_model
@pytest.mark.parametrize(("n", "b"), [(4, 2.0), (10, 3.0), (30, 0.1)])
def test_belt_converges_to_that_without_errors(model, n, b):
    confidence = convert_confidence(2, level=0.9)
    models = create_error_model(model, b, 1e-9 * b), create_error_model(model, 1, 1e-9)
    ends = averaged_belt.find_interval(n, *models, confidence)
    for end, find_limit in zip(ends, known_background.LIMITS["feldman-cousins"], strict=True):
        assert is_close(end, find_limit(mpf(n), mpf(b), confidence, None), 1e-8)


def test_onoff_kbn_converges_to_that_of_a_known_background():
    confidence = convert_confidence(2, level=0.9)
    arguments = mpf(12), mpf(3e15), mpf("1e-15"), confidence, "kbn"
    ends = onoff.lower_limit(*arguments), onoff.upper_limit(*arguments)
    for end, find_limit in zip(ends, known_background.LIMITS["kbn"], strict=True):
        assert is_close(end, find_limit(mpf(12), mpf(3), confidence, None), 1e-13)
