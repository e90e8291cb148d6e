"""The conversions and the preview of a `Catalogue`."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from countlimits.catalogue import analyse

EXAMPLE = Path(__file__).parents[2] / "examples" / "xray.csv"
FLUXES = {
    "exposure": "exposure",
    "exposure_unit": "s",
    "flux_factor": 1.2e-11,
    "flux_unit": "erg cm-2 s-1",
}


@pytest.fixture(scope="module")
def result():
    return analyse(EXAMPLE, "counts", "bkg", **FLUXES)


def test_polars_imports_arrow_stream(result):
    assert pl.DataFrame(result)["detected"].null_count() == 1


def test_large_catalogue_is_previewed_and_stored_but_not_printed(tmp_path):
    counts = np.arange(700_000) % 50
    result = analyse({"n": counts}, "n", 2, exposure=10)
    assert repr(result).startswith("<Catalogue of 700,000 rows: ")
    assert "first 20" in str(result)
    assert result._repr_html_().count("<tr") < 25
    with pytest.raises(ValueError, match="at most"):
        result.to_latex()
    result.write(tmp_path / "out.csv", columns=["net"])
    np.testing.assert_equal(pl.read_csv(tmp_path / "out.csv")["net"].to_numpy(), counts - 2)
