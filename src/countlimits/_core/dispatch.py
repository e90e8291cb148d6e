"""The path from every public elementwise function to its implementation."""

from typing import Any

from countlimits._core.binding import OPERATIONS, BoundFunction, Operation, OperationKey
from countlimits._kernels import core

__all__ = ["call_function"]


def _create_operation(key: OperationKey) -> Operation:
    name, method, options = key
    keywords = ["method", *BoundFunction(name, None).function.options]
    for keyword, choice in zip(keywords, (method, *options), strict=False):
        try:
            hash(choice)
        except TypeError:
            raise ValueError(f"{keyword} must be one choice, not a list or an array.") from None
    return BoundFunction(*key).operation


def _evaluate_arrays(key: OperationKey, *arguments: Any) -> Any:
    # Imported here because it loads NumPy, which a call with plain numbers does not need.
    from countlimits._core.broadcasting import evaluate_arrays

    return evaluate_arrays(BoundFunction(*key), *arguments)


call_function = core.Dispatcher(OPERATIONS, _create_operation, _evaluate_arrays).call_function
