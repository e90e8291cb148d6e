"""Checks of the results: order, monotonicity and consistency, within the error bound."""

import itertools

import numpy as np
from scipy import special

from countlimits.registry import FUNCTIONS
from tests.accuracy.cases import list_targets
from tests.oracle import bounds, load_family_oracle

from .calls import Signature, draw_affordable_columns, list_signatures

_MAX_SECONDS_PER_CHECK = 0.5
_MAX_SECONDS_PER_CASE = 0.5


def compute_bound(name, output, values, keywords):
    """Return the family's error bound, or that of a significance if it has no oracle."""
    if oracle := load_family_oracle(name.partition(".")[0]):
        return oracle.compute_bound(output, values, keywords)
    return bounds.compute_significance_bound(values)


def assert_ordered(smaller, larger, tolerance, keywords):
    """Assert `smaller <= larger + tolerance`, and report the arguments of the first failure."""
    tolerance = np.where(np.isfinite(tolerance), tolerance, 0)
    failed = ~(smaller <= larger + tolerance)
    if failed.any():
        index = tuple(np.argwhere(failed)[0])
        values = {"smaller": smaller, "larger": larger} | keywords
        first = {key: np.broadcast_to(x, failed.shape)[index].item() for key, x in values.items()}
        raise AssertionError(f"{failed.sum()} of {failed.size} are out of order, first at {first}")


def assert_close(actual, expected, tolerance, keywords):
    assert_ordered(actual, expected, tolerance, keywords)
    assert_ordered(expected, actual, tolerance, keywords)


def assert_monotonic(name, output, direction, keywords, minimum=-np.inf):
    """Assert that an output never falls (direction = 1) or rises (-1) along the last axis."""
    function = FUNCTIONS[name]
    values = np.maximum(function.resolve()(**keywords)[function.outputs.index(output)], minimum)
    bound = np.broadcast_to(compute_bound(name, output, values, keywords), values.shape)
    previous = {key: np.broadcast_to(x, values.shape)[..., :-1] for key, x in keywords.items()}
    smaller, larger = (values[..., :-1], values[..., 1:])[::direction]
    assert_ordered(smaller, larger, bound[..., :-1] + bound[..., 1:], previous)


def draw_columns(target, row_count, calls_per_row):
    """Return a target's signature, and valid arguments as columns, without a confidence.

    There are fewer than `row_count` rows if `calls_per_row` results for each would be slow.
    """
    function = FUNCTIONS[target.name]
    signature = Signature(target.name, target.method, tuple(target.variant.options.items()))
    if not load_family_oracle(function.family_name):
        columns = draw_affordable_columns(
            signature, 2 * row_count, 0, _MAX_SECONDS_PER_CHECK / calls_per_row
        )
        names = [argument.name for argument in function.arguments]
        return signature, {name: columns[name][:row_count, None] for name in names}
    rows, total_seconds = [], 0.0
    for index in range(row_count):
        arguments = target.draw_case("contracts", index).arguments
        seconds = calls_per_row * signature.estimate_cost(arguments)
        if seconds <= _MAX_SECONDS_PER_CASE:
            rows.append(arguments)
            total_seconds += seconds
        if total_seconds > _MAX_SECONDS_PER_CHECK and len(rows) > 1:
            break
    if not rows:
        rows = [{name: signature.make_typical_call()[name] for name in arguments}]
    return signature, {name: np.array([[row[name]] for row in rows]) for name in rows[0]}


def clip_sigma(target, sigma):
    domain = FUNCTIONS[target.name].get_domains(target.method)["sigma"]
    return np.unique(np.clip(sigma, domain.low, min(domain.high, target.variant.max_sigma)))


def may_be_empty(target):
    return bool(target.method) and FUNCTIONS[target.name].get_method(target.method).may_be_empty


def check_ends_are_ordered(target):
    sigma = clip_sigma(target, [0.68, 1, 2.5, 6, 37])
    signature, columns = draw_columns(target, 150, sigma.size)
    keywords = columns | signature.choices | {"sigma": sigma}
    lower, upper = signature.evaluate(keywords)
    function = signature.function
    if target.name.endswith(".interval") and function.arguments[0].domain.integer:
        assert_ordered(0, lower, 0, keywords)
    if may_be_empty(target):
        upper = np.maximum(upper, 0)
    assert_ordered(lower, upper, 2 * compute_bound(target.name, "lower", lower, keywords), keywords)
    assert may_be_empty(target) or np.all(upper[lower >= 0] >= 0)


def check_interval_equals_limits(target):
    signature, columns = draw_columns(target, 60, 9)
    function, keywords = signature.function, columns | signature.choices
    is_two_sided = bool(function.methods) and function.get_method(target.method).two_sided
    for of_interval, of_limit in [
        ({}, {"sigma": function.default_sigma}),
        ({"sigma": 3}, {"sigma": 3}),
        ({"alpha": 0.1}, {"alpha": 0.1 if is_two_sided else 0.05}),
    ]:
        ends = signature.evaluate(keywords | of_interval)
        for output, end in zip(function.outputs, ends, strict=True):
            limit = FUNCTIONS[f"{function.family_name}.{output}_limit"].resolve()
            tolerance = 2 * compute_bound(target.name, output, end, keywords)
            assert_close(limit(**keywords, **of_limit), end, tolerance, keywords | of_interval)


def check_interval_widens_with_confidence(target):
    sigma = clip_sigma(target, [*np.linspace(0.68, 5, 40), *np.linspace(5.001, 37, 12)])
    signature, columns = draw_columns(target, 40, 2 * sigma.size)
    keywords = columns | signature.choices | {"sigma": sigma}
    assert_monotonic(target.name, "upper", 1, keywords)
    assert_monotonic(target.name, "lower", -1, keywords)


def check_ends_increase_with_first_argument(target):
    sigma = clip_sigma(target, [0.68, 1.645, 5])
    signature, columns = draw_columns(target, 40, 2 * 13 * sigma.size)
    name, domain = next(iter(signature.get_domains().items()))
    if domain.integer:
        values = np.maximum(columns[name] - 12, domain.low) + np.arange(13)
    else:  # The step is on the scale of the interval.
        lower, upper = signature.evaluate(columns | {"sigma": sigma[0]})
        step = np.nan_to_num(upper - lower, posinf=1.0)
        values = columns[name] + step * np.linspace(-4, 4, 81)
    values = np.clip(values, domain.low, domain.high)
    invalid = signature.find_violations(columns | {name: values})
    columns[name] = np.sort(np.where(invalid, columns[name], values), axis=-1)
    keywords = columns | signature.choices | {"sigma": sigma[:, None, None]}
    # With errors, only the sign of a negative limit has a meaning: the interval is empty.
    minimum = 0 if target.variant.name and may_be_empty(target) else -np.inf
    for output in ("lower", "upper"):
        assert_monotonic(target.name, output, 1, keywords, minimum)


def check_confidence_keywords_agree(target):
    alpha = 2.0 ** -np.array([2, 5, 20])  # so that 1 - alpha is exact
    sigma = -special.ndtri(alpha / FUNCTIONS[target.name].get_sides(target.method))
    in_range = sigma <= target.variant.max_sigma
    alpha, sigma = alpha[in_range], sigma[in_range]
    signature, columns = draw_columns(target, 20, 3 * alpha.size)
    keywords = columns | signature.choices
    expected = signature.evaluate(keywords | {"alpha": alpha})
    for confidence in ({"level": 1 - alpha}, {"sigma": sigma}):
        actual = signature.evaluate(keywords | confidence)
        for output, a, b in zip(signature.function.outputs, actual, expected, strict=True):
            tolerance = 2 * compute_bound(target.name, output, b, keywords)
            assert_close(a, b, tolerance, keywords | confidence)


def assert_scalars_match(signature, columns, results, row_count):
    """Assert that the first rows of the array results are those of scalar calls."""
    for index in range(min(row_count, results[0].size)):
        call = {name: values.item(index) for name, values in columns.items()} | signature.choices
        outputs = zip(signature.function.outputs, signature.evaluate(call), results, strict=True)
        for output, scalar, array in outputs:
            element = array.item(index)
            bound = compute_bound(signature.name, output, scalar, call)
            assert scalar == element or abs(scalar - element) <= bound < np.inf, call


def check_scalars_match_arrays(target):
    signature, columns = draw_columns(target, 40, 2)
    if signature.function.sides:
        columns["sigma"] = np.full_like(next(iter(columns.values())), 2.0)
    assert_scalars_match(signature, columns, signature.evaluate(columns), 40)


def find_failing_row(signature, columns):
    for row in zip(*(values.tolist() for values in columns.values()), strict=True):
        keywords = dict(zip(columns, row, strict=True))
        try:
            signature.evaluate(keywords)
        except ArithmeticError:
            return keywords
    return None


def check_extreme_arguments_converge(signature):
    function = signature.function
    # Without its optional arguments a function is quicker, and may take more extreme confidences.
    variants = {True, function.first_optional_index == len(function.arguments)}
    for seed, has_optionals in itertools.product((0, 1), variants):
        max_seconds = _MAX_SECONDS_PER_CHECK / 4
        columns = draw_affordable_columns(signature, 20_000, seed, max_seconds, has_optionals)
        try:
            results = signature.evaluate(columns)
        except ArithmeticError as error:
            error.add_note(f"The first failing call has {find_failing_row(signature, columns)}.")
            raise
        assert results[0].size > 0
        assert not np.isnan(results).any()
        assert_scalars_match(signature, columns, results, 40)


def list_checks(functions):
    """Yield each check with each subject to which it applies."""
    for function in functions:
        checks = [check_scalars_match_arrays]
        if function.sides:
            checks.append(check_confidence_keywords_agree)
        if function.sides and function.outputs == ("lower", "upper"):
            checks += [check_ends_are_ordered, check_interval_widens_with_confidence]
        family_name = function.family_name
        if function.name == f"{family_name}.interval" and f"{family_name}.upper_limit" in FUNCTIONS:
            checks.append(check_interval_equals_limits)
        is_monotonic = getattr(load_family_oracle(family_name), "is_monotonic", lambda *_: True)
        for target in list_targets(function):
            yield from ((check, target) for check in checks)
            if check_ends_are_ordered in checks and is_monotonic(function, target.method):
                yield check_ends_increase_with_first_argument, target
        for signature in list_signatures(function):
            yield check_extreme_arguments_converge, signature
