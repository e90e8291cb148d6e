import re

import pytest

from countlimits.rendering import STYLES, Column, Math, Measurement, Number, Sheet, render
from tests.rendering.sheets import SPECIAL_CHARACTERS, make_catalogue, make_sheet_of_text
from tests.typesetting import make_document, typeset

each_style = pytest.mark.parametrize("style", STYLES)

LONG_NOTE = "NOTESTART " + "This sentence makes the note several lines long. " * 12 + "NOTEEND"


def typeset_sheets(directory, sheets, style, runs=1, separator="\\clearpage\n"):
    """Compile many tables in the standalone document of a style."""
    document = render(make_catalogue(0), "latex", style=style, standalone=True)
    preamble = document.partition(r"\begin{document}")[0]
    fragments = (
        render(sheet, "latex", style=style, label=f"tab:{index}")
        for index, sheet in enumerate(sheets)
    )
    body = separator.join(fragments)
    return typeset(directory, rf"{preamble}\begin{{document}}{body}\end{{document}}", style, runs)


def remove_whitespace(text):
    return re.sub(r"\s", "", text)


@each_style
def test_errors_limits_and_common_power(style):
    tex = render(make_catalogue(4), "latex", style=style)
    for expected in ("$12.3^{+4.1}_{-3.4}$", "$<5.6$", "$0.0^{+1.8}_{-0.0}$"):
        assert expected in tex
    assert "($10^{-15}$ erg cm$^{-2}$ s$^{-1}$)" in tex
    assert f"& {STYLES[style].missing_mark} \\\\" in tex
    assert tex.startswith("% Needs")


@each_style
def test_special_characters_and_empty_table_compile(tmp_path, style):
    text = f"{SPECIAL_CHARACTERS} αβγ"
    cells = [text, "[1] x", "* y", "a--b", r"\input{z}", "two\n\nlines"]
    rates = Sheet([Column("Rate", [Measurement(200, 118.5, 316.1)], error_format="interval")])
    sheets = [make_sheet_of_text(text, cells), make_catalogue(0), rates]
    printed = remove_whitespace(typeset_sheets(tmp_path, sheets, style).text)
    assert printed.count(remove_whitespace(text)) == 6
    for expected in (*cells, "Source", "200 (118–317)"):
        assert remove_whitespace(expected) in printed
    assert "htbp" not in printed


def test_every_character_compiles_without_packages(tmp_path):
    blocks = (range(0x250), range(0x2B0, 0x420), range(0x1E00, 0x2300), (0x2609, 0x4E2D, 0x1F600))
    characters = [chr(code) for block in blocks for code in block]
    cells = ["".join(characters[start : start + 3]) for start in range(0, len(characters), 3)]
    formulas = [Math(r"α_\text{é} \le \bar{x}²")]
    tex = render(Sheet([Column("Text", [*cells, *formulas, "中"])], max_runs=1), "latex")
    text = typeset(tmp_path, make_document(tex)).text
    assert "[U+4E2D]" in text
    assert not re.search(r"\[U\+(00[C-F].|03B[1-F]|2264)\]", text)


@each_style
def test_long_table_has_one_caption_and_repeats_its_headers(tmp_path, style):
    tex = render(make_catalogue(200), "latex", style=style, standalone=True)
    assert tex.count(r"\label{") == len(re.findall(r"\\(table)?caption", tex)) == 1
    result = typeset(tmp_path, tex, style, runs=2)
    assert len(result.pages) > 2
    assert all("Source" in page and "Flux" in page for page in result.pages)
    assert result.text.count("Faint sources") == result.text.count("one-sided") == 1
    assert sorted(re.findall(r"SRC\d+", result.text)) == [f"SRC{row:03d}" for row in range(200)]


@each_style
def test_notes_stay_with_their_table_at_every_length(tmp_path, style):
    """The lengths step through a whole page, so some table ends at each height on it."""
    sheets = [make_catalogue(count, notes=[LONG_NOTE]) for count in range(56, 112, 3)]
    pages = typeset_sheets(tmp_path, sheets, style).pages
    assert sum("NOTESTART" in page for page in pages) == len(sheets)
    for page in pages:
        assert ("NOTESTART" in page) == ("NOTEEND" in page)
        assert len(re.findall(r"SRC\d+", page)) >= 3


def test_long_table_starts_with_enough_rows_and_after_earlier_floats(tmp_path):
    body = ""
    for line_count in range(4, 44, 4):
        sheets = (make_catalogue(12, caption="Short"), make_catalogue(50, caption="Long"))
        short, long = (render(s, "latex", label=f"{s.caption}{line_count}") for s in sheets)
        body += (
            "Text.\\par\n" * line_count + (short if line_count % 8 else "") + long + r"\clearpage "
        )
    result = typeset(tmp_path, make_document(body, "11pt", document_class="book"))
    numbers = [int(number) for number in re.findall(r"Table (\d+):", result.text)]
    assert numbers == list(range(1, 16))
    for page in result.pages:
        if ": Long" in page:
            assert len(re.findall(r"SRC\d+", page.partition(": Long")[2])) >= 15


@each_style
def test_wide_table_splits_and_repeats_its_stub(tmp_path, style):
    sheets = []
    for row_count in (6, 70):
        numbers = [Column(f"Band{k:02d}", [Number(-1234.5)] * row_count) for k in range(16)]
        remarks = Column("Remark", ["some words " * 6 + "x" * 50] + ["none"] * (row_count - 1))
        sheets.append(make_catalogue(row_count, *numbers, remarks))
    text = typeset_sheets(tmp_path, sheets, style, runs=2).text
    assert text.count("SRC000") > 2
    assert text.count("1234.5") == 16 * 76
    assert set(re.findall(r"(?i)table\s+(\w+)", text)) in ({"1", "2"}, {"I", "II"})


def test_long_narrow_table_folds_in_reading_order(tmp_path):
    columns = [Column("n", [Number(n) for n in range(360)]), Column("x", ["y"] * 360)]
    pages = typeset(tmp_path, make_document(render(Sheet(columns, caption="A"), "latex"))).pages
    assert len(pages) == 3
    printed = []
    for page in pages:
        rows = [row for line in page.splitlines() if (row := re.findall(r"(\d+) +y", line))]
        assert len(rows[0]) == 4
        printed += [int(row[run]) for run in range(4) for row in rows if run < len(row)]
    assert printed == list(range(360))


def test_narrow_table_has_its_natural_width():
    tex = render(Sheet([Column("n", ["1", "2"]), Column("x", ["2.30", "3.89"])]), "latex")
    assert r"\begin{tabular}{" in tex


@pytest.mark.parametrize("options", ["twocolumn", "manuscript"])
def test_deluxetable_in_other_aastex_layouts(tmp_path, options):
    sheets = [
        make_catalogue(4),
        make_catalogue(28),
        make_catalogue(150, Column("z", ["1.2"] * 150)),
    ]
    fragments = (render(s, "latex", style="aastex", label=f"t{s.row_count}") for s in sheets)
    body = "Some text.\n\n".join(fragments)
    document = (
        rf"\documentclass[{options}]{{aastex631}}\begin{{document}}{body}End.\end{{document}}"
    )
    assert len(re.findall(r"SRC\d+", typeset(tmp_path, document, "aastex", runs=2).text)) == 182


@pytest.mark.parametrize(
    ("style", "options"), [("booktabs", "12pt"), ("booktabs", "twocolumn"), ("aa", "")]
)
def test_fragments_have_references_and_short_captions(tmp_path, style, options):
    for name, row_count in (("short", 4), ("long", 90)):
        caption = rf"The {name} table of \(x_1\). Details follow."
        tex = render(make_catalogue(row_count), "latex", style=style, label=name, caption=caption)
        (tmp_path / f"{name}.tex").write_text(tex)
    body = r"\listoftables See \ref{short} and \ref{long}. \input{short} \input{long} The end."
    text = typeset(tmp_path, make_document(body, options), runs=2).text
    assert "See 1 and 2." in text
    assert "The end." in text
    assert text.count("The short table") == text.count("The long table") == 2
    assert text.count("Details") == 2


def test_aa_long_table_is_the_argument_of_longtab(tmp_path):
    """A&A's class defers the argument to the end of the document, as this definition does."""
    tex = render(make_catalogue(90), "latex", style="aa")
    definition = r"\newcommand{\longtab}[2][]{\AtEndDocument{\onecolumn #2\twocolumn}}"
    document = make_document(f"{definition}{tex} Last words.", "twocolumn", "longtable")
    text = typeset(tmp_path, document).text
    assert text.index("Last words") < text.index("SRC000") < text.index("Notes.")


def test_aa_long_tables_in_an_appendix_are_numbered(tmp_path):
    """There, A&A's class takes the table's number from the optional argument."""
    definition = (
        r"\def\aalongfloat{}\newcommand{\longtab}[2][]{\setcounter{table}{#1}"
        r"\AtEndDocument{\onecolumn\setcounter{table}{#1}\addtocounter{table}{-1}#2}}"
    )
    first, short, last = (
        render(make_catalogue(row_count), "latex", style="aa", caption=name, label=name)
        for name, row_count in (("First", 90), ("Short", 2), ("Last", 90))
    )
    document = make_document(definition + first + short + last, "twocolumn", "longtable")
    captions = re.findall(r"Table (\d): ([A-Z][a-z]+)", typeset(tmp_path, document).text)
    assert sorted(captions) == [("1", "First"), ("2", "Short"), ("3", "Last")]


def test_short_fragment_needs_only_booktabs(tmp_path):
    tex = render(make_catalogue(4), "latex")
    assert tex.startswith("% Needs \\usepackage{booktabs}.")
    assert "SRC003" in typeset(tmp_path, make_document(tex, packages="booktabs")).text


def test_deluxetable_has_only_plain_columns():
    tex = render(make_catalogue(4, Column("Remark", ["word " * 30] * 4)), "latex", style="aastex")
    assert re.search(r"\\begin\{deluxetable\*?\}\{[lcr]+\}", tex)


def test_decimal_points_are_aligned():
    tex = render(Sheet([Column("x", ["1.25", "10.5", "-3"])]), "latex")
    assert "1.25 \\\\\n10.5\\phantom{0} \\\\\n$-3$\\phantom{.00} \\\\" in tex


@pytest.mark.parametrize(
    ("text", "tex"),
    [
        ("-12:30:00", "$-$12:30:00"),
        ("03 31 12 -27 52 51", "03 31 12 $-$27 52 51"),
        ("-1.5e-3", "$-$1.5e$-$3"),
        ("(-.5, -2)", "($-$.5, $-$2)"),
        ("0.5-2 keV, X-1, 1E-10, -a", "0.5-2 keV, X-1, 1E-10, -a"),
        ("cm⁻²", "cm$^{-2}$"),
    ],
)
def test_minus_signs_and_hyphens(text, tex):
    assert f"\n{tex} \\\\" in render(Sheet([Column("x", [text])]), "latex")


@pytest.mark.parametrize("options", ["10pt", "11pt", "12pt", "twocolumn"])
def test_font_shrinks_before_table_splits(tmp_path, options):
    bands, counts = [Column("Band", ["-27:52:51.5"] * 4)] * 3, [Column("n", ["12"] * 4)]
    fragments = [
        render(make_catalogue(4, *bands, *counts * k), "latex", label=f"t{k}") for k in range(6)
    ]
    assert [tex.count(r"\toprule") for tex in fragments] == [1] * 6
    typeset(tmp_path, make_document("\\clearpage\n".join(fragments), options))


def test_tables_fit_a_revtex_preprint(tmp_path):
    body = ""
    for count in (22, 60):
        sheet = make_catalogue(count, *[Column("Band", ["-27:52:51.5"] * count)] * 5)
        tex = render(sheet, "latex", style="revtex", label=f"t{count}")
        assert tex.count("SRC000 &") == 1 + (r"\kill" in tex)
        body += tex
    document = make_document(body, "aps,preprint", "longtable", "revtex4-2")
    typeset(tmp_path, document, "revtex", runs=2)


def test_revtex_long_table_keeps_its_row_height_after_a_short_table(tmp_path):
    sheets = [make_catalogue(90), make_catalogue(2), make_catalogue(90)]
    row_counts = [page.count("SRC") for page in typeset_sheets(tmp_path, sheets, "revtex").pages]
    assert max(row_counts) <= row_counts[0] + 3  # The first page also has the caption.


def test_user_template_receives_escaped_cells(tmp_path):
    path = tmp_path / "own.j2"
    path.write_text("{{ caption }}:{% for row in parts[0].rows %}{{ row.cells[0] }}{% endfor %}")
    assert render(make_sheet_of_text("a_b"), "latex", template=path) == r"a\_b:a\_b"
    document = render(make_sheet_of_text("a"), "latex", template=path, standalone=True)
    assert r"\documentclass" in document


def test_user_template_extends_a_style(tmp_path):
    path = tmp_path / "own.j2"
    path.write_text(r'{% extends "booktabs.tex.j2" %}{% block top_rule %}\hline{% endblock %}')
    expected = render(make_catalogue(2), "latex").replace(r"\toprule", r"\hline")
    assert render(make_catalogue(2), "latex", template=path) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n{% for %}", "line 2"),
        ("{{ captoin }}", "captoin.*can use caption"),
        ('{% extends "nothing.j2" %}', "nothing.j2"),
    ],
)
def test_invalid_template_raises(tmp_path, source, message):
    (tmp_path / "own.j2").write_text(source)
    with pytest.raises(ValueError, match=message):
        render(make_catalogue(1), "latex", template=tmp_path / "own.j2")
