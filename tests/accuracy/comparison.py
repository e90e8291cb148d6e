"""Runs cases through each code path of the package, and measures their errors."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from countlimits.registry import FUNCTIONS
from tests.oracle import load_family_oracle
from tests.oracle.numerics import mp

from .cases import list_targets
from .unregistered import UNREGISTERED_TARGETS

TARGETS = (
    *(
        target
        for function in FUNCTIONS.values()
        if load_family_oracle(function.family_name)
        for target in list_targets(function)
    ),
    *UNREGISTERED_TARGETS,
)

_COUNT_TABLE_SIZE = 200  # with this many counts and other arguments scalar, a kernel tabulates


class Result(NamedTuple):
    """The output of a case that has the largest error, over all code paths."""

    error_ratio: float
    """The error divided by its bound."""
    call: str
    path: str
    actual: float | str
    expected: str

    def __str__(self):
        return (
            f"{self.call}\n    {self.path} gave {self.actual}, expected {self.expected}: "
            f"{self.error_ratio:.3g} of the bound"
        )


def compare_cases(cases):
    """Return each case's result: as scalars, in an array of its own, and mixed with the others."""
    groups = defaultdict(list)
    for case in cases:
        choices = [item for item in case.keywords.items() if item[0] not in case.numeric_names]
        groups[case.name, case.outputs, *case.numeric_names, *choices].append(case)
    return [result for group in groups.values() for result in _compare_group(group)]


def compare_batch(target_index, seed, case_indices):
    """Draw and compare some cases of one target. Worker processes call this."""
    return compare_cases([TARGETS[target_index].draw_case(seed, index) for index in case_indices])


def _compare_group(cases):
    paths = [_evaluate_separately(case) for case in cases]
    valid = [index for index, path in enumerate(paths) if not isinstance(path["scalars"], str)]
    columns = {
        name: np.array([cases[index].keywords[name] for index in valid])
        for name in cases[0].numeric_names
    }
    mixed = _try_evaluate(cases[0], **columns)
    for position, index in enumerate(valid):
        paths[index]["mixed arrays"] = _get_element(mixed, position)
    return list(map(_find_largest_error, cases, paths, strict=True))


def _evaluate_separately(case):
    name = case.numeric_names[0]
    size = _COUNT_TABLE_SIZE if case.tabulates_counts else 2
    repeated = _try_evaluate(case, **{name: np.full(size, case.keywords[name])})
    return {"scalars": _try_evaluate(case), f"an array of {name}": _get_element(repeated, 1)}


def _try_evaluate(case, **overrides):
    """Return the outputs, or the text of the exception."""
    try:
        return case.evaluate(**overrides)
    except (ArithmeticError, RuntimeError, ValueError, Warning) as error:
        return repr(error)


def _get_element(outputs, index):
    return outputs if isinstance(outputs, str) else tuple(float(array[index]) for array in outputs)


def _find_largest_error(case, paths):
    actual = paths["scalars"]
    try:
        exact = case.compute_expected(None if isinstance(actual, str) else actual)
    except (ArithmeticError, ValueError, Warning) as error:
        return Result(
            np.inf, str(case), "scalars", str(actual), f"a value, but the oracle raised {error!r}"
        )
    results = []
    for path, values in paths.items():
        for index, output in enumerate(case.outputs):
            actual, error_ratio = values, np.inf
            if not isinstance(values, str):
                actual = values[index]
                error_ratio = case.compute_error_ratio(output, actual, exact[index])
            expected = f"{output} = {mp.nstr(exact[index], 17)}"
            results.append(Result(error_ratio, str(case), path, actual, expected))
    return max(results, key=lambda result: result.error_ratio)
