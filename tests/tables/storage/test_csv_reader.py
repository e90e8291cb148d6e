import numpy as np
import pandas as pd
import pytest

from countlimits import tables


@pytest.mark.parametrize("name", tables.names())
def test_csv_of_each_bundled_table_gives_the_same_values(tmp_path, name):
    original = tables.load(name)
    original.write(tmp_path / "table.csv")
    table = tables.load(tmp_path / "table.csv")
    keys = dict(zip(original.axes, np.ix_(*original.axes.values()), strict=True))
    for actual, expected in zip(table.lookup(**keys), original.values.values(), strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_method_and_label_columns_round_trip(tmp_path):
    values = {"note": {"axis": "n_obs", "text": ["=1+1", "'a'"]}, "upper": "poisson.upper_limit"}
    axes = {"n_obs": "0:1", "level": 0.9, "method": ["cls", "gehrels"]}
    original = tables.Table(tables.Spec.from_mapping({"axes": axes, "values": values}))
    original.write(tmp_path / "table.csv")
    table = tables.load(tmp_path / "table.csv")
    for n_obs in (0, 1):
        keys = {"n_obs": n_obs, "method": "Gehrels", "alpha": 0.1}
        assert table.lookup(**keys) == original.lookup(**keys)
    with pytest.raises(KeyError, match="no method 'kbn'"):
        table.lookup(n_obs=0, method="kbn")
    with pytest.raises(KeyError, match="no row with n_obs=2, method=cls"):
        table.lookup(n_obs=2, method="cls")


@pytest.mark.parametrize(
    "text",
    [
        "n_obs,level,upper\n0,0.9,2.3\n1,0.9,3.89\n",
        "\ufeffn_obs;level;upper\r\n0;0,9;2,3\r\n1;0,9;3,89\r\n;;\r\n",
        "Limits from Table 1\n\nN obs\tLevel\tUpper (counts)\n0\t90%\t2.30\n1\t90%\t3.89\n",
        '# source: handbook\n"n_obs", "level", "upper"\n1, .9, 3.89\n\n0, 0.90, 2.3',
    ],
    ids=["plain", "European Excel", "typed headers", "comments and quotes"],
)
def test_csv_dialects_give_the_same_lookup(tmp_path, run_command, text):
    (tmp_path / "limits.csv").write_bytes(text.encode())
    table = tables.load("limits.csv")
    assert table.title == "limits"
    assert table.lookup(n_obs=1, level="90%").upper == 3.89
    assert table.lookup(n_obs=pd.Series([1, 0]), alpha=0.1).upper.tolist() == [3.89, 2.3]
    assert "3.89" in run_command("lookup limits.csv --n-obs 1 --level 90%")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n,upper,upper\n0,1,2\n", "two columns named 'upper'"),
        ("n;upper\n0;1.234\n", "1234"),
        ("n,upper\n0,1\n1,#DIV/0!\n2,3\n3,4\n", "row 2 of column 'upper' is '#DIV/0!'"),
        ("", "empty"),
    ],
)
def test_ambiguous_csv_raises(tmp_path, text, message):
    (tmp_path / "limits.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        tables.load(tmp_path / "limits.csv")


def test_options_resolve_the_encoding_and_decimal_mark(tmp_path, run_command):
    (tmp_path / "limits.csv").write_bytes("n;größe\n0;1.234\n".encode("cp1252"))
    assert tables.load("limits.csv", decimal=",", encoding="cp1252").lookup(n=0).größe == 1234
    assert "--encoding" in run_command("lookup limits.csv --n 0", status=2)
    line = "lookup --encoding cp1252 limits.csv --decimal . --n 0 --json"
    assert run_command(line)["größe"] == 1.234
