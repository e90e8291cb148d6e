"""`analyse_to_file`, on inputs of several batches."""

import io
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from countlimits.catalogue import analyse, analyse_to_file
from countlimits.catalogue.read import read_batches

ROW_COUNT = 300_000
OPTIONS = {"n_obs": "n", "background": "b", "exposure": "t"}


@pytest.fixture(scope="module")
def frame():
    """Only its last rows have a background, a 0 in t, a fraction in x and a letter in code."""
    rng = np.random.default_rng(7)
    is_last = np.arange(ROW_COUNT) >= ROW_COUNT - 3
    return pl.DataFrame(
        {
            "id": np.char.zfill((np.arange(ROW_COUNT) % 1000).astype(str), 30),
            "n": rng.poisson(3, ROW_COUNT),
            "b": np.where(is_last, 1.5, 0),
            "t": np.where(is_last, 0, 100),
            "x": np.where(is_last, "0.5", "1"),
            "code": np.where(is_last, "A", "1"),
        }
    )


@pytest.fixture(scope="module")
def inputs(frame, tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    frame.write_csv(directory / "in.csv")
    frame.write_parquet(directory / "in.parquet", row_group_size=50_000)
    sources = {"csv": directory / "in.csv", "parquet": directory / "in.parquet"}
    assert all(len(list(read_batches(path, ["n"]))) > 1 for path in sources.values())
    return sources | {"lazy": frame.lazy()}


@pytest.mark.parametrize(
    ("kind", "format"),
    [("csv", "csv"), ("csv", "parquet"), ("parquet", "parquet"), ("lazy", "csv")],
)
def test_streamed_output_equals_in_memory_output(inputs, kind, format):
    streamed, in_memory = io.BytesIO(), io.BytesIO()
    report = analyse_to_file(inputs[kind], streamed, format=format, **OPTIONS)
    result = analyse(inputs[kind], **OPTIONS)
    result.write(in_memory, format=format)
    assert report == (result.summary(), result.notes)
    assert "A 0 in t is taken as missing." in report.notes
    read = (
        pq.read_table
        if format == "parquet"
        else lambda stream: pl.read_csv(stream, infer_schema=False).to_arrow()
    )
    actual, expected = (read(io.BytesIO(stream.getvalue())) for stream in (streamed, in_memory))
    assert actual.schema.equals(expected.schema, check_metadata=True)
    assert actual.select(range(7)).equals(expected.select(range(7)))
    for name in ("significance", "upper", "rate_upper_limit"):
        values = (table[name].cast("float64").to_numpy() for table in (actual, expected))
        np.testing.assert_allclose(*values, rtol=1e-11)


def test_groups_span_batches(frame, inputs, tmp_path):
    analyse_to_file(inputs["csv"], tmp_path / "out.parquet", "n", "b", group_by="id")
    expected = frame.group_by("id", maintain_order=True).agg(pl.col("n", "b").sum())
    assert pl.read_parquet(tmp_path / "out.parquet")["id", "n", "b"].rows() == expected.rows()


def test_invalid_last_row_leaves_no_output(inputs, tmp_path):
    (source := tmp_path / "in.csv").write_bytes(inputs["csv"].read_bytes() + b"z,-1,0,1,1,1\n")
    (existing := tmp_path / "out.csv").write_text("existing")
    stream = io.BytesIO()
    for output in (existing, tmp_path / "out.parquet", stream):
        with pytest.raises(ValueError, match=f"row {ROW_COUNT + 1} .line {ROW_COUNT + 2}."):
            analyse_to_file(source, output, "n", "b", format="csv" if output is stream else None)
    assert (existing.read_text(), stream.getvalue()) == ("existing", b"")
    assert sorted(tmp_path.iterdir()) == [source, existing]


@pytest.mark.parametrize("progress", [True, None])
def test_progress_bar_needs_terminal_or_request(inputs, capsys, progress):
    analyse_to_file(inputs["parquet"], io.BytesIO(), "n", 0, format="parquet", progress=progress)
    error_output = capsys.readouterr().err
    assert (
        ("100%" in error_output and "300,000 rows" in error_output)
        if progress
        else not error_output
    )


@pytest.mark.parametrize(("name", "message"), [("in.csv", "is the input"), ("o.tex", "batches")])
def test_invalid_output_raises(inputs, name, message):
    with pytest.raises(ValueError, match=message):
        analyse_to_file(inputs["csv"], inputs["csv"].with_name(name), "n", 0)


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_input_without_rows_gives_header(tmp_path, format):
    (tmp_path / "in.csv").write_text("n,b\n")
    analyse_to_file(tmp_path / "in.csv", path := tmp_path / f"out.{format}", "n", "b")
    output = pl.read_csv(path) if format == "csv" else pl.read_parquet(path)
    assert output.shape == (0, 8)


@pytest.mark.skipif(sys.platform != "linux", reason="VmHWM is Linux's")
def test_command_memory_is_bounded(inputs, tmp_path):
    header, _, rows = inputs["csv"].read_bytes().partition(b"\n")
    with (tmp_path / "in.csv").open("wb") as file:  # In memory, these rows need about 1 GB.
        file.writelines([header, b"\n", *[rows] * 15])
    arguments = [
        "catalogue",
        "in.csv",
        "--n-obs",
        "n",
        "--background",
        "b",
        "--columns",
        "upper",
        "-o",
        "out.parquet",
    ]
    script = (
        f"from countlimits.cli import main; main({arguments}); "
        "print(open('/proc/self/status').read())"
    )
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert pq.read_metadata(tmp_path / "out.parquet").num_rows == 15 * ROW_COUNT
    assert int(process.stdout.partition("VmHWM:")[2].split()[0]) < 500_000
