"""The three types of value column."""

import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from countlimits import registry
from countlimits.tables.spec.axes import CONFIDENCE_KINDS, METHOD_AXIS

__all__ = ["OPERATIONS", "ComputedColumn", "DerivedColumn", "LabelColumn", "ValueColumn"]

OPERATIONS: Mapping[str, Callable[[Any, Any], Any]] = {
    "sum": operator.add,
    "difference": operator.sub,
    "product": operator.mul,
    "ratio": operator.truediv,
    "relative_error": lambda value, exact: (value - exact) / exact,
}


@dataclass(frozen=True)
class ComputedColumn:
    """One output of a function in the registry."""

    name: str
    function: registry.Function
    output: str
    method: registry.Method | None
    """None if the function has no methods, or if the method axis selects one for each cell."""
    arguments: Mapping[str, float | str]
    """Each argument and the confidence: a number, or the name of an axis or an earlier column.

    An optional keyword-only argument is omitted unless the spec sets it, and also if all those
    that it sets are at their defaults.
    """
    options: Mapping[str, Any]
    """The function's options, without the text options that are at their default."""
    axis_methods: tuple[registry.Method, ...] = ()
    """The method for each point of the method axis, if the column uses that axis."""

    @property
    def methods(self) -> tuple[registry.Method, ...]:
        """Every method that the column uses."""
        return (self.method,) if self.method else self.axis_methods

    @cached_property
    def variants(self) -> tuple[ComputedColumn, ...]:
        """A single-method column for each point of the method axis, or else the column itself."""
        return tuple(self.select_method(method.name) for method in self.axis_methods) or (self,)

    @cached_property
    def sides(self) -> int:
        """The sidedness of its confidence: 1, 2, or 0 if it has none or its methods differ."""
        sides = {self.function.get_sides(method.name) for method in self.methods}
        return 0 if len(sides) > 1 else min(sides, default=self.function.sides)

    @cached_property
    def confidence_kind(self) -> str | None:
        """Which of `level`, `alpha` and `sigma` gives its confidence."""
        kinds = (kind for kind in CONFIDENCE_KINDS if kind in self.arguments)
        return next(kinds) if self.function.sides else None

    @property
    def keywords(self) -> dict[str, Any]:
        """The method and the options, which are the keywords that don't broadcast."""
        return {**({"method": self.method.name} if self.method else {}), **self.options}

    @cached_property
    def constraints(self) -> list[registry.Constraint]:
        """The constraints that the arguments of a single-method column can violate."""
        constraints = self.function.get_constraints(self.keywords.get("method"), self.options)
        # A constraint holds when its first argument is at the default.
        return [item for item in constraints if item.arguments[0] in self.arguments]

    def select_method(self, name: str) -> ComputedColumn:
        """Return the same column with one fixed method."""
        return replace(self, method=self.function.get_method(name), axis_methods=())

    def is_same_call(self, other: ComputedColumn) -> bool:
        """Return whether one call of the function computes both columns."""
        return (
            self.function.name == other.function.name
            and self.methods == other.methods
            and (self.options, self.arguments) == (other.options, other.arguments)
        )

    def add_defaults(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return `values`, with the default of each argument that the column omits."""
        omitted = (item for item in self.function.arguments if item.name not in self.arguments)
        return {argument.name: argument.default for argument in omitted} | dict(values)

    def find_violations(self, values: Mapping[str, Any]) -> Any:
        """Return where the arguments violate a constraint. Those not in `values` are unknown."""
        values, violated = self.add_defaults(values), np.False_
        for constraint in self.constraints:
            operands = (values.get(name, np.nan) for name in constraint.arguments)
            violated = violated | constraint.is_violated(*(np.asarray(x, float) for x in operands))
        return violated

    def to_mapping(self, axis_names: Collection[str]) -> dict[str, Any]:
        """Return its declaration. An omitted argument that has an axis's name is written out."""
        defaults = {k: v for k, v in self.add_defaults({}).items() if k in axis_names}
        return {
            "function": self.function.name,
            "output": self.output,
            **({"method": METHOD_AXIS} if self.axis_methods else {}),
            **self.keywords,
            **self.arguments,
            **defaults,
        }


@dataclass(frozen=True)
class DerivedColumn:
    """One of `OPERATIONS`, applied to two axes or earlier columns."""

    name: str
    operation: str
    operands: tuple[str, str]

    def to_mapping(self, axis_names: Collection[str]) -> dict[str, Any]:
        """Return its declaration."""
        return {self.operation: list(self.operands)}


@dataclass(frozen=True)
class LabelColumn:
    """A text for each point of an axis."""

    name: str
    axis: str
    text: tuple[str, ...] | None
    """None selects the axis's own labels."""

    def to_mapping(self, axis_names: Collection[str]) -> dict[str, Any]:
        """Return its declaration."""
        return {"axis": self.axis, **({"text": list(self.text)} if self.text else {})}


type ValueColumn = ComputedColumn | DerivedColumn | LabelColumn
