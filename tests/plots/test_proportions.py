"""Efficiency and funnel plots."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from countlimits import binomial, plots, poisson


def test_efficiency_bars_are_binomial_intervals(ax):
    plots.efficiency([0, 0, 47, 9], [20, 0, 50, 9], errors="90%", method="wilson", ax=ax)
    assert_allclose(ax.lines[0].get_xydata(), [[1, 0], [3, 0.94], [4, 1]])
    expected = binomial.interval([0, 47, 9], [20, 50, 9], level=0.9, method="wilson")
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 1].T, expected)
    assert "90% two-sided, Wilson" in ax.get_legend().get_texts()[0].get_text()
    assert ax.get_ylim()[1] < 1.1


@pytest.mark.parametrize("is_binomial", [False, True])
def test_point_is_outside_funnel_when_interval_excludes_target(ax, is_binomial):
    rng = np.random.default_rng(0)
    sizes = np.round(10 ** rng.uniform(0, 3, 300))
    counts, target = rng.binomial(sizes.astype(int), rng.random(300) ** 2), 0.3
    denominator = {"trials" if is_binomial else "expected_counts": sizes}
    plots.funnel(counts, **denominator, target=target, control_limits="95%", ax=ax)
    lower, upper = poisson.interval(counts, level=0.95) / sizes
    if is_binomial:
        lower, upper = binomial.interval(counts, sizes, level=0.95)
    _, upper_curve, lower_curve, _, outside = ax.lines
    assert_array_equal(counts / sizes > np.interp(sizes, *upper_curve.get_data()), lower > target)
    assert_array_equal(counts / sizes < np.interp(sizes, *lower_curve.get_data()), upper < target)
    assert_array_equal(outside.get_xdata(), sizes[(lower > target) | (upper < target)])


def test_funnel_skips_missing_rows_and_names_outliers_literally(ax):
    counts = np.ma.array([5, 0, 10, 90, 100], mask=[1, 0, 0, 0, 0])
    plots.funnel(counts, trials=[9, 0, 20, 100, 280], names=["a", "b", "c", "$d$", "e"], ax=ax)
    assert ax.lines[0].get_ydata()[0] == 0.5
    assert [text.get_text() for text in ax.texts] == [r"\$d\$", "e"]


@pytest.mark.parametrize("successes", [0, 50])
def test_funnel_with_target_at_an_end_has_no_outliers(ax, successes):
    plots.funnel([successes] * 2, trials=50, names=["a", "b"], ax=ax)
    assert not ax.texts


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "exactly one of"),
        ({"expected_counts": [1, 0]}, r"expected_counts\[1\] is 0"),
        ({"expected_counts": np.nan}, "nothing to plot"),
        ({"trials": [9, 4]}, "at most trials"),
        ({"trials": 9, "target": 2}, "target must be from 0 to 1"),
        ({"trials": 9, "names": ["a"]}, "names must have 2 values"),
        ({"trials": 9, "control_limits": 95}, "not a usable confidence"),
    ],
)
def test_invalid_funnel_argument_is_rejected(ax, keywords, message):
    with pytest.raises(ValueError, match=message):
        plots.funnel([3, 5], **keywords, ax=ax)


def test_funnel_omits_an_area_with_no_population(ax):
    plots.funnel([8, 0, 31], [7.5, 0, 30.2], ax=ax)
    assert_array_equal(ax.lines[-1].get_xdata(), [7.5, 30.2])
    with pytest.raises(ValueError, match=r"expected_counts\[1\] is 0 and n_obs\[1\] is 3"):
        plots.funnel([8, 3], [7.5, 0], ax=ax)


@pytest.mark.parametrize(("name", "rotation"), [("SR", 0), ("a signal region with b-tags", 90)])
def test_names_are_rotated_only_if_they_are_long(ax, name, rotation):
    plots.efficiency([1, 2], [3, 4], x=[f"{name} 1", f"{name} 2"], ax=ax)
    assert [label.get_rotation() for label in ax.get_xticklabels()] == [rotation] * 2
