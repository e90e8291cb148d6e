"""The lazy analysis of Dask data frames."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from countlimits.catalogue import analyse

FRAME = pd.DataFrame(
    {"id": list("abacba"), "n": [3, 0, 5, 29, 1, None], "b": [1.1, 0.2, 0.1, 2, 3, 1]},
    index=pd.Index(range(10, 16), name="row"),
)


@pytest.fixture(autouse=True)
def use_synchronous_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


def test_result_matches_pandas_and_keeps_index():
    lazy = analyse(dd.from_pandas(FRAME, npartitions=3), "n", "b", exposure=2)
    expected = analyse(FRAME, "n", "b", exposure=2).to_pandas()
    assert lazy.npartitions == 3
    pd.testing.assert_frame_equal(lazy.compute().iloc[:, 1:], expected.iloc[:, 1:])
    assert lazy.dtypes.tolist() == lazy.partitions[0].compute().dtypes.tolist()


def test_groups_span_partitions():
    result = analyse(dd.from_pandas(FRAME, npartitions=3), "n", "b", group_by="id").compute()
    expected = analyse(FRAME, "n", "b", group_by="id")["upper_limit"]
    np.testing.assert_allclose(result.sort_values("id")["upper_limit"], expected, rtol=1e-13)


def test_names_are_checked_at_once_and_cells_on_compute():
    frame = dd.from_pandas(FRAME.assign(n=[1, 2, 3, 4, 5, -6]), npartitions=3)
    with pytest.raises(ValueError, match="no column 'x'"):
        analyse(frame, "x", "b")
    lazy = analyse(frame, "n", "b")
    with pytest.raises(ValueError, match=r"partition 2.*row 2, column 'n': -6"):
        lazy.compute()
