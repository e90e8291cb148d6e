"""The resolution of options to columns, keywords and numbers, and of their units."""

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import QTable

from countlimits.catalogue import analyse


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("Exposure (ks)", "count ks-1"),
        ("t [hours]", "count h-1"),
        *((name, "") for name in ("exp", "exp_ks", "ExpKs", "pyears", "t (H)", "t (2-8 keV)")),
    ],
)
def test_exposure_unit_comes_only_from_brackets(name, unit):
    data = {"n": [1], name: [2]}
    assert analyse(data, "n", 0, exposure=name).unit("rate") == unit
    if not unit:
        with pytest.raises(ValueError, match="flux needs the exposure's unit"):
            analyse(data, "n", 0, exposure=name, flux_factor=1, flux_unit="W")


@pytest.mark.parametrize(
    "options",
    [
        {"ratio": (1 * units.ks) / (4000 * units.s)},
        {"ratio": (30 * units.arcsec) ** 2 / (1 * units.arcmin) ** 2},
        {"ratio": "share"},
        {"ratio": "psf (2-8 keV)"},
        {"source_area": 900 * units.arcsec**2, "background_area": "off"},
        {"source_area": "t (min)", "background_area": 1 * units.h},
    ],
)
def test_ratio_is_converted_to_pure_number(options):
    data = {"n": [30], "share (%)": [25], "off": [1] * units.arcmin**2, "t (min)": [15]}
    result = analyse({**data, "psf (2-8 keV)": [0.25]}, "n", n_off=100, **options)
    assert result["net"][0] == pytest.approx(5, rel=1e-13)


def test_zero_exposure_or_area_is_missing_in_its_row():
    result = analyse({"n": [4, 4], "t": [0, 2]}, "n", 0, exposure="t")
    np.testing.assert_equal([result["net"], result["rate"]], [[4, 4], [np.nan, 2]])
    assert "A 0 in t is taken as missing." in result.notes
    areas = analyse({"n": [4, 4], "a": [0, 2]}, "n", n_off=2, source_area=1, background_area="a")
    np.testing.assert_equal(areas["net"], [np.nan, 3])
    assert "1 over a, taken to be in the same unit" in " ".join(areas.notes)


def test_incompatible_units_raise():
    table = QTable({"n": [5], "a": [1] * units.arcsec**2, "c": [1] * units.s, "d": [1]})
    for other in "cd":
        with pytest.raises(ValueError, match="units of one kind"):
            analyse(table, "n", n_off=4, source_area="a", background_area=other)
    with pytest.raises(ValueError, match="is in cts/s"):
        analyse({"n": [5], "bkg (cts/s)": [0.1]}, "n", "bkg")
    data = {"n": [5], "eff (soft)": [0.5]}
    with pytest.raises(ValueError, match=r"is in soft.* 1 for none"):
        analyse(data, "n", 0, psf_fraction="eff")
    assert analyse(data, "n", 0, psf_fraction="eff", units={"eff": "1"})["corrected"][0] == 10


@pytest.mark.parametrize(
    "brackets",
    [
        *("(c/s)", "(cnt/s)", "(10^-3 cts/s)", "[1/s]", "[s-1]", "[/ks]", "(c s^-1)", "(s⁻¹)"),
        *("($s^{-1}$)", "[ct s**(-1)]", "(Hz)", "(mBq)", "(cps)", "(per second)", "(c/100 s)"),
        *("(ct/beam)", "(arcsec-2)", "(c/(cm2 s))", "(0.5-2 keV, c/s)", "(c/s) (0.5-2 keV)"),
        *("(10^3 counts)", "(1e-3)", "(×10³)", "(count rate)"),
    ],
)
def test_rate_or_multiple_in_name_is_not_counts(brackets):
    data = {"n": [5], (name := f"x {brackets}"): [2]}
    for arguments in ((name, 0), ("n", name)):
        with pytest.raises(ValueError, match="must be in counts"):
            analyse(data, *arguments)
    for unit in ("count", "1"):
        assert analyse(data, "n", name, units={name: unit})["net"].tolist() == [3]


@pytest.mark.parametrize(
    "text",
    [
        *("cnt", "0.5-2 keV", "0.5 keV-2 keV", "2-10keV", "soft", "MOS1/MOS2", "MOS-1", "ACIS-S"),
        *("2019/20", "XMM/pn", "10 ks", "source/direct"),
    ],
)
def test_band_or_instrument_in_name_is_not_unit(text):
    assert analyse({f"n ({text})": [5]}, "n", 2)["net"].tolist() == [3]


@pytest.fixture
def spectrum(tmp_path):
    columns = [
        fits.Column("COUNTS", "J", array=[0, 3]),
        fits.Column("BANDS", "2J", array=[[1, 9], [2, 8]]),
    ]
    table = fits.BinTableHDU.from_columns(columns)
    table.header["EXPOSURE"] = (2000.0, "[s] live time")
    table.header["OBJECT"] = "M31"
    primary = fits.PrimaryHDU()
    primary.header["BKG"] = 1.5
    fits.HDUList([primary, table]).writeto(tmp_path / "spectrum.pha")
    return tmp_path / "spectrum.pha"


def test_header_keyword_supplies_number_and_unit(spectrum):
    result = analyse(spectrum, "counts", "bkg", exposure="EXPOSURE")
    assert result["rate_upper_limit"][1] == pytest.approx(0.00563359, abs=5e-9)
    assert result.unit("rate") == "count s-1"
    assert "the exposure (2000 s)" in " ".join(result.notes)
    with pytest.raises(ValueError, match=r"keyword OBJECT of .* is 'M31'"):
        analyse(spectrum, "counts", "OBJECT")


def test_vector_index_selects_element(spectrum):
    assert analyse(spectrum, "bands", 1, vector_index=1)["net"].tolist() == [8, 7]


def test_column_takes_precedence_over_keyword():
    table = QTable({"n": [6], "exposure": [2]}, meta={"EXPOSURE": 3})
    assert analyse(table, "n", 0, exposure="EXPOSURE")["rate"].tolist() == [3]


@pytest.mark.parametrize("error", ["20%", "db", 20 * units.percent])
def test_background_error_in_percent_is_relative(error):
    data = {"n": [9, 9], "b": [5, 10], "db (%)": [20, 20], "absolute": [1, 2]}
    result = analyse(data, "n", "b", background_error=error)
    expected = analyse(data, "n", "b", background_error="absolute")
    np.testing.assert_allclose(result["upper_limit"], expected["upper_limit"], rtol=1e-9)
    assert "relative" in " ".join(result.notes)


def test_efficiency_error_in_percent_needs_efficiency_in_percent():
    limits = [
        analyse({"n": [3]}, "n", 1, efficiency=value, efficiency_error=error)["upper_limit"][0]
        for value, error in (("85%", "5%"), (0.85, 0.05))
    ]
    assert limits[0] == limits[1]
    with pytest.raises(ValueError, match="absolute or relative"):
        analyse({"n": [3]}, "n", 1, efficiency=0.85, efficiency_error="5%")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"row 2, column 'db'.*error_model='gaussian'"),
        ({"error_model": "gaussian"}, r"row 2, column 'db'.*detect_method=NAME"),
        ({"method": "kbn"}, "column 'db'.*background_error must be"),
        ({"error_model": "normal"}, "no error model 'normal'"),
        ({"background": None, "n_off": 5, "ratio": 1}, "no effect without background"),
    ],
)
def test_unsupported_background_error_raises(options, message):
    data = {"n": [1, 1], "b": [1, 0], "db": [0.2, 0.2]}
    with pytest.raises(ValueError, match=message):
        analyse(data, "n", **{"background": "b", "background_error": "db", **options})
