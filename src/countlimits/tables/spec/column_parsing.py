"""Parse the `[values]` section of a spec, and bind each function's arguments to their inputs."""

from collections.abc import Collection, Mapping
from typing import Any

from countlimits import registry
from countlimits._core.choices import validate_choice
from countlimits.tables.spec.axes import CONFIDENCE_KINDS, MAX_LISTED_POINTS, METHOD_AXIS, Axis
from countlimits.tables.spec.columns import (
    OPERATIONS,
    ComputedColumn,
    DerivedColumn,
    LabelColumn,
    ValueColumn,
)

__all__ = ["parse_columns"]


def parse_columns(
    section: Mapping[str, Any], axes: Mapping[str, Axis], shared_method: object, *, stored: bool
) -> dict[str, ValueColumn]:
    """Parse the value columns.

    The declarations in a `stored` spec name all their inputs, so nothing is bound by its name. An
    argument that a function gains later therefore keeps its default.
    """
    declarations = {
        name: {"function": fields} if isinstance(fields, str) else fields
        for name, fields in section.items()
    }
    parser = _ColumnParser(declarations, axes, shared_method, stored)
    columns: dict[str, ValueColumn] = {}
    inputs = [name for name, axis in axes.items() if not axis.categories]
    for name, fields in declarations.items():
        if name in axes:
            raise ValueError(f"{name} is both an axis and a value.")
        try:
            columns[name] = parser.parse_column(name, fields, inputs)
        except ValueError as error:
            raise ValueError(f"Column {name}: {error}") from None
        if not isinstance(columns[name], LabelColumn):
            inputs.append(name)
    return columns


class _ColumnParser:
    def __init__(
        self,
        declarations: Mapping[str, Any],
        axes: Mapping[str, Axis],
        shared_method: object,
        stored: bool,
    ) -> None:
        self._axes = axes
        self._stored = stored
        self._axis_methods = axes[METHOD_AXIS].categories if METHOD_AXIS in axes else ()
        if self._axis_methods and shared_method is not None:
            raise ValueError("method is given both as a setting and as an axis. Remove one.")
        self._shared_method = METHOD_AXIS if self._axis_methods else shared_method
        mappings = {k: fields for k, fields in declarations.items() if isinstance(fields, Mapping)}
        self._shared_method_columns = () if stored else self._find_shared_method_columns(mappings)
        self._keyword_axes = _find_keyword_axes(mappings.values(), axes)
        # Such a column, as in background_error = background × relative, is probably an input.
        self._probable_inputs = {k for k, v in mappings.items() if v.keys() & {"sum", "product"}}

    def parse_column(self, name: str, fields: object, inputs: Collection[str]) -> ValueColumn:
        """Parse one declaration. `inputs` are the numeric axes and earlier numeric columns."""
        if isinstance(fields, Mapping):
            if "function" in fields:
                return self._parse_computed_column(name, dict(fields), inputs)
            if "axis" in fields:
                return self._parse_label_column(name, fields)
            if len(fields) == 1 and fields.keys() <= OPERATIONS.keys():
                ((operation, operands),) = fields.items()
                if not isinstance(operands, list) or len(operands) != 2:
                    raise ValueError(f"{operation} takes a list of two column names.")
                left, right = (validate_choice("earlier column", x, inputs) for x in operands)
                return DerivedColumn(name, operation, (left, right))
        operations = ", ".join(OPERATIONS)
        raise ValueError(f"It needs a function, an axis to label, or one of {operations}.")

    def _find_shared_method_columns(
        self, declarations: Mapping[str, Mapping[str, Any]]
    ) -> list[str]:
        """Return the columns to which the spec's `method` setting or axis applies.

        Limits and significance tests can have methods of the same name, so the limits take
        precedence, and a test keeps its own default.
        """
        if self._shared_method is None:
            return []
        functions = {
            name: function
            for name, fields in declarations.items()
            if (function := registry.FUNCTIONS.get(str(fields.get("function"))))
            and function.methods
        }
        candidates = [name for name in functions if "method" not in declarations[name]]
        if limits := [name for name in candidates if functions[name].sides]:
            return limits
        methods = set(self._axis_methods or [str(self._shared_method).lower()])
        supporting = [name for name in functions if methods <= functions[name].methods.keys()]
        is_limit_method = not self._axis_methods and any(
            other.sides and methods <= other.methods.keys()
            for function in functions.values()
            for other in registry.FAMILIES[function.family_name].functions
        )
        if supporting or is_limit_method:
            return [name for name in candidates if name in supporting]
        return candidates  # Parsing one raises the error for an unknown method.

    def _parse_label_column(self, name: str, fields: Mapping[str, Any]) -> LabelColumn:
        for key in fields:
            validate_choice("setting", key, ("axis", "text"))
        axis = self._axes[validate_choice("axis", fields["axis"], self._axes)]
        if axis.size > MAX_LISTED_POINTS:
            raise ValueError(f"An axis with labels may have at most {MAX_LISTED_POINTS:,} points.")
        if (text := fields.get("text")) is None:
            return LabelColumn(name, axis.name, None)
        if not isinstance(text, list) or [type(item) for item in text] != [str] * axis.size:
            raise ValueError(f"text must list {axis.size} strings, one for each {axis.name}.")
        return LabelColumn(name, axis.name, tuple(text))

    def _parse_computed_column(
        self, name: str, fields: dict[str, Any], inputs: Collection[str]
    ) -> ComputedColumn:
        function_name = validate_choice("function", fields.pop("function"), registry.FUNCTIONS)
        function = registry.FUNCTIONS[function_name]
        default_output = name if len(function.outputs) > 1 else function.outputs[0]
        output = validate_choice("output", fields.pop("output", default_output), function.outputs)

        shared_method = self._shared_method if name in self._shared_method_columns else None
        method_name = fields.pop("method", shared_method)
        method = None
        axis_methods: tuple[registry.Method, ...] = ()
        if self._axis_methods and method_name == METHOD_AXIS:
            axis_methods = tuple(map(function.get_method, self._axis_methods))
        elif function.methods or method_name is not None:
            method = function.get_method(method_name)

        options = _pop_options(function, fields)
        confidence_kinds = CONFIDENCE_KINDS if function.sides else ()
        argument_names = [argument.name for argument in function.arguments]
        for key in fields:
            validate_choice("argument", key, [*argument_names, *confidence_kinds])
        arguments = self._bind_arguments(function, fields, inputs)
        if function.sides:
            arguments |= self._bind_confidence(function, fields)
        return ComputedColumn(name, function, output, method, arguments, options, axis_methods)

    def _bind_arguments(
        self, function: registry.Function, fields: Mapping[str, Any], inputs: Collection[str]
    ) -> dict[str, float | str]:
        arguments: dict[str, float | str] = {}
        for argument in function.arguments:
            name = argument.name
            is_omissible = argument.keyword_only and argument.default is not None
            implicit_inputs = self._keyword_axes if is_omissible else inputs
            is_implicit = name in implicit_inputs and not self._stored
            is_ambiguous = is_omissible and name in self._probable_inputs and name in inputs
            if is_ambiguous and name not in fields and not self._stored:
                raise ValueError(
                    f'Write {name} = "{name}" to pass that column to {function.name}, '
                    f"or {name} = {argument.default:g} to keep the default."
                )
            value = fields.get(name, name if is_implicit else argument.default)
            if value is None:
                raise ValueError(f"{function.name} needs {name} ({argument.description}).")
            if isinstance(value, str):
                arguments[name] = validate_choice("axis or earlier column", value, inputs)
            elif not is_omissible or name in fields or name in self._axes:
                arguments[name] = _parse_number(name, value)
        # A function may require some optional arguments together, even at their defaults.
        optional = [
            x.name
            for x in function.arguments
            if function.is_implicit_default(x.name, x.default) and x.name in arguments
        ]
        if all(function.is_implicit_default(name, arguments[name]) for name in optional):
            return {name: value for name, value in arguments.items() if name not in optional}
        return arguments

    def _bind_confidence(
        self, function: registry.Function, fields: Mapping[str, Any]
    ) -> dict[str, float | str]:
        confidences = {kind: fields[kind] for kind in CONFIDENCE_KINDS if kind in fields}
        confidences = confidences or {kind: kind for kind in CONFIDENCE_KINDS if kind in self._axes}
        if not confidences and function.default_sigma:
            confidences = {"sigma": function.default_sigma}
        if len(confidences) != 1:
            raise ValueError(f"{function.name} needs exactly one of level, alpha and sigma.")
        ((kind, value),) = confidences.items()
        if isinstance(value, str) and value == kind:
            return {kind: validate_choice("axis", kind, self._axes)}
        return {kind: _parse_number(kind, value)}


def _find_keyword_axes(
    declarations: Collection[Mapping[str, Any]], axes: Collection[str]
) -> set[str]:
    """Return the axes that are bound by name to optional keyword-only arguments.

    Functions gain such arguments over time. An axis that a spec uses for another purpose, such as
    an `efficiency` that it divides by, must not start to feed one too.
    """
    references = [
        (key, name)
        for fields in declarations
        for key, value in fields.items()
        if key not in ("axis", "text", "output")
        for name in (value if isinstance(value, list) else [value])
        if isinstance(name, str)
    ]
    return {
        axis
        for axis in axes
        if (axis, axis) in references or all(name != axis for _, name in references)
    }


def _pop_options(function: registry.Function, fields: dict[str, Any]) -> dict[str, Any]:
    options = {}
    for name, choices in function.options.items():
        value = fields.pop(name, choices[0])
        if type(value) is not type(choices[0]) or value not in choices:
            raise ValueError(f"{name} must be {' or '.join(map(str, choices))}, not {value!r}.")
        if not function.is_implicit_default(name, value):
            options[name] = value
    return options


def _parse_number(name: str, value: object) -> float:
    first, *others = Axis.parse(name, value).entries
    if others or not isinstance(first, float):
        raise ValueError(f"{name} must be one number here. Several values belong under [axes].")
    return first
