"""An analysis as a `Sheet`: the columns, caption and notes of a printed table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from countlimits.catalogue.compute import Analysis
from countlimits.catalogue.format.columns import (
    ColumnNames,
    ResultColumn,
    count_key_columns,
    index_by_column,
    select_columns,
)
from countlimits.catalogue.format.descriptions import get_contents, make_caption, make_notes
from countlimits.catalogue.format.printed_inputs import find_error_columns, format_input
from countlimits.catalogue.format.printed_results import format_result
from countlimits.rendering import (
    RenderOptions,
    Sheet,
    Text,
    check_cell_count,
    join_text,
    typeset_powers_of_ten,
    typeset_unit,
)

__all__ = ["build_sheet"]


def build_sheet(analysis: Analysis, names: ColumnNames, options: RenderOptions) -> Sheet:
    """Return the printed table, with the `headers` and `decimals` of `options` applied."""
    columns = select_columns(analysis, names, _list_default_results(analysis))
    headers = index_by_column(analysis, options.parse_headers())
    # An error is printed beside its value, unless the author gave it a header of its own.
    merged_columns = find_error_columns(analysis, columns) - headers.keys()
    columns = [column for column in columns if column not in merged_columns]
    check_cell_count(analysis.source.table.num_rows * len(columns))
    decimals = _get_decimals(analysis, columns, options)

    printed_columns = []
    column_notes: list[Text] = []
    for column in columns:
        if isinstance(column, ResultColumn):
            printed, remarks = format_result(analysis, column, decimals.get(column))
            column_notes += remarks
        else:
            printed = format_input(analysis, column, decimals.get(column), columns)
        printed_columns.append(replace(printed, header=headers.get(column, printed.header)))

    contents = get_contents(analysis, columns, printed=True)
    notes = [_typeset_note(analysis, note) for note in make_notes(analysis, contents)]
    column_notes = list(dict.fromkeys(column_notes))
    return Sheet(
        printed_columns,
        typeset_powers_of_ten(make_caption(analysis, contents)),
        # A search table's headers are symbols, so their definitions come first.
        notes=column_notes + notes if analysis.options.limit_bands else notes + column_notes,
        stub_count=count_key_columns(analysis, columns),
    )


def _typeset_note(analysis: Analysis, note: str) -> Text:
    """Set the powers in a generated note's units and numbers."""
    units = {analysis.options.exposure_unit, *(item.unit for item in analysis.inputs.values())}
    replacements = {unit: typeset_unit(unit) for unit in units if unit}
    if not replacements:
        return typeset_powers_of_ten(note)
    pattern = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    pieces = re.split(rf"(?<!\w)({pattern})(?!\w)", note)
    return join_text("", (replacements.get(text) or typeset_powers_of_ten(text) for text in pieces))


def _list_default_results(analysis: Analysis) -> list[str]:
    base, *scaled = analysis.quantities
    if analysis.options.limit_bands:
        limits = [quantity.get_column("upper_limit") for quantity in (*scaled, base)]
        tests = [] if analysis.is_background_free else ["clb", "p_value", "significance"]
        return [*limits, "expected_limit", *tests]
    if "expected_counts" in analysis.inputs:
        return [*(quantity.name for quantity in scaled), "significance"]
    names = [quantity.name for quantity in analysis.quantities]
    return ["significance", *names] if analysis.has_detections else names


def _get_decimals(
    analysis: Analysis, columns: Sequence[int | ResultColumn], options: RenderOptions
) -> Mapping[int | ResultColumn, int]:
    if isinstance(options.decimals, int):
        quantities = [c for c in columns if isinstance(c, ResultColumn) and c.quantity]
        return dict.fromkeys(quantities, options.decimals)
    return index_by_column(analysis, options.decimals or {})
