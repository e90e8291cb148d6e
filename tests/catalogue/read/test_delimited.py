"""Text files as people save them give the clean file's result, or a message that says why not."""

import csv
import io
import random

import pytest

HEADER = ["name", "id", "dec", "z", "counts", "bkg", "note"]
ROWS = [
    ["Müller 1", "007", "-12:30:00", "0.12", "12", "1.5", "bright, soft"],
    ["B", "1E10", "+02:30:00", "1.25", "0", "0.25", ""],
    ["C", "010", "-00:30:00", "2.50", "1234", "3.125", 'the "knot"; faint'],
    ["D", "011", "-12:31:00", "0.75", "", "2.0", "edge"],
]


def format_csv(rows=(HEADER, *ROWS), **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return stream.getvalue()


def use_decimal_commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


CLEAN = format_csv()


def test_cells_are_read_as_typed(analyse_content):
    result = analyse_content(CLEAN)
    assert [list(row.values()) for row in result.source.table.to_pylist()] == ROWS
    assert result["net"][:3].tolist() == [10.5, -0.25, 1230.875]


VARIANTS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": format_csv(lineterminator="\r\n"),
    "CR": format_csv(lineterminator="\r"),
    "no final line end": CLEAN.rstrip(),
    "semicolons": format_csv(delimiter=";"),
    "decimal commas": format_csv(use_decimal_commas([HEADER, *ROWS]), delimiter=";"),
    "quoted decimal commas": format_csv(use_decimal_commas([HEADER, *ROWS])),
    "tabs with decimal commas": format_csv(use_decimal_commas([HEADER, *ROWS]), delimiter="\t"),
    "tabs": format_csv(delimiter="\t"),
    "bars": format_csv(delimiter="|"),
    "all quoted": format_csv(quoting=csv.QUOTE_ALL),
    "spaces before quotes": format_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "padded cells": format_csv([[f" {cell} " for cell in row] for row in (HEADER, *ROWS)]),
    "title": "Deep field, 2024\n\n" + CLEAN,
    "title with a column's name": "counts\n" + CLEAN,
    "padded title": "Deep field,,,,,,\n,,,,,,\n" + CLEAN,
    "title with commas over semicolons": "A, B, and C\n" + format_csv(delimiter=";"),
    "group names": "Source,,,,Data,,\n" + CLEAN,
    "separator line": "sep=;\n" + format_csv(delimiter=";"),
    "long preamble": "# counts,bkg,and; more\n" * 300 + CLEAN,
    "commented header": "# " + CLEAN,
    "comments among rows": CLEAN.replace("\nB", "\n# second night\nB") + "# end\n",
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "a row of spaces": CLEAN.replace("\nB", "\n   \nB"),
    "rows of separators": CLEAN + ",,,,,,\n" * 40,
    "final separators": CLEAN.replace("\n", ",\n"),
    "final separators below the header": format_csv([HEADER, *([*row, ""] for row in ROWS)]),
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_variant_equals_clean_file(analyse_content, content):
    result, clean = analyse_content(content), analyse_content(CLEAN)
    assert result.to_arrow() == clean.to_arrow()
    assert result.to_latex() == clean.to_latex()


def test_random_dialects_give_the_clean_result(analyse_content):
    rng = random.Random(5)
    words = ["NGC 253", "a, b", "x;y", "O'Neil", "12:30:00", '30"', "a|b", "", "C:\\d", "1,2,3"]
    for _ in range(60):
        extra_count = rng.randrange(4)
        rows = [
            [*rng.choices(words, k=extra_count), str(rng.randrange(99)), f"{rng.random() * 9:.2f}"]
            for _ in range(rng.choice([1, 2, 5, 50]))
        ]
        delimiter = rng.choice(",;\t")
        saved_rows = use_decimal_commas(rows) if delimiter != "," and rng.random() < 0.5 else rows
        header = [*"abc"[:extra_count], "counts", "bkg"]
        title = rng.choice(["", "", "Survey\n", "Table 1: sources, by night\n\n"])
        content = title + format_csv([header, *saved_rows], delimiter=delimiter)
        net = [int(row[-2]) - float(row[-1]) for row in rows]
        assert analyse_content(content)["net"].tolist() == net, content


@pytest.mark.parametrize("header", ["COUNTS,BKG", " Counts , Bkg ", "counts (0.5-2 keV),bkg [ct]"])
def test_names_match_in_any_case_and_without_brackets(analyse_content, header):
    assert analyse_content(f"{header}\n5,1.5\n")["net"].tolist() == [3.5]


def test_space_in_a_name_matches_an_underscore(analyse_content):
    assert analyse_content("Total Counts\n5\n7\n", n_obs="total_counts", background=1)[
        "net"
    ].tolist() == [
        4,
        6,
    ]


def test_exact_name_has_priority_and_duplicate_raises(analyse_content):
    assert analyse_content("N,n,bkg\n1,5,0\n", n_obs="n")["net"].tolist() == [5]
    with pytest.raises(ValueError, match=r"more than one column.*\(column 1\).*\(column 2\)"):
        analyse_content("counts,counts,bkg\n1,5,0\n")


def test_unused_columns_may_repeat_or_lack_a_name(analyse_content):
    result = analyse_content(",err,err,counts,bkg\n0,1,2,5,1\n")
    assert result.to_arrow().column_names[:3] == ["column_1", "err", "err_2"]


@pytest.mark.parametrize("start", ["", "# "])
def test_columns_aligned_with_spaces(analyse_content, start):
    result = analyse_content(
        f'{start}name   counts  bkg\n"M 31"     12  1.5\n  B   3  0.5  \n', "in.dat"
    )
    assert result["name"].tolist() == ["M 31", "B"]
    assert result["net"].tolist() == [10.5, 2.5]


def test_line_break_within_a_cell_is_kept_and_counted(analyse_content):
    content = 'note,counts,bkg\n"two\nlines",5,1\n\nb,{},1\n'
    assert analyse_content(content.format(3))["note"].tolist() == ["two\nlines", "b"]
    with pytest.raises(ValueError, match=r"row 2 \(line 5\), column 'counts': 'x'"):
        analyse_content(content.format("x"))


def test_header_only_file_has_no_rows(analyse_content):
    assert analyse_content("counts,bkg\n").to_arrow().shape == (0, 8)


def test_utf16_needs_encoding_option(analyse_content):
    content = format_csv(delimiter="\t", lineterminator="\r\n").encode("utf-16")
    with pytest.raises(ValueError, match="encoding='utf-16' is its Unicode Text"):
        analyse_content(content)
    assert (
        analyse_content(content, encoding="utf-16").to_arrow() == analyse_content(CLEAN).to_arrow()
    )


def test_numbered_source_is_never_dropped_as_a_comment(analyse_content):
    assert analyse_content("id;counts;bkg\n#1;5;1\n#2;6;1\n")["id"].tolist() == ["#1", "#2"]
    with pytest.raises(ValueError, match="line 2 has 3 cell"):
        analyse_content("id,counts,bkg,note\n#1,5,1\n#2,6,1,x\n")


def test_cp1252_needs_encoding_option(analyse_content):
    with pytest.raises(ValueError, match=r"line 2 has the byte 0xfc.*cp1252"):
        analyse_content(CLEAN.encode("cp1252"))
    assert analyse_content(CLEAN.encode("cp1252"), encoding="cp1252")["name"][0] == "Müller 1"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("name,counts,bkg\nA,1,2\nB,3\nC,1,2\n", r"line 3 has 2 cell.*line 1 has 3"),
        ("name,counts,bkg\nA,1,2\nB,3,1,5\nC,1,2\n", r"line 3 has 4 cell"),
        ('counts,bkg,note\n1,2,"open\n3,4,b\n5,6,c\n', "row that starts on line 2"),
        ('counts,bkg,note\n3,4,b\n1,2,"open\n5,6,c', "row that starts on line 3"),
        ('counts,bkg,note\n3,4,b\n1,2,"open\n', "row that starts on line 3"),
        ("counts,bkg\n1,2\ncounts,bkg\n3,4\n", r"line 3\), column 'counts': 'counts'"),
        ("Title\nname,count,bkg\nA,1,2\n", "Did you mean 'count'.*'name', 'count', 'bkg'"),
        ("Title,,\nname,cts,back\nA,1,2\n", "columns are 'name', 'cts', 'back'"),
    ],
)
def test_malformed_file_raises(analyse_content, content, message):
    with pytest.raises(ValueError, match=message):
        analyse_content(content)


@pytest.mark.parametrize("footer", ["", "# This makes the rows irregular.\n"])
@pytest.mark.parametrize("delimiter", "\t,;|")
@pytest.mark.parametrize("cell", ['"Big" one', '"a" or "b"', '""Big""', 'the "Big" one', '5"'])
def test_quotes_that_do_not_enclose_a_cell_are_kept(analyse_content, cell, delimiter, footer):
    rows = [[cell, "counts", "bkg"], [cell, "5", "1"], ['"a,""b"" c"', "3", "1"], ["d", "2", "1"]]
    result = analyse_content("".join(delimiter.join(row) + "\n" for row in rows) + footer)
    assert result[cell].tolist() == [cell, 'a,"b" c', "d"]
    assert result["net"].tolist() == [4, 2, 1]


@pytest.mark.parametrize("footer", ["", "# end\n"])
def test_spaces_after_a_closing_quote_are_dropped(analyse_content, footer):
    content = format_csv(quoting=csv.QUOTE_ALL).replace('","', '" ,"') + footer
    assert analyse_content(content, delimiter=",").to_arrow() == analyse_content(CLEAN).to_arrow()


@pytest.mark.parametrize("title", ["Counts,,", "Counts", ",counts,", "Counts (2024),,\n,,"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_title_containing_required_name_is_skipped(analyse_content, title, delimiter):
    content = f"{title}\nname,counts,z\n7,5,2\n8,6,3\n".replace(",", delimiter)
    assert analyse_content(content, background=1)["net"].tolist() == [4, 5]


def test_mostly_blank_header_is_found(analyse_content):
    assert analyse_content(",,counts\na,b,5\nc,d,6\n", background=1)["net"].tolist() == [4, 5]
    with pytest.raises(ValueError, match="'counts' is not a number"):
        analyse_content(",,counts\na,b,5\nc,d,counts\ne,f,6\n", background=1)
