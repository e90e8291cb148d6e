"""Input past each stated limit raises before any computation, under a memory limit."""

import subprocess
import sys

import pytest

PREAMBLE = """
import resource
import numpy as np
from countlimits import catalogue, onoff, plots, poisson, tables
import scipy.special, pyarrow.parquet, pyarrow.csv

def create_sparse_file(name, size):
    with open(name, "wb") as file:
        file.truncate(size)
    return name

with open("/proc/self/status") as status:
    used_bytes = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmData"))
resource.setrlimit(resource.RLIMIT_DATA, (used_bytes + 2**28, used_bytes + 2**28))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
"""

OVERSIZED_CALLS = [
    ("poisson.upper_limit(2e12, level=0.9)", "1e12"),
    ("poisson.mean_upper_limit(np.append(np.full(10**6, 1e12), 1e14), level=0.9)", "1e13"),
    ("poisson.mean_upper_limit([1e13] * 9 + [1e14], level=0.9)", "1e13"),
    ("poisson.interval(np.arange(10**6) * 11, method='feldman-cousins')", "1e7"),
    ("onoff.upper_limit(np.append(np.full(1000, 9e6), 2e7), 0, 1e9, level=0.9)", "1e7"),
    ("tables.generate(n_obs='0:1e6', background='0:1e4', sigma=1)", "100,000,000"),
    ("tables.sweep('a.parquet', n_obs='0:1e9', background='0:1e9', sigma=1)", "rows"),
    ("tables.sweep('a.parquet', n_obs='0:1e6', background='0:9e5', sigma=1)", "TB"),
    ("tables.sweep('a.tex', n_obs='0:1e4', background='0:1e4', sigma=1)", "2,000,000"),
    ("tables.load(create_sparse_file('a.toml', 10**9))", "a.toml"),
    ("catalogue.analyse(create_sparse_file('a.csv', 3 * 10**9), 'n', 0)", "16777216 char"),
    ("plots.limits(range(10**9), level=0.9)", "100,000"),
]


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA and /proc need Linux")
@pytest.mark.parametrize(("call", "message"), OVERSIZED_CALLS)
def test_oversized_input_raises_under_memory_limit(call, message, tmp_path):
    script = f"{PREAMBLE}\ntry:\n    {call}\nexcept (ValueError, OSError) as e:\n    print(e)"
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert message in process.stdout, process.stderr
