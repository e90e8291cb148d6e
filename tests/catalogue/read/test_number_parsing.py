"""Typed numbers are read one way or refused, and identifiers stay as typed."""

import numpy as np
import pyarrow as pa
import pytest

from countlimits._io.text import read_numeric_csv
from countlimits.catalogue import analyse


@pytest.fixture
def parse_backgrounds(tmp_path):
    """Return a function that reads cells as the backgrounds of a file."""

    def parse(cells, delimiter, exposure="1", **options):
        rows = [("counts", "bkg", "time"), *(("0", f'"{cell}"', f'"{exposure}"') for cell in cells)]
        path = tmp_path / "in.csv"
        path.write_text("".join(delimiter.join(row) + "\n" for row in rows), encoding="utf-8")
        return (-analyse(path, "counts", "bkg", exposure="time", **options)["net"]).tolist()

    return parse


@pytest.mark.parametrize(
    ("cells", "delimiter", "options", "expected"),
    [
        (["1.234"], ",", {}, [1.234]),
        (["1.234"], "\t", {}, [1.234]),
        (["+1", "1e-3", ".5", "5.", "2E+1"], ",", {}, [1, 0.001, 0.5, 5, 20]),
        (["1,234", "0,5"], ";", {}, [1.234, 0.5]),
        (["1.234", "0.5"], ";", {}, [1.234, 0.5]),
        (["0,123", "1,5e-3"], ";", {}, [0.123, 0.0015]),
        (["1,234"], ";", {"exposure": "2,5"}, [1.234]),
        (["1\u202f234,5", "12 000"], ";", {}, [1234.5, 12000]),
        (["1,234"], ";", {"decimal": ","}, [1.234]),
        (["1,234", "1,234,567.5"], ",", {"decimal": "."}, [1234, 1234567.5]),
        (["1.234", "1.234,5"], ";", {"decimal": ","}, [1234, 1234.5]),
    ],
)
def test_unambiguous_numbers_are_parsed(parse_backgrounds, cells, delimiter, options, expected):
    assert parse_backgrounds(cells, delimiter, **options) == expected


@pytest.mark.parametrize(
    ("cells", "delimiter", "options", "message"),
    [
        (["1,234"], ",", {}, "'1,234' could be 1234 or 1.234"),
        (["1,234"], ";", {}, "could be 1234 or 1.234"),
        (["7", "1,234"], "\t", {}, r"row 2 \(line 3\).*could be"),
        (["1.234"], ";", {}, "could be 1234 or 1.234"),
        (["0.5", "1,234"], ",", {}, "could be"),
        (["0,5", "20.000"], ";", {}, "'20.000' could be 20000 or 20.000"),
        (["20.000"], "\t", {"exposure": "2,5"}, "could be"),
        (["1,234"], ",", {"exposure": "2.5"}, "could be"),
        (["20.000"], ",", {"exposure": "2,5"}, "could be 20000 or 20.000"),
        (["0.5", "0.7", "1,5"], ";", {}, "'1,5' has a decimal comma, unlike"),
        (["1,234.5"], ",", {}, r"thousands separators. Give decimal='\.'"),
        (["1,5"], ";", {"decimal": "."}, "has a decimal comma, but"),
        (["1"], ",", {"decimal": "point"}, "decimal must be"),
    ],
)
def test_ambiguous_numbers_raise(parse_backgrounds, cells, delimiter, options, message):
    with pytest.raises(ValueError, match=message):
        parse_backgrounds(cells, delimiter, **options)


def test_other_columns_prove_decimal_comma_only_with_semicolons(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("z;n;b\n0,12;3;1,250\n")
    assert analyse(path, "n", "b")["net"].tolist() == [1.75]
    assert analyse(path, "n", 0)["z"].tolist() == [0.12]
    for cell in ("1,250", "1.250"):
        path.write_text(f"z\tn\tb\n0,12\t3\t{cell}\n")
        with pytest.raises(ValueError, match="could be 1250"):
            analyse(path, "n", "b")


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize(
    "cell", ["abc", "<3", "1 2", "#DIV/0!", "0x10", "1_0", "５", "inf", "1e999"]
)
def test_invalid_cell_error_has_row_and_column(parse_backgrounds, cell, delimiter):
    with pytest.raises(ValueError, match=rf"row 2 \(line 3\), column 'bkg': '{cell}'.*2 such"):
        parse_backgrounds(["1", cell, cell], delimiter)


@pytest.mark.parametrize("delimiter", ",;")
def test_missing_cell_is_never_zero(parse_backgrounds, delimiter):
    cells = ["", " ", "NaN", "NA", "n/a", "NULL", "--", "#N/A", "Suppressed", "[c]", ":", "..", "."]
    np.testing.assert_equal(parse_backgrounds([*cells, "2"], delimiter), [np.nan] * 13 + [2])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "12"], None),
        (["1E10", "2"], None),
        (["+12", "3"], None),
        (["-0", "0", "-27"], None),
        (["-00", "12"], None),
        (["-0", ""], None),
        (["-10", "0"], [-10, 0]),
        (["1.10", "1.1"], None),
        (["12345678901234567890", "1"], None),
        (["123456789012.1234567", "1"], None),
        (["9999999999999999999", "1"], None),
        (["NA", "NA"], None),
        (["5853498713190525696", ""], [5853498713190525696, None]),
        (["1.50", "-0.25"], [1.5, -0.25]),
        (["1e-05", "2"], [1e-5, 2.0]),
    ],
)
def test_column_becomes_numeric_only_if_it_loses_nothing(tmp_path, cells, expected):
    path = tmp_path / "in.csv"
    path.write_text("id,counts\n" + "".join(f"{cell},1\n" for cell in cells))
    column = analyse(path, "counts", 0).to_arrow()["id"]
    assert column == pa.chunked_array([expected or cells])


@pytest.mark.parametrize("other", ["0,12", "1.234,5"])
def test_decimal_commas_in_other_column_make_points_ambiguous(tmp_path, other):
    path = tmp_path / "in.csv"
    path.write_text(f'z,n\n"{other}",1.000\n')
    with pytest.raises(ValueError, match=r"could be 1000 or 1\.000"):
        analyse(path, "n", 0)
    assert analyse(path, "n", 0, decimal=",")["net"].tolist() == [1000]


def test_comma_separated_list_is_not_a_decimal_comma(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text('refs,ra,n,b\n"1,2",150.12345,3,1.250\n')
    result = analyse(path, "n", "b")
    assert (result["refs"][0], result["net"][0]) == ("1,2", 1.75)


@pytest.mark.parametrize(
    ("background", "decimal", "cell", "expected"),
    [
        ("2,5", None, "42.010", "42.010"),
        ("2,5", ",", "42.010", "42.010"),
        ("2", None, "42.010", "42.010"),
        ("2", ".", "42.010", 42.01),
        ("2.5", None, "42.010", 42.01),
        ("2", None, "0.125", 0.125),
        ("2,5", None, "42,010", 42.01),
    ],
)
def test_other_column_with_ambiguous_points_stays_text(
    tmp_path, background, decimal, cell, expected
):
    path = tmp_path / "in.csv"
    path.write_text(f"n;b;pop\n3;{background};{cell}\n")
    result = analyse(path, "n", "b", decimal=decimal)
    assert result.to_arrow()["pop"].to_pylist() == [expected]
    if expected == cell:
        with pytest.raises(ValueError, match="'pop' has points that may separate thousands"):
            result.to_text(decimals={"pop": 1})


def test_read_numeric_csv_converts_only_numeric_columns(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("Limits, 2024\n\nn;level;upper\n0;90%;2,5\n1;95%;inf\n2;99%;\n")
    assert read_numeric_csv(path).to_pydict() == {
        "n": [0, 1, 2],
        "level": ["90%", "95%", "99%"],
        "upper": [2.5, np.inf, None],
    }
    path.write_text("0,2.5\n1,3.5\n")
    with pytest.raises(ValueError, match="has no header"):
        read_numeric_csv(path)
