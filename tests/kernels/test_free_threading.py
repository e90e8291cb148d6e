"""The compiled modules share no mutable state, so they need no GIL."""

import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from countlimits import binomial, combined, onoff, poisson, rates
from countlimits._kernels.lookup import AxisIndex, gather_rows


def test_importing_compiled_modules_leaves_the_gil_unchanged():
    script = (
        "import sys; from countlimits._kernels import core, lines, lookup, normalizations;"
        "print(sys._is_gil_enabled())"
    )
    output = subprocess.check_output([sys.executable, "-W", "error", "-c", script], text=True)
    assert output.strip() == str(not sysconfig.get_config_var("Py_GIL_DISABLED"))


def test_concurrent_calls_match_sequential_calls():
    rng = np.random.default_rng(0)
    n, b = rng.integers(0, 9, 50_000), rng.uniform(1, 5, 50_000)
    points = np.arange(9.0)
    axis = AxisIndex(points, points, np.arange(9), 9)

    def look_up():
        output = np.empty(len(n))
        assert gather_rows([axis], [n], None, [points**2], [output])
        return output

    calls = [
        look_up,
        partial(poisson.upper_limit, 3, 1.2, level=0.9),
        partial(poisson.upper_limit, n, level=0.9),
        partial(poisson.interval, n, b, method="kbn"),
        partial(poisson.interval, n[:200], b[:200], method="feldman-cousins"),
        partial(poisson.upper_limit, n[:200], b[:200], background_error=0.3, level=0.9),
        partial(onoff.significance, n, n[::-1], 0.2),
        partial(binomial.interval, n[:200], 20, method="blaker"),
        partial(rates.hardness_interval, n[:20], n[20:40]),
        partial(combined.upper_limit, n[:5], b[:5], b[5:10], level=0.95),
    ]
    expected = [call() for call in calls]
    indices = rng.integers(0, len(calls), 200)
    with ThreadPoolExecutor(8) as pool:
        for index, result in zip(indices, pool.map(lambda i: calls[i](), indices), strict=True):
            np.testing.assert_array_equal(result, expected[index])
