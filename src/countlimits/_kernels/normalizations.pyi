import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float64]

NEGATIVE_MEAN_PENALTY: float

def fit_normalizations(
    offsets: NDArray[np.intp],
    design: _Floats,
    counts: _Floats,
    exposures: _Floats,
    ratios: _Floats | None,
    pools: NDArray[np.intp] | None,
    reference: _Floats | None,
    vectors: _Floats,
    tolerance: float,
    stop_at_kink: bool = False,
) -> tuple[_Floats, _Floats, int]: ...
def add_backgrounds(
    counts: _Floats, ratios: _Floats, pools: NDArray[np.intp], means: _Floats
) -> None: ...
