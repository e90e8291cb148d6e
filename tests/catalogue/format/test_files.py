"""The data formats, and the protection of existing files."""

import csv
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import Table

from countlimits.catalogue import analyse
from tests.rendering.test_hepdata import validate_submission

EXAMPLE = Path(__file__).parents[3] / "examples" / "xray.csv"
FLUXES = {
    "exposure": "exposure",
    "exposure_unit": "s",
    "flux_factor": 1.2e-11,
    "flux_unit": "erg cm-2 s-1",
}


@pytest.fixture(scope="module")
def result():
    return analyse(EXAMPLE, "counts", "bkg", **FLUXES)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "ecsv", "fits", "vot"])
def test_data_formats_round_trip_values_and_nulls(result, tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    result.write(path)
    again = analyse(path, "counts", "bkg", prefix="again_", **FLUXES)
    assert again["id"].tolist() == result["id"].tolist()
    for name in ("significance", "upper", "flux_upper_limit"):
        np.testing.assert_equal(again[name], result[name])
        np.testing.assert_equal(again[f"again_{name}"], result[name])
    assert again.to_arrow()["detected"][16].as_py() in (None, "")
    if suffix != "csv":
        assert again.to_astropy()["flux"].unit == "erg cm-2 s-1"


def test_data_formats_store_notes(result, tmp_path):
    result.write(tmp_path / "out.parquet")
    assert b"one-sided" in pq.read_schema(tmp_path / "out.parquet").metadata[b"notes"]
    result.write(tmp_path / "out.fits")
    assert "CLs" in "".join(Table.read(tmp_path / "out.fits").meta["comments"])


def round_trip_csv(tmp_path, cell):
    """A cell and a header, as they come back from a CSV file."""
    analyse({cell: [cell], "n": [1]}, "n", 0).write(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        return [row[0] for row in csv.reader(file)]


@pytest.mark.parametrize(
    "cell", ["=1+1", "+A1", "-E1", "@SUM(A1)", "-1+1", "-2+3+f(1)", "\t=1", " =1", "-\nA1", "-1-1"]
)
def test_csv_escapes_formulas(tmp_path, cell):
    assert round_trip_csv(tmp_path, cell) == [f"'{cell}"] * 2


@pytest.mark.parametrize(
    "cell",
    ["007", "1E10", "-1.5e-3", "+12", "-12:30:00", "+02:30:00.5", "-12 30 00", "-12d30m00s", "-"],
)
def test_csv_keeps_numbers_and_coordinates_as_typed(tmp_path, cell):
    assert round_trip_csv(tmp_path, cell) == [cell] * 2


def test_input_is_never_overwritten(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("n\n1\n")
    (tmp_path / "soft.csv").symlink_to(path)
    (tmp_path / "hard.csv").hardlink_to(path)
    for name in ("in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(ValueError, match="never overwritten"):
            analyse(path, "n", 0).write(tmp_path / name)
    assert path.read_text() == "n\n1\n"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.csv", {"style": "aa"}, "style applies to printed tables"),
        ("out.tex", {"columns": ["nope"]}, "no column 'nope'"),
        ("out.doc", {}, "Can't tell the format"),
        ("out.fits", {}, "only ASCII.*Müller"),
    ],
)
def test_failed_write_keeps_existing_file(tmp_path, name, options, message):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(ValueError, match=message):
        analyse({"name": ["Müller"], "n": [1]}, "n", 0).write(tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_mrt_has_default_title(tmp_path):
    analyse({"n": [1]}, "n", 1).write(tmp_path / "out.mrt")
    assert "\nTable: Net counts" in (tmp_path / "out.mrt").read_text()


def test_csv_and_text_format_times_and_durations(tmp_path):
    columns = {
        "n": [1],
        "at": pa.array([0], pa.timestamp("us")),
        "live": pa.array([90_000], pa.duration("ms")),
    }
    result = analyse(pa.table(columns), "n", 1)
    result.write(tmp_path / "out.csv")
    assert ',"0:01:30",' in (tmp_path / "out.csv").read_text()
    assert "1970-01-01 00:00:00  0:01:30" in result.to_text()


def test_template_is_never_overwritten(tmp_path):
    (path := tmp_path / "own.tex").write_text("template")
    with pytest.raises(ValueError, match="is the template"):
        analyse({"n": [1]}, "n", 1).write(path, template=path)
    assert path.read_text() == "template"


def test_mrt_rounds_results_outward_and_keeps_inputs(result, tmp_path):
    result.write(tmp_path / "out.mrt")
    table = Table.read(tmp_path / "out.mrt", format="ascii.mrt")
    np.testing.assert_equal(table["bkg"].filled(np.nan).data, result["bkg"])
    change = table["flux_upper_limit"].filled(np.nan).data / result["flux_upper_limit"] - 1
    assert 0 < np.nanmin(change) < np.nanmax(change) < 1e-3


def test_excel_keeps_numbers_and_text_apart(tmp_path):
    result = analyse({"id": ["007", "=1+1"], "n": [3, 0]}, "n", 1.5)
    result.write(tmp_path / "out.xlsx", headers={"ID": "Source"})
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").worksheets[0].iter_rows())
    assert rows[0][0].value == "Source"
    assert [(row[0].value, row[0].data_type) for row in rows[1:3]] == [("007", "s"), ("=1+1", "s")]
    assert rows[1][-1].value == pytest.approx(11.267185, abs=5e-7)


def test_hepdata_submission_is_valid(tmp_path):
    regions = EXAMPLE.with_name("regions.csv")
    result = analyse(regions, "observed", "background", background_error="error", limit_bands=True)
    result.write(tmp_path / "submission", format="hepdata")
    assert (
        "expected upper limits" in validate_submission(tmp_path / "submission")[-1]["description"]
    )
