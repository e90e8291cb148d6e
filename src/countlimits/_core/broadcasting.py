"""Evaluates a bound function for arguments of any container, layout and size."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from countlimits._core.binding import BoundFunction
from countlimits._core.confidence_keywords import select_confidence
from countlimits._core.containers import Array, apply_elementwise
from countlimits._core.executor import run_blocks
from countlimits._core.interpolation import get_interpolation_table, select_interpolation
from countlimits._core.iteration import create_block_iterator
from countlimits._core.validation import (
    get_broadcast_shape,
    validate_arrays,
    validate_constraints,
)
from countlimits._kernels import core
from countlimits.registry.domains import CONFIDENCE_DOMAINS, Domain

__all__ = ["evaluate_arrays"]

_MAX_SECONDS_PER_BLOCK = 0.2  # the longest wait for Ctrl-C
_MAX_QUICK_SIZE = 2**22  # the elements that a quick kernel computes in about a second


def evaluate_arrays(
    bound: BoundFunction, values: Sequence[Any], level: Any, alpha: Any, sigma: Any
) -> Any:
    """Return the result in the arguments' container, or raise the error for invalid arguments.

    Arguments past the end of `values` take their defaults.
    """
    function = bound.function
    names = [argument.name for argument in function.arguments[: len(values)]]
    values = list(values)
    while len(values) > function.first_optional_index and function.is_implicit_default(
        names[-1], values[-1]
    ):
        del names[-1], values[-1]
    domain_by_name = function.get_domains(bound.method)
    if function.sides:
        kind, confidence = select_confidence(level, alpha, sigma, function.default_sigma)
        names.append(kind)
        values.append(confidence)
    domains = [domain_by_name[name] for name in names]
    compute = partial(_compute_results, bound, names, domains)
    return apply_elementwise(compute, names, domains, len(function.outputs), *values)


def _compute_results(
    bound: BoundFunction, names: Sequence[str], domains: Sequence[Domain], *arrays: Array
) -> tuple[Array, ...]:
    function, operation = bound.function, bound.operation
    argument_count = len(arrays) - bool(function.sides)
    kind = names[argument_count] if function.sides else None
    confidences = (arrays[-1] if name == kind else None for name in CONFIDENCE_DOMAINS)
    result = operation.try_fast_path(arrays[:argument_count], *confidences)
    if result is not None:
        return tuple(map(np.asarray, result if isinstance(result, tuple) else [result]))

    shape = get_broadcast_shape(names, arrays)
    interpolation = select_interpolation(bound, arrays, shape)
    block_size = operation.block_size
    is_slow = argument_count > function.first_optional_index or function.uses_numpy(bound.method)
    is_quick = block_size >= core.QUICK_BLOCK_SIZE and 0 < prod(shape) <= _MAX_QUICK_SIZE
    # A kernel validates what it reads. Relying on that saves a pass over memory, but delays errors.
    if interpolation:
        validate_arrays(names[2:], domains[2:], arrays[2:])
    elif is_slow or not is_quick:
        validate_arrays(names, domains, arrays)
    arguments: dict[str, Any] = {item.name: item.default for item in function.arguments}
    arguments |= zip(names, arrays, strict=True)
    _validate_combinations(bound, names, domains, arguments)
    results = tuple(np.empty(shape) for _ in function.outputs)
    scalars: list[Any] = [float(array.item()) if array.size == 1 else None for array in arrays]
    array_indices = [index for index, scalar in enumerate(scalars) if scalar is None]

    def fill_block(start: int, stop: int) -> None:
        table = None
        if interpolation is not None:
            table = get_interpolation_table(bound, interpolation, (kind, *scalars[2:]))
        values = [*scalars, None]  # The last stands in for the confidence, if there is none.
        inputs = [arrays[index] for index in array_indices]
        with create_block_iterator(inputs, results, stop - start) as iterator:
            iterator.iterrange = (start, stop)
            for _ in iterator:
                for operand, index in enumerate(array_indices):
                    values[index] = iterator[operand]
                outputs = tuple(iterator[operand] for operand in range(-len(results), 0))
                if not operation.fill_outputs(
                    tuple(values[:argument_count]), kind, values[argument_count], outputs, table
                ):
                    validate_arrays(names, domains, arrays)
                    raise RuntimeError(f"The arguments of {bound.name} changed during the call.")

    if is_slow and results[0].size:
        block_size = min(block_size, _estimate_block_size(bound, arguments))
    run_blocks(fill_block, results[0].size, block_size)
    return results


def _validate_combinations(
    bound: BoundFunction,
    names: Sequence[str],
    domains: Sequence[Domain],
    arguments: Mapping[str, Any],
) -> None:
    """Check the constraints between arguments, and any domains that an argument narrows."""
    function, arrays = bound.function, [arguments[name] for name in names]
    constraints = (item for item in bound.constraints if item.arguments[0] in names)
    try:
        validate_constraints(constraints, arguments)
    except ValueError:
        validate_arrays(names, domains, arrays)  # A value outside its domain is the first cause.
        raise
    narrowing_names = (
        function.get_method(bound.method).narrowing_arguments if function.methods else ()
    )
    if any(np.any(arguments.get(name, 0) > 0) for name in narrowing_names):
        narrowed = function.get_domains(bound.method, is_narrowed=True)
        validate_arrays(names, [narrowed[name] for name in names], arrays)


def _estimate_block_size(bound: BoundFunction, arguments: Mapping[str, Any]) -> int:
    """Return the number of elements that take `_MAX_SECONDS_PER_BLOCK`, at the largest values."""
    maxima = {name: float(np.fmax.reduce(value, axis=None)) for name, value in arguments.items()}
    return int(_MAX_SECONDS_PER_BLOCK / bound.function.estimate_cost(bound.method, maxima)) + 1
