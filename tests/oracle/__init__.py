"""Exact values of the statistics, computed from their definitions in mpmath.

The oracle shares no arithmetic with the package. From the registry it takes only names, defaults,
domains and sidedness.

Each family has a module of the same name in this package, which defines:

FUNCTION(ARGUMENT, ...)
    One for each function of the family, with the same name. It receives by keyword each argument as
    an mpf, each option, and `method` and `confidence` (a `Confidence`) if the function has them. If
    it has a parameter `initial`, that is the package's result or None, as a starting value only.
    Without `interval`, the results of `lower_limit` and `upper_limit` are used.
draw_arguments(sampler, context)
    Random arguments for a `sampling.Context`, as a dict of floats.
compute_bound(output, exact, keywords)
    The maximum absolute error of that output, for numbers and for arrays.
list_variants(function, method), optional
    The `sampling.Variant`s that are sampled and reported separately.
is_monotonic(function, method), optional
    False if the exact ends of an interval can fall as its first argument rises.
compute_tie_width(output, keywords), optional
    For a step function: how close its comparison may be before both outcomes are accepted. The
    function then has a parameter `tie_offset`, which shifts the comparison.

>>> (upper,) = compute_exact("poisson.upper_limit", n_obs=8, background=9.8, level=0.99)
>>> float(upper)
9.33916...
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from inspect import signature

from countlimits.registry import FUNCTIONS

from .confidence import convert_confidence
from .numerics import mp, mpf

__all__ = ["compute_exact", "load_family_oracle"]


@cache
def load_family_oracle(family_name):
    """Return the family's module in this package, or None if it has none."""
    module_name = f"{__name__}.{family_name}"
    return import_module(module_name) if find_spec(module_name) else None


def compute_exact(name, /, initial=None, **keywords):
    """Return the outputs of a registry function for scalar keywords, as a tuple of mpf.

    `initial` holds an estimate of each output. It saves time, and does not change the result.
    """
    function = FUNCTIONS[name]
    oracle = load_family_oracle(function.family_name)
    keywords = _complete_keywords(function, keywords)
    estimates = [
        mpf(value) if mp.isfinite(value) else None
        for value in initial or [mp.nan] * len(function.outputs)
    ]
    short_name = name.partition(".")[2]
    if short_name == "interval" and not hasattr(oracle, "interval"):
        definitions = zip((oracle.lower_limit, oracle.upper_limit), estimates, strict=True)
        return tuple(_call_definition(limit, keywords, estimate) for limit, estimate in definitions)
    definition = getattr(oracle, short_name)
    if len(function.outputs) == 1:
        return (_call_definition(definition, keywords, estimates[0]),)
    return tuple(_call_definition(definition, keywords, estimates))


def _complete_keywords(function, keywords):
    """Apply the defaults, and convert the arguments and the confidence to exact numbers."""
    completed = {name: choices[0] for name, choices in function.options.items()} | keywords
    for argument in function.arguments:
        completed[argument.name] = mpf(completed.get(argument.name, argument.default))
    if function.methods:
        completed["method"] = function.get_method(completed.get("method")).name
    if function.sides:
        confidence = {k: completed.pop(k) for k in ("level", "alpha", "sigma") if k in completed}
        completed["confidence"] = convert_confidence(
            function.get_sides(completed.get("method")),
            **confidence or {"sigma": function.default_sigma},
        )
    return completed


def _call_definition(definition, keywords, initial):
    if "initial" in signature(definition).parameters:
        return definition(**keywords, initial=initial)
    return definition(**keywords)
