"""Printed tables: their columns, rounding, captions and notes."""

import re
from pathlib import Path

import numpy as np
import pytest

from countlimits.catalogue import analyse
from countlimits.rendering import DASH, Limit, Math, Measurement, to_plain_text

EXAMPLE = Path(__file__).parents[3] / "examples" / "xray.csv"
FLUXES = {
    "exposure": "exposure",
    "exposure_unit": "s",
    "flux_factor": 1.2e-11,
    "flux_unit": "erg cm-2 s-1",
}
DATA = {"n": [25, 8, 0], "b": [2.5, 9.8, 1.0], "off": [10, 50, 4], "t": [1e4, 2e4, 5e3]}


@pytest.fixture(scope="module")
def result():
    return analyse(EXAMPLE, "counts", "bkg", **FLUXES)


def get_headers(sheet):
    return [column.header for column in sheet.columns]


def test_detection_shows_error_bar_and_other_rows_limit():
    result = analyse({"n": [25, 3, None, 0]}, "n", 9, method="classical", limit="90%")
    sheet = result.sheet()
    assert get_headers(sheet) == ["n", "Significance", "Net counts"]
    first = Measurement(*(result[name][0] for name in ("net", "lower", "upper")))
    assert sheet.columns[-1].cells == [first, DASH, None, DASH]
    assert sum("dash" in str(note) for note in sheet.notes) == 2
    limit = analyse({"n": [0]}, "n", 9, limit="90%").sheet().columns[-1].cells[0]
    assert limit == Limit(pytest.approx(np.log(10)))


def test_limit_rounds_up_and_significance_down():
    result = analyse({"n": [0, 7], "b": [0, 1.62]}, "n", "b", limit="90%")
    assert 2.95 < result["significance"][1] < 3
    assert re.search(r"<2\.4\n.* 2\.9 +<", result.to_text())


def test_every_printed_format_states_all_confidences(result):
    for text in (result.to_latex(), result.to_html(), result.to_markdown(), result.to_text()):
        words = " ".join(text.split())
        assert (words.count("one-sided"), words.count("two-sided")) == (3, 2)
        assert "CLs" in words


def test_notes_state_constant_inputs():
    assert "0.3 counts for every row" in analyse(DATA, "n", 0.3).notes[0]
    measured = analyse(DATA, "n", n_off="off", source_area=1, background_area=8, psf_fraction=0.9)
    assert "ratio of 0.125" in measured.notes[0]
    assert "PSF fraction (0.9)" in measured.notes[4]


def test_columns_are_selected_ordered_and_renamed(result):
    assert get_headers(result.sheet(columns=["Z", "id"])) == [
        *("z", "id", "Significance", "Net counts", "Rate", "Flux")
    ]
    sheet = result.sheet(columns=["id", "flux", "upper_limit"], headers={"FLUX": Math("F_X")})
    assert get_headers(sheet) == ["id", Math("F_X"), "Net counts, upper limit"]
    assert all(isinstance(cell, Limit | None) for cell in sheet.columns[2].cells)
    assert result.to_arrow(["id", "flux"]).column_names == ["id", "flux"]
    assert len(result.sheet(columns=result.columns).columns) == len(result.columns)


def test_input_numbers_print_as_typed_unless_unrounded():
    data = {"ra": [150.123456789012345], "mag": ["21.456"], "n": [3], "b": [1 / 3], "id": ["a"]}
    result = analyse(data, "n", "b")
    assert re.search(r"150\.12345678901235 +21\.456 +3 +0\.3333 ", result.to_text())
    assert re.search(r"150\.123 +21\.5 ", result.to_text(decimals={"ra": 3, "mag": 1}))
    for decimals in ({"id": 1}, {"ra": -1}):
        with pytest.raises(ValueError, match="decimals"):
            result.to_text(decimals=decimals)


def test_factor_in_note_is_power_of_ten(result):
    assert r"1.2\times10^{-11}" in result.to_latex().replace("\\times ", "\\times")


def test_printed_ends_resolve_short_interval():
    text = analyse({"n": [99999]}, "n", 1).to_text(columns=["lower", "upper"])
    assert text.split().count("99681") == text.split().count("100320") == 1  # 99681.8, 100315.2


def test_negative_zero_keeps_sign():
    result = analyse({"degrees": [-0.0, 0.0, 12.0], "n": [1, 1, 1]}, "n", 0)
    assert re.findall(r"(?m)^ *(\S+) +1 ", result.to_text()) == ["-0", "0", "12"]


@pytest.mark.parametrize("background", [0, "b"])
def test_zero_background_prints_every_interval_and_no_significance(background):
    data = {"n": [60, 0, None], "b": [0, 0, None], "e": [100, 20, 5]}
    result = analyse(data, "n", background, exposure="e", errors="95%")
    sheet = result.sheet(columns=["n"])
    assert get_headers(sheet) == ["n", "Net counts", "Rate"]
    assert sheet.columns[-1].cells[1:] == [Measurement(0, 0, pytest.approx(np.log(40) / 20)), None]
    text = " ".join(result.to_text().split())
    assert "exact (Garwood)" in text
    assert not re.search("CLs|ignifican|etect|pper limit|∞", text)
    assert result.summary() == "3 rows: 1 without a result"


def test_zero_background_with_explicit_limit_prints_it_for_empty_rows():
    sheet = analyse({"n": [60, 0]}, "n", 0, limit="90%").sheet()
    assert get_headers(sheet) == ["n", "Net counts"]
    assert isinstance(sheet.columns[1].cells[0], Measurement)
    assert sheet.columns[1].cells[1] == Limit(pytest.approx(np.log(10)))
    assert "limits are 90% one-sided" in to_plain_text(sheet.caption)


def test_one_positive_background_restores_significance():
    sheet = analyse({"n": [3, 3], "b": [0, 1]}, "n", "b").sheet()
    assert "Significance" in get_headers(sheet)


def test_signed_significance_rounds_toward_zero():
    text = analyse({"n": [0], "e": [6.5]}, "n", expected_counts="e").to_text()  # −2.967σ
    assert re.search(r"-2\.9\n", text)


def test_caption_and_notes_describe_only_printed_columns(result):
    sheet = result.sheet(columns=["id", "upper_limit"])
    assert to_plain_text(sheet.caption).startswith("Upper limits on the net counts. Limits are 3σ")
    assert not re.search("Error bars|detection|Flux", " ".join(map(to_plain_text, sheet.notes)))


def test_interval_format_and_result_decimals():
    result = analyse(
        {"n": [18], "pyears": [9000]}, "n", 0, exposure="pyears", per=1e5, errors="95%"
    )
    assert re.search(r"200 \(11[89]–31[67]\)", result.to_text(error_format="interval"))
    assert "200.0 +116.1 -81.5" in result.to_text(decimals={"RATE": 1})
    assert "18.00 +10.45 -7.33" in result.to_text(decimals=2)


def test_author_text_has_mathematics_and_data_text_is_escaped():
    result = analyse({r"\(x\)": [r"\(y\) \bad"], "n": [1]}, "n", 1)
    options = {"caption": r"5% of \(F_X\) \citep{a}", "headers": {"n": r"\(N_1\)"}}
    tex = result.to_latex(**options)
    assert r"5\% of $F_X$ \textbackslash{}citep" in tex
    assert "$N_1$" in tex
    raw = result.to_latex(**options, raw_latex=True)
    assert r"\citep{a}" in raw
    for text in (tex, raw):
        assert not re.search(r"\\bad|\\\([xy]|\$[xy]\$", text)
        assert r"\label{tab:" in text


def test_search_table_shows_background_with_error_and_every_limit():
    data = {"region": ["A", "B"], "n": [41, 1], "b": [44.2, 1.23456], "db": [5.1, 0.41234]}
    result = analyse(data, "n", "b", background_error="db", limit="95%", limit_bands=True)
    text = result.to_text()
    assert re.search(r"A +41 +44\.2 ± 5\.1 +15\.4 +17\.5 \+\S+ -\S+ +0\.39 +0\.68 +-0\.5\n", text)
    # The observed count is the median one, so the two limits are equal.
    assert re.search(r"B +1 +1\.2 ± 0\.4 +(\S+) +\1 \+", text)
    assert "Error" in get_headers(result.sheet(headers={"db": "Error"}))


def test_notes_do_not_call_an_uncertain_efficiency_exact():
    notes = analyse(DATA, "n", "b", exposure="t", efficiency=0.8, efficiency_error=0.1).notes
    assert [note for note in notes if "taken as exact" in note] == [
        "Factors other than the efficiency are taken as exact."
    ]
