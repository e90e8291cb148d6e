"""The shortest on/off interval and the planning functions, against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats

from countlimits import onoff

MEASUREMENTS = [(0, 0.3), (5, 1 / 4.065), (30, 1), (400, 0.05), (3, 8)]


def make_background_counts(n_off, ratio):
    return stats.nbinom(n_off + 1, 1 / (1 + ratio))


@pytest.mark.parametrize(("n_off", "ratio"), MEASUREMENTS)
def test_detection_limit_has_the_requested_power(n_off, ratio):
    background = make_background_counts(n_off, ratio)
    threshold = onoff.detection_threshold(n_off, ratio, alpha=0.05)
    assert background.sf(threshold - 1) <= 0.05 < background.sf(threshold - 2)
    powers = np.array([0.2, 0.5, 0.99])
    limits = onoff.detection_limit(n_off, ratio, alpha=0.05, power=powers)
    counts = np.arange(threshold)
    misses = stats.poisson.cdf(threshold - 1 - counts, limits[:, None]) @ background.pmf(counts)
    np.testing.assert_allclose(1 - misses, powers, rtol=1e-11)


def test_detection_limit_is_zero_if_the_background_has_the_power():
    assert onoff.detection_limit(30, 1, alpha=0.1, power=0.01) == 0


@pytest.mark.parametrize(("n_off", "ratio"), MEASUREMENTS)
def test_li_ma_threshold_is_the_first_count_past_the_required_excess(n_off, ratio):
    n_on = ratio * n_off + onoff.required_excess(n_off, ratio, sigma=5)
    assert onoff.detection_threshold(n_off, ratio, sigma=5, method="li-ma") == np.ceil(n_on)


def test_planning_matches_other_tools():
    assert round(onoff.detection_limit(5, 1 / 4.065, alpha=0.1), 6) == 2.231556  # CIAO's aplimits
    assert round(onoff.required_excess(10, 0.1, sigma=5), 5) == 9.82966  # gammapy


def test_median_count_at_equal_exposures_is_the_off_count():
    n_off = np.arange(200)  # P(N <= n_off) is exactly 1/2, which rounding must not decide.
    expected = onoff.upper_limit(n_off, n_off, 1, level=0.9)
    assert onoff.expected_upper_limit(n_off, 1, level=0.9).tolist() == expected.tolist()


@pytest.mark.parametrize("n_on", [0, 1, 6, 45])
@pytest.mark.parametrize(("n_off", "ratio"), MEASUREMENTS)
def test_kbn_is_the_shortest_interval_of_the_posterior(n_on, n_off, ratio):
    lower, upper = onoff.interval(n_on, n_off, ratio, level=0.9, method="kbn")
    counts = np.arange(n_on + 1)
    weights = make_background_counts(n_off, ratio).pmf(n_on - counts)
    posterior = stats.gamma(counts + 1)
    mass = (posterior.cdf(upper) - posterior.cdf(lower)) @ weights / weights.sum()
    assert mass == pytest.approx(0.9, rel=1e-11)
    density_ratio = (posterior.pdf(lower) @ weights) / (posterior.pdf(upper) @ weights)
    assert density_ratio >= 1 if lower == 0 else density_ratio == pytest.approx(1, rel=1e-10)
