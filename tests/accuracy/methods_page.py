"""The generated parts of docs/methods.md: `python -m tests.accuracy.methods_page` rewrites them."""

from collections import defaultdict

import numpy as np
from scipy import stats

from countlimits import onoff, poisson
from countlimits.registry import FAMILIES, FUNCTIONS
from countlimits.rendering import parse_markup, to_plain_text

from .pages import METHODS_PAGE, format_table, replace_section

_LEVEL = 0.9
_SIGNALS = np.arange(0.005, 20, 0.01)
_COUNTS = np.arange(70)
_OFF_COUNTS = np.arange(30)
_RATIO = 0.5
_BACKGROUND, _BACKGROUND_ERROR, _EFFICIENCY_ERROR = 3.0, 0.9, 0.2
_LATTICE_SIZE, _LATTICE_GENERATOR = 89, 55  # a Fibonacci lattice, for the two measurements
_ERROR_MODEL_ROWS = (
    *(("cls", model) for model in ("gamma", "lognormal", "gaussian")),
    *(("profile", model) for model in ("gamma", "lognormal", "gaussian")),
    *((method, "gamma") for method in ("classical", "bayes", "feldman-cousins")),
)


def _format_method_row(method):
    definition = to_plain_text(parse_markup(method.definition)).replace("|", r"\|")
    if method.two_sided:
        definition += " Always two-sided."
    return [f"`{method.name}`", definition, method.reference]


def format_definitions():
    """Return a section for each family, with a table for each of its sets of methods."""
    blocks = []
    for family in FAMILIES.values():
        functions_by_methods = defaultdict(list)
        for function in family.functions:
            if function.methods:
                functions_by_methods[tuple(function.methods)].append(function)
        if functions_by_methods:
            blocks.append(f"### `{family.name}`: {family.title[0].lower()}{family.title[1:]}")
        for functions in functions_by_methods.values():
            names = ", ".join(f"`{function.name.partition('.')[2]}`" for function in functions)
            rows = map(_format_method_row, functions[0].methods.values())
            blocks += [f"For {names}:", format_table(["method", "definition", "reference"], rows)]
    return "\n\n".join(blocks)


def compute_coverage(lower, upper, background, auxiliary_weights):
    """Return the coverage at each signal.

    The ends have a row for each count, and a column for each outcome of the auxiliary measurement.
    """
    signals = _SIGNALS[:, None, None]
    contains_signal = (lower <= signals) & (signals <= upper)
    count_weights = stats.poisson.pmf(_COUNTS[: len(upper)], _SIGNALS[:, None] + background)
    return np.sum(count_weights * (contains_signal @ auxiliary_weights), axis=1)


def _format_coverage_row(module, method):
    cells = [f"`{module.__name__.rpartition('.')[2]}`", f"`{method}`"]
    for background in (0, 3):
        arguments, weights = (_COUNTS[:, None], background), np.ones(1)
        if module is onoff:
            arguments = _COUNTS[:, None], _OFF_COUNTS, _RATIO
            weights = stats.poisson.pmf(_OFF_COUNTS, background / _RATIO)
        keywords = {"level": _LEVEL, "method": method}
        two_sided = compute_coverage(*module.interval(*arguments, **keywords), background, weights)
        limit = module.upper_limit(*arguments, **keywords)
        one_sided = compute_coverage(0, limit, background, weights)
        cells += [f"{100 * x:.1f}" for x in (two_sided.min(), two_sided.mean(), one_sided.min())]
    return cells


def format_coverage_table():
    header = [f"{column}, b = {b}" for b in (0, 3) for column in ("lowest", "mean", "limit")]
    rows = [
        _format_coverage_row(module, method)
        for module, name in ((poisson, "poisson.interval"), (onoff, "onoff.interval"))
        for method in FUNCTIONS[name].methods
    ]
    return format_table(["module", "method", *header], rows)


def format_onoff_coverage_table():
    """Return the lowest coverage of the default upper limit, by background and exposure ratio."""
    ratios, rows = (0.1, 0.5, 1, 3, 10), []
    off_counts = np.arange(80)
    for background in (0, 3):
        cells = [f"b = {background}"]
        for ratio in ratios:
            limit = onoff.upper_limit(_COUNTS[:, None], off_counts, ratio, level=_LEVEL)
            weights = stats.poisson.pmf(off_counts, background / ratio)
            cells.append(f"{100 * compute_coverage(0, limit, background, weights).min():.1f}")
        rows.append(cells)
    return format_table(["`ratio`", *map(str, ratios)], rows)


def _simulate_measurement(error_model, true_value, error, probabilities):
    """Return the value and error that a measurement reports, at these quantiles of its outcome."""
    if error_model == "gamma":
        scale = error**2 / true_value
        counts = stats.poisson.ppf(probabilities, true_value / scale)
        return scale * counts, scale * np.sqrt(counts)
    z = stats.norm.ppf(probabilities)
    if error_model == "lognormal":
        factors = (1 + error / true_value) ** z
        return true_value * factors, error * factors
    return true_value + error * z, error


def _format_error_model_row(method, error_model, include_errors=True):
    indices = np.arange(_LATTICE_SIZE)
    first, second = (
        np.array([indices, indices * _LATTICE_GENERATOR % _LATTICE_SIZE]) + 0.5
    ) / _LATTICE_SIZE
    background, background_error = _simulate_measurement(
        error_model, _BACKGROUND, _BACKGROUND_ERROR, first
    )
    efficiency, efficiency_error = _simulate_measurement(error_model, 1, _EFFICIENCY_ERROR, second)
    keywords = {"efficiency": efficiency, "level": _LEVEL, "method": method}
    if include_errors:
        keywords |= {
            "background_error": background_error,
            "efficiency_error": efficiency_error,
            "error_model": error_model,
        }
    counts = _COUNTS[:45, None]  # more have a probability below 1e-4
    weights = np.full(_LATTICE_SIZE, 1 / _LATTICE_SIZE)
    lower, upper = poisson.interval(counts, background, **keywords)
    two_sided = compute_coverage(lower, upper, _BACKGROUND, weights)
    if not FUNCTIONS["poisson.interval"].get_method(method).two_sided:
        upper = poisson.upper_limit(counts, background, **keywords)
    one_sided = compute_coverage(0, upper, _BACKGROUND, weights)
    figures = two_sided.min(), two_sided.mean(), one_sided.min()
    label = f"`{error_model}`" if include_errors else "none: the errors are ignored"
    return [f"`{method}`", label, *(f"{100 * figure:.0f}" for figure in figures)]


def format_error_model_table():
    """Return the coverage when each experiment measures the background and the efficiency."""
    rows = [_format_error_model_row(*row) for row in _ERROR_MODEL_ROWS]
    rows.append(_format_error_model_row("cls", "gamma", include_errors=False))
    return format_table(["method", "`error_model`", "lowest", "mean", "limit"], rows)


def generate_page():
    """Return the page with its generated sections up to date."""
    page = METHODS_PAGE.read_text(encoding="utf-8")
    page = replace_section(page, "definitions", format_definitions())
    page = replace_section(page, "onoff-coverage", format_onoff_coverage_table())
    page = replace_section(page, "error-models", format_error_model_table())
    return replace_section(page, "coverage", format_coverage_table())


if __name__ == "__main__":
    METHODS_PAGE.write_text(generate_page(), encoding="utf-8")
