"""Excel workbooks: a worksheet of unrounded data, and one that describes it."""

import io
from collections.abc import Callable
from datetime import datetime
from math import isfinite
from typing import Any

import pyarrow as pa

from countlimits._core.optional_dependencies import import_optional
from countlimits.rendering.data_rounding import read_floats
from countlimits.rendering.formula import to_plain_text
from countlimits.rendering.model import Dataset
from countlimits.rendering.options import RenderOptions

__all__ = ["render_excel"]

_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL_LENGTH = 1_048_575, 16_384, 32_767  # Excel's, less the header
_MAX_EXACT_INTEGER = 10**15 - 1  # Excel keeps 15 digits
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH = 12, 40  # characters
_CREATION_TIME = datetime(2000, 1, 1)  # fixed, so that the same data give the same bytes


def render_excel(dataset: Dataset, options: RenderOptions) -> bytes:
    """Render a dataset as an .xlsx file. Text is never read as a formula, a link or a number."""
    data = dataset.data
    if data.num_rows > _MAX_ROWS or data.num_columns > _MAX_COLUMNS:
        raise ValueError(
            f"An Excel worksheet holds at most {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, "
            f"but this table has {data.num_rows:,} and {data.num_columns:,}. Write it as Parquet."
        )
    xlsxwriter = import_optional("xlsxwriter", "excel")
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"constant_memory": True}) as workbook:
        workbook.set_properties({"created": _CREATION_TIME})
        _write_data(workbook, dataset)
        _write_notes(workbook, dataset)
    return stream.getvalue()


def _write_data(workbook: Any, dataset: Dataset) -> None:
    worksheet = workbook.add_worksheet("Data")
    bold = workbook.add_format({"bold": True, "bottom": 1})
    writers: dict[type, Callable[..., int]] = {
        str: worksheet.write_string,
        bool: worksheet.write_boolean,
        int: worksheet.write_number,
        float: worksheet.write_number,
    }
    columns, cell_formats = [], []
    for index, name in enumerate(dataset.data.column_names):
        info, column = dataset.get_info(name), dataset.data.column(index)
        header = to_plain_text(info.header or name)
        cells = _convert_cells(column, name)
        lengths = [len(cell) for cell in (header, *cells) if isinstance(cell, str)]
        width = min(max(_MIN_COLUMN_WIDTH, max(lengths) + 2), _MAX_COLUMN_WIDTH)
        cell_format = None
        if info.decimals is not None:
            cell_format = workbook.add_format({"num_format": f"{0:.{info.decimals}f}"})
        elif pa.types.is_integer(column.type):  # "General" shows 12 digits as 1.2E+11.
            cell_format = workbook.add_format({"num_format": "0"})
        worksheet.set_column(index, index, width)
        worksheet.write_string(0, index, header, bold)
        columns.append(cells)
        cell_formats.append(cell_format)
    worksheet.freeze_panes(1, 0)
    for row_index, row in enumerate(zip(*columns, strict=True), start=1):
        for index, cell in enumerate(row):
            if cell is not None:
                writers[type(cell)](row_index, index, cell, cell_formats[index])


def _convert_cells(column: pa.ChunkedArray, name: str) -> list[Any]:
    """Return a column's cells, with text for each value that Excel's numbers can't hold."""
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        values = read_floats(column).tolist()
        return [x if isfinite(x) else None if x != x else str(x) for x in values]
    cells: list[Any] = column.to_pylist()
    if pa.types.is_boolean(column.type):
        return cells
    if pa.types.is_integer(column.type) and all(abs(x or 0) <= _MAX_EXACT_INTEGER for x in cells):
        return cells
    texts = [None if cell is None else str(cell) for cell in cells]
    if (length := max(map(len, filter(None, texts)), default=0)) > _MAX_CELL_LENGTH:
        raise ValueError(
            f"An Excel cell holds at most {_MAX_CELL_LENGTH:,} characters, but column {name!r} "
            f"has one with {length:,}."
        )
    return texts


def _write_notes(workbook: Any, dataset: Dataset) -> None:
    worksheet = workbook.add_worksheet("Notes")
    bold = workbook.add_format({"bold": True})
    worksheet.set_column(0, 1, 2 * _MIN_COLUMN_WIDTH)
    rows: list[tuple[list[str], Any]] = [([to_plain_text(dataset.caption)], bold)]
    rows += [([to_plain_text(note)], None) for note in dataset.notes]
    rows += [([], None), (["Column", "Unit", "Description"], bold)]
    for name in dataset.data.column_names:
        info = dataset.get_info(name)
        rows.append(
            ([*map(to_plain_text, (info.header or name, info.unit, info.description))], None)
        )
    for row_index, (texts, cell_format) in enumerate(rows):
        for index, text in enumerate(texts):
            if text:
                worksheet.write_string(row_index, index, text, cell_format)
