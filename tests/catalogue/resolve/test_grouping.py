"""`group_by`, against sums by pandas and against simulation."""

import numpy as np
import pandas as pd
import pytest

from countlimits import onoff, poisson
from countlimits.catalogue import analyse


@pytest.fixture(scope="module")
def visits():
    rng = np.random.default_rng(5)
    size = 300
    return pd.DataFrame(
        {
            "source": rng.choice([f"S{index}" for index in range(40)], size),
            "band": rng.integers(2, size=size),
            "n": rng.poisson(4, size),
            "b": rng.uniform(0.1, 3, size),
            "off": rng.poisson(20, size),
            "ratio": rng.uniform(0.05, 0.5, size),
            "t": rng.uniform(1e3, 9e3, size),
            "f": rng.uniform(0.6, 0.9, size),
            "g": rng.uniform(0, 0.1, size),
            "c": rng.uniform(1, 2, size),
            "eff": rng.uniform(0.5, 1, size),
            "ecf": rng.uniform(1, 3, size),
        }
    )


@pytest.mark.parametrize("keys", [["source"], ["band", "source"]])
def test_known_background_is_summed_in_order_of_appearance(visits, keys):
    result = analyse(visits, "n", "b", exposure="t", group_by=keys)
    groups = visits.groupby(keys, sort=False)
    sums = groups[["n", "b", "t"]].sum().reset_index()
    assert result.columns[: len(keys) + 5] == (*keys, "row_count", "n", "b", "t", "net")
    assert result["source"].tolist() == sums["source"].tolist()
    assert result["row_count"].tolist() == groups.size().tolist()
    limits = poisson.upper_limit(sums["n"], sums["b"], sigma=3) / sums["t"]
    np.testing.assert_allclose(result["rate_upper_limit"], limits, rtol=1e-12)


def test_constants_count_once_for_each_row():
    result = analyse({"id": list("aab"), "n": [1, 2, 4]}, "n", 0.5, exposure=10, group_by="id")
    np.testing.assert_allclose([result["net"], result["rate"]], [[2, 3.5], [0.1, 0.35]], 1e-15)


def test_measured_background_with_equal_ratios_sums_off_counts(visits):
    result = analyse(visits, "n", n_off="off", ratio=0.1, group_by="source")
    sums = visits.groupby("source", sort=False)[["n", "off"]].sum()
    np.testing.assert_equal(result["off"], sums["off"].to_numpy())
    limits = onoff.upper_limit(sums["n"], sums["off"], 0.1, sigma=3)
    np.testing.assert_allclose(result["upper_limit"], limits, rtol=1e-13)
    assert not any("ratios differ" in note for note in result.notes)


def test_all_factors_combine_to_flux_of_constant_source(visits):
    options = {
        **{"n_off": "off", "ratio": "ratio", "psf_fraction": "f", "off_psf_fraction": "g"},
        **{"correction": "c", "efficiency": "eff", "flux_factor": "ecf", "flux_unit": "W"},
    }
    v = visits
    for exposure, time in (({"exposure": "t", "exposure_unit": "s"}, v.t), ({}, 1)):
        result = analyse(visits, "n", group_by="source", **options, **exposure)
        counts_per_flux = time * v.eff * (v.f - v.ratio * v.g) / v.c / v.ecf
        terms = pd.DataFrame({"net": v.n - v.ratio * v.off, "response": counts_per_flux})
        sums = terms.groupby(v.source, sort=False).sum()
        np.testing.assert_allclose(result["flux"], sums.net / sums.response, rtol=1e-10)


@pytest.mark.parametrize("background", [0.5, 5, 50])
def test_unequal_ratios_do_not_inflate_false_positives(background):
    rng = np.random.default_rng(6)
    group_count = 4000
    ratio = np.tile([2, 0.02], group_count)
    data = {
        "id": np.repeat(np.arange(group_count), 2),
        "n": rng.poisson(background, len(ratio)),
        "off": rng.poisson(background / ratio),
        "ratio": ratio,
    }
    result = analyse(data, "n", n_off="off", ratio="ratio", group_by="id", detect="95%")
    assert result["detected"].mean() < 0.05 + 3 * np.sqrt(0.05 * 0.95 / group_count)


def test_incomplete_row_is_excluded_from_every_sum():
    data = {"id": list("aaab"), "n": [4, None, 7, None], "t": [10, 20, 0, 30]}
    result = analyse(data, "n", 0, exposure="t", group_by="id")
    np.testing.assert_equal(result["rate"], [0.4, np.nan])
    assert result["row_count"].tolist() == [1, 0]
    assert "A row with a missing value is left out of its group." in result.notes


def test_identifiers_stay_distinct_and_sums_print_cleanly(tmp_path):
    (tmp_path / "in.csv").write_text("id,n,b\n007,1,0.1\n7,2,1\n007,3,0.2\n")
    result = analyse(tmp_path / "in.csv", "n", "b", group_by="ID")
    assert (result["id"].tolist(), result["b"].tolist()) == (["007", "7"], [0.3, 1])


@pytest.mark.parametrize(
    ("data", "key", "message"),
    [
        ({"id": ["a", ""], "n": [1, 2]}, "id", "row 2, column 'id'.*no group"),
        ({"id": [1.5, np.nan], "n": [1, 2]}, "id", "row 2, column 'id'.*no group"),
        ({"id": ["a", "a"], "n": [1, -1]}, "id", "row 2, column 'n'"),
        ({"id": ["a", "a"], "n": [1e12, 1e12]}, "id", "sum of a group is out of range"),
        ({"n": [1]}, "n", "also analysed"),
        ({"n": [1]}, "id", "no column 'id'"),
    ],
)
def test_invalid_group_raises(data, key, message):
    with pytest.raises(ValueError, match=message):
        analyse(data, "n", 0, group_by=key)


def test_background_errors_add_in_quadrature_and_efficiency_errors_average():
    data = {"id": ["a", "a"], "n": [2, 9], "b": [2, 5], "db": [0.3, 0.4], "eff": [0.5, 0.7]}
    options = {"background_error": "db", "efficiency": "eff", "efficiency_error": 0.05}
    result = analyse(data, "n", "b", group_by="id", **options)
    errors = {"background_error": 0.5, "efficiency": 0.6, "efficiency_error": 0.05}
    assert result["upper_limit"][0] == pytest.approx(poisson.upper_limit(11, 7, sigma=3, **errors))
