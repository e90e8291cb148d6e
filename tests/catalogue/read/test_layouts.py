"""The layouts of real exports: units, notes, totals, comments, row names and aligned columns."""

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

from countlimits.catalogue import analyse, analyse_to_file
from countlimits.catalogue.read import dispatch

ROWS = "name,counts,bkg\nA,3,1.5\nB,0,0.75\n"
DESCRIPTION = "# observed counts and model bkg\n"
COMMENTED_HEADER = "# id x y counts bkg\n"
NUMBERS = "1 7 8 3 1.5\n2 7 9 0 0.75\n"
NET = [1.5, -0.75]
NOTES = "".join(f'"Note {n}: rates, per 100,000, are rounded; see below."\n' for n in range(40))

LAYOUTS = {
    "description above": DESCRIPTION + COMMENTED_HEADER + NUMBERS,
    "description below": COMMENTED_HEADER + DESCRIPTION + NUMBERS,
    "description without conjunctions": "# raw counts vs. model bkg\n" + COMMENTED_HEADER + NUMBERS,
    "units with a pure number": "name,ra,f,counts,bkg\n,deg,1,,\nA,1,1,3,1.5\nB,2,1,0,0.75\n",
    "two rows of units": "id,ra,counts,bkg\nstr,deg,,\n,J2000,,\nA,1,3,1.5\nB,2,0,0.75\n",
    "padded note after a gap": ROWS + ",,\nProvisional figures,,\n",
    "database footer": ROWS + "(2 rows)\n",
    "uncommented description": "the counts with bkg\n# id x counts bkg\n1 7 3 1.5\n2 7 0 0.75\n",
    "old header in a comment": "# name,bkg,counts\n" + ROWS,
    "key-value metadata": "counts,3\nyear,2024\n" * 5 + ROWS,
    "commented row": ROWS.replace("\nB", "\n# old,900,1\nB"),
    "commented row, spaces": "name counts bkg\nA 3 1.5\n# 900 1\nB 0 0.75\n",
    "comment with an open quote": ROWS.replace("\nB", '\n# 5, "disk\nB'),
    "quoted comment": ROWS.replace("\nB", '\n"# old, retracted",,\nB'),
    "units": "name,counts,bkg\n,ct,ct\nA,3,1.5\nB,0,0.75\n",
    "units of other columns": "name,ra,counts,bkg\n,deg,,\nA,1,3,1.5\nB,2,0,0.75\n",
    "units of text columns": "name,ra,counts,bkg\n,hh:mm:ss,,\nA,1:2:3,3,1.5\nB,2:3:4,0,0.75\n",
    "labelled units": "name,z,counts,bkg\nUnits,(km/s),-,-\nA,1,3,1.5\nB,2,0,0.75\n",
    "VizieR": "#INFO\tx=1\n\nname;counts;bkg\n ;ct;ct\n----;---;---\nA;  3; 1.5\nB;  0;0.75\n\n",
    "numeric unit, rule": "name;f;counts;bkg\n;1e-14;;\n----;--;--;--\nA;1;3;1.5\nB;2;0;0.75\n",
    "closing rule": ROWS + "----,--,--\n",
    "numbered columns": ROWS.replace("\nA", "\n1,2,3\nA"),
    "R with an empty last cell": "counts\tbkg\tz\nA\t3\t1.5\t\nB\t0\t0.75\t2\n",
    "astropy print": "name counts bkg \n       ct    ct \n---- ------ ----\n"
    "   A      3  1.5\n   B      0 0.75\n",
    "Markdown": "| name | counts | bkg |\n|:--|--:|--:|\n| A | 3 | 1.5 |\n| B | 0 | 0.75 |\n",
    "code fence": f"```csv\n{ROWS}```\n",
    "CDC WONDER": '"Notes"\t"name"\tcounts\tbkg\n\t"A, US"\t3\t1.5\n\t"B, US"\t0\t0.75\n'
    f'"Total"\t\t3\t2.25\n"---"\n{NOTES}"---"\nCaveats:\n',
    "labelled note": ROWS + "Source: a registry, 2024\n",
    "note after a gap": ROWS + "\nProvisional data\n1. See the report\n",
    "padded notes": ROWS + ",,\nNotes,,\n1,Figures are provisional,\n",
    "note below spaces": ROWS.replace(",", " ") + "Source: a registry of 2024 cases\n",
    "R write.table": '"name" "counts" "bkg"\n"7" "A" 3 1.5\n"9" "B" 0 0.75\n',
    "R without quotes": "counts\tbkg\nA\t3\t1.5\nB\t0\t0.75\n",
    "R row numbers": "counts,bkg\n1,3,1.5\n2,0,0.75\n",
    "R write.csv": '"","counts","bkg"\n"1",3,1.5\n"2",0,0.75\n',
    "pandas print": "  name  counts   bkg\n0    A       3  1.50\n1    B       0  0.75\n",
    "left-aligned blank": "name     counts  bkg   z\nNGC 253  3       1.5\n"
    "B        0       0.75  1\n",
    "right-aligned blank": "   name  z counts   bkg\nNGC 253         3   1.5\n"
    "      B  1      0  0.75\n",
    "aligned names": "name     counts  bkg\nNGC 253  3       1.5\nM 31     0       0.75\n",
    "numbers beyond their names": "name     counts  bkg     z\nNGC 253       3     1.5\n"
    "B             0    0.75    2\n",
    "unaligned padding": "name  counts  bkg\nAbcde  3  1.5\nB  0  0.75\n",
}


@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_layout_gives_only_the_data_rows(analyse_content, content):
    assert analyse_content(content, "in.txt")["net"].tolist() == NET


def test_units_row_sets_units(analyse_content):
    result = analyse_content("counts,bkg,time\nct,ct,[ks]\n3,1,2\n", exposure="time")
    assert (result.unit("time"), result.unit("rate")) == ("ks", "count ks-1")
    with pytest.raises(ValueError, match="must be in counts"):
        analyse_content("counts,bkg\nct/s,ct\n3,1\n")


@pytest.mark.parametrize(
    "row", ["M 31,,", "M 31,n/a,n/a", "M 31,Suppressed,--", "M 31,--,--", "M 31,[c],[x]"]
)
def test_source_without_values_is_neither_units_nor_a_note(analyse_content, row):
    result = analyse_content(f"name,counts,bkg\n{row}\nA,3,1.5\n\n{row}\n")
    np.testing.assert_equal(result["net"], [np.nan, 1.5, np.nan])


def test_named_first_row_is_not_a_row_of_units(analyse_content):
    result = analyse_content("code,counts,bkg,rate\nE1,,,n/c\nE2,3,1.5,2\n")
    np.testing.assert_equal(result["net"], [np.nan, 1.5])


@pytest.mark.parametrize(
    "rows",
    [
        ["Lung,3,1.5", "Other: unspecified,Suppressed,Suppressed"],
        ["Lung,3,1.5", "Cancers of the lip and mouth and of the pharynx,NA,"],
        ["C34: Lung,3,1.5", "C50: Breast,,"],
    ],
)
@pytest.mark.parametrize("footer", ["", "Source: a registry\n", ",,\nSource: a registry,,\n"])
def test_last_row_without_numbers_is_kept(analyse_content, rows, footer):
    result = analyse_content("\n".join(["name,counts,bkg", *rows, footer]))
    np.testing.assert_equal(result["net"], [1.5, np.nan])


@pytest.mark.parametrize("prefix", ["%", "% ", "//", "  // ", "!"])
@pytest.mark.parametrize("delimiter", [",", "\t", " "])
def test_row_with_another_comment_prefix_raises_unless_quoted(analyse_content, prefix, delimiter):
    rows = ROWS.replace(",", delimiter)
    with pytest.raises(ValueError, match="line 3 could be a row or a comment"):
        analyse_content(rows.replace("\nB", f"\n{prefix}B"))
    result = analyse_content(rows.replace("\nB", f'\n"{prefix}B"'))
    assert result["name"].tolist() == ["A", f"{prefix}B".strip()]


def test_every_subtotal_with_one_label_is_left_out(analyse_content):
    rows = "F,1,1 M,2,1 All,3,2 F,10,1 M,20,1 All,30,2 F,0,1 M,0,1 All,0,2"
    result = analyse_content("sex,counts,bkg\n" + rows.replace(" ", "\n"))
    assert result["sex"].tolist() == ["F", "M"] * 3


def make_frame_with_total(total_counts):
    columns = {"id": [2, 1, 0], "name": ["A", "B", "Total"], "bkg": [2.0, 4.0, 6.0]}
    return pd.DataFrame(columns | {"counts": [1, 3, total_counts]})


@pytest.mark.parametrize("suffix", ["parquet", "json", "fits", "ecsv"])
def test_totals_are_found_in_typed_files(tmp_path, suffix):
    def analyse_file(total_counts):
        frame, path = make_frame_with_total(total_counts), tmp_path / f"in.{suffix}"
        if suffix in ("parquet", "json"):
            getattr(frame, f"to_{suffix}")(path)
        else:
            Table.from_pandas(frame).write(path, overwrite=True)
        return analyse(path, "counts", "bkg")

    result = analyse_file(4)
    assert result["name"].tolist() == ["A", "B"]
    assert "The input's row of totals, row 3, is left out." in result.notes
    with pytest.raises(ValueError, match="row 3, column 'name': 'Total' could start a row of"):
        analyse_file(9)


def test_total_in_a_later_parquet_batch_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_BATCH_ROWS", 2)
    make_frame_with_total(4).astype({"name": "category"}).to_parquet(tmp_path / "in.parquet")
    analyse_to_file(tmp_path / "in.parquet", tmp_path / "out.csv", "counts", "bkg")
    assert pd.read_csv(tmp_path / "out.csv")["name"].tolist() == ["A", "B"]


def test_in_memory_table_keeps_every_row():
    assert analyse(make_frame_with_total(4), "counts", "bkg")["net"].tolist() == [-1, -1, -2]


def test_total_is_not_added_to_a_group(analyse_content):
    content = "name,field,counts,bkg\nA,north,1,2\nB,north,3,4\nTotal,north,4,6\n"
    assert analyse_content(content, group_by="field")["net"].tolist() == [-2]


def test_note_between_rows_is_a_row(analyse_content):
    result = analyse_content(ROWS.replace("\nB", "\nRegion: south,,\nB"))
    assert result["name"].tolist() == ["A", "Region: south", "B"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# id x counts bkg\n# raw counts model bkg\n1 7 3 1.5\n", "lines 1 and 2 could both"),
        (ROWS + "#old,900,1\n", "line 4 could be a row or a comment"),
        ("id,counts,bkg\n1,3,1\n#2,900,1\n", "line 3 could be a row or a comment"),
        (ROWS + "# name,bkg,counts\nC,1,2\n", "line 4 starts a table whose columns differ"),
        (DESCRIPTION + NUMBERS, "line 1 reads as a sentence"),
        ("id,counts,bkg\n" + "#2,900,1\n" * 70 + "1,3,1\n", "line 2 could be a row or a comment"),
        (ROWS + "C,1", "line 4 has 2 cell"),
        (ROWS + "C", "line 4 has 1 cell"),
        (ROWS + "Source: a registry\nC,1,2\n", "line 4 has 1 cell"),
        ("counts bkg\n3 1.5 7\n0 0.8 9\n", "line 2 has 3 cell"),
        ("counts,bkg\n3,1,5\n0,0,8\n", "line 2 has 3 cell"),
        ("name,counts,bkg\nA,3,1,5\nB,0,2,8\n", "line 2 has 4 cell"),
        ("id,counts,bkg\n1,3,1,5\n2,0,2,8\n", "line 2 has 4 cell"),
        ("name counts bkg\nA 3 1 0.5\nB 0 2 0.7\n", "line 2 has 4 cell"),
        ("name,counts,,bkg\n,2019,2020,\nA,3,4,1\n", "'counts' heads several columns"),
        ("name,counts,bkg\nA,<5,<5\nB,0,1\n", "'<5' is not a number"),
        ("name     counts  bkg   z\nNGC 253    3     1.5\n", "line 2 seems to have a space within"),
        (ROWS + "Total,9,2.25\n", r"line 4\), column 'name': 'Total' could start a row of totals"),
        (
            "id,band,counts,bkg\nA,soft,1,1\nA,hard,2,1\nA,total,3,2\n",
            "could start a row of totals",
        ),
    ],
)
def test_ambiguous_layout_raises(analyse_content, content, message):
    with pytest.raises(ValueError, match=message):
        analyse_content(content)


@pytest.mark.parametrize(
    "rows",
    [
        "A,1,2 B,3,4 Total,4,6",
        "TOTAL,4,6 A,1,2 B,3,4",
        "A,1,2 B,3,4 Sum,4,6 Mean,2,3",
        "A,1,2 Subtotal,1,2 B,3,4 Subtotal,3,4 Total,4,6",
        "A,1,2 B,3,4 Total(all),4,6",
        "A,1,2 B,3,4 ,4,6",
        "A,1,2 B,3,4 All,4,6",
        "A,1,2 B,3,4 Total1,4,6",
        "A,1,2 B,3,4 Insgesamt,4,6",
        "All,405,6 A,100,2 B,300,4",
        "A,1,2 B,Suppressed,4 Total,9,6",
    ],
)
def test_total_rows_are_left_out(analyse_content, rows):
    result = analyse_content("name,counts,bkg\n" + rows.replace(" ", "\n"))
    assert result["name"].tolist() == ["A", "B"]
    assert any("of totals" in note for note in result.notes)


def test_total_in_a_column_of_notes_can_include_hidden_rows(analyse_content):
    assert len(analyse_content("Notes,name,counts,bkg\n,A,1,2\n,B,3,4\nTotal,,9,6\n")) == 2


@pytest.mark.parametrize("row", ["E0,Total,4,6", "E0,All regions,4,6"])
def test_total_named_after_a_code_is_left_out(analyse_content, row):
    assert len(analyse_content(f"code,name,counts,bkg\nE1,A,1,2\nE2,B,3,4\n{row}\n")) == 2


@pytest.mark.parametrize(
    "rows",
    [
        "A,x,1,2 B,x,3,4 Combined,x,4,6",
        "A,x,1,2 B,x,3,4 All,x,5,6",
        "A,x,1,2 B,x,3,4 Total-E,x,5,6",
        "Total,x,1,2 Total,y,3,4 Total,z,4,6",
        "A,Total,1,2 B,Total,3,4 C,Total,4,6",
        "A,x,3,2 B,x,0,4 ,x,3,6",
        "A,x,1,2 B,total,3,4 ,x,7,6",
    ],
)
def test_rows_that_are_not_totals_are_kept(analyse_content, rows):
    assert len(analyse_content("name,band,counts,bkg\n" + rows.replace(" ", "\n"))) == 3


def test_qdp_commands_and_separators_are_skipped(analyse_content):
    header = "!Time\tT_+ve \tcounts\t\tbkg\n"
    content = (
        f"READ TERR 1 2\nlabel x Time\n! WT data\n{header}1\t2\t3\t1.5\nNO NO NO NO\n"
        f"! PC data, 2 bins\n{header}5\tNO\t0\t0.75\n"
    )
    result = analyse_content(content, "curve.txt")
    assert result["net"].tolist() == NET
    assert result["Time"].tolist() == [1, 5]


def test_qdp_row_with_a_name_is_not_a_command(analyse_content):
    assert analyse_content("!id counts bkg\n1 3 1.5\nMrk421 0 0.75\n")["net"].tolist() == NET


HEPDATA = """\
#: table_doi: 10.17182/hepdata.0.v1/t1
#: description: Yields, in "two
regions

#: data_file: yields.yaml
#: keyword cmenergies: 13000.0
#: SQRT(S) [GeV],,,13000
#: Process,,,Data
M,M LOW,M HIGH,Events
1,0,2,3
3,2,4,0
5,4,6,-

#: SQRT(S) [GeV],,,13000
#: Process,,,Background
M,M LOW,M HIGH,Events,stat +,stat -
1,0,2,1.5,0.3,-0.3
3,2,4,0.75,0.2,-0.2
5,4,6,0.5,0.1,-0.1
"""


@pytest.mark.parametrize(
    "content", [HEPDATA, HEPDATA.replace(",", ";"), HEPDATA.replace("0,2,3\n", "0,2,3,,\n\n")]
)
def test_hepdata_blocks_are_joined_and_named_by_their_qualifiers(analyse_content, content):
    result = analyse_content(content, n_obs="Events (Data)", background="Events (Background)")
    np.testing.assert_equal(result["net"], [*NET, np.nan])
    assert result.columns[:3] == ("M", "M LOW", "M HIGH")
    assert result["Events (Background) stat +"].tolist() == [0.3, 0.2, 0.1]
    with pytest.raises(ValueError, match="matches more than one column"):
        analyse_content(HEPDATA, n_obs="Events", background=0)


def test_hepdata_blocks_with_different_bins_raise(analyse_content):
    with pytest.raises(ValueError, match="lines 9, 16 have different bins"):
        analyse_content(HEPDATA.replace("3,2,4,0.75", "7,6,8,0.75"), n_obs="Events (Data)")
