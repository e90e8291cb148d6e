import io

import numpy as np
import openpyxl
import pytest
from astropy.io import ascii

from countlimits import tables
from tests.typesetting import make_document, typeset


@pytest.fixture
def limits(tmp_path):
    path = tmp_path / "limits.csv"
    tables.generate(n_obs=range(3), background=[0, 1 / 3], level=0.9).write(path)
    return tables.load(path)


def load_text(directory, text):
    (directory / "own.csv").write_text(text)
    return tables.load(directory / "own.csv")


def render_rows(table, **options):
    return [line.split() for line in table.render("text", **options).splitlines()]


def test_results_are_rounded_and_keys_are_not(limits):
    assert ["1", "0", "0.9", "0.1054", "3.89"] in render_rows(limits)
    assert ["0", "0.333333", "0.9", "0", "2"] in render_rows(limits, decimals=0)
    assert ["1", "0", "0.9", "0.1054", "3.8897"] in render_rows(limits, decimals={"upper": 4})


def test_typed_numbers_and_identifiers_print_as_given(tmp_path):
    table = load_text(tmp_path, "id,flux,p\n12345678901234567,2.125,1e-9\n2,,0.5\n3,10.5,-inf\n")
    rows = render_rows(table)
    assert ["12345678901234567", "2.125", "1e-9"] in rows
    assert ["3", "10.500", "—"] in rows
    assert "A dash stands for" in table.render("text")


def test_small_result_does_not_print_as_zero(tmp_path):
    table = load_text(tmp_path, f"n,value\n1,{np.pi}\n2,{np.pi / 1e4}\n")
    assert render_rows(table)[-3:-1] == [["1", "3.14"], ["2", "0.00031"]]


def test_unknown_column_raises(limits):
    for options in ({"headers": {"uper": "U"}}, {"decimals": {"uper": 1}}):
        with pytest.raises(ValueError, match="upper"):
            limits.to_latex(**options)


def test_latex_and_macros_compile_with_escaped_text(limits, tmp_path):
    limits.write(tmp_path / "values.sty")
    own = load_text(tmp_path, "name_1,\\(x\\) & y\n\\input{x} 5%,1.5\nb,2\n")
    body = limits.to_latex(caption=r"Limits on \(\mu\).", headers={"upper": "Top"}) + own.to_latex()
    body += r"It is \countlimit{limits}{upper}{1,0.0}."
    text = typeset(tmp_path, make_document(body, packages="booktabs,values")).text
    for expected in ("It is 3.89.", "Top", "input{x} 5%", "& y"):
        assert expected in text


def test_machine_readable_formats_hold_every_row(limits):
    upper = limits.to_pandas()["upper"].tolist()
    assert list(ascii.read(limits.render("mrt"), format="mrt")["upper"]) == pytest.approx(upper)
    stream = io.BytesIO()
    limits.write(stream, format="excel")
    rows = list(openpyxl.load_workbook(stream)["Data"].values)
    assert [row[-1] for row in rows[1:]] == pytest.approx(upper, rel=1e-15)
