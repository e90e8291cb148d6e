import re

import typst

from countlimits.rendering import Column, Math, Number, Sheet, render
from tests.rendering.sheets import SPECIAL_CHARACTERS, make_catalogue, make_sheet_of_text
from tests.typesetting import extract_pages


def compile_typst(directory, source):
    (directory / "paper.typ").write_text(source, encoding="utf-8")
    pdf, warnings = typst.compile_with_warnings(directory / "paper.typ", ignore_system_fonts=True)
    assert [warning.message for warning in warnings] == []
    (directory / "paper.pdf").write_bytes(pdf)
    return extract_pages(directory / "paper.pdf")


def test_text_is_never_markup(tmp_path):
    text = f'{SPECIAL_CHARACTERS} *a* @b "c"'
    cells = [text, "#read(1)", "// x", "= y", "- z", "1. w", "]", "`a", "7."]
    source = render(make_sheet_of_text(text, cells), "typst", standalone=True)
    printed = re.sub(r"\s", "", compile_typst(tmp_path, source)[0])
    assert printed.count(text.replace(" ", "")) == 6
    for cell in cells:
        assert cell.replace(" ", "") in printed


def test_formulas_numbers_and_references(tmp_path):
    formulas = [
        r"\frac{1}{\sqrt{2\pi}} \int_{-\infty}^{z} e^{-t^2/2}\,dt",
        r"\bar{P}(N \le n; s, b) \ln L",
        r"\left(1 - x\right)^3 [a, b) \{c\} 5\% x' \hat\mu \binom{n}{k} \sqrt[3]{x}",
        r"^{-2} \text{a b} \mathcal{B}",
    ]
    sheet = make_catalogue(4, Column("Formula", [*map(Math, formulas)]))
    (tmp_path / "sources.typ").write_text(render(sheet, "typst"), encoding="utf-8")
    (page,) = compile_typst(tmp_path, 'See @tab:sources.\n#include "sources.typ"')
    for expected in ("SeeTable1.", "Faintsources", "12.3", "+4.1", "−3.4", "<5.6", "one-sided"):
        assert expected in re.sub(r"\s", "", page)


def test_long_tables_repeat_headers_and_keep_their_notes(tmp_path):
    row_counts = range(80, 135, 2)
    fragments = [render(make_catalogue(n), "typst", label=f"t{n}") for n in row_counts]
    pages = compile_typst(tmp_path, "#pagebreak()\n".join(fragments))
    assert all("Source" in page and "SRC" in page for page in pages)
    assert sum("one-sided" in page for page in pages) == len(row_counts)
    assert sum(page.count("SRC") for page in pages) == sum(row_counts)


def test_wide_table_fits_the_page(tmp_path):
    columns = [Column(f"Band{index}", [Number(-1234.5)] * 3) for index in range(30)]
    text = "".join(compile_typst(tmp_path, render(Sheet(columns, stub_count=0), "typst")))
    assert text.count("−1234.5") == 90
