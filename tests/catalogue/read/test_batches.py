"""Reading in batches gives the results and the errors of reading the whole file."""

import io
import random
import re

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from countlimits._io import input_file
from countlimits._io.text import delimited
from countlimits.catalogue import analyse, analyse_to_file
from countlimits.catalogue.read import dispatch, read_batches

ROW_COUNT = 150
CASE_COUNT = 13


def get_outcome(path, format, *, in_batches):
    """Return the output of a file's analysis, or its error without the count of bad cells."""
    stream = io.BytesIO()
    try:
        if in_batches:
            analyse_to_file(path, stream, "counts", "bkg", format=format)
        else:
            analyse(path, "counts", "bkg").write(stream, format=format)
    except ValueError as error:
        return re.sub(" The column has .* such cells.", "", str(error))
    if format == "csv":
        return stream.getvalue()
    return pq.read_table(pa.BufferReader(input_file.copy_to_arrow_buffer(stream.getvalue())))


def make_random_file(rng, case_index):
    """Return a regular table with one unusual row, after the rows that decide nothing."""
    delimiter = rng.choice(",;\t")
    background, other = (
        rng.choice(["2", "0.5", "1.250"]),
        rng.choice(["7", "1.50", '"1,250"', "2.125"]),
    )
    rows = [[f"source{n}", "3", background, other, ""] for n in range(ROW_COUNT)]
    position = rng.randrange(ROW_COUNT - 40, ROW_COUNT + 1)
    unusual_rows = [
        ["x", "3", '"0,5"', other, ""],
        ["x", "3", "0.25", other, ""],
        ["x", "NA", background, "NA", ""],
        ["x", "3", background, rng.choice(["007", "1.5", "-0", "text"]), ""],
        ["x", "3", background, other, "unnamed"],
        ['"' + "line\n" * 300 + '"', "3", background, other, ""],
        ['"open', "3", background, other, ""],
        ["x", rng.choice(["-1", "abc"]), background, other, ""],
        ["x", "3"],
        ["# comment"],
        ["Total", str(3 * position), background, "", ""],
        ["", str(3 * position), background, "", ""],
        ["Source: a registry", "", "", "", ""],
    ]
    assert len(unusual_rows) == CASE_COUNT
    rows.insert(position, unusual_rows[case_index])
    rows += rng.choice([[], [], [["Notes", "", "", "", ""]] * 200])
    line_end = rng.choice(["\n", "\r\n"])
    return line_end.join(map(delimiter.join, [["name", "counts", "bkg", "z", ""], *rows]))


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_text_batches_equal_whole_file(tmp_path, monkeypatch, format):
    rng, path = random.Random(format), tmp_path / "in.csv"
    outcome_types = set()
    for case_index in range(CASE_COUNT):
        path.write_bytes(make_random_file(rng, case_index).encode())
        expected = get_outcome(path, format, in_batches=False)
        with monkeypatch.context() as patch:
            patch.setattr(input_file, "BLOCK_SIZE", rng.randrange(500, 1500))
            patch.setattr(dispatch, "MAX_CACHED_BYTES", rng.choice([0, 10**6]))
            assert get_outcome(path, format, in_batches=True) == expected
        outcome_types.add(type(expected))
    assert len(outcome_types) == 2


def test_arrow_parser_equals_record_parser(tmp_path, monkeypatch):
    rng, path = random.Random(1), tmp_path / "in.csv"
    for case_index in range(CASE_COUNT):
        path.write_bytes(make_random_file(rng, case_index).encode())
        expected = get_outcome(path, "csv", in_batches=False)
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "_parse_with_arrow", lambda *_: None)
            assert get_outcome(path, "csv", in_batches=False) == expected


def test_plain_csv_is_parsed_once(tmp_path, monkeypatch):
    path = tmp_path / "in.csv"
    path.write_text("name,counts,bkg\n" + "source,3,0.5\n" * 1000)
    monkeypatch.setattr(input_file, "BLOCK_SIZE", 500)
    monkeypatch.setattr(dispatch, "MAX_CACHED_BYTES", 0)
    parse, sizes = delimited._parse_with_arrow, []
    monkeypatch.setattr(
        delimited, "_parse_with_arrow", lambda *args: sizes.append(len(args[0])) or parse(*args)
    )
    get_outcome(path, "csv", in_batches=True)
    assert sum(sizes) == 13_000


def test_encoding_error_in_later_block_has_its_line(analyse_content, monkeypatch):
    monkeypatch.setattr(input_file, "BLOCK_SIZE", 101)
    content = ("name,counts,bkg\n" + "Müller,1,1\n" * 50).encode()
    assert len(analyse_content(content)) == 50
    with pytest.raises(ValueError, match="line 52 has the byte 0xfc"):
        analyse_content(content + b"M\xfcller,1,1\n")


@pytest.mark.parametrize("is_lazy", [False, True])
def test_parquet_and_lazy_frames_are_batched(tmp_path, monkeypatch, is_lazy):
    monkeypatch.setattr(dispatch, "MAX_BATCH_ROWS", 4)
    path = tmp_path / "in.parquet"
    pq.write_table(pa.table({"counts": range(10), "bkg": ["1,250"] * 9 + ["0,5"]}), path)
    data = pl.scan_parquet(path) if is_lazy else path
    batches = list(read_batches(data, ["counts"]))
    assert [batch.first_row for batch in batches] == [0, 4, 8]
    assert batches[0].progress < batches[-1].progress == 1
    output = get_outcome(data, "parquet", in_batches=True)
    assert output["bkg"].to_pylist() == [1.25] * 9 + [0.5]


def test_wide_results_give_shorter_batches():
    batches = read_batches(pa.table({"counts": range(15_000)}), [], result_column_count=99)
    assert [batch.table.num_rows for batch in batches] == [5000] * 3


def test_empty_input_has_one_batch(tmp_path):
    frame = pl.DataFrame(schema={"counts": pl.Int64})
    frame.write_parquet(tmp_path / "in.parquet")
    for data in (frame.lazy(), tmp_path / "in.parquet"):
        assert [batch.table.shape for batch in read_batches(data, ["counts"])] == [(0, 1)]
