"""The registry's functions and the tables as endpoints: parameters, evaluation and cost."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from math import inf
from typing import Any

import numpy as np

from countlimits._core.choices import validate_choice
from countlimits.registry import FAMILIES, Argument, Function, Route, domains
from countlimits.registry.reductions import REDUCTIONS, Reduction
from countlimits.tables import Table
from countlimits.tables.lookup import MAX_IN_MEMORY_VALUES
from countlimits.tables.spec import METHOD_AXIS

__all__ = [
    "MAX_INLINE_SECONDS",
    "Endpoint",
    "Fields",
    "FunctionEndpoint",
    "TableEndpoint",
    "create_function_endpoints",
]

MAX_INLINE_SECONDS = 2e-4
"""The most work on the event loop. A handoff to a thread and back takes about as long."""

type Fields = dict[str, Any]

_CONFIDENCE_ARGUMENTS = [
    Argument(kind, domain, "the confidence, as at most one of level, alpha and sigma")
    for kind, domain in domains.CONFIDENCE_DOMAINS.items()
]

# The cost of a table search, rounded up. It need only be right to a small factor.
_SECONDS_PER_VALUE_FOUND = 2.5e-8
_SECONDS_PER_VALUE_READ = 1e-8
_ROWS_PER_ROW_GROUP = 2**17


class Endpoint(ABC):
    """One path, whose parameters are arguments that broadcast and options that don't."""

    outputs: tuple[str, ...]
    required: tuple[str, ...] = ()
    """The parameters that have no default."""

    def __init__(
        self,
        path: str,
        summary: str,
        arguments: Iterable[Argument],
        options: Mapping[str, Iterable[Any]],
    ) -> None:
        self.path, self.summary = path, summary
        self.arguments = {argument.name: argument for argument in arguments}
        """The numeric parameters."""
        self.options = {
            name: {str(choice).lower(): choice for choice in choices}
            for name, choices in options.items()
        }
        """Each option's choices, keyed by their spelling in a URL, the default first."""
        self.text_keys: tuple[str, ...] = ()
        """The options that are a table's keys, and broadcast. No choices means any text."""

    def check_parameter_name(self, name: str) -> None:
        """Raise ValueError if the endpoint has no parameter of that name."""
        if name not in self.options and name not in self.arguments:
            validate_choice("parameter", name, [*self.arguments, *self.options])

    def parse_option(self, name: str, value: object) -> Any:
        """Return the option's choice that `value` spells."""
        self.check_parameter_name(name)
        choices = self.options[name]
        if not choices:
            return str(value)
        return choices[validate_choice(name, str(value).lower(), choices)]

    def get_shapes(self, parameters: Fields) -> dict[str, tuple[int, ...]]:
        """Return the shape of each array. The work is proportional to their broadcast size."""
        return {name: x.shape for name, x in parameters.items() if isinstance(x, np.ndarray)}

    @abstractmethod
    def evaluate(self, parameters: Fields) -> tuple[Fields, Fields]:
        """Return the results, and the method, sidedness and parameters that gave them."""

    @abstractmethod
    def estimate_cost(self, parameters: Fields, result_count: int) -> float:
        """Estimate the seconds that the results take, on one core."""

    @abstractmethod
    def is_fast(self, parameters: Fields) -> bool:
        """Return whether one result takes under `MAX_INLINE_SECONDS`, without an estimate."""


class FunctionEndpoint(Endpoint):
    """A function of the registry, or one of a family's other routes."""

    def __init__(self, route: Route) -> None:
        function = route.function
        confidence_arguments = _CONFIDENCE_ARGUMENTS if function.sides else []
        super().__init__(
            "/" + function.name.replace(".", "/"),
            function.summary,
            [*function.arguments, *route.optional_arguments, *confidence_arguments],
            {**({"method": function.methods} if function.methods else {}), **function.options},
        )
        self.outputs = function.outputs
        self.required = tuple(arg.name for arg in function.arguments if arg.default is None)
        self._function = function
        self._call = route.call or function.resolve()
        self._required = frozenset(self.required)
        self._defaults = {
            **{name: next(iter(choices.values())) for name, choices in self.options.items()},
            **_get_default_arguments(function),
        }
        implicit = {
            name: value
            for name, value in self._defaults.items()
            if name != "method" and not route.call and function.is_implicit_default(name, value)
        }
        self._implicit_names = frozenset(implicit)
        self._explicit_defaults = {
            name: value for name, value in self._defaults.items() if name not in implicit
        }
        methods: list[str | None] = [*function.methods] or [None]
        self._sides = {method: function.get_sides(method) for method in methods}
        # The estimate takes the other arguments at their maxima, so it is an upper bound.
        max_costs = {method: function.estimate_cost(method, implicit) for method in methods}
        self._fast_methods = {name for name in methods if max_costs[name] < MAX_INLINE_SECONDS}
        minima = dict.fromkeys(self.arguments, -inf) | implicit
        self._constant_costs = {
            method: seconds
            for method, seconds in max_costs.items()
            if function.estimate_cost(method, minima) == seconds
        }
        """These spare an estimate over the arrays, which can take as long as the results."""
        self._default_method = methods[0]

    def evaluate(self, parameters: Fields) -> tuple[Fields, Fields]:
        """Return the outputs, and the keywords of the call."""
        if not parameters.keys() >= self._required:
            name = next(name for name in self.required if name not in parameters)
            raise ValueError(f"Give {name}: {self.arguments[name].description}.")
        keywords = self._explicit_defaults | parameters
        default_sigma = self._function.default_sigma
        if default_sigma and keywords.keys().isdisjoint(domains.CONFIDENCE_DOMAINS):
            keywords["sigma"] = default_sigma
        result = self._call(**keywords)
        if sides := self._sides[keywords.get("method")]:
            keywords["sides"] = sides
        if len(self.outputs) == 1:
            return {self.outputs[0]: result}, keywords
        return dict(zip(self.outputs, result, strict=True)), keywords

    def estimate_cost(self, parameters: Fields, result_count: int) -> float:
        """Estimate the seconds from the function's declared cost."""
        if not parameters.keys() >= self._required:
            return 0.0  # `evaluate` raises at once.
        keywords = self._defaults | parameters
        method = keywords.get("method")
        if method in self._constant_costs and self._implicit_names.isdisjoint(parameters):
            return result_count * self._constant_costs[method]
        return result_count * self._function.estimate_cost(method, keywords)

    def is_fast(self, parameters: Fields) -> bool:
        """Return whether the method is always fast, and no keyword-only argument changes that."""
        method = parameters.get("method", self._default_method)
        return method in self._fast_methods and self._implicit_names.isdisjoint(parameters)


class ReductionEndpoint(FunctionEndpoint):
    """A function that gives one result for the bins along the last axis."""

    def __init__(self, reduction: Reduction) -> None:
        super().__init__(Route(reduction.function))
        self._reduced_arguments = reduction.reduced_arguments

    def _add_bin_axis(self, parameters: Fields) -> Fields:
        """Make the arrays that broadcast with the result broadcast with the bins."""
        return parameters | {
            name: value[..., np.newaxis]
            for name, value in parameters.items()
            if isinstance(value, np.ndarray) and name not in self._reduced_arguments
        }

    def get_shapes(self, parameters: Fields) -> dict[str, tuple[int, ...]]:
        """Return the shape of each array, with the axis of the bins."""
        return super().get_shapes(self._add_bin_axis(parameters))

    def estimate_cost(self, parameters: Fields, result_count: int) -> float:
        """Estimate the seconds from the cost of one bin."""
        return super().estimate_cost(self._add_bin_axis(parameters), result_count)


class TableEndpoint(Endpoint):
    """The lookup in a table. If the table has no spec, any of its columns may be the keys."""

    def __init__(self, table: Table) -> None:
        spec = table.spec if table.has_spec else None
        self._table = table
        self._columns = spec.computed_columns if spec else ()
        text_keys: dict[str, tuple[str, ...]] = dict.fromkeys(table.text_columns, ())
        if spec:
            text_keys = {METHOD_AXIS: spec.method_choices} if spec.method_choices else {}
        axis_names = [*(spec.axes if spec else table.columns)]
        arguments = [
            Argument(name, domains.REAL, "a point on this axis")
            for name in axis_names
            if name not in text_keys
        ]
        if spec.confidence_axis if spec else domains.CONFIDENCE_DOMAINS.keys() & axis_names:
            arguments += _CONFIDENCE_ARGUMENTS
        super().__init__(
            f"/tables/{table.name}/lookup",
            table.title if spec else f"Table {table.name}",
            arguments,
            {**text_keys, "strict": (False, True)},
        )
        self.text_keys = tuple(text_keys)
        self.outputs = tuple(spec.values if spec else table.columns)
        self._key_names = (*self.arguments, *text_keys)
        self._metadata: Fields = spec.summary if spec else {"method": None}
        self._is_in_memory = bool(spec) and len(table) * len(table.columns) <= MAX_IN_MEMORY_VALUES
        self._fixed_keys: Fields = {}
        self._is_fast = False
        self._constant_row_cost: float | None = None
        if spec:
            self._prepare_lookups()

    def _prepare_lookups(self) -> None:
        spec = self._table.spec
        first_keys = {
            name: axis.categories[0] if name in self.text_keys else axis.get_values(slice(0, 1))[0]
            for name, axis in spec.axes.items()
        }
        self._fixed_keys = {name: x for name, x in first_keys.items() if spec.axes[name].size == 1}
        self.required = tuple(
            name for name in spec.axes if name not in (*self._fixed_keys, spec.confidence_axis)
        )
        # Any key can be off the grid, so this bound takes each at the maximum of its domain.
        all_methods = {name: list(self.options[name].values()) for name in self.text_keys}
        max_seconds = self._estimate_row_cost(all_methods)
        self._is_fast = self._is_in_memory and max_seconds < MAX_INLINE_SECONDS
        if (
            self._estimate_row_cost(dict.fromkeys(self.arguments, -inf) | all_methods)
            == max_seconds
        ):
            self._constant_row_cost = None if self.text_keys else max_seconds
        # Compute and index the table before a request waits for it. The first cell may be missing
        # from a partial file, or violate a constraint.
        expected_errors = (KeyError, ValueError) if spec.has_invalid_cells else (KeyError,)
        with suppress(*expected_errors):
            self._table.lookup(strict=True, **first_keys)

    def describe(self) -> Fields:
        """Return the table's entry in the list of tables."""
        table = self._table
        columns = {"columns": table.columns}
        if table.has_spec:
            columns = {"axes": [*table.spec.axes], "values": [*table.spec.values]}
        return {"title": self.summary, "rows": len(table), **columns, **self._metadata}

    def evaluate(self, parameters: Fields) -> tuple[Fields, Fields]:
        """Return the value columns, and the table's method and sidedness with the keys."""
        # The table caches a query for each order of the keywords, so they are put in one order.
        keys = {name: parameters[name] for name in self._key_names if name in parameters}
        row = self._table.lookup(strict=parameters.get("strict", False), **keys)
        metadata = self._metadata | keys
        if self._columns and isinstance(method := keys.get(METHOD_AXIS), str):
            sides = {
                column.function.get_sides(column.method.name if column.method else method)
                for column in self._columns
                if column.function.sides
            }
            metadata["sides"] = sides.pop() if len(sides) == 1 else None
        return row._asdict(), metadata

    def estimate_cost(self, parameters: Fields, result_count: int) -> float:
        """Estimate the seconds for the search, and for computing every row off the grid."""
        seconds = self.estimate_search_cost(result_count)
        if parameters.get("strict") or not parameters.keys() >= {*self.required}:
            return seconds
        row_seconds = self._constant_row_cost or self._estimate_row_cost(
            self._fixed_keys | parameters
        )
        return seconds + result_count * row_seconds

    def estimate_search_cost(self, row_count: int) -> float:
        """Estimate the seconds to find the rows. On disk, each may be in a row group of its own."""
        rows_read = 0
        if not self._is_in_memory:
            rows_read = min(row_count * _ROWS_PER_ROW_GROUP, len(self._table))
        seconds = row_count * _SECONDS_PER_VALUE_FOUND + rows_read * _SECONDS_PER_VALUE_READ
        return len(self._table.columns) * seconds

    def _estimate_row_cost(self, keys: Fields) -> float:
        """Estimate the mean seconds to compute a row, by the costliest method among the keys."""
        key_methods = (
            set(np.asarray(keys.get(METHOD_AXIS, ()), object).flat) if self._columns else ()
        )
        seconds = 0.0
        for column in self._columns:
            values = _get_default_arguments(column.function)
            for name, source in column.arguments.items():
                if not isinstance(source, str):
                    values[name] = source
                elif source in keys:
                    values[name] = keys[source]
                else:  # An earlier column supplies it, so the estimate takes its maximum.
                    values.pop(name, None)
            methods: Iterable[str | None] = [column.method.name if column.method else None]
            if column.axis_methods:
                methods = key_methods
            costs = (column.function.estimate_cost(method, values) for method in methods)
            seconds += max(costs, default=0.0)
        return seconds

    def is_fast(self, parameters: Fields) -> bool:
        """Return whether the table is in memory, and its functions are always fast."""
        return self._is_fast


def _get_default_arguments(function: Function) -> Fields:
    return {arg.name: arg.default for arg in function.arguments if arg.default is not None}


def create_function_endpoints() -> dict[str, dict[str, Endpoint]]:
    """Create every function's endpoint, keyed by its module and then by the rest of its path."""
    endpoints = [
        FunctionEndpoint(route)
        for family in FAMILIES.values()
        for route in (*map(Route, family.functions), *family.routes)
    ]
    endpoints += map(ReductionEndpoint, REDUCTIONS.values())
    modules: dict[str, dict[str, Endpoint]] = {}
    for endpoint in endpoints:
        module_name, _, name = endpoint.path[1:].partition("/")
        modules.setdefault(module_name, {})[name] = endpoint
    return modules
