"""Gives a function written with NumPy the interface of a kernel."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from countlimits._kernels import core
from countlimits.registry import Function, Method

__all__ = ["NumPyOperation", "Tail"]


class Tail(NamedTuple):
    """A confidence as a NumPy implementation receives it. Each field is a float or an array."""

    alpha: Any
    """The probability in one tail, which for an interval is half of the user's alpha."""
    z: Any
    """The standard normal quantile with that probability above it."""

    @classmethod
    def from_confidence(cls, kind: str, value: Any, sides: int) -> Tail:
        """Convert valid values of the keyword `kind`, read on 1 or 2 sides."""
        alpha, z = core.convert_confidences(kind, sides, np.ascontiguousarray(value, np.float64))
        return cls(alpha, z) if np.ndim(value) else cls(alpha.item(), z.item())


class NumPyOperation:
    """A function of the registry whose `implementation`, or whose method's, is not None."""

    block_size = 16384  # keeps a function's temporary arrays in the L2 cache

    def __init__(
        self, function: Function, method: Method | None, options: Mapping[str, Any]
    ) -> None:
        self._function = function
        self._method = method
        self._keywords = dict(options)
        if function.implementation and method:
            self._keywords["method"] = method.name

    @cached_property
    def _implementation(self) -> Callable[..., Any]:
        declared = self._function.implementation or (self._method and self._method.implementation)
        implementation: Any = resolve_name(declared) if isinstance(declared, str) else declared
        assert callable(implementation)
        return implementation  # type: ignore[no-any-return]

    def try_fast_path(self, values: tuple[Any, ...], level: Any, alpha: Any, sigma: Any) -> None:
        """Return None: every call is validated and broadcast first."""

    def fill_outputs(
        self,
        values: tuple[Any, ...],
        kind: str | None,
        confidence: Any,
        outputs: tuple[Any, ...],
        table: object,
    ) -> bool:
        """Write the results for valid numbers and one-dimensional arrays. There is no `table`."""
        shape = outputs[0].shape
        values += tuple(argument.default for argument in self._function.arguments[len(values) :])
        missing = np.zeros(shape, bool)
        for value in (*values, confidence) if kind else values:
            missing |= np.isnan(value)
        present = ~missing if missing.any() else slice(None)
        if missing.any():
            for output in outputs:
                output[missing] = np.nan
        if missing.all():
            return True
        keywords = dict(self._keywords)
        for argument, value in zip(self._function.arguments, values, strict=True):
            keywords[argument.name] = np.broadcast_to(np.asarray(value, np.float64), shape)[present]
        if kind:
            sides = self._function.get_sides(self._method.name if self._method else None)
            value = confidence[present] if np.ndim(confidence) else confidence
            keywords["tail"] = Tail.from_confidence(kind, value, sides)
        for output, result in zip(outputs, self._compute_results(keywords), strict=True):
            if np.isnan(result).any():
                raise ArithmeticError(
                    f"{self._function.name} failed to converge. "
                    "Please report the arguments as a bug."
                )
            output[present] = result
        return True

    def _compute_results(self, keywords: Mapping[str, Any]) -> list[Any]:
        """Return an array for each output, taken from (lower, upper) for a single limit."""
        results = self._implementation(**keywords)
        if not isinstance(results, tuple):
            return [results]
        if len(results) == len(self._function.outputs):
            return list(results)
        return [results[("lower", "upper").index(name)] for name in self._function.outputs]
