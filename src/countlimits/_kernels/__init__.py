"""The compiled code. `core` is the fastest build of core.pyx that this processor can run."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = ["VARIANT", "core"]


def _select_variant() -> str:
    supported: list[str] = import_module(f"{__name__}.core_baseline").get_supported_variants()
    available = [name for name in supported if find_spec(f"{__name__}.core_{name}")]
    choice = os.environ.get("COUNTLIMITS_SIMD") or available[0]
    if choice not in available:
        raise ImportError(
            f"COUNTLIMITS_SIMD is {choice!r}, but this machine runs only {available}."
        )
    return choice


VARIANT = _select_variant()

if TYPE_CHECKING:
    from countlimits._kernels import core
else:
    core = import_module(f"{__name__}.core_{VARIANT}")
