from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

class AxisIndex:
    size: int
    def __init__(
        self,
        lows: NDArray[np.float64],
        highs: NDArray[np.float64],
        point_indices: NDArray[np.int64],
        size: int,
    ) -> None: ...
    def append_axis(
        self, keys: NDArray[np.float64 | np.int64], cells: NDArray[np.int64]
    ) -> None: ...

def gather_rows(
    axes: list[AxisIndex],
    keys: list[NDArray[np.float64 | np.int64]],
    row_map: NDArray[np.int64] | None,
    columns: list[NDArray[np.float64]],
    outputs: list[NDArray[np.float64]],
) -> bool: ...

class ScalarLookup:
    def __init__(
        self,
        axes: tuple[tuple[str, AxisIndex], ...],
        row_map: NDArray[np.int64] | None,
        getters: tuple[Callable[[int], object], ...],
        row_type: type,
    ) -> None: ...
    def find_row(self, keys: dict[str, Any]) -> Any: ...
