"""The results in counts, against SciPy and published values."""

import numpy as np
import pytest
from scipy import optimize, stats

from countlimits import onoff, poisson
from countlimits.catalogue import analyse
from countlimits.registry import FUNCTIONS

DATA = {"n": [25, 8, 0], "b": [2.5, 9.8, 1.0], "off": [10, 50, 4], "t": [1e4, 2e4, 5e3]}
IN_COUNTS = ("net", "lower", "upper", "upper_limit")
POISSON_METHODS = FUNCTIONS["poisson.interval"].methods
ONOFF_METHODS = FUNCTIONS["onoff.interval"].methods


def solve_cls_limit(n, b, alpha):
    def compute_residual(s):
        return stats.poisson.cdf(n, s + b) / stats.poisson.cdf(n, b) - alpha

    return optimize.brentq(compute_residual, 0, 200, xtol=1e-13)


def test_defaults_match_scipy():
    rng = np.random.default_rng(1)
    b = rng.uniform(0.1, 8, 60)
    n = rng.poisson(b + rng.exponential(8, 60)) + 1
    result = analyse({"n": n, "b": b}, "n", "b")
    assert result.columns == ("n", "b", "net", "significance", "detected", *IN_COUNTS[1:])
    p = stats.poisson.sf(n - 1, b)
    one, three = stats.norm.sf([1, 3])
    expected = {
        "net": n - b,
        "significance": stats.norm.isf(p),
        "detected": p <= three,
        "lower": np.maximum(stats.gamma.ppf(one, n) - b, 0),
        "upper": [solve_cls_limit(*row, one) for row in zip(n, b, strict=True)],
        "upper_limit": [solve_cls_limit(*row, three) for row in zip(n, b, strict=True)],
    }
    assert 10 < expected["detected"].sum() < 50
    for name, values in expected.items():
        np.testing.assert_allclose(result[name], values, rtol=1e-9, atol=1e-11, err_msg=name)


def test_threshold_and_limit_match_bonamente():
    # Bonamente, example 5.7 and problem 5.8.
    result = analyse({"n": [18, 19, 8]}, "n", 9.8, detect="99%", limit="99%")
    assert result["detected"].tolist() == [False, True, False]
    assert result["upper_limit"][2] == pytest.approx(9.33916, abs=5e-6)


@pytest.mark.parametrize("method", POISSON_METHODS)
def test_each_step_has_own_confidence_and_method(method):
    result = analyse(DATA, "n", "b", errors="90%", limit="2sigma", limit_method=method)
    n, b = DATA["n"], DATA["b"]
    np.testing.assert_equal(result["upper"], poisson.interval(n, b, level=0.9).upper)
    limits = poisson.upper_limit(n, b, sigma=2, method=method)
    np.testing.assert_equal(result["upper_limit"], limits)
    note = next(note for note in result.notes if note.startswith("Upper limits"))
    assert "2σ" in note
    assert ("two-sided" if POISSON_METHODS[method].two_sided else "one-sided") in note
    assert POISSON_METHODS[method].title in " ".join(result.notes)


@pytest.mark.parametrize("method", ONOFF_METHODS)
def test_measured_background_by_ratio_or_areas(method):
    result = analyse(DATA, "n", n_off="off", ratio=0.25, method=method)
    areas = analyse(DATA, "n", n_off="off", source_area=5, background_area="20", method=method)
    assert result.to_arrow() == areas.to_arrow()
    assert result["net"].tolist() == [22.5, -4.5, -1]
    assert result["significance"][0] == pytest.approx(stats.norm.isf(stats.binom.sf(24, 35, 0.2)))
    limits = onoff.upper_limit(DATA["n"], DATA["off"], 0.25, sigma=3, method=method)
    np.testing.assert_equal(result["upper_limit"], limits)


def test_li_ma_significance():
    result = analyse({"on": [5]}, "on", n_off=0, ratio=0.2, detect_method="li-ma")
    assert result["significance"][0] == pytest.approx(4.23292, abs=5e-6)
    assert "Li & Ma" in result.notes[1]


def test_missing_cell_propagates_only_to_dependent_results():
    data = {"n": [None, 9, 9, 9], "b": [1, None, 1, 1], "t": [1, 1, None, 1]}
    table = analyse(data, "n", "b", exposure="t").to_arrow()
    for name in table.column_names[3:]:
        assert table[name].is_null().to_pylist() == [True, True, "rate" in name, False]


def test_blank_field_with_measured_background_has_lower_end_zero():
    assert analyse({"n": [0]}, "n", n_off=50, ratio=0.1)["lower"].tolist() == [0]
    rng = np.random.default_rng(2)
    data = {"n": rng.poisson(5, 2000), "off": rng.poisson(50, 2000)}
    result = analyse(data, "n", n_off="off", ratio=0.1)
    p_values = stats.binom.sf(data["n"] - 1, data["n"] + data["off"], 0.1 / 1.1)
    np.testing.assert_equal(result["lower"] > 0, p_values < stats.norm.sf(1))
    assert np.mean(result["lower"] > 0) < 0.16


def test_expected_counts_give_ratio_and_signed_significance():
    n, expected = np.array([60, 100, 150, 0, 1]), np.array([100, 100, 100, 20, 1e-3])
    result = analyse({"n": n, "e": expected}, "n", expected_counts="e", errors="95%")
    np.testing.assert_allclose(result["ratio"], n / expected)
    np.testing.assert_allclose(result["ratio_upper"], stats.gamma.isf(0.025, n + 1) / expected)
    lower = np.nan_to_num(stats.gamma.ppf(0.025, n)) / expected
    np.testing.assert_allclose(result["ratio_lower"], lower)
    deficits = stats.norm.ppf(stats.poisson.cdf(n, expected))
    excesses = stats.norm.isf(stats.poisson.sf(n - 1, expected))
    signed = [deficits[0], 0, excesses[2], deficits[3], excesses[4]]
    np.testing.assert_allclose(result["significance"], signed, rtol=1e-10)
    assert result["detected"].tolist() == [True, False, True, True, True]
    assert result.summary() == "5 rows: 4 significant, 1 not significant"


@pytest.mark.parametrize("background", [0, 2.5])
def test_ratio_is_significant_exactly_when_its_interval_excludes_one(background):
    rng = np.random.default_rng(3)
    expected = rng.uniform(0.5, 40, 2000)
    data = {"n": rng.poisson(background + expected * rng.uniform(0.4, 2, 2000)), "e": expected}
    options = {"expected_counts": "e", "errors": "95%", "detect": "95%", "method": "classical"}
    result = analyse(data, "n", background, **options)
    excludes_one = (result["ratio_lower"] > 1) | (result["ratio_upper"] < 1)
    np.testing.assert_equal(result["detected"], excludes_one)


def test_limit_bands_with_known_background():
    result = analyse(DATA, "n", "b", limit="95%", limit_bands=True, exposure="t")
    n, b = np.array(DATA["n"]), np.array(DATA["b"])
    net, rate = result.quantities
    for sigma, name, rate_name in zip(
        range(-2, 3), net.band_columns, rate.band_columns, strict=True
    ):
        counts = stats.poisson.ppf(stats.norm.cdf(sigma), b)
        expected = [solve_cls_limit(*row, 0.05) for row in zip(counts, b, strict=True)]
        np.testing.assert_allclose(result[name], expected, rtol=1e-9)
        np.testing.assert_allclose(result[rate_name] * DATA["t"], expected, rtol=1e-9)
    assert net.band_columns[:3] == (
        "expected_limit_minus2",
        "expected_limit_minus1",
        "expected_limit",
    )
    np.testing.assert_allclose(result["clb"], stats.poisson.cdf(n, b), rtol=1e-11)
    np.testing.assert_allclose(result["p_value"], stats.poisson.sf(n - 1, b), rtol=1e-11)


def test_clb_keeps_precision_in_deep_deficit_and_constants_broadcast():
    result = analyse({"n": [0, 0]}, "n", 200, limit_bands=True)
    np.testing.assert_allclose(result["clb"], np.exp(-200), rtol=1e-10)
    assert result["expected_limit"].shape == (2,)


@pytest.mark.parametrize("background", [{"background": "b"}, {"n_off": "off", "ratio": 0.2}])
def test_efficiency_divides_every_result(background):
    result, plain = (
        analyse(DATA, "n", efficiency="80%", **background),
        analyse(DATA, "n", **background),
    )
    for name in IN_COUNTS:
        np.testing.assert_allclose(result[name], plain[name] / 0.8, rtol=1e-14)
    np.testing.assert_equal(result["significance"], plain["significance"])


def test_uncertain_background_and_efficiency_apply_to_every_result():
    data = {"n": [3, 3], "b": [1.2, 1.2], "db": [0.4, None]}
    errors = {"efficiency": 0.85, "efficiency_error": 0.05}
    result = analyse(data, "n", "b", background_error="db", limit="90%", exposure=2, **errors)
    assert result["upper_limit"][0] == pytest.approx(6.617179, abs=5e-7)
    assert result["rate_upper_limit"][0] == pytest.approx(6.617179 / 2, abs=5e-7)
    assert result["net"][0] == pytest.approx(1.8 / 0.85)
    interval = poisson.interval(3, 1.2, background_error=0.4, **errors)
    assert (result["lower"][0], result["upper"][0]) == pytest.approx(interval, rel=1e-9)
    # The equivalent measurement has 9 off counts at a ratio of 2/15.
    assert result["significance"][0] == pytest.approx(stats.norm.isf(stats.binom.sf(2, 12, 2 / 17)))
    assert np.isnan([result[name][1] for name in ("upper_limit", "significance")]).all()


@pytest.mark.parametrize("model", ["lognormal", "gaussian"])
def test_error_model_reaches_limits_and_significance(model):
    errors = {"background_error": 0.5, "error_model": model}
    result = analyse(DATA, "n", "b", detect_method="hybrid", **errors)
    n, b = DATA["n"], DATA["b"]
    np.testing.assert_allclose(result["upper_limit"], poisson.upper_limit(n, b, sigma=3, **errors))
    expected = poisson.significance(n, b, method="hybrid", **errors)
    np.testing.assert_allclose(result["significance"], expected)
    assert f"the {model} model" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("options", "shape", "scale"),
    [
        ({"background": 11.6, "background_error": 2.3}, (11.6 / 2.3) ** 2, 2.3**2 / 11.6),
        ({"n_off": 40, "ratio": 0.25}, 41, 0.25),
    ],
)
def test_limit_bands_with_gamma_distributed_background(options, shape, scale):
    background = stats.nbinom(shape, 1 / (1 + scale))

    def solve_limit(n):
        counts = np.arange(n + 1)

        def compute_residual(s):
            return background.pmf(counts) @ stats.poisson.cdf(
                n - counts, s
            ) - 0.05 * background.cdf(n)

        return optimize.brentq(compute_residual, 0, 100)

    result = analyse({"n": [17]}, "n", limit="95%", limit_bands=True, **options)
    assert result["upper_limit"][0] == pytest.approx(solve_limit(17), rel=1e-8)
    assert result["clb"][0] == pytest.approx(background.cdf(17), rel=1e-9)
    assert result["p_value"][0] == pytest.approx(stats.norm.sf(result["significance"][0]))
    for sigma, name in enumerate(result.quantities[0].band_columns, -2):
        expected = solve_limit(background.ppf(stats.norm.cdf(sigma)))
        assert result[name][0] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("method", "scipy_method"), [(None, "exact"), ("wilson", "wilson")])
def test_trials_give_binomial_fractions(method, scipy_method):
    data = {"k": [47, 0, 8, 0, None], "total": [50, 20, 8, 0, 5]}
    result = analyse(data, "k", trials="total", errors="95%", method=method)
    assert result.columns[2:5] == ("fraction", "fraction_lower", "fraction_upper")
    np.testing.assert_equal(result["fraction"], [0.94, 0, 1, np.nan, np.nan])
    tests = map(stats.binomtest, data["k"][:3], data["total"][:3], strict=True)
    expected = [*(test.proportion_ci(0.95, scipy_method) for test in tests), (0, 1), (np.nan,) * 2]
    actual = np.transpose([result["fraction_lower"], result["fraction_upper"]])
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-15)
    assert result.summary() == "5 rows: 1 without a result"


def test_trials_are_summed_by_group():
    result = analyse({"id": [1, 1], "k": [3, 4]}, "k", 0, trials=10, group_by="id")
    assert result["fraction"].tolist() == [0.35]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 10}, r"row 1, column 'n': 25 .*at most"),
        ({"trials": "b"}, r"row 1, column 'b': 2\.5"),
        ({"trials": 30, "background": "b"}, "has no background"),
        ({"trials": 30, "exposure": "t"}, "can't be combined with trials=30"),
        ({"trials": 30, "method": "cls"}, "With trials.*clopper-pearson"),
    ],
)
def test_invalid_trials_raise(options, message):
    with pytest.raises(ValueError, match=message):
        analyse(DATA, "n", **options)
