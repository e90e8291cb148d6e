"""FITS tables are read as the standard defines them, and damaged ones are refused."""

import io
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from astropy.io import fits, votable
from astropy.table import MaskedColumn, Table

from countlimits.catalogue import analyse
from countlimits.catalogue.read import read_source


def make_fits(*columns, checksum=False, primary=(), **keywords):
    """Return a file with these stored values, and keywords that astropy has not interpreted."""
    hdu = fits.BinTableHDU.from_columns(columns)
    placeholders = {f"X{key[1:]}": value for key, value in keywords.items() if key[0] == "T"}
    hdu.header.update(placeholders | {k: v for k, v in keywords.items() if k[0] != "T"})
    stream = io.BytesIO()
    hdus = fits.HDUList([fits.PrimaryHDU(header=fits.Header(primary)), hdu])
    hdus.writeto(stream, checksum=checksum)
    content = stream.getvalue()
    for key in placeholders:
        content = content.replace(f"{key:8}=".encode(), f"T{key[1:]:7}=".encode())
    return content


@pytest.mark.parametrize(
    ("form", "stored", "keywords", "expected"),
    [
        ("I", [-32765, 32767, -1], {"TZERO1": 32768, "TNULL1": 32767}, [3, None, 32767]),
        ("I", [-32768, -32767], {"TZERO1": 32768, "TNULL1": -32768}, [None, 1]),
        ("I", [32767, -32767], {"TZERO1": 32768, "TNULL1": 65535}, [None, 1]),
        ("J", [0, -(2**31)], {"TZERO1": 2**31, "TNULL1": 0}, [None, 0]),
        ("K", [-1, 4 - 2**63], {"TZERO1": 2**63, "TNULL1": -1}, [None, 4]),
        ("B", [255, 130], {"TZERO1": -128, "TNULL1": 255}, [None, 2]),
        ("I", [10, 5], {"TSCAL1": 2, "TNULL1": 10}, [None, 10]),
        ("I", [-32762, 7], {"TSCAL1": 0.5, "TZERO1": 32768, "TNULL1": 7}, [16387, None]),
        ("E", [999, 2], {"TNULL1": 999}, [None, 2]),
        ("2I", [[1, 9], [9, 2]], {"TSCAL1": 3, "TNULL1": 9}, [[3, None], [None, 6]]),
        ("PJ()", [[1, 9], [2]], {"TNULL1": 9}, [[1, None], [2]]),
    ],
)
def test_null_applies_to_stored_value(tmp_path, form, stored, keywords, expected):
    path = tmp_path / "in.fits"
    path.write_bytes(make_fits(fits.Column("n", form, unit="count", array=stored), **keywords))
    table = read_source(path, ["n"]).table
    assert table["n"].to_pylist() == expected
    assert table.field("n").metadata == {b"unit": b"ct"}


@pytest.mark.parametrize("dtype", ["u2", "u4", "u8"])
def test_masked_unsigned_column_written_by_astropy(tmp_path, dtype):
    Table({"n": MaskedColumn([3, 1], mask=[0, 1], dtype=dtype)}).write(tmp_path / "in.fits")
    assert read_source(tmp_path / "in.fits", ["n"]).table["n"].to_pylist() == [3, None]


@pytest.mark.parametrize("keyword", ["TZERO1", "TSCAL1"])
def test_invalid_scaling_raises(analyse_content, keyword):
    content = make_fits(fits.Column("counts", "I", array=[3]), **{keyword: "two"})
    with pytest.raises(ValueError, match="cannot be read as FITS"):
        analyse_content(content, background=0)


def test_null_logical_is_missing(analyse_content):
    flags = fits.Column("flag", "L", array=[True, True, False])
    content = make_fits(flags, fits.Column("counts", "B", array=[7, 8, 9]))
    result = analyse_content(content.replace(b"T\x08", b"\0\x08"), background=0)
    assert result["flag"].tolist() == [True, None, False]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b"\0\0\0\x32", b"\0\0\1\x32", "DATASUM"), (b"2000.0", b"3000.0", "CHECKSUM")],
)
def test_checksum_mismatch_raises(analyse_content, old, new, message):
    content = make_fits(fits.Column("counts", "J", array=[50]), checksum=True, EXPOSURE=2000.0)
    assert analyse_content(content, background=0)["net"].tolist() == [50]
    with pytest.raises(ValueError, match=f"does not match its {message}"):
        analyse_content(content.replace(old, new), background=0)


def test_blank_checksums_are_ignored(analyse_content):
    content = make_fits(fits.Column("counts", "J", array=[50]), CHECKSUM="0" * 16, DATASUM=" ")
    assert analyse_content(content, background=0)["net"].tolist() == [50]


def test_truncated_data_raises_but_missing_padding_does_not(analyse_content):
    content = make_fits(fits.Column("counts", "I", array=[5, 6, 7]), checksum=True)
    assert analyse_content(content[: 2 * 2880 + 6], background=0)["net"].tolist() == [5, 6, 7]
    with pytest.raises(ValueError, match="truncated"):
        analyse_content(content[: 2 * 2880 + 4], background=0)


def test_image_raises(tmp_path):
    fits.writeto(tmp_path / "in.fits", np.ones((2, 2)))
    with pytest.raises(ValueError, match="a FITS image, not a table"):
        analyse(tmp_path / "in.fits", "counts", 0)


def test_only_column_keywords_are_dropped(tmp_path):
    kept = {"TEMP1": 153.4, "THETA1": 2.5, "TSTART1": 0, "TG_M1": 1}
    dropped = {"TLMIN1": 0, "TCRVL1": 2.0, "TCTYP1": "RA---TAN", "TPC1_1": 1.0}
    path = tmp_path / "in.fits"
    path.write_bytes(make_fits(fits.Column("n", "J", array=[1]), **kept, **dropped))
    assert read_source(path, ["n"]).keywords == kept


def test_keywords_have_units_and_fall_back_on_primary_header(tmp_path):
    path = tmp_path / "in.fits"
    primary = [("EXPOSURE", 1.0), ("ELAPSED", 3.5, "[ks] elapsed time")]
    column = fits.Column("n", "J", array=[1])
    path.write_bytes(make_fits(column, primary=primary, EXPOSURE=2000.0, HDUCLASS="OGIP"))
    source = read_source(path, ["n"])
    assert source.get_keyword("exposure") == (2000.0, "s")
    assert source.get_keyword("ELAPSED") == (3.5, "ks")
    assert source.get_keyword("ONTIME") is None


def test_multidimensional_cells_keep_their_shape(analyse_content):
    cells = np.arange(12).reshape(2, 2, 3)
    content = make_fits(
        fits.Column("counts", "6J", dim="(3,2)", array=cells), fits.Column("n", "J", array=[1, 2])
    )
    assert analyse_content(content, n_obs="n", background=0)["counts"].tolist() == cells.tolist()
    assert analyse_content(content, background=0, vector_index=4)["net"].tolist() == [4, 10]


@pytest.mark.parametrize("form", ["2J", "PJ()"])
def test_vector_index_selects_element_of_each_analysed_column(analyse_content, form):
    content = make_fits(
        fits.Column("counts", form, array=[[3, 30], [5, 50]]),
        fits.Column("bkg", "2D", array=[[0.5, 2], [1.5, 4]]),
    )
    assert analyse_content(content, vector_index=0)["net"].tolist() == [2.5, 3.5]
    assert analyse_content(content, vector_index=1)["counts"].tolist() == [30, 50]
    with pytest.raises(ValueError, match="Choose one with vector_index=NUMBER"):
        analyse_content(content)
    with pytest.raises(ValueError, match="vector_index=2"):
        analyse_content(content, vector_index=2)
    with pytest.raises(ValueError, match="vector_index must be an integer from 0"):
        analyse_content(content, vector_index=-1)


def test_hdu_is_selected_by_columns_or_option(tmp_path):
    def make_hdu(name, **columns):
        return fits.BinTableHDU(Table(columns), name=name)

    hdus = [fits.PrimaryHDU(), make_hdu("GTI", start=[0]), make_hdu("SOFT", counts=[4])]
    fits.HDUList(hdus).writeto(tmp_path / "one.fits")
    assert analyse(tmp_path / "one.fits", "counts", 0)["net"].tolist() == [4]
    fits.HDUList([*hdus, make_hdu("HARD", counts=[9])]).writeto(tmp_path / "two.fits")
    with pytest.raises(ValueError, match="2 SOFT, 3 HARD"):
        analyse(tmp_path / "two.fits", "counts", 0)
    for hdu in (3, "3", "hard"):
        assert analyse(tmp_path / "two.fits", "counts", 0, hdu=hdu)["net"].tolist() == [9]


def test_blank_or_null_cell_of_a_fits_ascii_table_is_missing(tmp_path):
    columns = [
        fits.Column("n", "I5", null="NULL", array=[77777, 66666, 0, 3]),
        fits.Column("b", "F7.1", array=[1, 1, 1, 88888]),
    ]
    fits.TableHDU.from_columns(columns).writeto(path := tmp_path / "in.fits")
    path.write_bytes(path.read_bytes().replace(b"77777", b" " * 5).replace(b"88888.0", b" " * 7))
    path.write_bytes(path.read_bytes().replace(b"66666", b"NULL "))
    np.testing.assert_equal(analyse(path, "n", "b")["net"], [np.nan, np.nan, -1, np.nan])


def test_keywords_are_written_to_output_formats(tmp_path):
    expected = {"MJDREF": 50814.0, "TELESCOP": "CHANDRA"}
    table = Table({"n": [1]}, meta={**expected, "TLMIN1": 0, "comments": ["Mine."]})
    fits.table_to_hdu(table).writeto(tmp_path / "in.fits", checksum=True)
    result = analyse(tmp_path / "in.fits", "n", 0)
    for suffix in ("fits", "ecsv", "parquet", "vot"):
        result.write(tmp_path / f"out.{suffix}")
    for meta in (
        result.to_astropy().meta,
        Table.read(tmp_path / "out.fits").meta,
        Table.read(tmp_path / "out.ecsv").meta,
        json.loads(pq.read_schema(tmp_path / "out.parquet").metadata[b"meta"]),
    ):
        assert {key: meta[key] for key in meta if key.isupper()} == expected
        assert meta["comments"][0] == "Mine."
    infos = votable.parse(tmp_path / "out.vot").resources[0].infos
    assert {info.name: info.value for info in infos} == {k: str(v) for k, v in expected.items()}


def test_keyword_with_no_value_is_written_with_none(tmp_path):
    hdu = fits.table_to_hdu(Table({"n": [1]}))
    hdu.header["OBSERVER"] = None
    hdu.writeto(tmp_path / "in.fits")
    result = analyse(tmp_path / "in.fits", "n", 0)
    for suffix in ("fits", "ecsv", "parquet", "vot"):
        result.write(tmp_path / f"out.{suffix}")
    assert fits.getheader(tmp_path / "out.fits", 1)["OBSERVER"] is None
    assert Table.read(tmp_path / "out.ecsv").meta["OBSERVER"] is None
    assert pq.read_schema(tmp_path / "out.parquet").metadata[b"meta"] == b'{"OBSERVER": null}'
    (info,) = votable.parse(tmp_path / "out.vot").resources[0].infos
    assert (info.name, info.value) == ("OBSERVER", "")


@pytest.mark.parametrize("hdu_type", [fits.BinTableHDU, fits.TableHDU])
def test_non_utf8_strings_need_encoding_option(tmp_path, hdu_type):
    columns = [fits.Column("who", "6A", array=["MQller"]), fits.Column("n", "J", array=[1])]
    hdu_type.from_columns(columns).writeto(path := tmp_path / "in.fits")
    path.write_bytes(path.read_bytes().replace(b"MQller", b"M\xfcller"))
    for data in (path, {"who": np.array([b"M\xfcller"]), "n": [1]}):
        with pytest.raises(ValueError, match=r"'who' is not UTF-8.*xfcller.*encoding='latin-1'"):
            analyse(data, "n", 0)
        with pytest.raises(ValueError, match="no text encoding called 'latin-99'"):
            analyse(data, "n", 0, encoding="latin-99")
        assert analyse(data, "n", 0, encoding="latin-1")["who"].tolist() == ["Müller"]
