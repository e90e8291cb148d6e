"""The examples match their script, and are typeset in every journal's style."""

import runpy
from pathlib import Path

import pytest
import typst

from countlimits.catalogue import analyse
from countlimits.rendering import STYLES
from tests.typesetting import make_document, typeset

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def fluxes():
    options = {"exposure_unit": "s", "flux_factor": 1.2e-11, "flux_unit": "erg cm-2 s-1"}
    return analyse(EXAMPLES / "xray.csv", "counts", "bkg", exposure="exposure", **options)


@pytest.fixture(scope="module")
def search():
    options = {"limit": "95%", "limit_bands": True, "exposure": 139, "exposure_unit": "fb-1"}
    path = EXAMPLES / "regions.csv"
    return analyse(path, "observed", "background", background_error="error", **options)


def test_script_generates_same_columns_and_rows():
    # The counts may differ, since NumPy does not keep a seed's stream between versions.
    generated = runpy.run_path(str(EXAMPLES / "make_xray.py"))["generate_catalogue"]().splitlines()
    committed = (EXAMPLES / "xray.csv").read_text().splitlines()
    assert generated[0] == committed[0]
    assert [(row[:4], row.count(",")) for row in generated] == [
        (row[:4], row.count(",")) for row in committed
    ]


@pytest.mark.parametrize("style", STYLES)
def test_flux_table_compiles_with_all_rows_and_notes(fluxes, tmp_path, style):
    document = fluxes.to_latex(style=style, standalone=True, caption="50% of A_1 & B")
    text = " ".join(typeset(tmp_path, document, style, 2).text.split())
    assert all(name in text for name in fluxes["id"])
    assert "Fluxes are" in text


@pytest.mark.parametrize("style", STYLES)
def test_search_table_compiles_on_one_page(search, tmp_path, style):
    (page,) = typeset(tmp_path, search.to_latex(style=style, standalone=True), style).pages
    assert all(name in page for name in search["region"])
    assert "44.2" in page


def test_macros_print_the_cells_of_the_table(search, tmp_path):
    search.write(tmp_path / "search.sty")
    body = r"below \countlimit{search}{upper_limit}{SR-high} events"
    assert "below 6.7 events" in typeset(tmp_path, make_document(body, packages="search")).text


def test_typst_output_compiles(search, tmp_path):
    search.write(tmp_path / "search.typ")
    assert typst.compile(str(tmp_path / "search.typ")).startswith(b"%PDF")
