"""The commands that evaluate registry functions for one set of numbers."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from decimal import Context, Decimal, localcontext
from functools import partial
from typing import Any

from countlimits._core.bounds import compute_bounds
from countlimits.cli import options, report
from countlimits.registry import FUNCTIONS, Argument, Command, Function, Method, domains
from countlimits.registry.reductions import REDUCTIONS

__all__ = ["Calculation", "declare_function_command"]

_EXACT_PRODUCT_DIGITS = 60  # holds the product of three doubles' shortest decimal forms


def _get_function(name: str) -> Function:
    return REDUCTIONS[name].function if name in REDUCTIONS else FUNCTIONS[name]


def declare_function_command(name: str) -> Command:
    """Declare the command that evaluates the registry's function of that name, and no other."""
    function = _get_function(name)
    description = f"{function.summary}."
    if function.sides:
        sidedness = "one-sided" if function.sides == 1 else "two-sided"
        description += f"\n\nThe confidence is {sidedness}"
        if any(method.two_sided for method in function.methods.values()) and function.sides == 1:
            description += ", unless the method builds only intervals"
        if function.default_sigma:
            description += f", and {function.default_sigma:g} sigma by default"
        description += "."
    command = Command(name, function.summary, description, (name,), heading=function.summary)
    if name in REDUCTIONS:
        return command._replace(
            description=f"{description}\n\nSeparate the values of a list with commas.",
            examples=(f"countlimits {name} {REDUCTIONS[name].example}",),
        )
    return command


class Calculation:
    """The parser's arguments and the report for a `Command`.

    The command's functions with an upper bound are alternatives: the first is the default, and a
    switch selects the second. Its other functions, such as significances, are always reported.
    """

    def __init__(self, command: Command) -> None:
        self._command = command
        self._functions = list(map(_get_function, command.functions))
        self._bounds = [function for function in self._functions if "upper" in function.outputs]
        self._statistics = [
            function for function in self._functions if "upper" not in function.outputs
        ]
        self._arguments = {
            argument.name: argument
            for function in self._functions
            for argument in function.arguments
        }
        self._options = {
            name: choices
            for function in self._functions
            for name, choices in function.options.items()
        }

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """Add the functions' arguments, confidence, methods and options."""
        for argument in self._arguments.values():
            _add_numeric_argument(parser, argument, takes_list=self._command.name in REDUCTIONS)
        for name, choices in self._options.items():
            _add_choice_option(parser, name, choices)
        if self._command.takes_exposure:
            parser.add_argument(
                "--exposure",
                type=options.parse_float,
                metavar="X",
                help="divides the result, to give a rate per unit of this exposure",
            )
        if any(function.sides for function in self._functions):
            always_reported = self._statistics or self._bounds[:1]
            is_required = len(self._bounds) < 2 and any(
                function.sides and function.default_sigma is None for function in always_reported
            )
            options.add_confidence_options(parser, required=is_required)
        for function in self._bounds[1:2]:
            flag, description = "--limits", "one-sided lower and upper limits"
            if function.sides == 2:
                flag, description = "--interval", "a two-sided interval, by default of 1 sigma"
            parser.add_argument(flag, dest="alternative", action="store_true", help=description)
        self._add_method_option(parser)
        options.add_json_option(parser)
        parser.set_defaults(alternative=False, method=[])

    def _add_method_option(self, parser: argparse.ArgumentParser) -> None:
        subjects: dict[tuple[str, ...], str] = {}
        for function in self._functions:
            if function.methods:
                subject = "bounds" if function in self._bounds else _get_label(function)
                subjects.setdefault(tuple(function.methods), subject)
        if not subjects:
            return
        description = f"the default first: {', '.join(next(iter(subjects)))}"
        if len(subjects) > 1:
            lists = (f"{', '.join(names)} for the {text}" for names, text in subjects.items())
            description = f"the defaults first: {'; '.join(lists)}; repeat it to choose both"
        parser.add_argument(
            "--method",
            type=str.lower,
            choices=list(dict.fromkeys(name for names in subjects for name in names)),
            action="append",
            metavar="NAME",
            help=description,
        )

    def run(self, args: argparse.Namespace) -> None:
        """Evaluate the functions, and print their results."""
        defaults = {name: argument.default for name, argument in self._arguments.items()}
        inputs = {
            name: getattr(args, name, defaults.get(name)) for name in (*defaults, *self._options)
        }
        exposure = args.exposure if self._command.takes_exposure else None
        if exposure is not None and domains.POSITIVE_MEASUREMENT.excludes(exposure):
            raise domains.POSITIVE_MEASUREMENT.make_error("--exposure", exposure)

        bounds = self._select_bounds(args)
        with options.rewrite_keywords_as_flags(self._options):
            results = [self._evaluate(function, args) for function in self._statistics]
            if bounds:
                results.append(self._evaluate(bounds, args).divide(exposure or 1.0))
        estimates = self._compute_estimates(inputs)

        reported_inputs = {
            name: value
            for name, value in inputs.items()
            if not any(function.is_implicit_default(name, value) for function in self._functions)
        }
        if exposure is not None:
            reported_inputs["exposure"] = exposure
        if args.json:
            fields = self._build_fields(estimates, results)
            report.print_json(fields | reported_inputs | fields)
            return
        heading = self._command.heading or (bounds or self._functions[0]).summary.replace(
            "Upper limit on", "Limits on"
        )
        if exposure is not None:
            heading += " per unit exposure"
        lines = self._build_lines(estimates, results)
        if self._bounds and not bounds:
            switch = ", or --interval" if self._bounds[1:] else ""
            lines.append(("limits", f"add a confidence, such as --level 95%{switch}"))
        report.print_report(f"{heading}, for {report.format_arguments(reported_inputs)}", lines)

    def _select_bounds(self, args: argparse.Namespace) -> Function | None:
        """Return the function whose bounds to report, or None if nothing asks for bounds."""
        if not self._bounds:
            return None
        function: Function = self._bounds[1 if args.alternative else 0]
        is_requested = (
            args.alternative
            or function.default_sigma is not None
            or any(getattr(args, kind, None) is not None for kind in options.CONFIDENCE_HELP)
            or not self._statistics
            or any(
                all(name not in statistic.methods for statistic in self._statistics)
                for name in args.method
            )
        )
        return function if is_requested else None

    def _evaluate(self, function: Function, args: argparse.Namespace) -> report.Result:
        names = (*(argument.name for argument in function.arguments), *function.options)
        keywords = {name: getattr(args, name) for name in names if name in args}
        method = _select_method(function, args.method)
        confidence = None
        if function.sides:
            confidence = options.get_confidence(args, function.default_sigma)
        # A function's own command reports its outputs alone. A family's pairs the two limits.
        if confidence and function.outputs == ("upper",) and function.name != self._command.name:
            lower, upper = compute_bounds(function, keywords, confidence, method)
            return report.Result(function, {"lower": lower, "upper": upper}, method, confidence)
        if confidence:
            keywords |= confidence.keywords
        if method:
            keywords["method"] = method.name
        values = function.resolve()(**keywords)
        if len(function.outputs) == 1:
            values = [values]
        outputs = dict(zip(function.outputs, map(_to_builtin, values), strict=True))
        return report.Result(function, outputs, method, confidence)

    def _compute_estimates(self, inputs: Mapping[str, Any]) -> dict[str, float]:
        """Compute in decimal, as the numbers were typed: 7 − 0.07 × 100 is not 0 in binary."""
        estimates = {}
        with localcontext(Context(_EXACT_PRODUCT_DIGITS, traps=[])):
            for estimate in self._command.estimates:
                operands = (Decimal(repr(inputs[name])) for name in estimate.arguments)
                estimates[estimate.name] = float(estimate.compute(*operands))
        return estimates

    def _build_fields(
        self, estimates: Mapping[str, float], results: Sequence[report.Result]
    ) -> dict[str, Any]:
        """Build the JSON object, in which `method` is that of the last result that has one."""
        fields: dict[str, Any] = {}
        for result in results:
            fields |= result.values
        fields |= estimates
        if self._bounds and self._statistics and (first_method := results[0].method):
            fields[f"{self._statistics[0].outputs[0]}_method"] = first_method.name
        for result in results:
            fields |= result.conditions
        return fields

    def _build_lines(
        self, estimates: Mapping[str, float], results: Sequence[report.Result]
    ) -> list[tuple[str, str]]:
        """Build the report, in which consecutive results share their confidence and method."""
        lines = [
            (estimate.label, report.format_number(estimates[estimate.name]))
            for estimate in self._command.estimates
        ]
        for result, following in zip(results, [*results[1:], None], strict=True):
            lines += result.format_values()
            if result.confidence and not (following and following.conditions == result.conditions):
                lines.append(("confidence", result.confidence.describe(result.sides)))
            if result.method and not (following and following.method == result.method):
                is_test = self._bounds and result.function not in self._bounds
                lines.append(("test" if is_test else "method", report.format_method(result.method)))
            if result.is_empty_interval:
                lines.append(report.EMPTY_INTERVAL_LINE)
        return lines


def _to_builtin(result: Any) -> float | list[float]:
    return list(map(float, result)) if getattr(result, "ndim", 0) else float(result)


def _get_label(function: Function) -> str:
    return function.label or function.outputs[0].replace("_", " ")


def _select_method(function: Function, names: Sequence[str]) -> Method | None:
    """Return the last of `names` that the function has, or else its default."""
    if not function.methods:
        return None
    return function.get_method(next((n for n in reversed(names) if n in function.methods), None))


def _add_numeric_argument(
    parser: argparse.ArgumentParser, argument: Argument, takes_list: bool
) -> None:
    # Only a probability may be a percentage: an absolute error of "10%" would be misread as 0.1.
    is_probability = argument.domain.low >= 0 and argument.domain.high <= 1
    parse: Callable[[str], Any] = options.parse_number if is_probability else options.parse_float
    if takes_list:
        parse = partial(_parse_list, parse)
    description = argument.description.replace("%", "%%")
    if argument.default is None and not argument.keyword_only:
        parser.add_argument(argument.name, type=parse, help=description)
        return
    default: float | str | None = None
    if argument.default is not None:
        description += f" (default: {argument.default:g})"
        # An omitted keyword stays omitted, since a function may require several of them together.
        default = argparse.SUPPRESS if argument.keyword_only else float(argument.default)
    parser.add_argument(
        *filter(None, (argument.short_flag, options.format_flag(argument.name))),
        type=parse,
        default=default,
        required=argument.default is None,
        metavar="X",
        help=description,
    )


def _parse_list(parse: Callable[[str], float], text: str) -> float | list[float]:
    return list(map(parse, text.split(","))) if "," in text else parse(text)


def _add_choice_option(parser: argparse.ArgumentParser, name: str, choices: Sequence[Any]) -> None:
    flag, default = options.format_flag(name), choices[0]
    if isinstance(default, bool):
        action = argparse.BooleanOptionalAction if default else "store_true"
        parser.add_argument(flag, action=action, default=default, help=f"as {name}=True in Python")
    else:
        parse = str.lower if isinstance(default, str) else type(default)
        parser.add_argument(
            flag, type=parse, choices=choices, default=default, help="default: %(default)s"
        )
