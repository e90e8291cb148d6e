"""A sample of each check in simulation.py."""

import pytest
from scipy import stats

from tests.likelihood import simulation
from tests.likelihood.peaks import MIN_P_VALUE


@pytest.mark.parametrize("shape_count", [1, 2])
@pytest.mark.parametrize(("seed", "bin_count"), [(0, 30), (1, 30), (22, 30), (3, 64), (4, 256)])
def test_fit_and_limits_match_brute_force(seed, bin_count, shape_count):
    result = simulation.simulate_search(seed, bin_count, shape_count)
    assert not result.has_missed_maximum
    assert not result.has_low_limit
    assert result.limit_ratio < 1.02


@pytest.mark.parametrize("off_mean", [0.1, 3])
def test_sparse_onoff_limits_cover(off_mean):
    covered_count = simulation.count_onoff_coverage(off_mean, 1, 40, bin_count=300)
    assert stats.binomtest(covered_count, 40, simulation.LEVEL).pvalue > MIN_P_VALUE


def test_toy_p_values_are_uniform_under_null():
    assert simulation.compute_toy_uniformity(40, 3, 30, (1, 1)) > MIN_P_VALUE
