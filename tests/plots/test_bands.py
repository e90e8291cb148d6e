"""`plots.limit_band`."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import optimize, stats

from countlimits import plots
from countlimits.catalogue import analyse

NAMES = [f"expected_limit{suffix}" for suffix in ("_minus2", "_minus1", "", "_plus1", "_plus2")]
EXPECTED = np.array([[1, 2], [3, 4], [5, 6], [7, 8], [9, 10]])
TABLE = {"mass": [200, 100], **dict(zip(NAMES, EXPECTED, strict=True)), "upper_limit": [5.5, 7.5]}


def get_drawn_limits(ax):
    """Return the x values, the five expected limits, and the observed limit."""
    x, median = ax.lines[0].get_data()
    (minus2, plus2), (minus1, plus1) = (
        [
            [reduce(vertices[vertices[:, 0] == position, 1]) for position in x]
            for reduce in (min, max)
        ]
        for vertices in (band.get_paths()[0].vertices for band in ax.collections)
    )
    return x, np.array([minus2, minus1, median, plus1, plus2]), ax.lines[1].get_ydata()


def compute_cls_limit(n, b):
    return optimize.brentq(
        lambda s: stats.poisson.cdf(n, s + b) / stats.poisson.cdf(n, b) - 0.05, 0, 100
    )


def test_catalogue_bands_match_independent_cls_limits(ax):
    scan = {"mass": [100, 200], "n": [40, 3], "b": [9.5, 4.1]}
    plots.limit_band(
        analyse(scan, "n", "b", limit="95%", limit_bands=True, prefix="p_"), "mass", ax=ax
    )
    _, expected, observed = get_drawn_limits(ax)
    counts = stats.poisson.ppf(stats.norm.cdf(np.arange(-2, 3))[:, None], scan["b"])
    np.testing.assert_allclose(expected, np.vectorize(compute_cls_limit)(counts, scan["b"]))
    np.testing.assert_allclose(observed, np.vectorize(compute_cls_limit)(scan["n"], scan["b"]))
    assert ax.get_legend().get_title().get_text().startswith("95% one-sided")


@pytest.mark.parametrize("source", ["dict", "pandas", "prefixed", "decimal_comma_file", "arrays"])
def test_every_source_is_drawn_in_order_of_x(ax, source, tmp_path):
    frame, path = pd.DataFrame(TABLE), tmp_path / "limits.csv"
    frame.to_csv(path, sep=";", decimal=",", index=False)
    keywords = {
        "dict": {"data": TABLE, "x": "mass"},
        "pandas": {"data": frame, "x": frame["mass"]},
        "prefixed": {"data": frame.add_prefix("flux_"), "x": "flux_mass", "y": "flux"},
        "decimal_comma_file": {"data": path, "x": "mass"},
        "arrays": {"x": TABLE["mass"], "expected": EXPECTED, "observed": TABLE["upper_limit"]},
    }[source]
    assert plots.limit_band(**keywords, ax=ax) is ax
    x, expected, observed = get_drawn_limits(ax)
    assert (x.tolist(), observed.tolist()) == ([100, 200], [7.5, 5.5])
    np.testing.assert_array_equal(expected, EXPECTED[:, ::-1])


def test_observed_limit_is_optional(ax):
    plots.limit_band(TABLE, observed=False, ax=ax)
    plots.limit_band({name: TABLE[name] for name in NAMES}, ax=ax)
    assert [line.get_label() for line in ax.lines] == ["Expected", "Expected"]


def test_named_rows_get_separate_boxes(ax):
    plots.limit_band(TABLE, ["SR1", "SR2"], ax=ax)
    assert len(ax.collections[0].get_paths()) == 2
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["SR1", "SR2"]


def test_negative_observed_limit_is_marked_as_empty(ax):
    plots.limit_band(expected=EXPECTED, observed=[-1, 3], ax=ax)
    assert ax.lines[2].get_label() == "Empty interval"
    assert ax.lines[2].get_xydata().tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "Give either data"),
        ({"data": TABLE, "observed": [1, 2]}, "observed goes with expected"),
        ({"data": {"mass": [1]}}, "no column 'expected_limit_minus2'"),
        ({"data": analyse({"n": [1]}, "n", 1)}, "limit_bands=True"),
        ({"data": TABLE, "x": [1, 1]}, "occurs more than once"),
        ({"expected": EXPECTED.T}, "must have 5 rows"),
        ({"expected": EXPECTED[::-1]}, "must not decrease"),
        ({"expected": EXPECTED, "observed": [1]}, "observed must have 2 values"),
    ],
)
def test_invalid_argument_raises_and_leaves_no_figure(keywords, message):
    with pytest.raises(ValueError, match=message):
        plots.limit_band(**keywords)
    assert not pyplot.get_fignums()
