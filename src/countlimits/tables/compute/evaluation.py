"""Evaluate a spec's value columns."""

from collections.abc import Callable, Iterator, Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from countlimits._core.confidence import Confidence
from countlimits.tables.compute.blocks import Block
from countlimits.tables.spec import (
    METHOD_AXIS,
    OPERATIONS,
    ComputedColumn,
    DerivedColumn,
    LabelColumn,
    Spec,
)

__all__ = ["ColumnArrays", "allocate_columns", "evaluate_block", "evaluate_points"]

type ColumnArrays = dict[str, NDArray[Any]]

# From this many cells, one call for each confidence is faster than a confidence for each cell.
_MIN_CELLS_PER_CONFIDENCE = 2048


def evaluate_points(
    spec: Spec, keys: Mapping[str, Any], *, skip_invalid: bool = True
) -> dict[str, Any]:
    """Evaluate the numeric columns at values of the axes, which broadcast.

    Any confidence keyword may replace the confidence axis. A method is given as its index in
    `spec.method_choices`. A violated constraint gives NaN if `skip_invalid`, and otherwise raises.
    """
    values = {name: keys[name] for name in spec.axes if name in keys}
    confidence = next((Confidence(k, keys[k]) for k in keys if k not in spec.axes), None)
    skip_invalid &= spec.has_invalid_cells

    def resolve_input(source: float | str) -> Any:
        if not isinstance(source, str):
            return source
        if confidence and source not in values:
            if not spec.sides and "sigma" in (source, confidence.kind):
                raise ValueError(f"Give {source} itself: the columns differ in sidedness.")
            values[source] = confidence.convert_to(source, spec.sides)
        return values[source]

    for name, column in spec.values.items():
        if isinstance(column, DerivedColumn):
            with np.errstate(all="ignore"):
                operands = (np.asarray(resolve_input(operand)) for operand in column.operands)
                values[name] = OPERATIONS[column.operation](*operands)
        elif isinstance(column, ComputedColumn) and name not in values:
            sources, arguments = dict(column.arguments), {}
            kind = column.confidence_kind
            if confidence and kind and sources[kind] == kind and kind not in keys:
                del sources[kind]
                arguments = confidence.keywords
            arguments |= {key: resolve_input(source) for key, source in sources.items()}
            if column.axis_methods or skip_invalid:
                selections = _select_cells(spec, column, keys, arguments, skip_invalid)
                outputs = _call_on_selections(column, selections, arguments)
            else:
                outputs = _call_function(column, arguments)
            # The ends of an interval come from one call.
            siblings = filter(column.is_same_call, spec.computed_columns)
            for sibling in siblings if len(outputs) > 1 else [column]:
                values[sibling.name] = outputs[column.function.outputs.index(sibling.output)]
    return {name: values[name] for name in spec.values if name in values}


def allocate_columns(
    spec: Spec,
    shape: tuple[int, ...],
    allocate_floats: Callable[[tuple[int, ...]], NDArray[Any]] = np.empty,
) -> ColumnArrays:
    """Return an uninitialized array for each value column."""
    return {
        name: np.empty(shape, object) if isinstance(column, LabelColumn) else allocate_floats(shape)
        for name, column in spec.values.items()
    }


def evaluate_block(spec: Spec, block: Block, outputs: ColumnArrays) -> None:
    """Evaluate every value column on a block, into `outputs` of the block's shape."""
    slices = dict(zip(spec.axes, block, strict=True))
    grids = np.ix_(*(axis.get_values(slices[name]) for name, axis in spec.axes.items()))
    keys = dict(zip(spec.axes, grids, strict=True))
    for name, column in spec.values.items():
        if isinstance(column, LabelColumn):
            axis, indices = spec.axes[column.axis], slices[column.axis]
            labels = column.text[indices] if column.text else axis.format_labels(indices)
            outputs[name][...] = np.array(labels, object).reshape(keys[column.axis].shape)
    for region, points in _split_by_confidence(spec, slices, keys):
        for name, values in evaluate_points(spec, points).items():
            outputs[name][region] = values


def _call_function(column: ComputedColumn, arguments: Mapping[str, Any]) -> tuple[Any, ...]:
    result = column.function.resolve()(**arguments, **column.keywords)
    return tuple(result) if len(column.function.outputs) > 1 else (result,)


def _select_cells(
    spec: Spec,
    column: ComputedColumn,
    keys: Mapping[str, Any],
    arguments: Mapping[str, Any],
    skip_invalid: bool,
) -> list[tuple[ComputedColumn, Any]]:
    """Return single-method columns, each with the mask of the cells that it computes."""
    selections: list[tuple[ComputedColumn, Any]] = [(column, np.True_)]
    if column.axis_methods:
        masks = (np.equal(keys[METHOD_AXIS], code) for code in range(len(spec.method_choices)))
        selections = [
            (column.select_method(name), mask)
            for name, mask in zip(spec.method_choices, masks, strict=True)
            if mask.any()
        ]
    if not skip_invalid:
        return selections
    return [(variant, mask & ~variant.find_violations(arguments)) for variant, mask in selections]


def _call_on_selections(
    column: ComputedColumn,
    selections: list[tuple[ComputedColumn, Any]],
    arguments: Mapping[str, Any],
) -> tuple[Any, ...]:
    """Return the function's outputs, with NaN in the cells that no mask selects."""
    if len(selections) == 1 and selections[0][1].all():
        return _call_function(selections[0][0], arguments)
    masks = [mask for _, mask in selections]
    shape = np.broadcast_shapes(*map(np.shape, [*arguments.values(), *masks]))
    outputs = tuple(np.full(shape, np.nan) for _ in column.function.outputs)
    for variant, mask in selections:
        if mask.any():
            mask = np.broadcast_to(mask, shape)
            selected = {
                name: np.broadcast_to(value, shape)[mask] if np.ndim(value) else value
                for name, value in arguments.items()
            }
            for output, result in zip(outputs, _call_function(variant, selected), strict=True):
                output[mask] = result
    return outputs


def _split_by_confidence(
    spec: Spec, slices: Mapping[str, slice], keys: Mapping[str, Any]
) -> Iterator[tuple[Block, Mapping[str, Any]]]:
    """Yield regions and their keys: one for each confidence, if that is faster or more exact."""
    kind = spec.confidence_axis
    other_keys = {name: points for name, points in keys.items() if name != kind}
    cell_count = prod(points.size for points in other_keys.values())
    if not kind or (cell_count < _MIN_CELLS_PER_CONFIDENCE and not spec.axes[kind].sigma_points):
        yield (), keys
        return
    outer_slices = (slice(None),) * list(keys).index(kind)
    for index, value in enumerate(keys[kind].ravel().tolist()):
        sigma = spec.axes[kind].sigma_points.get(slices[kind].start + index)
        confidence = {kind: value} if sigma is None else {"sigma": sigma}
        yield (*outer_slices, slice(index, index + 1)), {**other_keys, **confidence}
