"""An analysis as a `Dataset`, for the machine-readable formats."""

from collections.abc import Mapping
from dataclasses import replace

from countlimits.catalogue.compute import Analysis
from countlimits.catalogue.format.columns import (
    ColumnNames,
    ResultColumn,
    count_key_columns,
    index_by_column,
    select_columns,
)
from countlimits.catalogue.format.data import build_table
from countlimits.catalogue.format.descriptions import get_contents, make_caption, make_notes
from countlimits.catalogue.read import get_field_metadata
from countlimits.rendering import ColumnInfo, Dataset, Direction, RenderOptions

__all__ = ["build_dataset", "match_dataset_names"]

_RESULT_DIGITS = 4
"""One more than a printed table shows. Counting statistics support no more."""

_INPUT_DESCRIPTIONS = {
    "n_obs": "Observed counts",
    "background": "Expected background counts",
    "background_error": "Standard deviation of the background",
    "n_off": "Counts in the off region",
    "ratio": "On exposure over off exposure",
    "source_area": "Area of the on region",
    "background_area": "Area of the off region",
    "efficiency": "Efficiency",
    "efficiency_error": "Standard deviation of the efficiency",
    "exposure": "Exposure",
    "psf_fraction": "Fraction of the source's counts in the on region",
    "off_psf_fraction": "Fraction of the source's counts in the off region",
    "correction": "Factor that multiplies the net counts",
    "flux_factor": "Factor that converts to flux",
    "expected_counts": "Expected counts",
    "trials": "Number of trials",
}
"""The descriptions of analysed columns that have none of their own."""


def build_dataset(analysis: Analysis, names: ColumnNames) -> Dataset:
    """Return the columns with their units, descriptions and rounding."""
    columns = select_columns(analysis, names)
    data = build_table(analysis, names)
    output_names = dict(zip(columns, data.column_names, strict=True))
    descriptions: dict[object, str] = {
        item.column_index: _INPUT_DESCRIPTIONS[option]
        for option, item in analysis.inputs.items()
        if not (option == "ratio" and "source_area" in analysis.inputs)
    }
    infos = {}
    for column, field in zip(columns, data.schema, strict=True):
        info = ColumnInfo(
            get_field_metadata(field, "unit"), get_field_metadata(field, "description")
        )
        if isinstance(column, ResultColumn) and column.name != "detected":
            interval = _find_interval(column, output_names)
            direction = _get_direction(column)
            info = replace(info, digits=_RESULT_DIGITS, direction=direction, interval=interval)
        if column in descriptions and not info.description:
            info = replace(info, description=descriptions[column])
        infos[field.name] = info
    contents = get_contents(analysis, columns)
    return Dataset(
        data,
        infos,
        make_caption(analysis, contents),
        notes=make_notes(analysis, contents),
        key_count=count_key_columns(analysis, columns),
        meta=analysis.source.keywords,
    )


def _find_interval(
    column: ResultColumn, output_names: Mapping[int | ResultColumn, str]
) -> tuple[str, str] | None:
    if ends := column.get_interval():
        lower, upper = map(output_names.get, ends)
        if lower and upper:
            return lower, upper
    return None


def _get_direction(column: ResultColumn) -> Direction:
    if column.role == "lower" or column.name == "significance":
        return "down"
    return "up" if column.role in ("upper", "upper_limit") else "nearest"


def match_dataset_names(
    analysis: Analysis, names: ColumnNames, options: RenderOptions
) -> RenderOptions:
    """Return the options with `headers` and `decimals` keyed by the dataset's exact names."""
    columns = select_columns(analysis, names)
    output_names = dict(
        zip(columns, build_table(analysis.head(0), names).column_names, strict=True)
    )

    def rename[T](values: Mapping[str, T]) -> dict[str, T]:
        by_column = index_by_column(analysis, values)
        return {output_names[c]: value for c, value in by_column.items() if c in output_names}

    decimals = options.decimals
    return replace(
        options,
        headers=options.headers and rename(options.headers),
        decimals=rename(decimals) if isinstance(decimals, Mapping) else decimals,
    )
