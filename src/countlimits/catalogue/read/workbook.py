"""Read a sheet of an Excel or OpenDocument workbook, with the layouts of a text file."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

from countlimits._core.optional_dependencies import import_optional
from countlimits._io.input_file import InputFile
from countlimits._io.read_options import ReadOptions
from countlimits._io.source import Source
from countlimits._io.text.delimited import read_records
from countlimits._io.text.header import find_layout
from countlimits._io.text.records import Record
from countlimits.catalogue.read.table_selection import TableEntry, count_matches, select_table

__all__ = ["read_workbook"]

_DELIMITER = "\t"
"""Numbers that are stored as text are parsed as those of a tab-separated export would be."""

_MAX_EXACT_INTEGER = 2**53
_SHEET_SAMPLE_ROWS = 200
"""A sheet is selected by the names in this many rows, unless `sheet` names it."""


def read_workbook(
    file: InputFile, required_columns: Sequence[str], options: ReadOptions
) -> list[Source]:
    """Read the sheet that `options.sheet` names, or else the visible one that has the columns."""
    calamine = import_optional("python_calamine", "excel")
    sheets = {}
    try:
        with calamine.load_workbook(io.BytesIO(file.read_bytes())) as workbook:
            for number, metadata in enumerate(workbook.sheets_metadata, 1):
                is_visible = metadata.visible == calamine.SheetVisibleEnum.Visible
                if metadata.typ == calamine.SheetTypeEnum.WorkSheet and (
                    is_visible or options.sheet is not None
                ):
                    sheets[number] = _load_sheet(calamine, workbook, metadata.name)
    except calamine.CalamineError as error:
        raise ValueError(f"{file.path} cannot be read as a workbook: {error}") from None

    entries = []
    for number, (sheet, _) in sheets.items():
        head = (record.cells for record in _iter_records(sheet, (), None, _SHEET_SAMPLE_ROWS))
        names = max(head, key=lambda cells: count_matches(required_columns, cells), default=[])
        entries.append(TableEntry(number, sheet.name, names))
    number = select_table(file.path, entries, required_columns, "sheet", options.sheet)
    sheet, merged_ranges = sheets[number]
    records = list(_iter_records(sheet, merged_ranges, options.decimal))
    name = f"{file.path} (sheet {sheet.name!r})"
    layout = find_layout(iter(records), required_columns, _DELIMITER, name)
    for (top, left), (bottom, right) in merged_ranges:
        is_counts = (left,) == (right,) == layout.required_indices[:1]
        if is_counts and layout.first_body_line_number - 1 <= top < bottom:
            raise ValueError(
                f"In {name}, one cell of {layout.names[left]!r} is merged over rows {top + 1} to "
                f"{bottom + 1}, so its counts would be used repeatedly. Give each row its own."
            )
    return [read_records(records, layout, file.path)]


def _load_sheet(calamine: Any, workbook: Any, name: str) -> tuple[Any, Sequence[Any]]:
    """Return a sheet, and its ranges of merged cells."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False), ()
    return sheet, sheet.merged_cell_ranges


def _iter_records(
    sheet: Any, merged_ranges: Sequence[Any], decimal: str | None, row_count: int | None = None
) -> Iterator[Record]:
    """Yield the first rows. A cell that is merged down one column applies to each of its rows."""
    rows = sheet.to_python(skip_empty_area=False, nrows=row_count, preserve_errors=True)
    for (top, left), (bottom, right) in merged_ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left == right < len(row):
                row[left] = rows[top][left]
    for row_number, row in enumerate(rows, 1):
        cells = [_format_cell(value, decimal or ".") for value in row]
        if any(cells):
            yield Record(row_number, cells, _DELIMITER.join(cells), cells[0].startswith("# "))


def _format_cell(value: Any, decimal: str) -> str:
    """Return a cell as text. A number gets the given decimal mark, so that it parses exactly."""
    if isinstance(value, float):
        if value.is_integer() and abs(value) < _MAX_EXACT_INTEGER:
            return str(int(value))
        return repr(value).replace(".", decimal)
    return str(getattr(value, "value", value)).strip()  # An error's value is a text such as #N/A.
