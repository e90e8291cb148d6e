"""A workbook gives the result of its sheet's CSV export, with every digit."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pytest

ROWS = [["name", "counts", "bkg"], ["007", 3, 1.234], ["B", 0, 0.1 + 0.7]]


def make_workbook(hidden=(), merged=(), **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cell_range in merged:
            sheet.merge_cells(cell_range)
    stream = io.BytesIO()
    workbook.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_titles_gaps_totals_and_notes_are_skipped(analyse_content, decimal):
    header, first, second = ROWS
    rows = [["Counts, 2024"], [], header, first, [], second, ["Total", 3, 2.034], ["Source: a"]]
    content = make_workbook(Data=[[None, *row] for row in rows])
    result = analyse_content(content, "in.xlsx", decimal=decimal)
    assert result.columns[:3] == tuple(header)
    assert result["name"].tolist() == ["007", "B"]
    assert result["bkg"].tolist() == [1.234, 0.1 + 0.7]


def test_na_is_missing_and_other_errors_raise(analyse_content):
    result = analyse_content(make_workbook(Data=[*ROWS, ["C", "#N/A", 1]]))
    assert np.isnan(result["net"]).tolist() == [False, False, True]
    with pytest.raises(ValueError, match=r"line 5\), column 'bkg': '#DIV/0!'"):
        analyse_content(make_workbook(Data=[[], *ROWS, ["C", 1, "#DIV/0!"]]))


def test_sheet_is_selected_by_columns_or_option(analyse_content):
    other = [ROWS[0], ["C", 9, 1]]
    content = make_workbook(Notes=[["About"]], Empty=[], Soft=ROWS, Old=other, hidden=["Old"])
    assert len(analyse_content(content)) == 2
    for sheet in ("old", 4, "4"):
        assert analyse_content(content, sheet=sheet)["net"].tolist() == [8]
    with pytest.raises(ValueError, match="sheet=NUMBER or its name: 1 Soft, 2 Hard"):
        analyse_content(make_workbook(Soft=ROWS, Hard=other))
    with pytest.raises(ValueError, match=r"sheet 'Empty'\) is empty"):
        analyse_content(content, sheet="Empty")


def test_merged_cell_applies_to_each_of_its_rows(analyse_content):
    result = analyse_content(make_workbook(Data=ROWS, merged=["A2:A3"]))
    assert result["name"].tolist() == ["007", "007"]
    with pytest.raises(ValueError, match="'counts' is merged over rows 2 to 3"):
        analyse_content(make_workbook(Data=ROWS, merged=["B2:B3"]))


def test_merged_header_cells(analyse_content):
    rows = [ROWS[0], [None, "Number", "ct"], *ROWS[1:]]
    assert len(analyse_content(make_workbook(Data=rows, merged=["A1:A2"]))) == 2
    rows = [["name", "counts"], [None, 2019, 2020], ["A", 3, 5]]
    with pytest.raises(ValueError, match="'counts' heads several columns, which line 2 names"):
        analyse_content(make_workbook(Data=rows, merged=["A1:A2", "B1:C1"]), background=0)


def test_contents_sheet_is_not_selected(analyse_content):
    contents = [["Table 1", "counts"], ["Table 2", "bkg"]]
    assert len(analyse_content(make_workbook(Contents=contents, Data=ROWS))) == 2


def test_opendocument_spreadsheet(analyse_content):
    namespace = "urn:oasis:names:tc:opendocument:xmlns"
    text = '<table:table-cell office:value-type="string"><text:p>counts</text:p></table:table-cell>'
    number = '<table:table-cell office:value-type="float" office:value="3"/>'
    rows = "".join(f"<table:table-row>{cell}</table:table-row>" for cell in (text, number))
    prefixes = " ".join(f'xmlns:{p}="{namespace}:{p}:1.0"' for p in ("office", "table", "text"))
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {prefixes}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert analyse_content(stream.getvalue(), background=1)["net"].tolist() == [2]


def test_dates_are_iso_text(analyse_content):
    rows = [["date", "counts", "bkg"], [datetime.date(2024, 1, 31), 1, 0]]
    assert analyse_content(make_workbook(Data=rows))["date"].tolist() == ["2024-01-31"]
