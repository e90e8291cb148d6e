import re
from math import inf, nan

import numpy as np
import pyarrow as pa
import pytest
from astropy import units
from astropy.io import ascii

from countlimits.rendering import ColumnInfo, parse_markup
from tests.rendering.sheets import write_dataset

each_format = pytest.mark.parametrize("format", ["mrt", "ecsv"])


def write_and_read(data, format, infos=None, **fields):
    text = write_dataset(data, format, infos, **fields).decode()
    return text, ascii.read(text, format=format, guess=False)


def get_mrt_rows(text):
    return text.rpartition("-" * 80 + "\n")[2].splitlines()


@each_format
def test_units_missing_values_and_identifiers_round_trip(format):
    data = {
        "id": ["007", "1E10", None],
        "flux": [nan, 1.25e-15, -3e-14],
        "counts": [None, 3, -12],
        "DEd": [41, 2, 89],
        "nothing": pa.array([None] * 3, pa.float64()),
        "untyped": [None] * 3,
        "blank": pa.array([None] * 3, pa.string()),
        "detected": [True, None, False],
    }
    description = "[a] " + "is at 90 percent of the total flux " * 5
    infos = {"flux": ColumnInfo("erg cm-2 s-1", description)}
    text, table = write_and_read(data, format, infos, caption="Faint sources", notes=["One-sided."])
    assert table.colnames == list(data)
    assert table["flux"].unit == units.Unit("erg cm-2 s-1")
    assert table["flux"].tolist() == [None, 1.25e-15, -3e-14]
    for name in ("id", "counts", "DEd", "detected"):
        assert table[name].tolist() == data[name]
    assert all(table[name].mask.all() for name in ("nothing", "untyped", "blank"))
    assert "Faint sources" in text
    assert "One-sided." in text


def make_random_columns():
    generator = np.random.default_rng(4)
    return {
        f"c{index}": generator.normal(size=30) * 10 ** generator.uniform(low, high, 30)
        for index, (low, high) in enumerate([(0, 0), (0, 3), (-6, 2), (-300, 300), (13, 18)])
    }


def test_ecsv_keeps_every_digit():
    data = make_random_columns()
    _, table = write_and_read(data, "ecsv")
    for name, values in data.items():
        assert table[name].tolist() == values.tolist()


def test_ecsv_keeps_the_shape_of_cells():
    data = {
        "matrix": pa.array([[[1, 2], [3, 4]]] * 2, pa.list_(pa.list_(pa.int64(), 2), 2)),
        "ragged": [[0.5], [1.5, 2.5]],
    }
    _, table = write_and_read(data, "ecsv")
    assert table["matrix"].tolist() == data["matrix"].to_pylist()
    assert [cell.tolist() for cell in table["ragged"]] == data["ragged"]


@pytest.mark.parametrize("digits", [1, 6, 15])
def test_mrt_keeps_typed_inputs_exactly(digits):
    data = {
        name: [float(f"{value:.{digits}g}") for value in values]
        for name, values in make_random_columns().items()
    }
    _, table = write_and_read(data, "mrt")
    for name, values in data.items():
        assert table[name].tolist() == values


def test_mrt_has_no_floating_point_noise():
    data = {"x": [162.36, 0.1 + 0.2, 1 / 3], "limit": [2.302585092994, 1234.5678, 0.99999987654]}
    text, _ = write_and_read(data, "mrt", {"limit": ColumnInfo(digits=4)})
    assert [row.split() for row in get_mrt_rows(text)] == [
        ["162.36", "2.303"],
        ["0.3", "1235."],
        ["0.333333333333", "0.99999988"],
    ]


@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
def test_mrt_rounds_limits_outward(direction, sign):
    data = make_random_columns() | {"exact": np.full(30, 5.6)}
    infos = dict.fromkeys(data, ColumnInfo("s", digits=4, direction=direction))
    _, table = write_and_read(data, "mrt", infos)
    for name, values in data.items():
        excess = sign * (table[name].data - values) / abs(values)
        assert ((excess >= 0) & (excess < 1e-3)).all()
    assert set(table["exact"]) == {5.6}


def test_mrt_resolves_a_narrow_error_bar():
    data = {"rate": [1000.00012345], "lower": [999.99012], "upper": [1000.01013]}
    infos = dict.fromkeys(data, ColumnInfo(digits=4))
    infos["rate"] = ColumnInfo(digits=4, interval=("lower", "upper"))
    text, _ = write_and_read(data, "mrt", infos)
    assert get_mrt_rows(text)[0].split() == ["1000.0001", "999.9901", "1000.0101"]


def test_mrt_keeps_a_level_below_one():
    _, table = write_and_read({"level": [1 / 3, 1 - 1.3e-13]}, "mrt")
    assert table["level"][1] == 0.99999999999987


def test_mrt_takes_the_authors_decimals():
    data, infos = {"n": [1.25], "x": [2.3026]}, {"x": ColumnInfo(digits=4)}
    text, _ = write_and_read(data, "mrt", infos, options={"decimals": 1})
    assert get_mrt_rows(text) == ["1.25 2.3"]


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("erg/cm2/s", "mW/m2"),
        ("1e-14 erg cm-2 s-1", "10-14mW/m2"),
        ("erg/s", "10-7W"),
        ("Angstrom", "0.1nm"),
        ("counts/s", "ct/s"),
        ("s-1", "s-1"),
        ("mag", "mag"),
    ],
)
def test_mrt_units_are_si_and_one_word(unit, expected):
    text, table = write_and_read({"x": [1.5]}, "mrt", {"x": ColumnInfo(unit)})
    assert re.search(rf"F3\.1 +{re.escape(expected)} +x", text)
    assert table["x"].tolist() == [1.5]


@each_format
def test_rows_that_look_like_comments_or_rules_are_kept(format):
    data = {"#": ["#1", "#2 b", "#", "-------", 'a "#"'], "n": [1, 2, 3, 4, 5]}
    assert write_and_read(data, format)[1]["#"].tolist() == data["#"]


def test_mrt_declares_blanks_only_in_numeric_columns():
    text, _ = write_and_read({"n": [1, None], "note": ["", "a"]}, "mrt")
    assert "? n\n" in text
    assert "? note" not in text


def test_mrt_takes_narrow_types():
    data = {"x": pa.array([0.1, None], pa.float32()), "n": pa.array([None, 255], pa.uint8())}
    _, table = write_and_read(data, "mrt")
    assert (table["x"].tolist(), table["n"].tolist()) == ([0.1, None], [None, 255])


def test_mrt_flags_infinities():
    _, table = write_and_read({"n": [1, 2, 3], "z": [inf, 1.5, -inf]}, "mrt")
    assert table["z"].tolist() == [None, 1.5, None]
    assert table["f_z"].tolist() == ["+", None, "-"]


def test_mrt_is_ascii_and_keeps_powers():
    notes = ["3σ ≤ 5σ", parse_markup(r"\(S^2\)")]
    text, table = write_and_read({"star name": ["α Cen", "Šidák"]}, "mrt", notes=notes)
    assert text.isascii()
    assert table["star_name"].tolist() == ["{alpha} Cen", "Sidak"]
    assert "Note (1): 3{sigma} <= 5{sigma} S^2\n" in text


@pytest.mark.parametrize(
    ("data", "infos", "message"),
    [
        ({"a": [1.0]}, {"a": ColumnInfo("widgets")}, "unit of a, 'widgets'"),
        ({"a b": [1], "a_b": [2]}, {}, "labelled a_b"),
        ({"a": pa.array([], pa.int64())}, {}, "at least one row"),
    ],
)
def test_invalid_mrt_raises(data, infos, message):
    with pytest.raises(ValueError, match=message):
        write_dataset(data, "mrt", infos)


@each_format
def test_any_pattern_of_missing_cells_round_trips(format):
    generator = np.random.default_rng(6)
    kinds = [
        (pa.int64(), [-120, 0, 7, 123456]),
        (pa.float64(), [-0.5, 0.0, 12.25, 1e-9]),
        (pa.string(), ["a", "b c", "longer"]),
    ]
    for _ in range(15):
        data = {"row": pa.array(range(4))}
        for index, kind in enumerate(generator.integers(3, size=6)):
            data_type, choices = kinds[kind]
            mask = generator.random(4) < generator.choice([0, 0.5, 1])
            data[f"c{index}"] = pa.array(generator.choice(choices, 4), data_type, mask=mask)
        _, table = write_and_read(data, format)
        for name, column in data.items():
            assert table[name].tolist() == column.to_pylist()
