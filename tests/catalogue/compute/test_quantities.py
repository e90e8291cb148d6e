"""The conversion of counts to corrected counts, rates and fluxes."""

import numpy as np
import pytest
from astropy import units

from countlimits.catalogue import analyse

DATA = {"n": [25, 8, 0], "b": [2.5, 9.8, 1.0], "off": [10, 50, 4], "t": [1e4, 2e4, 5e3]}
IN_COUNTS = ("net", "lower", "upper", "upper_limit")


@pytest.mark.parametrize(
    ("options", "name", "unit", "factor"),
    [
        ({"psf_fraction": 0.8}, "corrected", "count", 1.25),
        ({"psf_fraction": "80%"}, "corrected", "count", 1.25),
        ({"exposure": "t"}, "rate", "", [1e-4, 5e-5, 2e-4]),
        ({"exposure": "t", "per": 1e5}, "rate", "", [10, 5, 20]),
        ({"exposure": 4, "exposure_unit": "years", "per": 100}, "rate", "0.01 count yr-1", 25),
        ({"psf_fraction": 80 * units.percent}, "corrected", "count", 1.25),
        ({"flux_factor": 1 * units.mBq, "flux_unit": "Bq"}, "flux", "Bq", 1e-3),
        ({"exposure": 4, "exposure_unit": "ks", "psf_fraction": 0.5}, "rate", "count ks-1", 0.5),
        ({"exposure": 2, "exposure_unit": "cm2 s"}, "rate", "count/(cm2 s)", 0.5),
        ({"flux_factor": 3, "flux_unit": "Bq"}, "flux", "Bq", 3),
        ({"exposure": 2 * units.ks, "flux_factor": 4e-9, "flux_unit": "W"}, "flux", "W", 2e-12),
    ],
)
def test_conversions_scale_all_four_results(options, name, unit, factor):
    result, plain = analyse(DATA, "n", "b", **options), analyse(DATA, "n", "b")
    for base in IN_COUNTS:
        scaled = name if base == "net" else f"{name}_{base}"
        np.testing.assert_allclose(result[scaled], plain[base] * factor, rtol=1e-15)
        np.testing.assert_equal(result[base], plain[base])
        assert result.unit(scaled) == unit


@pytest.mark.parametrize(
    ("unit", "seconds"),
    [("wk", 604800), ("a", 31557600), ("1000 s", 1e3), ("Msec", 1e6), ("us", 1e-6), ("cm2 s", 1)],
)
def test_flux_is_per_second_for_any_exposure_unit(unit, seconds):
    result = analyse(
        {"n": [6]}, "n", 0, exposure=2, exposure_unit=unit, flux_factor=1, flux_unit="W"
    )
    assert result["flux"][0] == pytest.approx(3 / seconds, rel=1e-14, abs=0)


@pytest.mark.parametrize("unit", ["1e-11 erg/(cm2 ct)", "1e-11 erg/cm2", "1e-14 W/m2"])
def test_flux_factor_unit_is_converted(unit):
    options = {"exposure": 2 * units.ks, "flux_factor": "f", "flux_unit": "erg cm-2 s-1"}
    for data in ({"f": [2] * units.Unit(unit)}, {f"f [{unit}]".replace("(cm2 ct)", "cm2/ct"): [2]}):
        result = analyse({"n": [6], **data}, "n", 0, **options)
        assert result["flux"][0] == pytest.approx(6e-14, rel=1e-14, abs=0)


def test_correction_multiplies_rate():
    data = {"n": [3, 0], "b": [1.5, 0.8], "c": [1.5, 2.0]}
    result = analyse(data, "n", "b", correction="c", exposure=2000)
    np.testing.assert_allclose(result["rate_upper_limit"], [0.00845039, 0.00660773], rtol=1e-6)
    assert analyse(data, "n", "b", correction="c")["corrected"].tolist() == [2.25, -1.6]


def test_off_psf_fraction_recovers_source_counts():
    # A source of 1000 counts puts 800 on a background of 50, and 100 on one of 200.
    data = {"on": [850], "off": [300], "g": [0.1]}
    result = analyse(data, "on", n_off="off", ratio=0.25, psf_fraction=0.8, off_psf_fraction="g")
    assert result["corrected"][0] == pytest.approx(1000)
    assert result["corrected_upper_limit"][0] == pytest.approx(result["upper_limit"][0] / 0.775)
    with pytest.raises(ValueError, match=r"row 1, column 'g'.*less than psf_fraction / ratio"):
        analyse(data, "on", n_off="off", ratio=8, psf_fraction=0.8, off_psf_fraction="g")


@pytest.mark.parametrize("unit", ["fb-1", "fb^-1", "/fb", "1/fb", "fb^{-1}"])
def test_inverse_barn_exposure_gives_cross_section(unit):
    result = analyse({"n": [6]}, "n", 0, exposure=3, exposure_unit=unit)
    assert (result["rate"][0], result.unit("rate")) == (2, "fb")
