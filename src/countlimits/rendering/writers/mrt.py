"""AAS machine-readable tables (https://journals.aas.org/mrt-standards/).

astropy's writer is not used: it formats cell by cell, gives every value of a column the same
decimals, and leaves the title and the notes blank.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from math import isclose, log10
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from countlimits._core.optional_dependencies import import_optional
from countlimits.rendering.data_rounding import format_float_column, read_floats
from countlimits.rendering.markup import join_text
from countlimits.rendering.model import Dataset, get_table_name
from countlimits.rendering.options import RenderOptions
from countlimits.rendering.templating import render_template
from countlimits.rendering.transliteration import to_ascii
from countlimits.rendering.units import parse_astropy_unit

__all__ = ["render_mrt"]

_LINE_WIDTH = 80
_MIN_EXPLANATION_WIDTH = 30
_NO_UNIT = "---"
_SECTION_RULES = ("------", "======")  # A line that starts with one ends a section of the header.


class Field(NamedTuple):
    """One column of the file."""

    label: str
    format: str
    unit: str
    explanation: str
    texts: NDArray[Any]
    """The cells, all of the width in `format`."""


def render_mrt(dataset: Dataset, options: RenderOptions) -> str:
    """Render a dataset as a byte-by-byte description followed by fixed-width rows."""
    if not dataset.data.num_rows:
        raise ValueError("An MRT needs at least one row.")
    names = dataset.data.column_names
    # The standard has notes only where an explanation refers to them.
    annotated = [name for name in names if dataset.get_info(name).digits is not None] or names[-1:]
    fields = [
        field
        for name in names
        for field in _build_fields(dataset, name, bool(dataset.notes) and name in annotated)
    ]
    label, count = Counter(field.label for field in fields).most_common(1)[0]
    if count > 1:
        raise ValueError(f"Two columns would both be labelled {label} in an MRT. Rename one.")
    is_ambiguous = any(np.strings.startswith(fields[0].texts, r).any() for r in _SECTION_RULES)
    indent = " " if is_ambiguous else ""
    rows = map(" ".join, zip(*(field.texts.tolist() for field in fields), strict=True))
    header = render_template(
        "mrt.txt.j2",
        title=_wrap_entry("Table:", to_ascii(dataset.caption)),
        name=get_table_name(dataset.label),
        descriptions=list(_describe_fields(fields, first_byte=len(indent) + 1)),
        note=dataset.notes and _wrap_entry("Note (1):", to_ascii(join_text(" ", dataset.notes))),
    )
    return header + indent + f"\n{indent}".join(rows) + "\n"


def _wrap_entry(key: str, text: str) -> str:
    return textwrap.fill(
        f"{key} {text}", _LINE_WIDTH, subsequent_indent="    ", break_on_hyphens=False
    )


def _describe_fields(fields: list[Field], first_byte: int) -> Iterator[str]:
    """Yield the lines of the byte-by-byte description, its heading first."""
    rows = [("Bytes", "Format", "Units", "Label")]
    start = first_byte
    for field in fields:
        end = start + len(field.texts[0]) - 1
        byte_range = f"{start}-{end:3d}" if end > start else str(end)
        rows.append((byte_range, field.format, field.unit, field.label))
        start = end + 2
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    explanations = ["Explanations", *(field.explanation for field in fields)]
    for (byte_range, *others), explanation in zip(rows, explanations, strict=True):
        padded = map(str.ljust, others, widths[1:], strict=True)
        prefix = " ".join([byte_range.rjust(widths[0] + 1), *padded])
        # A reader would take a continuation line that starts with a digit for another column.
        unbreakable = re.sub(r" (?=[0-9])", "\0", explanation)
        width = max(_LINE_WIDTH - len(prefix) - 2, _MIN_EXPLANATION_WIDTH)
        lines = textwrap.wrap(unbreakable, width, break_long_words=False, break_on_hyphens=False)
        yield f"{prefix} " + f"\n{' ' * (len(prefix) + 2)}".join(lines).replace("\0", " ")


def _build_fields(dataset: Dataset, name: str, has_note: bool) -> Iterator[Field]:
    """Yield the field of a column, and a field of flags if it has infinite values."""
    info, column = dataset.get_info(name), dataset.data[name]
    label = re.sub(r"\s+", "_", to_ascii(name).strip()) or "---"
    explanation = to_ascii(info.description or name).strip() or label
    if explanation.startswith(("[", "]", "?", "*")):  # These would declare checks on the data.
        explanation = f'"{explanation}"'
    if has_note:
        explanation += " (1)"
    is_float = pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
    if is_float:
        formatted = format_float_column(dataset, name)
        texts, decimals = _align_floats(formatted.texts, formatted.is_scientific)
        format = f"{'E' if formatted.is_scientific else 'F'}{len(texts[0])}.{decimals}"
    elif pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        integers = column.cast(pa.int8()) if pa.types.is_boolean(column.type) else column
        cells = integers.cast(pa.string()).to_pylist()
        texts = _pad_texts(np.array([cell or "" for cell in cells], str), np.strings.rjust)
        format = f"I{len(texts[0])}"
    else:
        cells = ["" if cell is None else to_ascii(str(cell)).strip() for cell in column.to_pylist()]
        texts = _pad_texts(np.array(cells, str), np.strings.ljust)
        format = f"A{len(texts[0])}"
    if not format.startswith("A") and np.strings.isspace(texts).any():
        explanation = f"? {explanation}"
    yield Field(label, format, _format_unit(name, info.unit), explanation, texts)

    if is_float and np.isinf(values := read_floats(column)).any():
        flags = np.select([values == np.inf, values == -np.inf], ["+", "-"], " ")
        meaning = f"[+-] {label} is blank because it is infinite, with this sign"
        yield Field(f"f_{label}", "A1", _NO_UNIT, meaning, flags)


def _pad_texts(texts: NDArray[Any], justify: Any) -> NDArray[Any]:
    padded: NDArray[Any] = justify(texts, max(np.strings.str_len(texts).max(), 1))
    return padded


def _align_floats(texts: NDArray[Any], is_scientific: bool) -> tuple[NDArray[Any], int]:
    """Pad numbers with blanks so that their points line up, and count their longest decimals."""
    integers, points, fractions = np.strings.partition(texts, ".")
    decimals = np.strings.find(fractions, "e") if is_scientific else np.strings.str_len(fractions)
    aligned = _pad_texts(integers, np.strings.rjust) + _pad_texts(points, np.strings.ljust)
    if np.strings.str_len(fractions).any():
        aligned = aligned + _pad_texts(fractions, np.strings.ljust)
    return aligned, max(int(decimals.max()), 0)


def _format_unit(name: str, text: str) -> str:
    """Write a unit as the standard does: one word, with SI units in place of erg and ångström."""
    if not text:
        return _NO_UNIT
    units = import_optional("astropy.units", "astropy")
    unit = parse_astropy_unit(text)
    try:
        if isinstance(unit, units.UnitBase) and not isinstance(unit, units.UnrecognizedUnit):
            formatted = _format_si_unit(unit, units)
        else:
            formatted = unit.to_string("cds")
        units.Unit(formatted, format="cds")  # An unknown unit has been written as typed.
    except ValueError:
        raise ValueError(
            f"The unit of {name}, {text!r}, is not one that an MRT allows. "
            "Write it as in 'erg cm-2 s-1', or use ECSV."
        ) from None
    return str(formatted)


def _format_si_unit(unit: Any, units: Any) -> str:
    powers = dict(zip(unit.bases, unit.powers, strict=True))
    replacements = (
        ({units.erg: 1, units.s: -1, units.cm: -2}, {units.mW: 1, units.m: -2}),
        ({units.erg: 1, units.s: -1}, {units.W: 1}),
        ({units.erg: 1}, {units.J: 1}),
        ({units.AA: 1}, {units.nm: 1}),
        ({units.AA: -1}, {units.nm: -1}),
    )
    for old, new in replacements:
        if old.items() <= powers.items() and not new.keys() & powers.keys():
            powers = new | {base: power for base, power in powers.items() if base not in old}
    target = units.CompositeUnit(1, list(powers), list(powers.values()))
    exponent = log10(unit.to(target))
    is_decimal = isclose(exponent, round(exponent), abs_tol=1e-9)
    if not is_decimal or not any(power > 0 for power in powers.values()):
        return str(unit.to_string("cds"))

    def format_base(base: Any) -> str:
        power = abs(powers[base])
        return str(base.to_string("cds")) + ("" if power == 1 else str(power))

    factor = {0: "", -1: "0.1"}.get(round(exponent), f"10{round(exponent):+d}")
    numerator = ".".join(format_base(base) for base, power in powers.items() if power > 0)
    denominators = [format_base(base) for base, power in powers.items() if power < 0]
    return "/".join([factor + numerator, *denominators])
