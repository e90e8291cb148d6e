"""The columns of the output: what each one is, and which ones a selection names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from countlimits.catalogue.compute import BAND_ROLES, BASIC_ROLES, Analysis, Quantity, Role

__all__ = [
    "ColumnNames",
    "ResultColumn",
    "count_key_columns",
    "find_column",
    "index_by_column",
    "list_results",
    "select_columns",
]

type ColumnNames = Sequence[str] | str | None

_INTERVAL_ROLES: Mapping[Role | None, tuple[Role, ...]] = {
    "value": ("lower", "upper"),
    "expected_limit": ("expected_limit_minus1", "expected_limit_plus1"),
}


class ResultColumn(NamedTuple):
    """A column that the analysis adds."""

    name: str
    """Its name without the prefix."""
    quantity: Quantity | None = None
    """None for a statistic that has no unit, such as the significance."""
    role: Role | None = None

    @property
    def band_sigma(self) -> int | None:
        """The quantile of an expected limit, in standard deviations. None for other columns."""
        return BAND_ROLES.get(self.role) if self.role else None

    def get_interval(self) -> tuple[ResultColumn, ...]:
        """Return the two columns that hold the ends of its error bar or band, if it has one."""
        if self.quantity is None:
            return ()
        roles = _INTERVAL_ROLES.get(self.role, ())
        return tuple(ResultColumn(self.quantity.get_column(r), self.quantity, r) for r in roles)


def list_results(analysis: Analysis) -> list[ResultColumn]:
    """Return every result column, in order."""
    definitions = {
        quantity.get_column(role): (quantity, role)
        for quantity in analysis.quantities
        for role in (*BASIC_ROLES, *BAND_ROLES)
    }
    return [ResultColumn(name, *definitions.get(name, ())) for name in analysis.results]


def find_column(analysis: Analysis, name: str) -> int | ResultColumn:
    """Return the index of the input column with that name, or else the result column."""
    input_names = analysis.source.table.column_names
    names = [*input_names, *(analysis.options.prefix + name for name in analysis.results)]
    header = pa.Table.from_arrays([pa.nulls(0)] * len(names), names)
    index = replace(analysis.source, table=header).find_column(name)
    return index if index < len(input_names) else list_results(analysis)[index - len(input_names)]


def select_columns(
    analysis: Analysis, names: ColumnNames, default_results: Sequence[str] | None = None
) -> list[int | ResultColumn]:
    """Return the named columns, or all input columns if `names` is None.

    If none of them is a result, `default_results` follow, or else every result.
    """
    columns: list[int | ResultColumn]
    if names is None:
        columns = list(range(analysis.source.table.num_columns))
    else:
        names = [names] if isinstance(names, str) else names
        columns = list(dict.fromkeys(find_column(analysis, name) for name in names))
    if any(isinstance(column, ResultColumn) for column in columns):
        return columns
    results = {result.name: result for result in list_results(analysis)}
    return [*columns, *(results[name] for name in default_results or results)]


def index_by_column[T](analysis: Analysis, values: Mapping[str, T]) -> dict[int | ResultColumn, T]:
    """Return the mapping with each name replaced by the column that it matches."""
    return {find_column(analysis, name): value for name, value in values.items()}


def count_key_columns(analysis: Analysis, columns: Sequence[int | ResultColumn]) -> int:
    """Return how many leading columns identify a row: one, or as many as a group needs."""
    table, key_count = analysis.source.table, len(analysis.options.group_columns)
    if key_count > 1 and list(columns[:key_count]) == list(range(key_count)):
        return 1 if len(table.column(0).unique()) == len(table) else key_count
    return 1
