"""A family with eight arguments, a text option and a constraint, implemented in NumPy."""

import sys
from types import ModuleType

import numpy as np
import pytest

from countlimits import registry, tables
from countlimits._core.dispatch import call_function
from countlimits.registry import Argument, Constraint, Family, Function, domains

OFFSETS = ("a", "b", "c", "d", "e")
NAMES = ("passed", "total", "source", *OFFSETS)


def compute_score(passed, total, source, rounding, **offsets):
    score = total - passed + source + sum(offsets.values())
    return np.floor(score) if rounding == "floor" else score


def score(passed, total, source=0, *, rounding="none", **offsets):
    values = (passed, total, source, *(offsets.get(name, 0) for name in OFFSETS))
    return call_function("scores.score", values, options=(rounding,))


@pytest.fixture(autouse=True)
def register_family(monkeypatch):
    arguments = (
        Argument("passed", domains.COUNT, "events that pass"),
        Argument("total", domains.COUNT, "all events"),
        Argument("source", domains.MEAN, "100% additive", 0.0),
        *(Argument(name, domains.REAL, "an offset", 0.0, keyword_only=True) for name in OFFSETS),
    )
    function = Function(
        "scores.score",
        "Score",
        arguments,
        ("score",),
        options={"rounding": ("none", "floor")},
        constraints=(Constraint(("passed", "total"), np.greater, "at most total"),),
        implementation=compute_score,
    )
    module = ModuleType("countlimits.scores")
    module.score = score
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(registry.FAMILIES, "scores", Family("scores", "Scores", (function,)))
    monkeypatch.setitem(registry.FUNCTIONS, function.name, function)


def test_cells_that_violate_a_constraint_are_missing(make_table):
    table = make_table(passed="0:2", total="1:2")
    np.testing.assert_array_equal(table.values["score"][..., 0], [[1, 2], [0, 1], [np.nan, 0]])
    assert table.lookup(passed=2, total=2).score == 0
    np.testing.assert_array_equal(
        table.lookup(passed=[0, 1, np.nan], total=9).score, [9, 8, np.nan]
    )


@pytest.mark.parametrize("passed", [2, 5], ids=["on the grid", "off the grid"])
def test_lookup_of_an_invalid_cell_raises_the_functions_error(make_table, passed):
    table = make_table(passed="0:2", total="1:2")
    for _ in range(2):
        with pytest.raises(
            ValueError, match=f"at most total, but passed is {passed} and total is 1"
        ):
            table.lookup(passed=passed, total=1)
    with pytest.raises(ValueError, match=rf"passed\[1\] is {passed}"):
        table.lookup(passed=[0, passed], total=1)


@pytest.mark.parametrize("axes", [("5:9", "0:4"), ("1000001:2e6", "1:1e6")])
def test_grid_without_a_valid_cell_raises_at_once(tmp_path, axes):
    with pytest.raises(ValueError, match=r"No cell .* is valid: passed must be at most total"):
        tables.sweep(tmp_path / "grid", passed=axes[0], total=axes[1])


def test_large_grid_with_one_valid_cell_is_accepted():
    fields = {"axes": {"passed": "1e6:1999999", "total": "1:1e6"}, "values": {"x": "scores.score"}}
    assert tables.Spec.from_mapping(fields).row_count == 10**12


def test_commands_take_every_argument_and_option(run_command):
    axes = " ".join(f"--{name} 0,1.25" for name in NAMES[2:])
    run_command(f"sweep --passed 0:2 --total 1:2 {axes} --rounding floor -o grid.parquet")
    assert tables.load("grid.parquet").columns == [*NAMES, "score"]
    keys = " ".join(f"--{name} 1.25" for name in NAMES[2:])
    assert run_command(f"lookup grid.parquet --passed 1 --total 2 {keys} --json")["score"] == 8
    assert run_command(f"lookup grid.parquet --passed 1 --total 5 {keys} --json")["score"] == 11
    assert "100% additive" in run_command("sweep --help")
