"""Tables for publication: LaTeX, Typst, HTML, Markdown, text and the journals' data formats.

Describe a table once, as a `Sheet` for print or a `Dataset` for data, then pass it to `render` or
`write_output`. Each name is imported on first use, so a command that only rounds a number loads
neither NumPy nor Jinja2.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from countlimits.rendering.arrays import to_astropy_cells, to_masked_array
    from countlimits.rendering.cells import (
        DASH,
        OUTWARD_DIRECTIONS,
        Direction,
        ErrorFormat,
        Limit,
        Measurement,
        Number,
        Numbers,
    )
    from countlimits.rendering.formula import to_plain_text
    from countlimits.rendering.markup import (
        DisplayMath,
        Math,
        RawLatex,
        Text,
        add_period,
        extract_first_sentence,
        join_text,
        parse_markup,
        split_text,
        typeset_powers_of_ten,
    )
    from countlimits.rendering.model import (
        MAX_CELLS,
        Cell,
        Column,
        ColumnInfo,
        Dataset,
        Sheet,
        check_cell_count,
    )
    from countlimits.rendering.options import (
        ERROR_FORMATS,
        MAX_DECIMALS,
        RenderKeywords,
        RenderOptions,
    )
    from countlimits.rendering.output import OUTPUT_FORMATS, apply_options, render, write_output
    from countlimits.rendering.rounding import (
        RoundedNumber,
        format_number,
        format_shortest,
        format_tex,
        format_value_and_error,
        is_computed,
        round_cell,
        round_for_display,
    )
    from countlimits.rendering.styles import STYLES
    from countlimits.rendering.templating import render_template
    from countlimits.rendering.transliteration import to_ascii
    from countlimits.rendering.units import parse_astropy_unit, typeset_unit
    from countlimits.rendering.writers.ecsv import append_comments
    from countlimits.rendering.writers.handbook import render_handbook
    from countlimits.rendering.writers.html import build_html_panels, render_html_text
    from countlimits.rendering.writers.latex_escape import escape_latex

__all__ = [
    "DASH",
    "ERROR_FORMATS",
    "MAX_CELLS",
    "MAX_DECIMALS",
    "OUTPUT_FORMATS",
    "OUTWARD_DIRECTIONS",
    "STYLES",
    "Cell",
    "Column",
    "ColumnInfo",
    "Dataset",
    "Direction",
    "DisplayMath",
    "ErrorFormat",
    "Limit",
    "Math",
    "Measurement",
    "Number",
    "Numbers",
    "RawLatex",
    "RenderKeywords",
    "RenderOptions",
    "RoundedNumber",
    "Sheet",
    "Text",
    "add_period",
    "append_comments",
    "apply_options",
    "build_html_panels",
    "check_cell_count",
    "escape_latex",
    "extract_first_sentence",
    "format_number",
    "format_shortest",
    "format_tex",
    "format_value_and_error",
    "is_computed",
    "join_text",
    "parse_astropy_unit",
    "parse_markup",
    "render",
    "render_handbook",
    "render_html_text",
    "render_template",
    "round_cell",
    "round_for_display",
    "split_text",
    "to_ascii",
    "to_astropy_cells",
    "to_masked_array",
    "to_plain_text",
    "typeset_powers_of_ten",
    "typeset_unit",
    "write_output",
]

_EXPORTS = {
    "arrays": "to_astropy_cells to_masked_array",
    "cells": ("DASH OUTWARD_DIRECTIONS Direction ErrorFormat Limit Measurement Number Numbers"),
    "formula": "to_plain_text",
    "markup": (
        "DisplayMath Math RawLatex Text add_period extract_first_sentence join_text "
        "parse_markup split_text typeset_powers_of_ten"
    ),
    "model": "MAX_CELLS Cell Column ColumnInfo Dataset Sheet check_cell_count",
    "options": "ERROR_FORMATS MAX_DECIMALS RenderKeywords RenderOptions",
    "output": "OUTPUT_FORMATS apply_options render write_output",
    "rounding": (
        "RoundedNumber format_number format_shortest format_tex format_value_and_error "
        "is_computed round_cell round_for_display"
    ),
    "styles": "STYLES",
    "templating": "render_template",
    "transliteration": "to_ascii",
    "units": "parse_astropy_unit typeset_unit",
    "writers.ecsv": "append_comments",
    "writers.handbook": "render_handbook",
    "writers.html": "build_html_panels render_html_text",
    "writers.latex_escape": "escape_latex",
}
_MODULE_NAMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:  # A type checker would accept every name.

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_NAMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = getattr(import_module(f"{__name__}.{_MODULE_NAMES[name]}"), name)
        globals()[name] = value
        return value


def __dir__() -> list[str]:
    return __all__
