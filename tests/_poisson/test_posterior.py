"""Posteriors, mainly for a prior that is a function or a SciPy distribution."""

import math

import mpmath as mp
import numpy as np
import pytest
from astropy import units as u
from scipy import stats

from countlimits import poisson


@pytest.mark.parametrize(("n", "b"), [(0, 0), (8, 9.8), (3, 900), (10**6, 999_000), (10**10, 5)])
@pytest.mark.parametrize("name", ["flat", "jeffreys"])
def test_function_prior_matches_built_in_prior(n, b, name):
    prior = (lambda s: 7.0) if name == "flat" else (lambda s: 1 / math.sqrt(s + b))
    posterior, expected = poisson.posterior(n, b, prior), poisson.posterior(n, b, name)
    p = np.array([1e-3, 0.5, 0.99])
    s = expected.quantile(p)
    assert posterior.mean == pytest.approx(expected.mean, rel=1e-11)
    assert posterior.quantile(p) == pytest.approx(s, rel=1e-10)
    assert posterior.cdf(s) == pytest.approx(p, rel=1e-9)
    assert posterior.pdf(s) == pytest.approx(expected.pdf(s), rel=1e-10)
    assert posterior.mode == pytest.approx(expected.mode, abs=1e-6 * math.sqrt(n + 1), rel=1e-9)


def generate_box_priors(count):
    rng = np.random.default_rng(7)
    for _ in range(count):
        low = rng.choice([0, rng.uniform(0, 10)])
        yield int(rng.integers(20)), rng.uniform(0, 9), low, low + 10 ** rng.uniform(-1, 1)


@pytest.mark.parametrize(
    ("n", "b", "low", "high"),
    [
        (3, 0, 0, 6),
        (3, 3.5, 0, 3.3),
        (3, 1, 0, 2.3),
        (50, 3.5, 0, 8),
        (3, 0, 5, 5.02),
        *generate_box_priors(40),
    ],
)
def test_box_prior_matches_mpmath(n, b, low, high):
    posterior = poisson.posterior(n, b, lambda s: low <= s < high)

    def integrate_gamma(shape, s):
        return mp.quad(lambda x: x ** (shape - 1) * mp.exp(-x), mp.linspace(low + b, s + b, 5))

    normalisation = integrate_gamma(n + 1, high)
    assert posterior.mean == pytest.approx(
        float(integrate_gamma(n + 2, high) / normalisation - b), rel=1e-10
    )
    assert float(integrate_gamma(n + 1, posterior.quantile(0.9)) / normalisation) == pytest.approx(
        0.9, rel=1e-10
    )
    assert posterior.mode == pytest.approx(np.clip(n - b, low, high), abs=1e-6)
    assert posterior.cdf([low - 0.01, high + 0.1]).tolist() == [0, 1]


def test_narrow_spike_in_prior_is_resolved():
    for low in np.linspace(0.5, 20, 30):
        posterior = poisson.posterior(3, prior=lambda s, low=low: 1 + 1000 * (low < s < low + 0.02))
        mass, moment = (mp.gammainc(a) + 1000 * mp.gammainc(a, low, low + 0.02) for a in (4, 5))
        assert posterior.mean == pytest.approx(float(moment / mass), rel=1e-10)


@pytest.mark.parametrize("probability", [1e-300, 1e-30, 1e-12, 1 - 1e-12, 1 - 1e-16])
@pytest.mark.parametrize(("n", "b"), [(3, 0), (2, 7), (400, 0)])
def test_far_tail_quantiles_keep_precision(n, b, probability):
    expected = poisson.posterior(n, b).quantile(probability)
    actual = poisson.posterior(n, b, lambda s: 1).quantile(probability)
    assert actual == pytest.approx(expected, rel=1e-10, abs=0)


def test_function_prior_accepts_units_and_nan():
    assert poisson.posterior(3 * u.ct, 1 * u.ct, lambda s: 1).mean == pytest.approx(3.0625)
    assert math.isnan(poisson.posterior(math.nan, 1, lambda s: 1).quantile(0.5))


def test_posterior_copies_its_arguments():
    counts = np.array([3.0])
    posterior = poisson.posterior(counts)
    counts[:] = 50
    assert posterior.mean == pytest.approx([4])


@pytest.mark.parametrize("b", [1e-24, 1e-19, 9e-19, 2e-18])
def test_jeffreys_density_is_normalised_for_tiny_background(b):
    expected = 1 / (mp.sqrt(mp.pi * b) * mp.erfc(mp.sqrt(b)))
    assert poisson.posterior(0, b, "jeffreys").pdf(0) == pytest.approx(float(expected), rel=1e-13)


def test_prior_narrower_than_likelihood_is_resolved():
    posterior = poisson.posterior(0, 2, lambda s: math.exp(-1e4 * s))
    assert posterior.mean == pytest.approx(1 / 10001, rel=1e-10)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (lambda s: -1, "0 or more"),
        (lambda s: 0, "no weight"),
        (lambda s: math.exp(min(s, 700)), "beyond"),
        (lambda s: 1 / s, "integrated"),
    ],
)
def test_invalid_prior_raises(prior, message):
    with pytest.raises(ValueError, match=message):
        poisson.posterior(0, 1, prior)


def test_function_prior_rejects_arrays():
    with pytest.raises(ValueError, match="one n_obs"):
        poisson.posterior([1, 2], 0, lambda s: 1)


@pytest.mark.parametrize("prior", [stats.norm, stats.gamma, stats.Normal])
def test_unfrozen_family_as_prior_raises(prior):
    with pytest.raises(ValueError, match="prior is a family of distributions"):
        poisson.posterior(3, prior=prior)


@pytest.mark.parametrize("shape", [0.5, 2, 1e4])
def test_gamma_distribution_as_prior_is_conjugate(shape):
    posterior = poisson.posterior(3, prior=stats.gamma(shape, scale=5 / shape))
    expected = stats.gamma(shape + 3, scale=1 / (1 + shape / 5))
    assert posterior.mean == pytest.approx(expected.mean(), rel=1e-9)
    assert posterior.quantile(0.9) == pytest.approx(expected.ppf(0.9), rel=1e-9)


@pytest.mark.parametrize("prior", [stats.norm(5.01, 1e-6), stats.Normal(mu=5.01, sigma=1e-6)])
def test_very_narrow_distribution_as_prior_is_resolved(prior):
    assert poisson.posterior(3, prior=prior).quantile(0.5) == pytest.approx(5.01, rel=1e-10)
