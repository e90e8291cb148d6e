"""Checks of a spec's axes and fixed arguments against its functions' domains and constraints."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from countlimits._core.validation import validate_constraints
from countlimits.tables.spec.axes import Axis
from countlimits.tables.spec.columns import ComputedColumn

__all__ = ["validate_column"]

_MAX_SAMPLED_CELLS = 2**20  # Testing a constraint on this many takes a few milliseconds.


def validate_column(column: ComputedColumn, axes: Mapping[str, Axis]) -> None:
    """Raise if an input is outside its domain, or if no cell satisfies the constraints.

    An argument that comes from an earlier column is unknown until it is computed.
    """
    for argument in column.function.arguments:
        # An optional argument such as an error is absolute, but "10%" reads as relative.
        axis = axes.get(str(column.arguments.get(argument.name)))
        is_optional = argument.keyword_only and argument.default is not None
        if axis and axis.has_percentages and is_optional and argument.domain.high > 1:
            raise ValueError(f"Give {argument.name} as an absolute value, not as a percentage.")
    for variant in column.variants:
        domains = variant.function.get_domains(variant.keywords.get("method"))
        for name, source in variant.arguments.items():
            if not isinstance(source, str):
                values = np.array([source])
            elif source in axes:
                values = axes[source].get_boundary_values()
            else:
                continue
            if (outside := domains[name].excludes(values)).any():
                raise domains[name].make_error(name, float(values[outside][0]))
    if any(variant.constraints for variant in column.variants):
        _validate_constraints(column, _sample_arguments(column, axes))


def _validate_constraints(column: ComputedColumn, arguments: Mapping[str, Any]) -> None:
    # With one method, a constraint on a single argument is just a narrower domain.
    for constraint in [] if column.axis_methods else column.constraints:
        if len(constraint.arguments) == 1:
            name = constraint.arguments[0]
            values = np.ravel(arguments[name])
            validate_constraints(
                [constraint], {name: values[constraint.is_violated(values).argmax()]}
            )
    if all(variant.find_violations(arguments).all() for variant in column.variants):
        first_cell = {name: np.ravel(values)[0] for name, values in arguments.items()}
        try:
            validate_constraints(column.variants[0].constraints, column.add_defaults(first_cell))
        except ValueError as error:
            raise ValueError(f"No cell of column {column.name} is valid: {error}") from None


def _sample_arguments(column: ComputedColumn, axes: Mapping[str, Axis]) -> dict[str, Any]:
    """Return the constrained arguments on a grid that includes the corners of the table's own."""
    sources = {
        name: column.arguments[name]
        for variant in column.variants
        for constraint in variant.constraints
        for name in constraint.arguments
        if name in column.arguments
    }
    names = sorted(axes.keys() & sources.values(), key=lambda name: (axes[name].size, name))
    samples, cell_budget = [], _MAX_SAMPLED_CELLS
    for index, name in enumerate(names):
        max_count = max(int(cell_budget ** (1 / (len(names) - index))), 2)
        samples.append(axes[name].sample_values(max_count))
        cell_budget //= len(samples[-1])
    grids = dict(zip(names, np.ix_(*samples), strict=True))
    return {
        name: grids.get(source, np.nan) if isinstance(source, str) else source
        for name, source in sources.items()
    }
