"""Read a delimited file whose column names are not known in advance."""

from dataclasses import replace
from os import PathLike

import pyarrow as pa

from countlimits._io.input_file import InputFile
from countlimits._io.read_options import ReadOptions
from countlimits._io.source import concatenate_batches
from countlimits._io.text.cells import NUMERIC_CELL_PATTERN, all_match, is_number
from countlimits._io.text.delimited import drop_empty_columns, read_delimited
from countlimits._io.text.number_parsing import parse_numbers
from countlimits._io.text.type_inference import infer_column_type

__all__ = ["read_numeric_csv"]


def read_numeric_csv(
    path: str | PathLike[str],
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pa.Table:
    """Read a delimited file, and convert each column that holds only numbers.

    Parameters
    ----------
    path : path-like
        The file. Its header is the first full row below any titles and comments.
    delimiter, decimal, encoding : str, optional
        As in `ReadOptions`.

    Returns
    -------
    pyarrow.Table
        Columns of int64 or float64, with nulls for missing cells, and otherwise of strings.

    Raises
    ------
    ValueError
        If the file has no header, a malformed row or an ambiguous number.
    """
    options = ReadOptions(delimiter=delimiter, decimal=decimal, encoding=encoding)
    batches = read_delimited(InputFile(path), (), delimiter, encoding)
    source = drop_empty_columns(replace(concatenate_batches(batches), options=options))
    names = source.table.column_names
    if all(map(is_number, names)):
        raise ValueError(f"{path} has no header. Add a first line that names its columns.")
    indices = [
        i for i, cells in enumerate(source.table.columns) if all_match(cells, NUMERIC_CELL_PATTERN)
    ]
    _, source = parse_numbers(source, indices)
    table = source.table
    for index in indices:
        column = infer_column_type(source, index, measured=True)
        table = table.set_column(index, table.field(index).with_type(column.type), column)
    return table
