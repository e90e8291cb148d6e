import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import countlimits
from countlimits import tables
from countlimits.tables import Spec, Table
from countlimits.tables.lookup import stored

KEYS = {"n_obs": 3, "background": 0.3, "level": 0.9}


@pytest.fixture(scope="module")
def original():
    return tables.generate(n_obs="0:9", background="0:0.9:0.1", level=[0.9, 0.95], method="bayes")


@pytest.fixture(params=["read whole", "read by row group"])
def reload(request, tmp_path, monkeypatch):
    """Writes rows as another program would, and loads them."""
    if request.param == "read by row group":
        monkeypatch.setattr(stored, "MAX_IN_MEMORY_VALUES", 0)

    def reload(rows, **options):
        pq.write_table(rows, tmp_path / "external.parquet", row_group_size=37, **options)
        return tables.load(tmp_path / "external.parquet")

    return reload


def shuffle_rows(rows):
    order = np.random.default_rng(0).permutation(len(rows))
    return rows.take(order).select(rows.column_names[::-1])


def get_all_keys(table):
    return dict(zip(table.axes, np.ix_(*table.axes.values()), strict=True))


def test_header_regenerates_identical_bytes(original, tmp_path):
    original.write(tmp_path / "a.parquet")
    header = json.loads(pq.read_schema(tmp_path / "a.parquet").metadata[b"countlimits"])
    assert (header["format"], header["version"]) == (1, countlimits.__version__)
    assert (header["method"], header["sides"]) == ("bayes", 1)
    Table(Spec.from_mapping(header["spec"])).write(tmp_path / "b.parquet")
    tables.load(tmp_path / "a.parquet").write(tmp_path / "c.parquet")
    tables.sweep(tmp_path / "d.parquet", tmp_path / "a.parquet")
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


def test_last_axis_varies_fastest(original, tmp_path):
    original.write(tmp_path / "a.parquet")
    original.write(tmp_path / "a.CSV")
    frame = pd.read_parquet(tmp_path / "a.parquet")
    assert frame.dtypes.tolist() == ["int64", *["float64"] * 4]
    assert frame.iloc[:3, :3].values.tolist() == [[0, 0, 0.9], [0, 0, 0.95], [0, 0.1, 0.9]]
    assert (
        (tmp_path / "a.CSV")
        .read_text()
        .startswith("n_obs,background,level,lower,upper\n0,0.0,0.9,")
    )
    assert pd.read_csv(tmp_path / "a.CSV", engine="pyarrow").equals(frame)
    assert original.to_pandas().equals(frame)


def test_csv_escapes_formula_labels(tmp_path):
    text = ["=1+1", "-2.5", '@a, "b"', "-x"]
    values = {"note": {"axis": "z", "text": text}, "p": "gaussian.below"}
    Table(Spec.from_mapping({"axes": {"z": "1:4"}, "values": values})).write(tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv").note.tolist() == ["'=1+1", "-2.5", '\'@a, "b"', "'-x"]


def test_format_1_file_opens():
    """Every later version must open this file. Never write it again."""
    table = tables.load(Path(__file__).with_name("format-1.parquet"))
    assert table.spec.title == "Format 1"
    assert table.columns == ["n_obs", "background", "level", "label", "lower", "upper", "width"]
    row = table.lookup(n_obs=1, background=0, level=0.9, strict=True)
    assert row == ("90%", *(pytest.approx(x, abs=1e-5) for x in (0.10536, 3.88972, 3.78436)))
    assert table.lookup(n_obs=0, background=0, sigma=1, strict=True).upper == pytest.approx(
        1.841022
    )
    assert table.lookup(n_obs=8, background=9.8, level=0.99).upper == pytest.approx(7.602653)


@pytest.mark.parametrize("statistics", [True, False])
def test_reordered_rows_and_columns_give_the_same_results(original, reload, statistics):
    table = reload(shuffle_rows(original.to_arrow()), write_statistics=statistics)
    assert table.lookup(**KEYS, strict=True) == original.lookup(**KEYS)
    np.testing.assert_array_equal(table.values["upper"], original.values["upper"])
    assert table.to_latex() == original.to_latex()


def test_removed_rows_are_computed(original, reload):
    for minimum in (5, 99):
        table = reload(original.to_arrow().filter(pc.field("n_obs") > minimum))
        assert table.lookup(**KEYS) == pytest.approx(original.lookup(**KEYS), rel=1e-12)
        with pytest.raises(KeyError, match="no row"):
            table.lookup(**KEYS, strict=True)


def test_duplicate_rows_raise(original, reload):
    table = reload(pa.concat_tables([original.to_arrow()] * 2))
    with pytest.raises(ValueError, match=r"Several rows have n_obs=3, background=0\.3"):
        table.lookup(**KEYS)


def test_rescaled_column_disables_computation(original, reload):
    rows = original.to_arrow()
    table = reload(rows.set_column(4, "upper", pc.multiply(rows["upper"], 2)))
    assert table.lookup(**KEYS).upper == 2 * original.lookup(**KEYS).upper
    with pytest.raises(KeyError, match="upper has been changed"):
        table.lookup(**KEYS | {"n_obs": 50})


def test_rows_of_another_method_disable_computation(original, reload):
    extra_rows = tables.generate(**{**original.axes, "n_obs": "10:19"}, method="gehrels")
    table = reload(pa.concat_tables([original.to_arrow(), extra_rows.to_arrow()]))
    with pytest.raises(KeyError, match="has been changed"):
        table.lookup(**KEYS | {"n_obs": 50})


def test_incomplete_grid_is_not_pivoted(original, reload):
    extra_rows = tables.generate(**{**original.axes, "n_obs": "10:19"}, method="bayes").to_arrow()
    for rows in (pa.concat_tables([original.to_arrow(), extra_rows]), original.to_arrow()[:50]):
        table = reload(rows)
        assert "×" not in repr(table)
        with pytest.raises(ValueError, match=f"has {len(rows)} rows, but its axes make 200"):
            table.to_latex()


def test_pandas_range_index_is_a_key(reload):
    frame = pd.DataFrame({"upper": np.arange(100.0)}, pd.RangeIndex(300, 0, -3, name="n_obs"))
    rows = pa.Table.from_pandas(frame)
    assert rows.column_names == ["upper"]
    assert reload(rows).lookup(n_obs=frame.index.values).upper.tolist() == frame.upper.tolist()
    with pytest.raises(ValueError, match="no column n_obs"):
        reload(rows[1:]).lookup(n_obs=297)


def test_decimals_are_correctly_rounded(reload):
    texts = [f"{x:.17f}" for x in np.random.default_rng(0).random(200)]
    table = reload(pa.table({"key": range(200), "value": list(map(Decimal, texts))}))
    assert table.lookup(key=range(200)).value.tolist() == list(map(float, texts))


def test_dataset_directory_may_have_any_suffix(tmp_path):
    for name in ("a.csv", "a.toml"):
        assert len(tables.load(tables.sweep(f"{tmp_path / name}/", n_obs=1, sigma=1))) == 1


def test_file_without_spec_uses_the_named_columns_as_keys(original, reload):
    table = reload(shuffle_rows(original.to_arrow().replace_schema_metadata()))
    result = table.lookup(**get_all_keys(original))
    np.testing.assert_array_equal(result.upper, original.values["upper"])
    assert table.lookup(n_obs=3, background=0.3, alpha=0.1).upper == original.lookup(**KEYS).upper
    with pytest.raises(KeyError, match="names no method"):
        table.lookup(**KEYS | {"n_obs": 50})
    with pytest.raises(ValueError, match="Several rows"):
        table.lookup(n_obs=3, background=0.3)
    with pytest.raises(ValueError, match="how many sides"):
        table.lookup(n_obs=3, background=0.3, sigma=1)
    with pytest.raises(ValueError, match="which of its columns are axes"):
        _ = table.axes


def test_dropping_an_axis_discards_the_spec(original, reload):
    table = reload(original.to_arrow().filter(pc.field("level") == 0.9).drop_columns("level"))
    assert not table.has_spec
    assert table.lookup(n_obs=3, background=0.3) == original.lookup(**KEYS)


def test_other_types_and_nulls_are_preserved(reload):
    rows = {
        "a": pa.array([1, 2, None, 3], pa.uint8()),
        "b": pa.array([0.1, 0.7, 0.1, 0.1], pa.float32()),
        "c": pa.array([Decimal("0.30")] * 4),
        "upper limit": [1.5, None, 2.5, 3.5],
        "name": pa.array(["x", "y", "z", None]).dictionary_encode(),
        "id": [2**62 + 1, 2**62 + 2, 3, 4],
    }
    table = reload(pa.table(rows))
    assert table.lookup(a=1, b=0.1, c=0.3) == (1.5, "x", 2**62 + 1)
    row = table.lookup(a=[2, 3], b=np.float32([0.7, 0.1]))
    np.testing.assert_array_equal(row.upper_limit, [np.nan, 3.5])
    assert row.name.tolist() == ["y", None]
    assert table.lookup(name="y").id == 2**62 + 2
    with pytest.raises(ValueError, match="id can't be a key"):
        table.lookup(id=3)
    with pytest.raises(ValueError, match="name must be text"):
        table.lookup(name=3)


def test_sparse_rows_are_indexed(reload):
    rng = np.random.default_rng(3)
    keys = {name: rng.random(1000) for name in "abcdefgh"}
    table = reload(pa.table({**keys, "value": np.arange(1000.0)}))
    assert table.lookup(**keys).value.tolist() == list(range(1000))
    assert table.lookup(**{name: column[7] for name, column in keys.items()}).value == 7
    point = {name: column[7] for name, column in keys.items()}
    with pytest.raises(KeyError, match="1,000 keys"):
        table.lookup(**keys | {"h": np.roll(keys["h"], 1)})
    assert reload(pa.table({**keys, "id": 2**62 + np.arange(1000)})).lookup(**point).id == 2**62 + 7


def test_files_from_pandas_and_polars_are_read(original, tmp_path):
    frame = original.to_pandas().sample(frac=1, random_state=0)
    frame.to_parquet(tmp_path / "shuffled.parquet")
    frame.set_index(list(KEYS)).to_parquet(tmp_path / "indexed.parquet")
    pl.from_pandas(frame).write_parquet(tmp_path / "polars.parquet")
    for path in tmp_path.iterdir():
        assert tables.load(path).lookup(**KEYS) == original.lookup(**KEYS)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (b'{"format": 2, "version": "9.0"}', "format 2, from countlimits 9.0.*Upgrade"),
        (b'{"format": 1, "spec": {"axes": {"x": 1}, "values": {"y": "new.f"}}}', "newer version"),
        (b'{"format": 1', "damaged"),
        (b"[]", "damaged"),
    ],
)
def test_invalid_header_raises(original, reload, header, message):
    with pytest.raises(ValueError, match=rf"external\.parquet.*{message}"):
        reload(original.to_arrow().replace_schema_metadata({b"countlimits": header}))


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(data=st.data(), truncate=st.booleans())
def test_corrupt_file_gives_correct_values_or_raises(original, tmp_path_factory, data, truncate):
    path = tmp_path_factory.getbasetemp() / "damaged.parquet"
    original.write(path)
    contents = bytearray(path.read_bytes())
    offset = data.draw(st.sampled_from(range(len(contents))))
    contents[offset] ^= 1 << data.draw(st.integers(0, 7))
    path.write_bytes(contents[:offset] if truncate else contents)
    try:
        result = tables.load(path).lookup(**get_all_keys(original))
    except ValueError, KeyError:
        return
    assert not truncate
    np.testing.assert_allclose(result, list(original.values.values()), rtol=1e-12)


def test_corrupt_column_type_in_footer_raises(original, tmp_path):
    path = tmp_path / "a.parquet"
    original.write(path)
    double, single = (b"\x15%c%%\x00\x18\x05upper" % code for code in (10, 8))
    path.write_bytes(path.read_bytes().replace(double, single))
    with pytest.raises(ValueError, match="gives upper two different types"):
        tables.load(path)


def test_large_table_reads_only_the_required_row_groups(tmp_path, monkeypatch):
    path = tables.sweep(tmp_path / "t.parquet", n_obs="0:199", background="0:999", sigma=[1, 2])
    monkeypatch.setattr(stored, "MAX_IN_MEMORY_VALUES", 10**5)
    read, read_row_group = [], pq.ParquetFile.read_row_group

    def record_read(self, group, **options):
        read.append(group)
        return read_row_group(self, group, **options)

    monkeypatch.setattr(pq.ParquetFile, "read_row_group", record_read)
    table = tables.load(path)
    last = pq.read_metadata(path).num_row_groups - 1
    for _ in range(2):
        upper = table.lookup(n_obs=[0, 199], background=7, sigma=2, strict=True).upper
    assert upper.tolist() == countlimits.poisson.upper_limit([0, 199], 7, sigma=2).tolist()
    assert read == [0, last]
    assert last > 10

    tables.sweep(path, n_obs="0:199", background="0:999", sigma=[1, 2], method="gehrels")
    with pytest.raises(ValueError, match="changed since it was loaded"):
        table.lookup(n_obs=100, background=7, sigma=2)
