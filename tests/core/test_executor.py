"""Results with several threads, after a fork, and on Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from countlimits import poisson, threads
from countlimits.registry import FUNCTIONS
from tests.contracts.calls import Signature, list_typical_values


def evaluate_all_functions(sigma):
    """Return the results of every function and method as bytes."""
    results = []
    for function in FUNCTIONS.values():
        for method in function.methods or [None]:
            signature = Signature(function.name, method)
            call = signature.make_typical_call() | ({"sigma": sigma} if function.sides else {})
            name, domain = next(iter(signature.get_domains().items()))
            values = np.resize(list_typical_values(domain), 12)
            call[name] = np.where(signature.find_violations(call | {name: values}), np.nan, values)
            results.append(np.array(signature.evaluate(call)).tobytes())
    return results


def test_concurrent_calls_match_serial_calls():
    # Each confidence is new to the process and repeated, so that threads race to fill its cache.
    sigmas = sorted(1 + (index % 12) / 7 for index in range(36))
    with ThreadPoolExecutor(16) as pool:
        concurrent = list(pool.map(evaluate_all_functions, sigmas))
    assert concurrent == list(map(evaluate_all_functions, sigmas))


def compute_large_map():
    rng = np.random.default_rng(7)
    n_obs, background = rng.poisson(20, 300_000), rng.uniform(0, 30, 300_000)
    return poisson.upper_limit(n_obs, background, level=0.9).tobytes()


def test_upper_limit_is_independent_of_thread_count():
    with threads.limit(1):
        single_threaded = compute_large_map()
    with threads.limit(5):
        assert compute_large_map() == single_threaded


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_child_works_after_parent_used_threads():
    with threads.limit(4):
        expected = compute_large_map()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(compute_large_map).get(timeout=60) == expected


def test_interval_is_independent_of_thread_count():
    rng = np.random.default_rng(2)
    n, b = rng.poisson(9, 400_000), rng.uniform(0, 20, 400_000)
    with threads.limit(1):
        single_threaded = poisson.interval(n, b, method="kbn")
    np.testing.assert_array_equal(poisson.interval(n, b, method="kbn"), single_threaded)


@pytest.mark.skipif(os.name == "nt", reason="a child process can't be sent Ctrl-C on Windows")
@pytest.mark.parametrize("thread_count", ["1", "2"])
def test_ctrl_c_interrupts_long_call(thread_count):
    script = (
        "import numpy, signal; from countlimits import poisson; b = numpy.full(10**6, 5e6);"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "print(flush=True); poisson.mean_upper_limit(b, level=0.9, method='feldman-cousins')"
    )  # about 12 hours of CPU time
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = os.environ | {"COUNTLIMITS_THREADS": thread_count}
    with subprocess.Popen([sys.executable, "-c", script], **pipes, env=environment) as child:
        try:
            child.stdout.readline()
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=120)[1]
        finally:
            child.kill()
