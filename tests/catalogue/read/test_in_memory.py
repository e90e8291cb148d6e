"""Every type of in-memory table gives the same results, and keeps its other columns."""

import subprocess
import sys
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time

from countlimits.catalogue import analyse

COLUMNS = {"id": ["007", "1E10", "c"], "counts": [25, None, 0], "bkg": [2.5, 1.0, 0.25]}


def make_astropy_table():
    counts = MaskedColumn([25, 99, 0], mask=[False, True, False], dtype=">i2", unit="count")
    return Table({**COLUMNS, "counts": counts})


def assert_expected_result(result):
    assert result["id"].tolist() == COLUMNS["id"]
    np.testing.assert_equal(result["net"], [22.5, np.nan, -0.25])
    assert result["detected"].tolist() == [True, None, False]
    assert "1E10" in result.to_latex()


TABLES = {
    "dict": lambda: COLUMNS,
    "dict of text": lambda: {**COLUMNS, "counts": ["25", None, " 0"]},
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas, nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas, Arrow": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "pandas, categories": lambda: pd.DataFrame(COLUMNS).astype({"id": "category"}),
    "pandas, named index": lambda: pd.DataFrame(COLUMNS).set_index("id"),
    "Polars": lambda: pl.DataFrame(COLUMNS),
    "Polars, categories": lambda: pl.DataFrame(COLUMNS).cast({"id": pl.Categorical}),
    "Polars, lazy": lambda: pl.LazyFrame(COLUMNS),
    "Arrow": lambda: pa.table(COLUMNS),
    "Arrow, in chunks": lambda: pa.concat_tables([pa.table(COLUMNS)[:1], pa.table(COLUMNS)[1:]]),
    "Arrow batch": lambda: pa.record_batch(COLUMNS),
    "decimals": lambda: {**COLUMNS, "bkg": [*map(Decimal, ["2.5", "1", "0.25"])]},
    "astropy": make_astropy_table,
    "NumPy records": lambda: make_astropy_table().as_array(),
}


@pytest.mark.parametrize("make_table", TABLES.values(), ids=TABLES)
def test_tables_in_memory(make_table):
    assert_expected_result(analyse(make_table(), "counts", "bkg"))


def test_pandas_keeps_its_index_and_is_not_changed():
    frame = pd.DataFrame(COLUMNS, index=[7, 3, 3])
    for data in (frame, frame.set_index("id")):
        before = data.copy()
        result = analyse(data, "counts", "bkg").to_pandas()
        pd.testing.assert_frame_equal(data, before)
        pd.testing.assert_frame_equal(result[data.columns], data)
        assert result.columns[len(data.columns)] == "net"
        assert result["detected"].dtype == "boolean"


def test_mixin_and_vector_columns_are_preserved(tmp_path):
    table = QTable(
        {
            "counts": np.array([255, 3], np.uint8),
            "time": [20, 10] * units.ks,
            "band": np.arange(4.0).reshape(2, 2),
            "where": SkyCoord([10, 20], [-5, 5], unit="deg"),
            "when": Time(["2020-01-01", "2021-06-01"]),
            "mixed": np.array([1, "a"], object),
            "small": np.array([0.1, 0.2], np.float32),
        }
    )
    result = analyse(table, "counts", 1 * units.ct, exposure="time")
    assert result["rate"].tolist() == pytest.approx([12.7, 0.2])
    assert (result.unit("rate"), result.unit("where.dec")) == ("count ks-1", "deg")
    assert result["band"].tolist() == [[0, 1], [2, 3]]
    assert result["when"][0].startswith("2020-01-01")
    assert result["mixed"].tolist() == ["1", "a"]
    assert "0.1000" not in result.to_text()
    for suffix in ("csv", "parquet", "ecsv", "fits", "vot", "tex", "mrt"):
        result.write(tmp_path / f"out.{suffix}")
    assert pq.read_table(tmp_path / "out.parquet")["band"].to_pylist() == [[0, 1], [2, 3]]


def test_pandas_dtypes_are_written_to_csv(tmp_path):
    when = pd.to_datetime(["2020-01-01"])
    frame = pd.DataFrame({"x": [np.nan], "t": when.tz_localize("UTC"), "dt": when - when, "n": [1]})
    analyse(frame, "n", 0).write(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith(",2020-01-01")


@pytest.mark.parametrize("cells", [[True, False], np.array([1, 2], "datetime64[D]")])
def test_non_numeric_column_raises(cells):
    with pytest.raises(ValueError, match="'counts' of the table must hold one number a row"):
        analyse({"counts": cells}, "counts", 0)


def test_non_table_raises():
    with pytest.raises(TypeError, match="this is a list"):
        analyse([1, 2], "counts", 0)
    with pytest.raises(ValueError, match="equally long"):
        analyse({"counts": [1, 2], "bkg": [1]}, "counts", "bkg")


def test_series_with_different_indexes_raise():
    n, b = pd.Series([30, 3], ["M31", "M33"]), pd.Series([1, 29], ["M33", "M31"])
    for other in (b, b.to_xarray()):
        with pytest.raises(ValueError, match="index of 'b' differs"):
            analyse({"n": n, "b": other}, "n", "b")
    result = analyse({"n": n, "b": b[n.index]}, "n", "b")
    assert result.to_pandas()["net"].to_dict() == {"M31": 1, "M33": 2}


def test_unnamed_index_is_kept_unless_it_is_a_range():
    assert "M33" in analyse(pd.DataFrame({"n": [1, 2]}, ["M31", "M33"]), "n", 0).to_text()
    assert analyse(pd.DataFrame({"n": [1, 2]}), "n", 0).columns[0] == "n"


def test_bands_and_periods_read_as_pandas_prints_them(tmp_path):
    frame = pd.DataFrame({"n": [1, 2], "age": pd.cut([5, 99], [0, 10, 20])})
    frame["month"] = pd.PeriodIndex(["2020-01", None], freq="M")
    result = analyse(frame, "n", 0)
    assert result["age"].tolist() == ["(0, 10]", None]
    assert result["month"].tolist() == ["2020-01", None]
    grouped = frame.groupby(["age", "month"], observed=True).sum()
    assert "(0, 10]  2020-01" in analyse(grouped, "n", 0).to_text()
    # A new process has not loaded pandas, which alone knows what its periods mean.
    frame[["n", "month"]].to_parquet(tmp_path / "in.parquet")
    command = ["catalogue", tmp_path / "in.parquet", "--n-obs=n", "--background=0"]
    assert b"2020-01" in subprocess.check_output([sys.executable, "-m", "countlimits", *command])


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        ("datetime64[ns]", "1970-01-01 00:00:00.000000005"),
        (">M8[s]", "1970-01-01 00:00:05"),
        ("datetime64[D]", "1970-01-06"),
        ("datetime64[M]", "1970-06"),
        ("timedelta64[s]", "0:00:05"),
        ("timedelta64[D]", "5 days"),
    ],
)
def test_missing_time_stays_missing(tmp_path, dtype, text):
    columns = {"t": np.array([5, "NaT"], dtype), "n": [1, 2]}
    frames = [pd.DataFrame(columns)] if dtype in ("datetime64[ns]", "timedelta64[s]") else []
    for data in (columns, Table(columns), *frames):
        result = analyse(data, "n", 0)
        assert result.to_astropy()["t"].mask.tolist() == [False, True]
        result.write(tmp_path / "out.csv")
        assert pl.read_csv(tmp_path / "out.csv")["t"].to_list() == [text, None]


def test_uuid_is_written_as_one(tmp_path):
    name = UUID(int=65)  # Its bytes are valid UTF-8.
    table = pa.table({"id": pa.array([name.bytes, None], pa.uuid()), "n": [1, 2]})
    pq.write_table(table, tmp_path / "in.parquet")
    for data in (table, tmp_path / "in.parquet"):
        result = analyse(data, "n", 0)
        result.write(tmp_path / "out.csv")
        assert pl.read_csv(tmp_path / "out.csv")["id"].to_list() == [str(name), None]
        assert str(name) in result.to_text()
        assert result.to_arrow()["id"] == table["id"]


@pytest.mark.parametrize("dtype", ["UInt64", "Int64", "Int32", "UInt8"])
def test_nullable_integers_round_trip_to_pandas(dtype):
    column = pd.array([np.iinfo(dtype.lower()).max, None], dtype)
    result = analyse(pd.DataFrame({"id": column, "n": [1, 2]}), "n", 0)
    pd.testing.assert_extension_array_equal(result.to_pandas()["id"].array, column)


@pytest.mark.parametrize(
    ("cell", "dtype"),
    [
        (["a", "b"], pl.List(pl.String)),
        (["a", "b"], pl.List(pl.Categorical)),
        (["a", "b"], pl.Array(pl.String, 2)),
        ([b"a"], pl.List(pl.Binary)),
        ([2**62 + 1, None], pl.List(pl.Int64)),
        ({"names": ["a"]}, pl.Struct({"names": pl.List(pl.String)})),
    ],
)
def test_nested_polars_columns_reach_pandas_and_parquet(tmp_path, cell, dtype):
    result = analyse(pl.DataFrame({"x": pl.Series([cell], dtype=dtype), "n": [1]}), "n", 0)
    assert pa.array(result.to_pandas()["x"]).to_pylist() == [cell]
    result.write(tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["x"].to_pylist() == [cell]
