"""Files are identified by content, and a file that cannot be read gets its real cause."""

import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import zipfile
from compression import zstd

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import MaskedColumn, Table

from countlimits._io import input_file
from countlimits.catalogue import analyse
from countlimits.catalogue.read import read_source

COLUMNS = {"id": ["007", "1E10", "c"], "counts": [25, None, 0], "bkg": [2.5, 1.0, 0.25]}
NET = [22.5, np.nan, -0.25]
CSV = b"id,counts,bkg\n007,25,2.5\n1E10,,1.0\nc,0,0.25\n"


def write_with_astropy(format):
    counts = MaskedColumn([25, 99, 0], mask=[False, True, False], dtype=">i2", unit="count")
    return lambda path: Table({**COLUMNS, "counts": counts}).write(path, format=format)


def write_with_pandas(orient, **options):
    return lambda path: pd.DataFrame(COLUMNS).to_json(path, orient=orient, **options)


def write_ipc(open_writer):
    def write(path):
        table = pa.table(COLUMNS)
        with open_writer(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=2)

    return write


def compress_zip(content, names=("in", "__MACOSX/._in")):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return stream.getvalue()


WRITERS = {
    "csv": lambda path: path.write_bytes(CSV),
    "fits": write_with_astropy("fits"),
    "votable": write_with_astropy("votable"),
    "ecsv": write_with_astropy("ascii.ecsv"),
    "mrt": write_with_astropy("ascii.mrt"),
    "rdb": write_with_astropy("ascii.rdb"),
    "ipac": write_with_astropy("ascii.ipac"),
    "parquet": lambda path: pq.write_table(pa.table(COLUMNS), path),
    "arrow file": write_ipc(pa.ipc.new_file),
    "arrow stream": write_ipc(pa.ipc.new_stream),
    "json records": write_with_pandas("records", indent=2),
    "json lines": write_with_pandas("records", lines=True),
    "json columns": write_with_pandas("columns"),
    "json table": write_with_pandas("table"),
    "json split": write_with_pandas("split"),
    "excel": lambda path: pd.DataFrame(COLUMNS).to_excel(path, index=False, engine="openpyxl"),
}
COMPRESSORS = [bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress, compress_zip]


@pytest.mark.parametrize("format", WRITERS)
def test_format_and_compression_are_identified_by_content(tmp_path, analyse_content, format):
    WRITERS[format](tmp_path / "original.xlsx")
    content = (tmp_path / "original.xlsx").read_bytes()
    # Each reader gets its content from one decompressor, which the CSV case tests in full.
    for compress in COMPRESSORS if format == "csv" else (bytes, gzip.compress, compress_zip):
        result = analyse_content(compress(content), "in.pi", n_obs="COUNTS")
        assert result["id"].tolist() == COLUMNS["id"]
        np.testing.assert_equal(result["net"], NET)


@pytest.mark.parametrize("format", ["mrt", "ipac", "ecsv"])
def test_line_ends_and_trailing_blank_lines(tmp_path, analyse_content, format):
    WRITERS[format](tmp_path / "original")
    content = (tmp_path / "original").read_bytes() + b"\n \n"
    for line_end in (b"\r\n", b"\r"):
        np.testing.assert_equal(analyse_content(content.replace(b"\n", line_end))["net"], NET)


def test_input_format_overrides_identification(analyse_content):
    content = "#: name: not HEPData\ncounts,bkg\n3,1\n\n5,1\n"
    assert analyse_content(content, input_format="CSV")["net"].tolist() == [2, 4]
    with pytest.raises(ValueError, match=r"no input format 'fit'\. Did you mean fits"):
        analyse_content(content, input_format="fit")


@pytest.mark.parametrize("format", ["fits", "votable", "ecsv", "parquet", "arrow", "excel", "json"])
def test_wrong_input_format_raises(analyse_content, format):
    with pytest.raises(ValueError, match=f"(?i)in.csv cannot be read as (a )?({format}|workbook)"):
        analyse_content(CSV, input_format=format)


@pytest.mark.parametrize("orient", ["split", "columns"])
def test_json_row_labels_are_kept(analyse_content, orient):
    content = pd.DataFrame(COLUMNS, index=list("ABC")).to_json(orient=orient)
    assert analyse_content(content)["index"].tolist() == ["A", "B", "C"]


def test_short_table_between_bars_is_not_ipac(analyse_content):
    assert len(analyse_content("|name|counts|bkg|\n|A|3|1.5|\n|B|0|0.8|\n")) == 2


def test_sextractor_catalogue(analyse_content):
    header = "#   1 NUMBER  Number\n#   2 COUNTS  Counts [count]\n#   3 BKG  Background [count]\n"
    assert analyse_content(header + "  1  3  1.5\n  2  0  0.5\n")["net"].tolist() == [1.5, -0.5]


def test_cds_table_is_read_with_its_readme(tmp_path, analyse_content):
    rule = "-" * 80
    (tmp_path / "ReadMe").write_text(
        f"J/X/1  A survey\n\nFile Summary:\n{rule}\n\n"
        f"Byte-by-byte Description of file: table*\n{rule}\n"
        f"   Bytes Format Units   Label     Explanations\n{rule}\n"
        "   1-  7  A7    ---     Name      Name\n"
        "   8-  9  I2    ct      counts    ?=-1 Counts\n"
        f"  10- 12  F3.1  ct      bkg       Background\n{rule}\n"
    )
    rows = b"NGC 253121.5\nB      -10.5\n"
    for content, name in ((rows, "table1.dat"), (gzip.compress(rows), "table1.dat.gz")):
        np.testing.assert_equal(analyse_content(content, name)["net"], [10.5, np.nan])
    np.testing.assert_equal(analyse_content(CSV, "table1.csv")["net"], NET)
    with pytest.raises(ValueError, match="line 2 has a cell that extends"):
        analyse_content(b"A      121.5\nB       10.55\n", "table1.dat")
    with pytest.raises(ValueError, match="is a CDS ReadMe"):
        analyse(tmp_path / "ReadMe", "counts", 0)


def test_ipac_keywords_and_alignment(analyse_content):
    header = "\\EXPTIME = 2.0\n|name|counts|   bkg|\n|char|   int|double|\n"
    result = analyse_content(header + "    A      3    1.5\n", exposure="EXPTIME")
    assert result["rate"].tolist() == [0.75]
    with pytest.raises(ValueError, match="line 4 has a cell that extends under a"):
        analyse_content(header + "    A1000003    1.5\n")


@pytest.mark.parametrize(("datatype", "cell"), [("int16", "40000"), ("float32", "1e50")])
def test_ecsv_value_out_of_range_raises(analyse_content, datatype, cell):
    header = "# %ECSV 1.0\n# ---\n# datatype:\n# - {name: counts, datatype: int64}\n"
    with pytest.raises(ValueError, match="cannot be read as ecsv"):
        analyse_content(
            f"{header}# - {{name: x, datatype: {datatype}}}\ncounts x\n1 {cell}\n", background=0
        )


def make_votable(field, cells, version="1.4", table=""):
    rows = "".join(f"<TR><TD>1</TD><TD>{cell}</TD></TR>" for cell in cells)
    return (
        f'<?xml version="1.0"?>\n<VOTABLE version="{version}"><RESOURCE>'
        '<PARAM name="origin" datatype="char" value="no arraysize"/>'
        f'<PARAM name="time" datatype="double" unit="ks" value="2"/><TABLE {table}>\n'
        f'<FIELD name="bkg" datatype="int"/><FIELD name="counts" {field}/>'
        f"<DATA><TABLEDATA>{rows}</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"
    )


@pytest.mark.parametrize(
    ("field", "cell", "message"),
    [
        ('datatype="short"', "40000", "'40000' is out of range"),
        ('datatype="unsignedByte"', "-1", "'-1' is out of range"),
        ('datatype="int"', "1.5", "invalid literal"),
        ('datatype="double"', "1,5", "Invalid literal for float '1,5'"),
    ],
)
def test_votable_cell_that_would_be_changed_raises(analyse_content, field, cell, message):
    with pytest.raises(ValueError, match=f"row 301, column 'counts': .*{message}"):
        analyse_content(make_votable(field, ["1"] * 300 + [cell]))


@pytest.mark.parametrize("size", ["", 'arraysize="2"', "arraysize='2*'"])
def test_votable_string_is_never_truncated(analyse_content, size):
    result = analyse_content(make_votable(f'datatype="char" {size}', ["12345"]))
    assert result["net"].tolist() == [12344]


def test_votable_with_missing_rows_raises(analyse_content):
    with pytest.raises(ValueError, match="nrows=3, but table contains 1"):
        analyse_content(make_votable('datatype="int"', [1], table='nrows="3"'))


@pytest.mark.parametrize(
    ("datatype", "cell", "version"),
    [("int", "", "1.1"), ("int", "", "1.4"), ("float", "null", "1.4")],
)
def test_votable_null_is_missing(analyse_content, datatype, cell, version):
    content = make_votable(f'datatype="{datatype}"', [cell, 5], version)
    result = analyse_content(content, exposure="time")
    np.testing.assert_equal(result["rate"], [np.nan, 2])
    assert result.unit("rate") == "count ks-1"


@pytest.mark.parametrize("is_directory", [False, True])
def test_parquet_checksum_mismatch_raises(tmp_path, is_directory):
    path = tmp_path / "in.parquet"
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(pa.table({"counts": [50]}), path, write_page_checksum=True, **options)
    path.write_bytes(
        path.read_bytes().replace((50).to_bytes(8, "little"), (306).to_bytes(8, "little"))
    )
    with pytest.raises(ValueError, match="checksum"):
        analyse(tmp_path if is_directory else path, "counts", 0)


def test_parquet_directory_keeps_partitions_and_every_column(tmp_path):
    for year, columns in ((2020, {"counts": [3]}), (2021, {"counts": [5], "flag": ["x"]})):
        (tmp_path / f"year={year}").mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"year={year}" / "part.parquet")
    expected = {"counts": [3, 5], "year": [2020, 2021], "flag": [None, "x"]}
    assert read_source(tmp_path, ["counts"]).table.to_pydict() == expected


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"\x89HDF\r\n\x1a\n", "in.csv", "is an HDF5 file"),
        (b"dependent_variables:\n- header: {name: counts}\n", "in.yaml", "is HEPData's YAML"),
        (b"root\0\0\0", "in.dat", "is a ROOT file"),
        (b"<!DOCTYPE html><html>", "in.fits", "is a web page"),
        (b"<?xml version='1.0'?><a/>", "in.xml", "is XML, but not a VOTable"),
        (b"\x02\x03\xfa" * 9, "in.bin", "neither UTF-8 text nor"),
        (b"\x02\x03\xfa" * 9, "in.parquet", "cannot be read as Parquet"),
        (gzip.compress(CSV)[:-9], "in.csv.gz", "cannot be read: Compressed file ended"),
        (compress_zip(CSV, ["a.csv", "b.csv"]), "in.zip", r"2 files \(a.csv, b.csv\)"),
        (b'[{"counts": 1},\n{"counts": }]', "in.json", "as JSON: Expecting value on line 2"),
        (b'{"a": [{"counts": 1}], "b": [{"counts": 2}]}', "in.json", "no single list of records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_error_names_the_cause(analyse_content, content, name, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        analyse_content(content, name)


def test_missing_file_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        analyse(tmp_path / "in.fits", "counts", 0)


def test_size_limit_applies_after_decompression(analyse_content, monkeypatch):
    monkeypatch.setattr(input_file, "MAX_WHOLE_TEXT_SIZE", 100)
    with pytest.raises(ValueError, match="Save it as CSV or Parquet"):
        analyse_content(gzip.compress(b'{"counts": 1}\n' * 99))


def test_pipe_is_read():
    read_end, write_end = os.pipe()
    with os.fdopen(write_end, "wb") as stream:
        stream.write(CSV)
    with os.fdopen(read_end):
        np.testing.assert_equal(analyse(f"/dev/fd/{read_end}", "counts", "bkg")["net"], NET)


def test_csv_imports_neither_astropy_nor_pandas(tmp_path):
    (tmp_path / "in.csv").write_bytes(CSV + b"# a comment\nTotal,25,3.75\n")
    code = (
        "import sys; from countlimits.catalogue import analyse;"
        "analyse(sys.argv[1], 'counts', 'bkg').to_text();"
        "print({'astropy', 'pandas', 'clevercsv'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "in.csv"], text=True)
    assert output.strip() == "set()"


def test_csv_parser_is_given_memory_that_arrow_owns(analyse_content, monkeypatch):
    # Releasing Python's memory on one of Arrow's threads can deadlock interpreter shutdown.
    allocated, parsed = [], []
    allocate_buffer, read_csv = pa.allocate_buffer, pa.csv.read_csv

    def record_allocation(size):
        allocated.append(allocate_buffer(size))
        return allocated[-1]

    def record_input(data, *options):
        parsed.append(data.address)
        return read_csv(data, *options)

    monkeypatch.setattr(pa, "allocate_buffer", record_allocation)
    monkeypatch.setattr(pa.csv, "read_csv", record_input)
    analyse_content(CSV)
    assert parsed == [allocated[0].address]
