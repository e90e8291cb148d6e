"""Large calls are interpolated within the accuracy bound, whatever the threads and the cache."""

import multiprocessing
import threading

import numpy as np
import pytest

from countlimits import poisson, threads
from countlimits._core import interpolation
from countlimits._core.binding import BoundFunction
from countlimits._kernels import core
from countlimits.registry import FUNCTIONS

SIZE = 100_000
INTERPOLATED = [
    (name, method)
    for name, function in FUNCTIONS.items()
    for method in function.methods or [None]
    if function.get_interpolation(method) and len(function.outputs) + (not function.sides) == 2
]


def draw_arguments(seed=0):
    """Return counts and means that fill few cells, with some outside every cell."""
    rng = np.random.default_rng(seed)
    counts = rng.choice([0.0, 1, 2, 5, 9, 30, 127], SIZE)
    means = np.where(
        rng.random(SIZE) < 0.5, rng.uniform(0, 20, SIZE), 2 ** rng.uniform(-10, 9, SIZE)
    )
    counts[:3], means[3:9] = [128, 5000, np.nan], [0, 1, 15, 2**16, 1e-300, np.nan]
    return counts, means


def evaluate_in_small_calls(function, *arrays, **keywords):
    parts = zip(*(np.array_split(array, 5) for array in arrays), strict=True)
    return np.hstack([function(*part, **keywords) for part in parts])


@pytest.mark.parametrize(("name", "method"), INTERPOLATED)
def test_interpolated_results_match_the_kernel(name, method):
    function = FUNCTIONS[name]
    keywords = {"method": method} | ({"sigma": 1.7} if function.sides else {})
    if "ratio" in function.get_domains():
        keywords["ratio"] = 0.3
    counts, means = draw_arguments()
    results = np.array(function.resolve()(counts, means, **keywords))
    sample = slice(core.MIN_INTERPOLATED_SIZE // 8)
    results = results[..., sample]
    expected = np.array(function.resolve()(counts[sample], means[sample], **keywords))
    assert not np.array_equal(results, expected, equal_nan=True)  # so it was interpolated
    magnitude = function.get_interpolation(method).magnitude
    np.testing.assert_allclose(results, expected, rtol=3e-13, atol=3e-13 * magnitude)


def test_results_do_not_depend_on_threads_or_earlier_calls():
    counts, means = np.tile(draw_arguments(), 4)
    interpolation._cache.tables.clear()
    with threads.limit(1):
        expected = poisson.upper_limit(counts, means, level=0.9)
    interpolation._cache.tables.clear()
    poisson.upper_limit(*draw_arguments(seed=1), level=0.9)
    poisson.upper_limit(counts, means, alpha=0.1)
    results = [poisson.upper_limit(counts, means, level=0.9)]
    workers = [
        threading.Thread(
            target=lambda: results.append(poisson.upper_limit(counts, means, level=0.9))
        )
        for _ in range(3)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    np.testing.assert_array_equal(results, [expected] * 4)


def test_cache_is_bounded_and_keyed_by_the_confidence():
    counts, means = draw_arguments()
    for sigma in np.arange(1, 4, 0.5):
        limit = poisson.upper_limit(counts, means, sigma=sigma)[-1]
        assert limit == pytest.approx(poisson.upper_limit(counts[-1], means[-1], sigma=sigma))
    assert len(interpolation._cache.tables) == 4


def test_scattered_arguments_use_the_kernel():
    rng = np.random.default_rng(0)
    counts, means = rng.integers(0, 128, 40_000), 2 ** rng.uniform(0, 15, 40_000)
    np.testing.assert_array_equal(
        poisson.upper_limit(counts, means, level=0.9),
        evaluate_in_small_calls(poisson.upper_limit, counts, means, level=0.9),
    )


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_child_process_gets_the_same_results():
    arguments = draw_arguments()
    expected = poisson.significance(*arguments)
    methods = multiprocessing.get_all_start_methods()
    with multiprocessing.get_context("fork" if "fork" in methods else None).Pool(1) as pool:
        result = pool.apply_async(poisson.significance, arguments).get(timeout=120)
    np.testing.assert_array_equal(result, expected)


def test_segments_with_a_kink_are_split():
    rng = np.random.default_rng(2)
    counts, means = rng.integers(12, 15, SIZE), rng.uniform(4, 12, SIZE)
    interpolation._cache.tables.clear()
    results = np.array(poisson.interval(counts, means, level=0.9, method="kbn"))
    assert all(settings.splits_segments for _, settings, _ in interpolation._cache.tables)
    expected = evaluate_in_small_calls(poisson.interval, counts, means, level=0.9, method="kbn")
    assert (np.abs(results - expected) <= 3e-13 * expected + 2e-15 * means).all()
    np.testing.assert_array_equal(results[0] == 0, expected[0] == 0)
    is_near_kink = (expected[0] > 0.05) & (expected[0] < 0.2)
    assert (results != expected).any(axis=0)[is_near_kink].mean() > 0.5


def test_full_table_starts_again_with_the_same_results():
    counts, means = (x.ravel() for x in np.meshgrid(range(128), 2 ** np.arange(0, 16, 1 / 32) - 1))
    operation = BoundFunction("poisson.upper_limit", "cls").operation
    table = core.InterpolationTable(1, 0, True, 1)
    results = np.empty((2, len(means)))
    assert operation.fill_outputs((counts, means), "sigma", 2, (results[0],), table)
    assert operation.fill_outputs((counts, means), "sigma", 2, (results[1],), table)
    np.testing.assert_array_equal(results[0], results[1])
    expected = poisson.upper_limit(counts[::7], means[::7], sigma=2)
    np.testing.assert_allclose(results[0, ::7], expected, rtol=3e-13)


@pytest.mark.parametrize(
    ("argument_index", "value", "name"),
    [(0, -1, "n_obs"), (0, 2.5, "n_obs"), (1, -1e-300, "background"), (1, np.inf, "background")],
)
@pytest.mark.parametrize("index", [0, SIZE - 1])
def test_invalid_element_is_reported(argument_index, value, name, index):
    arguments = draw_arguments()
    arguments[argument_index][index] = value
    with pytest.raises(ValueError, match=rf"{name}\[{index}\].*1 of {SIZE}"):
        poisson.upper_limit(*arguments, level=0.9)
