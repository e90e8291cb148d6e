"""The front page: any function of the registry, by each of its methods.

The page is a form, and its results are computed and rounded here. Its script only resubmits it.
"""

from collections.abc import Mapping, Sequence
from math import floor, inf, isfinite, isnan, log10
from typing import Any, NamedTuple
from urllib.parse import urlencode

from countlimits import registry, rendering
from countlimits._core.bounds import compute_bounds
from countlimits._core.choices import validate_choice
from countlimits._core.confidence import Confidence
from countlimits.registry import Argument, Function, Method
from countlimits.rendering import DASH, Column, Math, Number, Sheet

__all__ = ["Calculator"]

MAX_ROW_SECONDS = 2.0
"""The most work for one method. The page is recomputed at every keystroke."""

_KINDS = {"limits": "One-sided limits", "interval": "Two-sided interval"}
_EXAMPLE_CONFIDENCE = "90%"
_ROUNDING_NOTE = "Limits are rounded outward."
_EMPTY_INTERVAL_NOTE = "A dash is an empty interval: the method allows no source at all."

_VALUE_DIGITS = 4
_MIN_BOUND_DIGITS = 3
_MAX_BOUND_DIGITS = 12  # the accuracy of a limit
_MAX_BOUND_WITH_DECIMALS = 1e6
_MAX_POSITIONAL_VALUE = 1e15


class _Row(NamedTuple):
    """The results of one function by one method."""

    function: Function
    method: Method | None
    confidence: str
    numbers: Sequence[Number] = ()
    """One for each column, or none if the interval is empty or there is an `error`."""
    links: Sequence[str] = ()
    """The request that gives each number at full precision."""
    latex: str = ""
    """The result for running text."""
    error: str = ""

    @property
    def is_underflow(self) -> bool:
        """Whether the result is a p-value below the range of a double, and not truly 0."""
        return self.function.outputs[0].endswith("p_value") and self.numbers[0].value == 0


class Calculator:
    """A submitted form. An invalid one gives a page with its error in place of the results."""

    def __init__(self, query: Mapping[str, str]) -> None:
        choices = _list_selectable_functions()
        requested_name = query.get("function", next(iter(choices)))
        self._selected = choices.get(requested_name) or next(iter(choices.values()))
        self._interval = _find_interval(self._selected)
        defaults = self._get_default_form()
        self._form = defaults | dict(query)
        self._function = self._selected
        if self._interval and self._form["kind"] == "interval":
            self._function = self._interval
        self._keywords: dict[str, Any] = {}
        self._confidence: Confidence | None = None
        self._error = ""
        try:
            validate_choice("function", requested_name, choices)
            for name in query:
                validate_choice("parameter", name, defaults)
            self._parse_form()
        except ValueError as error:
            self._error = str(error)

    def _get_default_form(self) -> dict[str, str]:
        function = self._selected
        form = {"function": function.name, "style": next(iter(rendering.STYLES))}
        form |= {arg.name: _format_input(_get_initial_value(arg)) for arg in function.arguments}
        form |= {name: _format_input(choices[0]) for name, choices in function.options.items()}
        if function.sides:
            form["confidence"] = _EXAMPLE_CONFIDENCE
        if self._interval:
            form["kind"] = next(iter(_KINDS))
        return form

    def _parse_form(self) -> None:
        form, function = self._form, self._function
        validate_choice("style", form["style"], rendering.STYLES)
        if self._interval:
            validate_choice("kind", form["kind"], _KINDS)
        for argument in function.arguments:
            self._keywords[argument.name] = _parse_argument(argument, form[argument.name].strip())
        for name, values in function.options.items():
            choices = {_format_input(value): value for value in values}
            self._keywords[name] = choices[validate_choice(name, form[name].lower(), choices)]
        if function.sides:
            self._confidence = Confidence.parse(form["confidence"])

    def _list_methods(self) -> list[Method | None]:
        return [*self._function.methods.values()] or [None]

    def _list_tests(self) -> list[Function]:
        """List the functions, such as a significance, that need only the inputs of the bounds."""
        if not _has_bounds(self._function):
            return []
        return [
            function
            for function in registry.FAMILIES[self._function.family_name].functions
            if not function.sides
            and len(function.outputs) == 1
            and function.arguments[0].name == self._function.arguments[0].name
            and all(argument.name in self._keywords for argument in function.arguments)
        ]

    def _list_calls(self) -> list[tuple[Function, Method | None]]:
        calls = [(self._function, method) for method in self._list_methods()]
        return calls + [(f, f.get_method() if f.methods else None) for f in self._list_tests()]

    def _estimate_row_cost(self, function: Function, method: Method | None) -> float:
        seconds = function.estimate_cost(method.name if method else None, self._keywords)
        return 2 * seconds if function.outputs == ("upper",) else seconds

    def estimate_cost(self) -> float:
        """Estimate the seconds that computing the page's results takes."""
        if self._error:
            return 0.0
        costs = (self._estimate_row_cost(*call) for call in self._list_calls())
        return sum(seconds for seconds in costs if seconds <= MAX_ROW_SECONDS)

    def render_page(self) -> tuple[str, bool]:
        """Return the page, and whether the form was valid."""
        function, error, results = self._selected, self._error, None
        if not error:
            all_rows = [self._compute_row(*call) for call in self._list_calls()]
            rows = [row for row in all_rows if row.function is self._function]
            tests = [row for row in all_rows[len(rows) :] if not row.error]
            if all(row.error for row in rows):
                error = rows[0].error
            else:
                results = self._build_results(rows) | {"tests": tests}
        choices = _list_selectable_functions().values()
        advanced = [argument for argument in function.arguments if _is_advanced(argument)]
        defaults = self._get_default_form()
        page = rendering.render_template(
            "server/calculator.html.j2",
            family=registry.FAMILIES[function.family_name],
            first_functions={
                name: next(choice.name for choice in choices if choice.family_name == name)
                for name in dict.fromkeys(choice.family_name for choice in choices)
            },
            titles={
                choice.name: _get_title(choice)
                for choice in choices
                if choice.family_name == function.family_name
            },
            function=function,
            arguments=[argument for argument in function.arguments if argument not in advanced],
            advanced_arguments=advanced,
            advanced_is_used=any(
                self._form[name] != defaults[name]
                for name in (*(argument.name for argument in advanced), *function.options)
            ),
            options={name: map(_format_input, values) for name, values in function.options.items()},
            kinds=_KINDS if self._interval else {},
            styles=rendering.STYLES,
            form=self._form,
            results=results,
            error=error,
            dash=DASH,
            round_cell=rendering.round_cell,
            get_label=_get_label,
            render_markup=lambda text: rendering.render_html_text(rendering.parse_markup(text)),
        )
        return page, not error

    def _compute_row(self, function: Function, method: Method | None) -> _Row:
        names = {*(argument.name for argument in function.arguments), *function.options}
        keywords = {name: value for name, value in self._keywords.items() if name in names}
        implicit = [name for name, x in keywords.items() if function.is_implicit_default(name, x)]
        # A function may require its optional keywords together, so they are passed all or none.
        if all(arg.name in implicit for arg in function.arguments if _is_advanced(arg)):
            keywords = {name: x for name, x in keywords.items() if name not in implicit}
        confidence = self._confidence if function.sides else None
        sides = function.get_sides(method.name if method else None) if confidence else 0
        row = _Row(function, method, confidence.describe(sides) if confidence else "")
        if (seconds := self._estimate_row_cost(function, method)) > MAX_ROW_SECONDS:
            # Invalid inputs are clipped in the estimate, so their own message comes first.
            for name, domain in function.get_domains(method.name if method else None).items():
                if name in keywords and domain.excludes(keywords[name]):
                    return row._replace(error=str(domain.make_error(name, keywords[name])))
            message = f"This could take {seconds:,.0f} s. Use the command line or Python."
            return row._replace(error=message)
        call = keywords | (confidence.keywords if confidence else {})
        if method:
            call["method"] = method.name
        try:
            if confidence and _has_bounds(function):
                return _add_bounds(
                    row, compute_bounds(function, keywords, confidence, method), call
                )
            return _add_values(row, function.resolve()(**call), call)
        except (
            ValueError,
            ArithmeticError,
        ) as error:  # Its domain may be narrower than the others'.
            return row._replace(error=str(error))

    def _build_results(self, rows: list[_Row]) -> dict[str, Any]:
        headers, notes = [_get_label(self._function)], []
        if _has_bounds(self._function):
            headers, notes = ["Lower", "Upper"], [_ROUNDING_NOTE]
        elif len(self._function.outputs) > 1:
            headers = [name.replace("_", " ") for name in self._function.outputs]
        if any(not (row.numbers or row.error) for row in rows):
            notes.append(_EMPTY_INTERVAL_NOTE)
        sheet = self._build_sheet([row for row in rows if not row.error], headers, notes)
        latex = rendering.render(sheet, "latex", style=self._form["style"])
        return {"rows": rows, "headers": headers, "notes": notes, "latex": latex}

    def _build_sheet(self, rows: list[_Row], headers: list[str], notes: list[str]) -> Sheet:
        function = self._function
        columns = []
        if function.methods:
            columns.append(Column("Method", [row.method.title for row in rows if row.method]))
        if function.sides:
            texts = [rendering.typeset_powers_of_ten(row.confidence) for row in rows]
            columns.append(Column("Confidence", texts))
        for index, header in enumerate(headers):
            cells = [row.numbers[index] if row.numbers else DASH for row in rows]
            columns.append(Column(header, cells))
        symbols = {argument.name: argument.symbol for argument in function.arguments}
        inputs = [
            _typeset_input(name, symbols.get(name, ""), value)
            for name, value in self._keywords.items()
            if not function.is_implicit_default(name, value)
        ]
        title = _get_title(function)
        caption = rendering.join_text(", for ", [title, rendering.join_text(", ", inputs)])
        return Sheet(columns, caption=caption, label="tab:limits", notes=notes)


def _list_selectable_functions() -> dict[str, Function]:
    """List the registry's functions, with each `upper_limit` standing for its two siblings."""
    functions = dict(registry.FUNCTIONS)
    for function in registry.FUNCTIONS.values():
        if function.outputs == ("upper",):
            prefix = function.name.removesuffix("upper_limit")
            functions.pop(f"{prefix}lower_limit", None)
            functions.pop(f"{prefix}interval", None)
    return functions


def _find_interval(function: Function) -> Function | None:
    """Return the `interval` that goes with an `upper_limit`."""
    if function.outputs != ("upper",):
        return None
    return registry.FUNCTIONS.get(function.name.removesuffix("upper_limit") + "interval")


def _has_bounds(function: Function) -> bool:
    return bool(function.sides) and "upper" in function.outputs


def _is_advanced(argument: Argument) -> bool:
    return argument.keyword_only and argument.default is not None


def _get_title(function: Function) -> str:
    return function.summary.replace("Upper limit on", "Limits on")


def _get_label(function: Function) -> str:
    return function.label or function.outputs[0].replace("_", " ")


def _get_initial_value(argument: Argument) -> float:
    if argument.example is not None and not _is_advanced(argument):
        return argument.example
    if argument.default is not None:
        return argument.default
    domain = argument.domain
    return (domain.low + domain.high) / 2 if domain.high < 1 else max(1, domain.low)


def _format_input(value: object) -> str:
    return str(value).lower().removesuffix(".0")


def _parse_argument(argument: Argument, text: str) -> float:
    if not text and argument.default is not None:
        return float(argument.default)
    try:
        if not isnan(value := float(text)):
            return value
    except ValueError:
        pass
    advice = " Use a point for decimals, and no commas." if "," in text else ""
    actual = repr(text) if text else "empty"
    raise ValueError(f"{argument.name} must be a number, but it is {actual}.{advice}")


def _add_bounds(row: _Row, bounds: tuple[float, float], call: Mapping[str, Any]) -> _Row:
    function, method = row.function, row.method
    lower, upper = bounds
    if upper < 0 and method and method.may_be_empty:
        return row
    numbers = [_round_bound(lower, upper - lower, "down"), _round_bound(upper, upper - lower, "up")]
    statement = rf"{function.parameter_symbol} \le {rendering.format_tex(numbers[1])}"
    # Two one-sided limits don't hold together at the confidence of each, so only one is quoted.
    if function.get_sides(method.name if method else None) == 2:
        statement = rf"{rendering.format_tex(numbers[0])} \le {statement}"
    names = [function.name.replace("upper_limit", "lower_limit"), function.name]
    links = [_build_link(name, call) for name in names]
    return row._replace(numbers=numbers, links=links, latex=_format_statement(row, statement))


def _add_values(row: _Row, result: Any, call: Mapping[str, Any]) -> _Row:
    values = result if len(row.function.outputs) > 1 else [result]
    # A significance of 4.9996σ must not be shown as 5σ.
    direction: rendering.Direction = "down" if "significance" in row.function.outputs else "nearest"
    numbers = [_round_value(float(value), direction, row.function.unit) for value in values]
    statement = ", ".join(
        r"-\infty" if number.value == -inf else rendering.format_tex(number) for number in numbers
    )
    links = [_build_link(row.function.name, call)] * len(numbers)
    return row._replace(numbers=numbers, links=links, latex=_format_statement(row, statement))


def _build_link(function_name: str, call: Mapping[str, Any]) -> str:
    query = urlencode({name: _format_input(value) for name, value in call.items()})
    return f"{function_name.replace('.', '/')}?{query}"


def _format_statement(row: _Row, tex: str) -> str:
    """Return LaTeX for a formula, followed by its unit, confidence and method."""
    suffix = row.function.unit
    if conditions := ", ".join(filter(None, (row.confidence, row.method and row.method.title))):
        suffix += f" ({conditions})"
    pieces = rendering.split_text(rendering.typeset_powers_of_ten(suffix))
    return rendering.escape_latex((Math(tex), *pieces))


def _round_bound(value: float, width: float, direction: rendering.Direction) -> Number:
    """Keep three digits below 1 and two decimals above, and at least two digits of the width."""
    if value == 0 or not isfinite(value):
        return Number(value, digits=_MIN_BOUND_DIGITS, direction=direction)
    exponent = floor(log10(abs(value)))
    digit_count = _MIN_BOUND_DIGITS
    if 1 <= abs(value) < _MAX_BOUND_WITH_DECIMALS:
        digit_count += exponent
    if 0 < width < inf:
        digit_count = max(digit_count, min(exponent - floor(log10(width)) + 2, _MAX_BOUND_DIGITS))
    if 1 <= abs(value) < _MAX_POSITIONAL_VALUE:
        return Number(value, decimals=max(digit_count - exponent - 1, 0), direction=direction)
    return Number(value, digits=digit_count, direction=direction)


def _round_value(value: float, direction: rendering.Direction, unit: str) -> Number:
    """Keep every digit before the decimal point, and the distance from 1 of a probability."""
    is_long = abs(value) >= 10**_VALUE_DIGITS
    if abs(value) < _MAX_POSITIONAL_VALUE and (value.is_integer() or is_long):
        return Number(value, decimals=0, direction=direction)
    leading_nines = -floor(log10(1 - value)) - 1 if 0 < value < 1 and not unit else 0
    digit_count = min(_VALUE_DIGITS + max(leading_nines, 0), _MAX_BOUND_DIGITS)
    return Number(value, digits=digit_count, direction=direction)


def _typeset_input(name: str, symbol: str, value: object) -> rendering.Text:
    if not isinstance(value, float) or not isfinite(value):
        return f"{name} = {_format_input(value)}"
    tex = rendering.format_tex(Number(value))
    return Math(f"{symbol} = {tex}") if symbol else (f"{name.replace('_', ' ')} ", Math(f"= {tex}"))
