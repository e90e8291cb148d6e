"""The data of each plot, checked against SciPy, and its labels."""

import io
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.table import Table
from astropy.time import Time, TimeDelta
from matplotlib import pyplot, rcParams
from matplotlib.figure import Figure
from scipy import stats

from countlimits import plots
from countlimits.catalogue import analyse
from countlimits.registry.poisson import POISSON_METHODS


def get_legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_limits_states_sidedness_of_each_method(ax):
    assert plots.limits(range(6), 3, level=0.9, method=["classical", "kbn"], ax=ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_ydata(), stats.gamma.ppf(0.9, np.arange(1, 7)) - 3)
    classical, kbn, empty = get_legend_texts(ax)
    assert "90% one-sided" in classical
    assert "90% two-sided" in kbn
    assert empty == "Empty interval"
    assert ax.get_ylim()[0] < np.log(10) - 3


def test_belt_has_gap_for_empty_interval(ax):
    plots.belt([0, 1, 9], 4, level=0.9, method="classical", ax=ax)
    upper, lower = (line.get_ydata()[::2] for line in ax.lines)
    np.testing.assert_allclose(upper, [np.nan, *stats.gamma.ppf(0.95, [2, 10]) - 4])
    np.testing.assert_allclose(lower, [np.nan, 0, stats.gamma.ppf(0.05, 9) - 4])
    assert "90% two-sided" in ax.get_title()


def test_coverage_includes_every_local_minimum(ax):
    plots.coverage((0, 12), level=0.9, method="classical", ax=ax)
    n = np.arange(80)[:, None]
    lower, upper = np.nan_to_num(stats.gamma.ppf(0.05, n)), stats.gamma.ppf(0.95, n + 1)

    def compute_coverage(means):
        return (stats.poisson.pmf(n, means) * ((lower <= means) & (means <= upper))).sum(axis=0)

    means, drawn = ax.lines[0].get_data()
    np.testing.assert_allclose(drawn, compute_coverage(means), rtol=1e-10)
    assert drawn.min() <= compute_coverage(np.linspace(0, 12, 20_001)).min() + 1e-9
    assert ax.lines[1].get_ydata()[0] == 0.9


@pytest.mark.parametrize("upper_limit", [False, True])
@pytest.mark.parametrize("method", ["bayes", "jeffreys", "kbn"])
@pytest.mark.parametrize(("n_obs", "background"), [(8, 3.5), (0, 2), (10**6, 100)])
def test_shaded_posterior_area_equals_level(ax, n_obs, background, method, upper_limit):
    plots.posterior(n_obs, background, level=0.9, method=method, upper_limit=upper_limit, ax=ax)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 == pytest.approx(0.9, abs=2e-3)
    assert ("one-sided" if upper_limit and method != "kbn" else "two-sided") in get_legend_texts(
        ax
    )[1]


def test_posterior_with_pole_has_finite_axis(ax):
    plots.posterior(0, method="jeffreys", ax=ax)
    assert np.isfinite(ax.get_ylim()).all()


def test_counts_draws_error_bars_and_arrows(ax):
    plots.counts([9, 0, np.nan], x=[10, 20, 30], exposure=2 * units.s, limit="90%", ax=ax)
    points, arrows = ax.lines
    assert points.get_xydata().tolist() == [[10, 4.5]]
    np.testing.assert_allclose(arrows.get_xydata(), [[20, np.log(10) / 2]])
    ends = stats.gamma.ppf(stats.norm.cdf([-1, 1]), [9, 10]) / 2
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 1], ends)
    assert "90% one-sided" in get_legend_texts(ax)[1]
    assert ax.get_ylabel() == "Rate (count s$^{-1}$)"


def test_catalogue_escapes_names_and_marks_empty_interval(ax):
    data = {"name": ["$a_$", "007"], "n": [40, 0]}
    plots.catalogue(analyse(data, "n", 9, method="classical", prefix="x_"), "NAME", ax=ax)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == [r"\$a_\$", "007"]
    assert get_legend_texts(ax)[1].startswith("Empty interval")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["+1.10", "0.125"], [1.1, 0.125]),
        (["1e3", "1E6"], [1e3, 1e6]),
        (["-5", "+30"], [-5, 30]),
        (["01", "30"], [1, 30]),
        (["1970-01-03", "1970-01-09T13:00+01:00"], [2, 8.5]),
        ([date(1970, 1, 3), date(1970, 1, 9)], [2, 8]),
    ],
)
def test_numbers_and_dates_are_on_a_scale(ax, cells, expected):
    plots.catalogue(analyse({"x": cells, "n": [1, 2]}, "n", 0), "x", ax=ax)
    assert ax.lines[0].get_xydata()[:, 0].tolist() == expected


@pytest.mark.parametrize("background", [0, 1e4])
@pytest.mark.parametrize("plot", [plots.limits, plots.belt, plots.coverage])
def test_every_method_draws_with_default_ranges(ax, plot, background):
    plot(background=background, sigma=1, method=list(POISSON_METHODS), ax=ax)
    assert len(get_legend_texts(ax)) >= len(POISSON_METHODS)


def test_new_figure_leaves_rc_params_unchanged():
    pyplot.switch_backend("agg")
    before = dict(rcParams)
    figures = {plots.belt().figure, plots.counts([1, 2]).figure}
    assert len(figures) == 2
    assert dict(rcParams) == before
    pyplot.close("all")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.limits(), "level"),
        (lambda: plots.limits(level=[0.9, 0.95]), "one number for level"),
        (lambda: plots.limits(range(10**10), level=0.9), "100,000 points"),
        (lambda: plots.belt([1.5]), "whole counts"),
        (lambda: plots.belt(background=[1, 2]), "one number for background"),
        (lambda: plots.belt(method="best"), "Choose from"),
        (lambda: plots.coverage(5), "span a range"),
        (lambda: plots.coverage(background=1e11), "at most"),
        (lambda: plots.posterior(3, method="cls"), "no posterior"),
        (lambda: plots.counts([1, 2], x=[1]), "x must have 2 values"),
        (lambda: plots.catalogue(analyse({"n": [1]}, "n", 0), y="flux"), "Choose from net"),
    ],
)
def test_invalid_argument_raises_and_leaves_no_figure(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert not pyplot.get_fignums()


def test_unit_exponents_are_superscripts():
    result = analyse({"n": [20]}, "n", 1, flux_factor=2, flux_unit="1e-14 erg cm-2")
    ax = plots.catalogue(result, ax=Figure().subplots())
    assert ax.get_ylabel() == "Flux ($10^{-14}$ erg cm$^{-2}$)"


def test_legend_covers_no_point():
    figure = Figure((6, 4), layout="constrained")
    ax = plots.counts([100] * 9 + [0] * 9 + [100] * 9, 1, x=[*range(9)] * 3, ax=figure.subplots())
    figure.savefig(io.BytesIO())
    points = ax.transData.transform(ax.lines[0].get_xydata())
    assert ax.get_legend().get_window_extent().count_contains(points) == 0


@pytest.mark.parametrize(
    "x",
    [Time(["1970-01-03", "1970-01-09"], scale="tai"), Time([2, 8], format="mjd"), [2, 8] * units.d],
)
def test_astropy_times_are_on_a_scale(ax, x):
    assert plots.counts([1, 2], x=x, ax=ax).lines[0].get_xydata()[:, 0].tolist() == [2, 8]


@pytest.mark.parametrize("name", ["background", "exposure", "x"])
def test_mismatched_series_indexes_raise(name):
    with pytest.raises(ValueError, match=f"index of '{name}' differs"):
        plots.counts(pd.Series([30, 3], ["a", "b"]), **{name: pd.Series([1, 29], ["b", "a"])})


def test_zero_background_gives_every_bin_an_error_bar(ax):
    plots.counts([4, 0], ax=ax)
    upper = ax.collections[0].get_segments()[1][1, 1]
    assert upper == pytest.approx(-np.log(stats.norm.sf(1)))
    assert get_legend_texts(ax)[0].startswith("Error bar")


DATES = ["1970-01-03", "1970-01-09"]


@pytest.mark.parametrize(
    ("x", "bin_width"),
    [
        ([2, 8], 0.5),
        ([2, 8], [0.5, 0.5]),
        ([2, 8] * units.d, 12 * units.h),
        (Time([2, 8], format="mjd"), TimeDelta(43200, format="sec")),
        (DATES, "12h"),
        (DATES, timedelta(hours=12)),
        (pd.to_datetime(DATES), pd.Series(pd.to_timedelta(["12h", "12h"]))),
        (Time(DATES), [0.5, 0.5] * units.d),
    ],
)
def test_bin_width_gives_horizontal_bars_on_points_and_arrows(ax, x, bin_width):
    plots.counts([30, 0], 1, x=x, bin_width=bin_width, limit="90%", ax=ax)
    limit = np.log(10)
    expected = [[[1.75, 29], [2.25, 29]], [[7.75, limit], [8.25, limit]]]
    np.testing.assert_allclose(ax.collections[1].get_segments(), expected)


@pytest.mark.parametrize("bin_width", ["width", "TIMEDEL"])
def test_bin_width_from_column_or_header_keyword(ax, bin_width):
    table = Table(
        {"t": [2.0] * units.ks, "width": [500] * units.s, "n": [30]}, meta={"TIMEDEL": 0.5}
    )
    plots.catalogue(analyse(table, "n", 1), "t", bin_width=bin_width, ax=ax)
    np.testing.assert_allclose(ax.collections[1].get_segments(), [[[1.75, 29], [2.25, 29]]])


@pytest.mark.parametrize(
    ("x", "bin_width", "message"),
    [
        ([1, 2], [1, -1], r"bin_width\[1\] is -1"),
        ([1, 2], [1, 1, 1], "one value or 2"),
        ([1, 2], "6h", "x has no unit"),
        ([1, 2], "wide", "no column 'wide'"),
        (DATES, 1, "needs a unit of time"),
        (["a", "b"], 1, "x has names"),
    ],
)
def test_invalid_bin_width_raises(x, bin_width, message):
    with pytest.raises(ValueError, match=message):
        plots.counts([1, 2], x=x, bin_width=bin_width)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (r"\(m_\chi\) in $ or $", r"$m_\chi$ in \$ or \$"),
        ("$a_$ & 5%", r"\$a_\$ & 5%"),
        (r"\(a\)\(b\)", "$a$$b$"),
        (r"\(\left(a\le b\right)\)", r"$\left(a\leq b\right)$"),
        (r"C:\\(x\)", "C:\\\N{ZERO WIDTH SPACE}$x$"),
    ],
)
def test_only_delimited_text_in_label_is_mathematics(ax, label, expected):
    plots.set_labels(ax, title=label, x_label=label, y_label=label)
    assert ax.get_title() == ax.get_xlabel() == ax.get_ylabel() == expected


def test_invalid_formula_raises(ax):
    with pytest.raises(ValueError, match=r"formula .*nosuch.* is not valid"):
        plots.set_labels(ax, title=r"\(\nosuch\)")


def test_text_from_data_is_never_mathematics(ax):
    name = r"\(\nosuch\)"
    plots.catalogue(analyse({name: [name], "n": [4]}, "n", 1), name, ax=ax)
    assert ax.get_xlabel() == ax.get_xticklabels()[0].get_text() == name
