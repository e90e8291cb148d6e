from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from countlimits.registry import Constraint, Function
from countlimits.registry.domains import Domain

KERNEL_ARITIES: dict[str, int]
MAX_ARGUMENT_COUNT: int
MAX_OUTPUT_COUNT: int
MIN_INTERPOLATED_SIZE: int
QUICK_BLOCK_SIZE: int
INTERPOLATION_SAMPLE_SIZE: int
SEGMENT_SPLIT_COUNT: int

def get_supported_variants() -> list[str]: ...
def convert_confidences(
    kind: str, sides: int, values: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def solve_combined_rows(
    task: str, bins: NDArray[np.float64], settings: NDArray[np.float64], ends: NDArray[np.float64]
) -> None: ...
def estimate_interpolation_cost(
    offset: float, n: NDArray[np.float64], x: NDArray[np.float64]
) -> tuple[float, float]: ...
def is_in_domain(domain: Domain, values: object) -> bool: ...
def as_flat_vector(values: object, shape: tuple[int, ...]) -> NDArray[np.float64] | None: ...
def compute_binned_cost(counts: object, means: object) -> float: ...
def compute_unbinned_cost(counts: object, means: object) -> float: ...
def compute_saturated_log_likelihood(counts: object) -> float: ...
def mean_and_squares(values: object) -> tuple[float, float]: ...
def fill_term_weights(
    counts: object, exposures: object, means: object, weights: object
) -> None: ...
def compute_differences(
    means: object, inverse_units: object, near: object, far: object, step: float, is_central: bool
) -> tuple[float, float]: ...

class InterpolationTable:
    def __init__(
        self, offset: float, magnitude: float, splits_segments: bool, output_count: int
    ) -> None: ...

class KernelOperation:
    @property
    def block_size(self) -> int: ...
    def __init__(
        self,
        function: Function,
        method: str | None,
        kernel_names: tuple[str, str | None],
        option: int,
        constraints: Sequence[Constraint],
    ) -> None: ...
    def try_fast_path(
        self, values: tuple[object, ...], level: object, alpha: object, sigma: object
    ) -> Any: ...
    def fill_outputs(
        self,
        values: tuple[object, ...],
        kind: str | None,
        confidence: object,
        outputs: tuple[object, ...],
        table: InterpolationTable | None,
    ) -> bool: ...

class Dispatcher:
    def __init__(
        self,
        operations: dict[Any, Any],
        create_operation: Callable[[Any], object],
        evaluate_arrays: Callable[..., object],
    ) -> None: ...
    def call_function(
        self,
        name: str,
        values: tuple[object, ...],
        method: str | None = None,
        level: object = None,
        alpha: object = None,
        sigma: object = None,
        options: tuple[object, ...] = (),
    ) -> Any: ...
