"""The values of combined limits, intervals and bands."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from countlimits import combined, poisson
from tests.combined import pyhf_comparison, reference, simulation

EXAMPLE = {"background": [50, 52], "signal": [12, 11], "background_error": [3, 7]}
BAND_QUANTILES = special.ndtr(np.arange(-2, 3))


def draw_small_model(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([1, 2, 3, 6])
    background = 10 ** rng.uniform(rng.choice([-10, -1]), 1, size)
    signal = 10 ** rng.uniform(-2, 1, size)
    relative_error = 10 ** rng.uniform(rng.choice([-6, -1]), 0.7, size) * (rng.random(size) < 0.7)
    return {
        "n_obs": rng.poisson(background + rng.choice([0, 3, 20]) * signal / signal.sum()),
        "background": background,
        "signal": signal,
        "background_error": background * relative_error,
        "efficiency_error": rng.choice([0, 0, 1e-3, 0.1, 0.3, 0.8]),
    }


@pytest.mark.parametrize("seed", range(24))
def test_bayes_limit_matches_exact_mixture(seed):
    model, alpha = draw_small_model(seed), [0.5, 0.05, 1e-3, 1e-12][seed % 4]
    actual = combined.upper_limit(**model, alpha=alpha)
    expected = reference.Posterior(**model).find_upper_limit(alpha, actual)
    assert_allclose(actual, float(expected), 1e-9)


@pytest.mark.parametrize("seed", range(24, 48))
def test_interval_has_its_mass_and_equal_densities(seed):
    model, alpha = draw_small_model(seed), [0.5, 0.1, 1e-6][seed % 3]
    posterior = reference.Posterior(**model)
    lower, upper = combined.interval(**model, alpha=alpha)
    outside = posterior.compute_tails(lower).below + posterior.compute_tails(upper).above
    assert_allclose(float(outside), alpha, 1e-9)
    density_ratio = float(posterior.compute_density(lower) / posterior.compute_density(upper))
    assert density_ratio >= 1 if lower == 0 else density_ratio == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize(("bin_count", "mean"), [(200, 1000), (10, 20_000)])
def test_bayes_limit_with_many_counts_matches_integration(bin_count, mean):
    rng = np.random.default_rng(0)
    background, signal = mean * rng.uniform(0.5, 1.5, bin_count), rng.random(bin_count)
    counts, shape = rng.poisson(background), 1e4
    limit = combined.upper_limit(
        counts, background, signal, background_error=background / shape**0.5, level=0.95
    )
    k = np.arange(int(8 * limit) + 50)
    probability = shape / (shape + background[:, None])
    masses = stats.nbinom.pmf(counts[:, None] - k, shape, probability)
    masses /= masses[:, :1]

    def compute_likelihood(strengths):
        means = np.multiply.outer(strengths, signal)[..., None]
        terms = np.exp(special.xlogy(k, means) - means - special.gammaln(k + 1))
        return np.prod(np.sum(terms * masses, axis=-1), axis=-1)

    below = integrate.fixed_quad(compute_likelihood, 0, limit, n=20)[0]
    above = integrate.fixed_quad(compute_likelihood, limit, 6 * limit, n=40)[0]
    assert_allclose(above / (below + above), 0.05, 1e-9)


@pytest.mark.parametrize("efficiency_error", [0, 0.2])
@pytest.mark.parametrize("relative_error", [0, 0.01, 0.5])
@pytest.mark.parametrize(
    ("n", "b"), [(0, 3), (3, 1.2), (50, 900), (6000, 5000), (5000, 10), (1e6, 1e6)]
)
def test_one_bin_equals_poisson_bayes(n, b, relative_error, efficiency_error):
    keywords = {"background_error": relative_error * b, "efficiency_error": efficiency_error}
    expected = poisson.upper_limit(n, b, **keywords, level=0.9, method="bayes")
    assert_allclose(4 * combined.upper_limit(n, b, 4, **keywords, level=0.9), expected, 1e-9)


def test_no_counts_give_three_signal_events():
    limit = combined.upper_limit([0, 0, 0], [0, 2, 500], [1, 2, 5], level=0.95)
    assert_allclose(8 * limit, -np.log(0.05), 1e-12)


def test_example_matches_reference_values():
    keywords = EXAMPLE | {"n_obs": [51, 48], "level": 0.95}
    assert combined.upper_limit(**keywords) == pytest.approx(1.045142, abs=5e-7)
    keywords["method"] = "asymptotic-cls"  # The values are those of pyhf.
    assert_allclose(combined.upper_limit(**keywords), 1.01157, 1e-4)
    bands = combined.expected_upper_limit(**keywords, quantile=BAND_QUANTILES)
    assert_allclose(bands, [0.5599, 0.7570, 1.0623, 1.5012, 2.0508], 2e-4)


@pytest.mark.parametrize("bin_count", [1, 2, 4])
def test_asymptotic_limits_match_pyhf(bin_count):
    differences = pyhf_comparison.measure_differences(pyhf_comparison.draw_model(bin_count, 0))
    assert differences.max() < pyhf_comparison.MAX_RELATIVE_DIFFERENCE


@pytest.mark.parametrize("seed", range(4))
def test_asymptotic_limit_with_efficiency_error_matches_minimiser(seed):
    model = pyhf_comparison.draw_model(3, seed) | {"efficiency_error": 0.1 * (seed + 1)}
    limit = combined.upper_limit(**model, alpha=0.05, method="asymptotic-cls")
    assert_allclose(reference.compute_asymptotic_cls(limit, **model), 0.05, 1e-5)


def test_asymptotic_limit_converges_far_above_the_counts():
    """With a large efficiency error, the statistic grows only as ln μ."""
    keywords = {"efficiency_error": 0.86, "method": "asymptotic-cls"}
    limits = combined.upper_limit([2, 0, 15], [0.4, 0.5, 21], 1, alpha=[1e-78, 1e-300], **keywords)
    assert 1e50 < limits[0] < limits[1] == np.inf


@pytest.mark.parametrize("n_obs", [None, np.array([20, 3])])
def test_toy_bands_match_enumeration(n_obs):
    background, error, signal = np.array([[12.0, 5.0], [3.0, 1.0], [1.0, 0.77]])
    shape, rate = (background / error) ** 2, background / error**2
    if n_obs is not None:
        shape, rate = shape + n_obs, rate + 1
    counts = np.indices((50, 24)).reshape(2, -1).T
    masses = stats.nbinom.pmf(counts, shape, rate / (1 + rate)).prod(axis=1)
    keywords = {"background": background, "signal": signal, "background_error": error, "sigma": 2}
    limits = combined.upper_limit(counts, **keywords)
    expected = np.quantile(limits, BAND_QUANTILES, weights=masses, method="inverted_cdf")
    actual = combined.expected_upper_limit(**keywords, quantile=BAND_QUANTILES, n_obs=n_obs)
    assert_allclose(actual, expected, 0.015)


@pytest.mark.parametrize(
    ("bin_count", "background", "relative_error"),
    [(1, 0.1, 0), (1, 10, 0), (10, 0.1, 0.3), (10, 10, 0.3), (100, 1, 0), (1000, 0.1, 0)],
)
def test_default_limit_covers(bin_count, background, relative_error):
    trial_count, level = 400, simulation.LEVEL
    coverage = simulation.simulate_coverage(
        bin_count, background, 4, trial_count, relative_error=relative_error
    )
    assert coverage > level - 3 * np.sqrt(level * (1 - level) / trial_count)
