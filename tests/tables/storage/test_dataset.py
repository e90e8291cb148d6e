import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from scipy import stats

from countlimits import tables
from countlimits.tables.storage import sweep

GRID = {"n_obs": "0:69", "background": "0:19.99:0.01", "sigma": 1, "method": "gehrels"}

READERS = {
    "pandas": pd.read_parquet,
    "pyarrow": pq.read_table,
    "pyarrow dataset": lambda path: pyarrow.dataset.dataset(path).to_table(),
    "Polars": pl.read_parquet,
    "Polars glob": lambda path: pl.read_parquet(path / "*.parquet"),
    "Polars scan": lambda path: pl.scan_parquet(path / "part-*.parquet").collect(),
    "DuckDB": lambda path: duckdb.read_parquet(str(path / "*.parquet")).df(),
    "DuckDB recursive": lambda path: duckdb.read_parquet(str(path / "**/*.parquet")).df(),
    "countlimits": tables.load,
}


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def flip_bit(path, offset, bit=0):
    contents = bytearray(path.read_bytes())
    contents[offset] ^= 1 << bit
    path.write_bytes(contents)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return tables.sweep(tmp_path_factory.mktemp("dataset") / "grid", **GRID)


@pytest.fixture
def directory(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "grid")


@pytest.fixture(scope="module")
def unfinished(tmp_path_factory):
    def encode_or_interrupt(part, *arguments):
        if part.number == part.part_count:
            raise KeyboardInterrupt
        return encode_part(part, *arguments)

    encode_part, path = sweep.encode_part, tmp_path_factory.mktemp("dataset") / "grid"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweep, "encode_part", encode_or_interrupt)
        with pytest.raises(KeyboardInterrupt):
            tables.sweep(path, **GRID)
    assert (path / "part-00001.parquet").exists()
    return path


@pytest.mark.parametrize("reader", READERS)
def test_only_a_finished_dataset_is_readable(finished, unfinished, reader):
    assert len(READERS[reader](finished)) == 140_000
    with pytest.raises(Exception, match=r"(?i)unfinished|PAR1"):
        READERS[reader](unfinished)


def test_resumed_dataset_has_identical_bytes(finished, unfinished, tmp_path):
    directory = shutil.copytree(unfinished, tmp_path / "grid")
    assert read_files(tables.sweep(directory, **GRID)) == read_files(finished)


def test_sweep_begun_by_version_0_1_resumes(tmp_path):
    directory = shutil.copytree(Path(__file__).with_name("format-1-unfinished"), tmp_path / "grid")
    first_part = read_files(directory)["part-00001.parquet"]
    with pytest.raises(ValueError, match="unfinished"):
        tables.load(directory)
    with pytest.raises(ValueError, match="a different sweep"):
        tables.sweep(directory, **GRID)
    grid = {"function": "poisson.at_most", "n": "1000:1255", "mean": "0:0.256:0.001"}
    files = read_files(tables.sweep(directory, **grid))
    assert files.keys() == {"part-00001.parquet", "part-00002.parquet"}
    assert files["part-00001.parquet"] == first_part
    expected = tables.generate(**grid).to_pandas()
    assert pd.read_parquet(directory).equals(expected)
    assert pl.read_parquet(directory).to_pandas().equals(expected)
    assert tables.load(directory).lookup(n=2, mean=1).at_most == pytest.approx(
        stats.poisson.cdf(2, 1)
    )

    flip_bit(directory / "part-00001.parquet", 1000)
    assert pd.read_parquet(tables.sweep(directory, **grid)).equals(expected)
    assert tables.load(directory).to_pandas().equals(expected)


def test_flipped_bit_anywhere_in_a_part_is_repaired(tmp_path):
    grid = {"function": "poisson.at_most", "n": "1000:1255", "mean": "0:0.256:0.001"}
    directory = tables.sweep(tmp_path / "grid", **grid)
    expected, path = read_files(directory), directory / "part-00002.parquet"
    rng, contents = np.random.default_rng(0), path.read_bytes()
    names = (b"countlimits", b"1255", b"countlimits.part", b"countlimits.crc32")
    offsets = [0, -1, -6, *(contents.index(name) + 2 for name in names)]
    for offset in [*offsets, *rng.integers(len(contents), size=25)]:
        flip_bit(path, offset, int(rng.integers(8)))
        assert read_files(tables.sweep(directory, **grid)) == expected, offset


@pytest.mark.parametrize("size", [0, 300])
def test_truncated_only_part_is_repaired(tmp_path, size):
    directory = tables.sweep(tmp_path / "grid", n_obs="0:9", sigma=1)
    expected = read_files(directory)
    (directory / "part-00001.parquet").write_bytes(expected["part-00001.parquet"][:size])
    assert read_files(tables.sweep(directory, n_obs="0:9", sigma=1)) == expected


def test_part_from_another_source_is_not_overwritten(directory):
    path = directory / "part-00002.parquet"
    for table in (pa.table({"x": [1]}), tables.generate(n_obs=1, sigma=1).to_arrow()):
        pq.write_table(table, path)
        before = read_files(directory)
        with pytest.raises(ValueError, match="Choose another directory"):
            tables.sweep(directory, **GRID)
        assert read_files(directory) == before


def test_conflict_names_the_stored_method(directory):
    with pytest.raises(ValueError, match="the method gehrels and not cls"):
        tables.sweep(directory, **GRID | {"method": None})


def test_new_title_is_applied_to_every_part(directory):
    assert tables.load(tables.sweep(directory, **GRID, title="New")).title == "New"
    assert all(b'"New"' in contents for contents in read_files(directory).values())


def test_load_includes_subdirectories(directory, finished):
    (directory / "a/b").mkdir(parents=True)
    (directory / "part-00002.parquet").rename(directory / "a/b/part-00002.parquet")
    (directory / "part-00003.parquet").rename(directory / "a/no-suffix")
    (directory / "a/README.txt").write_text("not data")
    shutil.copytree(finished, directory / ".backup")
    np.testing.assert_array_equal(
        tables.load(directory).values["upper"], tables.load(finished).values["upper"]
    )


def test_load_rejects_other_and_unfinished_tables_in_subdirectories(directory, unfinished):
    tables.sweep(directory / "other", n_obs=1, sigma=1)
    with pytest.raises(ValueError, match=r"other.part-00001.parquet are different tables"):
        tables.load(directory)
    shutil.copytree(unfinished, directory / "more")
    with pytest.raises(ValueError, match="more is unfinished"):
        tables.load(directory)


@pytest.mark.parametrize("writer", ["pandas", "pyarrow", "Polars", "DuckDB"])
def test_load_reads_hive_partitions(tmp_path, writer):
    table = tables.generate(n_obs="0:2", background=[0, 0.5], sigma=1, method=["cls", "bayes"])
    rows, keys, path = table.to_arrow(), ["background", "method", "n_obs"], tmp_path / "hive"
    if writer == "pandas":
        table.to_pandas().to_parquet(path, partition_cols=keys)
    elif writer == "pyarrow":
        pq.write_to_dataset(rows, path, keys)
    elif writer == "Polars":
        pl.DataFrame(rows).write_parquet(path, partition_by=keys)
    else:
        duckdb.from_arrow(rows).write_parquet(str(path), partition_by=keys)
    frame = table.to_pandas()
    result = tables.load(path).lookup(**{name: frame[name] for name in table.axes})
    assert result.lower.tolist() == frame.lower.tolist()
