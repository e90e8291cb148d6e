"""HEPData submissions: a directory with ``submission.yaml`` and a data file for each table.

Each file starts with a checksum of its own text. A file is replaced only if that still matches, so
neither a user's own file nor their edits to a generated one are ever lost.
"""

import re
from decimal import Decimal
from hashlib import sha256
from math import isinf
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml

from countlimits._io.atomic_write import write_text_atomic
from countlimits.rendering.data_rounding import format_float_column, read_floats
from countlimits.rendering.formula import to_plain_text
from countlimits.rendering.markup import Math, Text, add_period, join_text, split_text
from countlimits.rendering.model import Dataset, get_table_name

__all__ = ["write_hepdata"]

_SUBMISSION_NAME = "submission.yaml"
_CHECKSUM_PREFIX = "# Written by countlimits. SHA-256 of the lines below: "
_MAX_NAME_LENGTH = 64
_MAX_FILE_BYTES = 10 * 1024**2  # the limit of hepdata-validator
_MIN_BYTES_PER_CELL = 10
_MISSING_VALUE = "-"
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def write_hepdata(dataset: Dataset, directory: Path) -> None:
    """Add a table to the submission in `directory`, or replace the one of the same name."""
    name = get_table_name(dataset.label)[:_MAX_NAME_LENGTH]
    data_path = directory / f"data_{name.replace(':', '-')}.yaml"
    submission_path = directory / _SUBMISSION_NAME
    _check_size(dataset.data.num_rows * dataset.data.num_columns * _MIN_BYTES_PER_CELL)
    _read_generated_file(data_path)
    entries = list(yaml.safe_load_all(_read_generated_file(submission_path)))
    data_text = _dump_documents([_build_variables(dataset)])
    _check_size(len(data_text.encode()))

    description = join_text(" ", [add_period(dataset.caption or name), *dataset.notes])
    entry = {
        "name": name,
        "description": _format_text(description),
        "keywords": [{"name": "phrases", "values": ["Limits"]}],
        "data_file": data_path.name,
    }
    entries_by_file = {document["data_file"]: document for document in (*entries, entry)}
    directory.mkdir(exist_ok=True)
    write_text_atomic(data_path, data_text)
    write_text_atomic(submission_path, _dump_documents(list(entries_by_file.values())))


def _check_size(byte_count: int) -> None:
    if byte_count > _MAX_FILE_BYTES:
        raise ValueError(
            f"HEPData accepts a table of at most {_MAX_FILE_BYTES:,} bytes, but this one has at "
            f"least {byte_count:,}. Write fewer rows or columns."
        )


def _compute_checksum_line(body: str) -> str:
    return _CHECKSUM_PREFIX + sha256(body.encode()).hexdigest()


def _dump_documents(documents: list[Any]) -> str:
    body: str = yaml.dump_all(
        documents, Dumper=_DUMPER, sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    return f"{_compute_checksum_line(body)}\n{body}"


def _read_generated_file(path: Path) -> str:
    """Return the text of a file that may be replaced, or "" if there is none."""
    if not path.exists():
        return ""
    first_line, _, body = path.read_text(encoding="utf-8", errors="replace").partition("\n")
    if first_line != _compute_checksum_line(body):
        raise ValueError(
            f"{path} was edited, or was not written by countlimits, so it is not replaced. "
            "Choose another directory."
        )
    return body


def _format_text(text: Text) -> str:
    """Return a text for HEPData's pages, which typeset TeX between dollar signs."""
    return "".join(
        f"${piece.tex}$" if isinstance(piece, Math) else to_plain_text(piece).replace("$", r"\$")
        for piece in split_text(text)
    )


def _build_variables(dataset: Dataset) -> dict[str, Any]:
    names = dataset.data.column_names
    keys, others = names[: dataset.key_count], names[dataset.key_count :]
    intervals = {
        name: interval
        for name in others
        if (interval := dataset.get_info(name).interval) and set(interval) <= set(others)
    }
    ends = {end for name, interval in intervals.items() for end in interval if end != name}
    return {
        "independent_variables": [_build_variable(dataset, name, is_key=True) for name in keys],
        "dependent_variables": [
            _build_variable(dataset, name, interval=intervals.get(name))
            for name in others
            if name not in ends or not _has_only_error_bars(dataset, intervals, name)
        ],
    }


def _has_only_error_bars(dataset: Dataset, intervals: dict[str, tuple[str, str]], end: str) -> bool:
    """Return whether every row of an interval's `end` appears as an error of its value."""
    name, interval = next(item for item in intervals.items() if end in item[1])
    rows = zip(*(_format_values(dataset, column) for column in (name, *interval)), strict=True)
    return all(set(row) == {_MISSING_VALUE} or _build_errors(*row) for row in rows)


def _build_variable(
    dataset: Dataset, name: str, is_key: bool = False, interval: tuple[str, str] | None = None
) -> dict[str, Any]:
    info = dataset.get_info(name)
    header = {"name": _format_text(info.header or name)}
    if info.unit:
        header["units"] = info.unit
    variable: dict[str, Any] = {"header": header}
    if info.description and not is_key:
        variable["qualifiers"] = [{"name": "Quantity", "value": _format_text(info.description)}]
    values = _format_values(dataset, name)
    if is_key:
        values = [*map(_protect_range, values)]
    variable["values"] = [{"value": value} for value in values]
    if interval:
        ends = (_format_values(dataset, end) for end in interval)
        for cell, lower, upper in zip(variable["values"], *ends, strict=True):
            if errors := _build_errors(cell["value"], lower, upper):
                cell["errors"] = errors
    return variable


def _protect_range(value: Any) -> Any:
    """Put an en dash in a key such as "100-200", which HEPData rejects as a malformed bin."""
    if isinstance(value, str) and re.fullmatch(r"[-+.\deE ]*[\d.] *-[-+.\deE ]+", value):
        return re.sub(r"(?<=[\d. ])-", "–", value, count=1)
    return value


def _build_errors(value: Any, lower: Any, upper: Any) -> list[dict[str, Any]]:
    """Return a value's error bar, or nothing if HEPData can't hold it."""
    if any(isinstance(number, str) for number in (value, lower, upper)) or not lower < upper:
        return []
    minus, plus = (float(Decimal(str(end)) - Decimal(str(value))) for end in (lower, upper))
    return [{"asymerror": {"minus": minus, "plus": plus}, "label": "stat"}]


def _format_values(dataset: Dataset, name: str) -> list[Any]:
    column = dataset.data[name]
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        texts = format_float_column(dataset, name).texts.tolist()
        return [
            float(text) if text else str(value) if isinf(value) else _MISSING_VALUE
            for text, value in zip(texts, read_floats(column).tolist(), strict=True)
        ]
    cells = column.to_pylist()
    if pa.types.is_boolean(column.type):
        return [{True: "yes", False: "no", None: _MISSING_VALUE}[cell] for cell in cells]
    if pa.types.is_integer(column.type):
        return [_MISSING_VALUE if cell is None else cell for cell in cells]
    return [_MISSING_VALUE if cell in (None, "") else _format_text(str(cell)) for cell in cells]
