import csv as stdlib_csv
import io
import re

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countlimits import tables
from countlimits._io import csv

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)


def round_trip(rows, axes=()):
    text = csv.encode_rows(axes, rows).to_pybytes().decode()
    return list(stdlib_csv.reader(io.StringIO(text, newline="")))


def test_type_inference_of_other_readers_keeps_every_value(tmp_path):
    table = tables.generate(n_obs="0:2", background="0:299.99:0.01", sigma=1)
    table.write(path := tmp_path / "t.csv")
    expected = table.to_pandas()
    assert not expected.lower[:30_000].any()
    assert pl.read_csv(path).to_pandas().equals(expected)
    assert duckdb.read_csv(path).df().equals(expected)
    assert pd.read_csv(path, engine="pyarrow").equals(expected)


def test_doubles_round_trip_exactly():
    values = np.random.default_rng(0).integers(0, 2**64, 100_000, np.uint64).view(float)
    values = np.append(values[np.isfinite(values)], [-0.0, 5e-324, 2.0**-1022, 1e23, 2.0**1023])
    parsed = np.array([float(text) for (text,) in round_trip(pa.table({"x": values}))])
    assert parsed.tobytes() == values.tobytes()


def test_non_finite_values_are_spelled_and_nulls_are_empty():
    rows = pa.table({"x": [np.inf, None, -np.inf, np.nan, 1], "n": [None, 1, 2, 2**62 + 1, None]})
    lines = b"inf,\n,1\n-inf,2\nNaN,4611686018427387905\n1.0,\n"
    assert csv.encode_rows(["x"], rows).to_pybytes() == lines
    assert csv.encode_rows(["x"], rows[:0]).to_pybytes() == b""


@seeded
@given(
    points=st.lists(st.sampled_from([0.0, -0.0, 0.1, np.inf]), min_size=1, max_size=5),
    repeat=st.integers(1, 3),
    tail=st.lists(st.sampled_from([0.0, 0.1]), max_size=2),
    start=st.integers(0, 2),
)
def test_periodic_and_aperiodic_keys_round_trip(points, repeat, tail, start):
    values = [*np.tile(np.repeat(points, repeat), 3).tolist(), *tail]
    rows = pa.table({"x": values})[start:]
    assert round_trip(rows, ["x"]) == [[repr(value)] for value in values[start:]]


@seeded
@given(st.lists(st.none() | st.text('a,"\nσ' * 2, max_size=70), max_size=6))
def test_text_round_trips(texts):
    column = pa.array(texts, pa.string())
    rows = pa.table({"a": column, "n": np.arange(len(texts)), "b": column})
    assert round_trip(rows) == [[text or "", str(n), text or ""] for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    "data_type", [pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]
)
def test_formula_is_escaped_in_every_string_type(data_type):
    assert round_trip(pa.table({"a": pa.array(["=1+1"], data_type)})) == [["'=1+1"]]


@seeded
@given(
    cells=st.lists(st.none() | st.text('=@+-1.e \t"a', max_size=4), min_size=1, max_size=8),
    start=st.integers(0, 2),
)
def test_exactly_the_formulas_are_escaped(cells, start):
    def escape(cell):
        is_formula = re.match(csv._FORMULA_PATTERN, cell) and not re.match(csv._SAFE_PATTERN, cell)
        return f"'{cell}" if is_formula else cell

    rows = pa.table({"n": range(len(cells)), "text": pa.array(cells, pa.large_string())})[start:]
    assert [row[1] for row in round_trip(rows)] == [escape(cell or "") for cell in cells[start:]]


@pytest.mark.parametrize("repeat_count", [1, 7, 300])
def test_long_columns_of_each_type_match_the_standard_library(repeat_count):
    rng = np.random.default_rng(repeat_count)
    size = 3000
    is_null = rng.random(size) < 0.1
    rows = pa.table(
        {
            "key": np.arange(size) // repeat_count % 4 * 0.1,
            "x": pa.array(rng.choice([-np.inf, np.inf, 1 / 3, 2.5], size), mask=is_null),
            "flag": pa.array(rng.random(size) < 0.5, mask=is_null),
            "count": pa.array(rng.integers(-9, 999, size, np.int32), mask=is_null),
            "date": pa.array(rng.integers(0, 20_000, size).astype("datetime64[D]")),
            "text": ['a,"b' * length for length in rng.integers(0, 20, size)],
        }
    )
    expected = [
        ["" if value is None else str(value).lower() for value in row.values()]
        for row in rows.to_pylist()
    ]
    assert round_trip(rows, ["key"]) == expected
