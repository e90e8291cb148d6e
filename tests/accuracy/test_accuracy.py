"""A quick sample of `python -m tests.accuracy`, and the pages that it generates."""

import itertools
import math
import subprocess
import sys

import pytest

from countlimits.registry import FAMILIES, FUNCTIONS
from tests.accuracy import methods_page
from tests.accuracy.cases import Case
from tests.accuracy.comparison import TARGETS, compare_cases
from tests.accuracy.pages import ACCURACY_PAGE, METHODS_PAGE, PROJECT_ROOT
from tests.accuracy.unregistered import PosteriorCase
from tests.oracle import load_family_oracle

MAX_SECONDS_PER_CALL = 0.05  # slower calls are left to the command


@pytest.mark.parametrize("family_name", FAMILIES)
def test_family_has_oracle(family_name):
    assert load_family_oracle(family_name), f"Add tests/oracle/{family_name}.py."


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_random_cases_are_within_bound(target):
    case_count = math.ceil(2 * target.variant.weight)
    cases = (target.draw_case("quick", index) for index in range(1000))
    quick_cases = (case for case in cases if case.estimate_cost() < MAX_SECONDS_PER_CALL)
    results = compare_cases(list(itertools.islice(quick_cases, case_count)))
    assert len(results) == case_count
    failures = [str(result) for result in results if result.error_ratio > 1]
    assert not failures, "\n".join(failures)


def test_command_runs_cases_in_worker_processes():
    command = [sys.executable, "-m", "tests.accuracy", "--cases", "4", "--function", "at_most"]
    output = subprocess.check_output(command, cwd=PROJECT_ROOT, encoding="utf-8")
    assert "4 cases with seed 0, of which 0 exceeded" in output


def make_case(name, *values, **keywords):
    names = [argument.name for argument in FUNCTIONS[name].arguments]
    return Case(name, dict(zip(names, map(float, values), strict=False)) | keywords)


# fmt: off
REGRESSION_CASES = [
    # A shortest interval of probability 0 is the mode.
    make_case("poisson.interval", 7, 2.5, sigma=0.0, method="kbn"),
    # A tiny background cancels all but the last digits of a lower limit in the far tail.
    make_case("poisson.lower_limit", 1, 7.789367440888304e-254,
              alpha=7.792665907407017e-254),
    make_case("poisson.lower_limit", 2, 1.6058223528041604e-107,
              alpha=1.2893327144002943e-214),
    make_case("poisson.lower_limit", 1, 8.203176045489813e-262, sigma=34.545929065090135),
    make_case("poisson.lower_limit", 1, 9.71983055769708e-260, alpha=4.86056481752232e-260,
              method="mid-p"),
    make_case("poisson.lower_limit", 1, 8.51300877969956e-214, alpha=2.9471890128382676e-215,
              method="profile"),
    make_case("poisson.lower_limit", 1, 1.1930729071552925e-242, alpha=1.2009327227220285e-242,
              method="kbn"),
    make_case("poisson.lower_limit", 2, 1.3003839287634962e-132, alpha=8.457773556947016e-265,
              method="feldman-cousins"),
    # The profiled background changes by much less than its rounding error.
    make_case("onoff.interval", 104658763, 0.054433683050599924, 1e12,
              sigma=1.726750523203246e-07, method="profile"),
    make_case("onoff.upper_limit", 104230267631, 7, 21034691596.619205,
              sigma=1.0, method="profile"),
    make_case("onoff.upper_limit", 1e12, 1, 1e12, level=0.95, method="profile"),
    make_case("onoff.interval", 67, 1e12, 1e-12, sigma=1.3787757162758778e-09, method="profile"),
    # The difference b - n rounds before s is added to it.
    PosteriorCase("cdf", {"n_obs": 573507683602.0, "background": 120127493263.51266,
                          "x": 453378013603.9575}),
    # No count, or very few, have an interval that contains the signal.
    make_case("poisson.coverage", 13.49998868045976, 26.236736645110415,
              sigma=6.365539462818973e-09, method="profile"),
    make_case("poisson.coverage", 9.541308966061362e-10, 122412275116.33112, sigma=0.0,
              method="gehrels"),
    # The square of sigma overflows.
    make_case("significance.post_trials", -5.783893405351533e243, 6.5),
    make_case("significance.pre_trials", -5.783893405351533e243, 6.5),
]
# fmt: on


@pytest.mark.parametrize("case", REGRESSION_CASES, ids=str)
def test_regression_case_is_within_bound(case):
    (result,) = compare_cases([case])
    assert result.error_ratio <= 1, str(result)


@pytest.mark.parametrize("actual", [2 + 3e-12, math.nan, math.inf])
def test_bound_has_no_background_term_after_deficit(actual):
    case = make_case("poisson.upper_limit", 0, 1e12, method="cls")
    assert case.compute_error_ratio("upper", actual, 2) > 1


def test_accuracy_page_lists_every_function():
    page = ACCURACY_PAGE.read_text(encoding="utf-8")
    missing = sorted({target.name for target in TARGETS if f"| `{target.name}` |" not in page})
    assert not missing, f"Run python -m tests.accuracy --write --function NAME for {missing}"


def test_methods_page_matches_registry():
    page = METHODS_PAGE.read_text(encoding="utf-8")
    assert page == methods_page.generate_page(), "Run python -m tests.accuracy.methods_page"
