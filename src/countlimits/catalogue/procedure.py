"""The registry functions, methods and confidences that a set of options selects."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from countlimits._core.choices import validate_choice
from countlimits._core.confidence import Confidence
from countlimits.catalogue.options import DEFAULT_LIMIT, Options
from countlimits.registry import FUNCTIONS, Function

__all__ = ["Procedure", "Step", "get_input_name", "select_procedure"]

_INPUT_NAMES = {"n_on": "n_obs", "successes": "n_obs"}
_FAMILY_CONDITIONS = {
    "poisson": "With a known background",
    "onoff": "With a measured background",
    "binomial": "With trials",
}


def get_input_name(argument_name: str) -> str:
    """Return the name of the option that supplies this argument of a registry function."""
    return _INPUT_NAMES.get(argument_name, argument_name)


class Step(NamedTuple):
    """One of the three calculations: detection, error bars or upper limits."""

    function: Function
    method: str | None
    confidence: Confidence
    sides: int
    """The number of sides on which `confidence` is read."""
    text_options: Mapping[str, str]
    """Options that don't broadcast, such as `error_model`."""

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """Call the function with those of `values`, keyed by input name, that it takes."""
        keywords = {
            argument.name: values[name]
            for argument in self.function.arguments
            if (name := get_input_name(argument.name)) in values
        }
        keywords |= {
            name: value
            for name, value in self.text_options.items()
            if name in self.function.options
        }
        if self.method:
            keywords["method"] = self.method
        if self.function.sides:
            keywords |= self.confidence.keywords
        return self.function.resolve()(**keywords)

    def with_function(self, name: str) -> Step:
        """Return the same step with another function of its family."""
        return self._replace(function=FUNCTIONS[f"{self.function.family_name}.{name}"])

    def describe_confidence(self) -> str:
        """Return the confidence and its sides, such as "90% one-sided"."""
        return self.confidence.describe(self.sides)


class Procedure(NamedTuple):
    """The calculations that are applied to every row."""

    detect: Step | None
    """None for binomial fractions, which have no significance."""
    errors: Step
    limit: Step


def select_procedure(options: Options) -> Procedure:
    """Validate the confidence and the method of each step, and return the steps."""
    family = "poisson" if options.n_off is None else "onoff"
    if options.trials is not None:
        family = "binomial"

    def select_step(name: str, function_name: str, confidence: Any, method: str | None) -> Step:
        function = FUNCTIONS[f"{family}.{function_name}"]
        if method and str(method).lower() not in function.methods:
            keyword = f"{name}_method" if getattr(options, f"{name}_method") else "method"
            raise ValueError(
                f"{_FAMILY_CONDITIONS[family]}, {keyword}={method!r} is not a choice. "
                f"Choose from {', '.join(function.methods)}."
            )
        method = function.get_method(method).name if function.methods else None
        text_options = {}
        if options.error_model:
            choices = function.options["error_model"]
            text_options["error_model"] = validate_choice(
                "error model", options.error_model.lower(), choices
            )
        # A ratio is tested against 1 in both directions; a source can only add counts.
        sides = function.get_sides(method) or (1 if options.expected_counts is None else 2)
        return Step(function, method, _parse_confidence(name, confidence), sides, text_options)

    limit = DEFAULT_LIMIT if options.limit is None else options.limit
    return Procedure(
        None
        if family == "binomial"
        else select_step("detect", "significance", options.detect, options.detect_method),
        select_step("errors", "interval", options.errors, options.errors_method or options.method),
        select_step("limit", "upper_limit", limit, options.limit_method or options.method),
    )


def _parse_confidence(name: str, value: Any) -> Confidence:
    try:
        return value if isinstance(value, Confidence) else Confidence.parse(str(value))
    except ValueError as error:
        raise ValueError(f"{name}={error}") from None
