import re

import pytest

from countlimits.rendering import Column, Number, Numbers, Sheet, render
from tests.rendering.sheets import make_catalogue
from tests.typesetting import make_document, run_pdflatex, typeset

KEYS = ["A_1", "50% #2", "007", "7", "é, b", "4295806720000000001", "4295806720000000002", "x", "x"]


@pytest.fixture
def directory(tmp_path):
    grid = [
        Column("background", Numbers([0, 0, 0.5, 0.5, 1e-7])),
        Column("level", Numbers([0.9, 0.95, 0.9, 0.95, 0.9])),
        Column("Upper", Numbers([2.302, 2.996, 3.1, 4.25, 5], decimals=2), name="upper_exact"),
    ]
    names = [Column("id", KEYS), Column("n", [Number(10 + n) for n in range(len(KEYS))])]
    sheets = {
        "grid": Sheet(grid, label="tab:A.5", stub_count=2),
        "names": Sheet(names, label="names"),
        "sources": make_catalogue(4),
    }
    for name, sheet in sheets.items():
        (tmp_path / f"{name}.sty").write_text(render(sheet, "sty"), encoding="utf-8")
    return tmp_path


def test_macro_prints_the_cell_with_the_tables_rounding(directory):
    expected = {
        r"{A.5}{upper_exact}{0,0.9}": "2.30",
        r"{A.5}{upper\_exact}{0.0, 95\%}": "3.00",
        r"{A.5}{upper_exact}{0.50,.9}": "3.10",
        r"{A.5}{upper_exact}{5e-1,0.950}": "4.25",
        r"{A.5}{upper_exact}{0.0000001,0.9}": "5.00",
        r"{names}{n}{A\_1}": "10",
        r"{names}{n}{50\% \#2}": "11",
        r"{names}{n}{007}": "12",
        r"{names}{n}{7}": "13",
        r"{names}{n}{é, b}": "14",
        r"{names}{n}{4295806720000000002}": "16",
        r"{sources}{Flux}{SRC001}": "<5.6×10−15",
    }
    body = "".join(rf"[\countlimit{call}] [$\countlimit{call}$]\par " for call in expected)
    body += r"\section{Up to \countlimit{names}{n}{7}}\tableofcontents"
    text = typeset(directory, make_document(body, packages="grid,names,sources"), runs=2).text
    assert re.findall(r"\[(.*?)\]", text.replace(" ", "")) == [
        value for value in expected.values() for _ in range(2)
    ]
    assert text.count("Up to 13") == 2


def test_unknown_key_is_a_tex_error(directory):
    expected = {
        "{B.1}{upper_exact}{0,0.9}": "no file that is loaded defines this table",
        "{A.5}{lower}{0,0.9}": "no such column. It has upper_exact",
        "{A.5}{upper_exact}{0}": "the keys must be background, level",
        "{A.5}{upper_exact}{0.7,0.9}": "no key 0.7 in position 1",
        "{A.5}{upper_exact}{1e-7,0.95}": "no such row",
        "{names}{n}{4295806720000000003}": "no key 4295806720000000003",
        "{names}{n}{7.0}": "no key 7.0",
        "{names}{n}{x}": "several rows have this key",
        "{sources}{Flux}{SRC002}": "this cell has no value",
    }
    body = "".join(rf"\countlimit{call}\par " for call in expected)
    document = make_document(body, packages="grid,names,sources")
    process = run_pdflatex(directory, document, halt_on_error=False)
    assert process.returncode != 0
    errors = re.sub(r"\n\(countlimits\) +", " ", process.stdout).replace("\n", "").split("! ")[1:]
    assert len(errors) == len(expected)
    for error, message in zip(errors, expected.values(), strict=True):
        assert message in error


def test_two_files_with_one_table_name_are_a_tex_error(directory):
    (directory / "copy.sty").write_bytes((directory / "grid.sty").read_bytes())
    process = run_pdflatex(directory, make_document("Text.", packages="grid,copy"))
    assert process.returncode != 0
    assert "Two files define the table A.5" in process.stdout


def test_table_too_large_for_tex_raises():
    with pytest.raises(ValueError, match="at most 200,000 cells"):
        render(Sheet([Column("x", ["1"] * 200_001)]), "sty")
