"""FITS and VOTable output."""

import numpy as np
import pyarrow as pa
import pytest
from astropy.io import fits
from astropy.table import Table

from countlimits.catalogue import analyse


@pytest.mark.parametrize("suffix", ["fits", "vot"])
def test_integer_types_round_trip_with_nulls(tmp_path, suffix):
    cells = {"int8": [-1, None, 63], "uint8": [63, None, 255], "uint64": [999999, None, 0]}
    cells["int64"] = [999999, None, -1]
    columns = {kind: pa.array(values, kind) for kind, values in cells.items()}
    columns["long"] = pa.array([2**64 - 1, 1, 2], "uint64")
    analyse(pa.table(columns), "uint8", 1).write(tmp_path / f"out.{suffix}")
    table = Table.read(tmp_path / f"out.{suffix}")
    assert {kind: table[kind].tolist() for kind in cells} == cells
    assert table["long"][0] == str(2**64 - 1)


@pytest.mark.parametrize("unit", ["mag(AB)", "dex", "dex(cm / s2)", "2.5 m", "hourangle", "km s-1"])
def test_fits_keeps_any_unit(tmp_path, unit):
    data = {"x": [1.5, 2], "gaps": [1, None], "n": [1, 2]}
    analyse(data, "n", 0, units={"x": unit, "gaps": unit}).write(tmp_path / "out.fits")
    assert fits.getdata(tmp_path / "out.fits").columns.units[:3] == [unit, unit, ""]


def test_fits_stores_text_vectors(tmp_path):
    analyse({"x": np.array([["a", "b"]]), "n": [1]}, "n", 0).write(tmp_path / "out.fits")
    assert fits.getdata(tmp_path / "out.fits")["x"].tolist() == [["a", "b"]]


def test_fits_notes_spell_greek_letters_and_keep_words_whole(tmp_path):
    analyse({"n": [1]}, "n", 1, limit="5sigma").write(tmp_path / "out.fits")
    comments = " ".join(fits.getheader(tmp_path / "out.fits", 1)["COMMENT"])
    assert "5{sigma} ({alpha} = 2.87e-07) one-sided, by the same method." in comments


def test_fits_stores_keywords_that_are_not_scalars(tmp_path):
    meta = {"BANDS": [1, 2], "MODEL": {"a": "β"}, "HISTORY": ["first", "second"]}
    analyse(Table({"n": [1]}, meta=meta), "n", 1).write(tmp_path / "out.fits")
    header = fits.getheader(tmp_path / "out.fits", 1)
    assert (header["BANDS"], header["MODEL"]) == ("[1, 2]", '{"a": "{beta}"}')
    assert list(header["HISTORY"]) == meta["HISTORY"]


@pytest.mark.parametrize("suffix", ["fits", "vot"])
def test_variable_length_cells_stay_numeric(tmp_path, suffix):
    cells = [[1.5], [2.5, 3.5]]
    analyse(pa.table({"n": [1, 2], "x": cells}), "n", 1).write(tmp_path / f"out.{suffix}")
    assert [cell.tolist() for cell in Table.read(tmp_path / f"out.{suffix}")["x"]] == cells


def test_null_vector_cell_is_masked():
    vectors = pa.array([[1, 2], None, [5, 6]], pa.list_(pa.int32(), 2))
    table = analyse(pa.table({"n": [1, 2, 3], "x": vectors})[1:], "n", 1).to_astropy()
    assert table["x"].tolist() == [[None, None], [5, 6]]


def test_fits_round_trip_keeps_keywords_and_cell_shape(tmp_path):
    cells = np.arange(12.0).reshape(2, 2, 3)
    keywords = {"TEMP1": 3.5, "THETA1": 2.0, "MJDREF": 50814.0}
    Table({"n": [1, 2], "image": cells}, meta=keywords).write(tmp_path / "in.fits")
    analyse(tmp_path / "in.fits", "n", 1).write(tmp_path / "out.fits")
    table = Table.read(tmp_path / "out.fits")
    assert {name: table.meta[name] for name in keywords} == keywords
    np.testing.assert_equal(np.asarray(table["image"]), cells)
