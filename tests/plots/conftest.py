import io

import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    """Yield new axes, and check afterwards that they can be rendered."""
    axes = Figure(layout="constrained").subplots()
    yield axes
    axes.figure.savefig(io.BytesIO(), format="png", dpi=30)
