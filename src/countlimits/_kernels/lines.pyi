from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

def join_fields(columns: list[Any], row_count: int, allocate: Callable[[int], Any]) -> Any: ...
def mark_formula_candidates(
    text: memoryview, offsets: NDArray[np.int64], is_candidate: NDArray[np.uint8]
) -> None: ...
