"""Properties of the compiled core other than accuracy: count tables, lanes and instruction sets."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from countlimits import _kernels, poisson
from countlimits.registry import FUNCTIONS
from countlimits.registry.poisson import POISSON_METHODS
from tests.contracts.calls import Signature, draw_affordable_columns
from tests.oracle import compute_exact
from tools import generate_polynomials

KERNEL_SIGNATURES = [
    Signature(function.name, name)
    for function in FUNCTIONS.values()
    for name, method in (function.methods or {None: None}).items()
    if not (function.implementation or (method and method.implementation))
]


@pytest.mark.parametrize("signature", KERNEL_SIGNATURES, ids=str)
@pytest.mark.parametrize("seed", [0, 1])
def test_lane_result_is_independent_of_other_lanes(signature, seed):
    columns = draw_affordable_columns(signature, 40, seed, max_seconds=0.1)
    results = np.array(signature.evaluate(columns))
    for index in range(results.shape[1]):
        scalars = signature.evaluate({name: values[index] for name, values in columns.items()})
        np.testing.assert_array_equal(scalars, results[:, index])


@pytest.mark.parametrize("method", POISSON_METHODS)
@pytest.mark.parametrize("background", [0, 2.5, 4000])
def test_count_table_matches_direct_evaluation(method, background):
    rng = np.random.default_rng(1)
    n = rng.poisson(background + 10 ** rng.uniform(-1, 4, 5000)).astype(float)
    n[::97] = np.nan
    tabulated = poisson.interval(n, background, sigma=2, method=method)
    direct = poisson.interval(n, np.full(n.shape, background), sigma=2, method=method)
    np.testing.assert_array_equal(tabulated, direct)


@pytest.mark.parametrize("invalid_count", [2.5, -1, 2e12])
def test_count_table_reports_invalid_count(invalid_count):
    n = np.arange(5000.0) % 7
    n[4321] = invalid_count
    with pytest.raises(ValueError, match=r"n_obs\[4321\]"):
        poisson.upper_limit(n, level=0.9)


@pytest.mark.parametrize("method", POISSON_METHODS)
@pytest.mark.parametrize("typical", [2, 900, 1e6])
def test_long_array_with_outliers_and_nan_matches_short_arrays(method, typical):
    rng = np.random.default_rng(3)
    n_obs = rng.poisson(typical, 70_001).astype(float)
    n_obs[rng.integers(n_obs.size, size=600)] = np.floor(10 ** rng.uniform(0, 7, 600))
    n_obs[rng.integers(n_obs.size, size=100)] = np.nan
    keywords = {"background": 0.75 * typical, "level": 0.9, "method": method}
    distinct, inverse = np.unique(n_obs, return_inverse=True)
    chunks = [poisson.interval(chunk, **keywords) for chunk in np.array_split(distinct, 200)]
    expected = np.concatenate(chunks, axis=1)[:, inverse]
    np.testing.assert_array_equal(poisson.interval(n_obs, **keywords), expected)


@pytest.mark.parametrize("method", ["cls", "mid-p", "profile", "kbn", "feldman-cousins"])
@pytest.mark.parametrize("confidence", [{"alpha": 1.3e-214}, {"sigma": 35.7}])
@pytest.mark.parametrize("n", [1, 2, 12])
def test_lower_limit_is_accurate_when_tiny_background_cancels(method, confidence, n):
    b = poisson.lower_limit(n, method=method, **confidence) * (1 - 1e-6)
    keywords = {"n_obs": n, "background": b, "method": method, **confidence}
    (expected,) = compute_exact("poisson.lower_limit", **keywords)
    assert abs(poisson.lower_limit(**keywords) - expected) <= 1e-12 * expected + 1e-14 * b


@pytest.mark.parametrize("variant", _kernels.core.get_supported_variants())
def test_instruction_sets_give_same_limits(variant):
    n, b = [0, 1, 7, 40, 900, 10**6] * 3, [0, 0.3, 9.8] * 6
    script = (
        "import json; from countlimits import _kernels, poisson;"
        f"print(json.dumps([_kernels.VARIANT, [[end.tolist() for end in poisson.interval({n}, {b}, "
        f"sigma=3, method=m)] for m in {list(POISSON_METHODS)}]]))"
    )
    environment = os.environ | {"COUNTLIMITS_SIMD": variant}
    selected_variant, limits = json.loads(
        subprocess.check_output([sys.executable, "-c", script], env=environment)
    )
    assert selected_variant == variant
    expected = [poisson.interval(n, b, sigma=3, method=m) for m in POISSON_METHODS]
    np.testing.assert_allclose(limits, expected, rtol=1e-12, atol=1e-13)


def test_scalar_limit_does_not_import_numpy():
    script = (
        "import sys; from countlimits import poisson; poisson.upper_limit(8, 9.8, level=0.99);"
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_polynomial_coefficients_match_generator():
    committed = Path(generate_polynomials.OUTPUT_PATH).read_text(encoding="utf-8")
    assert committed == generate_polynomials.generate_source()
