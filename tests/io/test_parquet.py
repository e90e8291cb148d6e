import io

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from countlimits._io import parquet, thrift


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    size = 4000
    return pa.table(
        {
            "key": np.arange(size) - 7,
            "value": pa.array(rng.normal(size=size), mask=rng.random(size) < 0.1),
            "text": [f"σ{index % 9}" for index in range(size)],
            "flag": rng.random(size) < 0.5,
            "vector": [[float(index), 0.5] for index in range(size)],
        }
    )


@pytest.mark.parametrize("group_count", [1, 14, 15, 16, 200])
def test_joined_row_groups_are_read_by_each_library(rows, tmp_path, group_count):
    path = tmp_path / "joined.parquet"
    edges = np.linspace(0, len(rows), group_count + 1).astype(int)
    groups = [rows[edges[index] : edges[index + 1]] for index in range(group_count)]
    with path.open("wb") as stream:
        parquet.write_parquet(stream, groups, {b"note": b"\xce\xb1" * 200}, ["key"])

    expected = rows.to_pydict()
    assert pq.read_table(path, page_checksum_verification=True).to_pydict() == expected
    assert pl.read_parquet(path).to_dict(as_series=False) == expected
    assert duckdb.read_parquet(str(path)).to_arrow_table().to_pydict() == expected
    assert pd.read_parquet(path).value.equals(rows["value"].to_pandas())
    footer = pq.read_metadata(path)
    assert (footer.num_rows, footer.num_row_groups) == (len(rows), group_count)
    assert footer.metadata == {b"note": b"\xce\xb1" * 200}
    assert footer.row_group(group_count - 1).column(0).statistics.min == edges[-2] - 7


def test_empty_table_keeps_its_schema(rows):
    stream = io.BytesIO()
    parquet.write_parquet(stream, [rows[:0]], {})
    assert pq.read_table(stream).to_pydict() == rows[:0].to_pydict()


def test_footer_round_trips_through_thrift(rows):
    stream = io.BytesIO()
    pq.write_table(rows, stream, row_group_size=200)
    data = stream.getvalue()
    footer = data[-8 - int.from_bytes(data[-8:-4], "little") : -8]
    assert thrift.encode_struct(thrift.decode_struct(footer)) == footer
