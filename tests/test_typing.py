"""What a type checker infers for the public functions, with calls generated from the registry."""

import os
import subprocess
import sys
from pathlib import Path

from countlimits.registry import FAMILIES, FUNCTIONS

PROJECT_ROOT = Path(__file__).parents[1]
PREAMBLE = f"""\
from typing import assert_type

import numpy as np
from numpy.typing import NDArray

from countlimits import {", ".join(FAMILIES)}

array: NDArray[np.int64] = np.arange(3)
"""


def generate_statements(function):
    """Yield statements that pass strict mypy only if the function's overloads are right."""
    required = {arg.name: "1" for arg in function.arguments if arg.default is None}
    if function.sides:
        required["level"] = "0.9"

    def format_call(**overrides):
        keywords = ", ".join(f"{name}={value}" for name, value in (required | overrides).items())
        return f"{function.name}({keywords})"

    def format_assertion(expected_type, **overrides):
        attribute = f".{function.outputs[-1]}" if len(function.outputs) > 1 else ""
        return f"assert_type({format_call(**overrides)}{attribute}, {expected_type})"

    yield format_assertion("float")
    for name in [argument.name for argument in function.arguments]:
        yield format_assertion("float", **{name: "np.float32(1)"})
        yield format_assertion("NDArray[np.float64]", **{name: "array"})
        yield format_assertion("NDArray[np.float64]", **{name: "[1, 2]"})
    if function.sides:
        yield format_assertion("float", level='"90%"')
        yield format_assertion("NDArray[np.float64]", level="[0.9, 0.95]")
    choices = dict(function.options) | (
        {"method": list(function.methods)} if function.methods else {}
    )
    for name, values in choices.items():
        yield from (format_assertion("float", **{name: repr(value)}) for value in values)
        # Strict mypy reports an unused comment, so this line fails if the call is accepted.
        yield f"{format_call(**{name: '"unknown"'})}  # type: ignore[call-overload]"


def test_overloads_give_float_for_scalars_and_ndarray_for_arrays(tmp_path):
    statements = [line for function in FUNCTIONS.values() for line in generate_statements(function)]
    script = tmp_path / "calls.py"
    script.write_text(PREAMBLE + "\n".join(statements) + "\n", encoding="utf-8")
    process = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "--pretty", script],
        cwd=PROJECT_ROOT,
        env=os.environ | {"MYPYPATH": str(PROJECT_ROOT / "src")},
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0, process.stdout + process.stderr
