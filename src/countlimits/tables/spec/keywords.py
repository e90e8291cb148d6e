"""Build a spec from the keywords of `generate`, `sweep` and the `sweep` command."""

from collections.abc import Collection, Mapping
from typing import Any

from countlimits import registry
from countlimits._core.choices import validate_choice
from countlimits._core.confidence import Confidence
from countlimits.tables.spec.axes import CONFIDENCE_KINDS, METHOD_AXIS, Axis
from countlimits.tables.spec.model import Spec

__all__ = ["build_spec", "select_functions"]


def build_spec(
    keywords: Mapping[str, Any], function: str | None, method: Any, interval: bool
) -> Spec:
    """Build the spec of a function or a family, from its axes and options in `keywords`.

    `method` is None, one name, or a sequence or comma-separated text, which becomes the last axis.
    """
    method_names = _parse_methods(method)
    functions = select_functions(keywords, function, method, interval)
    first = functions[0]
    if interval and len(first.outputs) == 1:
        raise ValueError(f"{first.name} has no interval. Omit either function or interval.")

    options = {key: value for key, value in keywords.items() if key in first.options}
    axes = _build_axes(first, {k: v for k, v in keywords.items() if k not in options})
    if first.sides:
        # Limits have no default confidence, even if they are computed as an interval's ends.
        is_limit = not interval and function != first.name and _get_limits(first.family_name)
        default_sigma = None if is_limit else first.default_sigma
        level, alpha, sigma = map(axes.get, CONFIDENCE_KINDS)
        axes |= Confidence.from_keywords(level, alpha, sigma, default_sigma).keywords
    if len(method_names) > 1 or not isinstance(method, str | None):
        axes[METHOD_AXIS] = method_names
    elif method_names:
        options["method"] = method_names[0]
    for name in method_names:
        first.get_method(name)
    values = {
        output: {"function": item.name, "output": output, **options}
        for item in functions
        for output in item.outputs
    }
    return Spec.from_mapping({"axes": axes, "values": values})


def select_functions(
    keywords: Collection[str], function: str | None, method: Any, interval: bool
) -> list[registry.Function]:
    """Return the functions whose outputs are the columns of `build_spec`."""
    if function is None or function in registry.FAMILIES:
        family = registry.FAMILIES[function] if function else _infer_family(keywords)
        return _select_default_functions(family, _parse_methods(method), interval)
    return [registry.FUNCTIONS[validate_choice("function", function, registry.FUNCTIONS)]]


def _parse_methods(method: Any) -> tuple[str, ...]:
    if method is None:
        return ()
    try:
        if names := Axis.parse(METHOD_AXIS, method).categories:
            return names
    except ValueError:
        pass
    raise ValueError(f"method must be a method's name or a list of names, not {method!r}.")


def _get_limits(family_name: str) -> list[registry.Function]:
    names = (f"{family_name}.{name}" for name in ("lower_limit", "upper_limit"))
    return [registry.FUNCTIONS[name] for name in names if name in registry.FUNCTIONS]


def _select_default_functions(
    family: registry.Family, method_names: Collection[str], interval: bool
) -> list[registry.Function]:
    """Return the family's limits or its interval, or else its first function."""
    limits = _get_limits(family.name)
    if interval_function := registry.FUNCTIONS.get(f"{family.name}.interval"):
        # A two-sided method's limits are the ends of one interval, so it is computed only once.
        names: Collection[str | None] = method_names or [None]
        if interval or not limits or all(limits[0].get_sides(name) == 2 for name in names):
            return [interval_function]
    return limits or [family.functions[0]]


def _infer_family(keywords: Collection[str]) -> registry.Family:
    """Return the first family whose default function matches the most keywords."""

    def count_matches(family: registry.Family) -> tuple[int, int]:
        arguments = _select_default_functions(family, (), False)[0].arguments
        names = {argument.name for argument in arguments} - set(CONFIDENCE_KINDS)
        required = {argument.name for argument in arguments if argument.default is None}
        match_count = len(names.intersection(keywords))
        return match_count, -len(required.difference(keywords)) if match_count else 0

    return max((item for item in registry.FAMILIES.values() if item.functions), key=count_matches)


def _build_axes(function: registry.Function, points: Mapping[str, Any]) -> dict[str, Any]:
    """Order the axes as the function's arguments, with positional defaults as single points."""
    names = [argument.name for argument in function.arguments]
    if function.sides:
        names += CONFIDENCE_KINDS
    for key in (key for key in points if key not in names):
        others = [
            other.name
            for other in registry.FUNCTIONS.values()
            if any(argument.name == key for argument in other.arguments)
        ]
        if others:
            raise ValueError(
                f"{function.name} has no argument {key}, only {', '.join(names)}. "
                f"Set function to one that has: {', '.join(others)}."
            )
        validate_choice("axis", key, names)
    points = dict(points)
    for argument in function.arguments:
        if argument.name not in points and argument.default is None:
            raise ValueError(f"Give {argument.name}: {argument.description}.")
        if not argument.keyword_only:
            points.setdefault(argument.name, argument.default)
    return {name: points[name] for name in names if name in points}
