import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import product
from math import prod

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from distributed import Client, Future, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

from countlimits import poisson, tables, threads
from countlimits._io import atomic_write
from countlimits.tables.compute import blocks as partition
from countlimits.tables.storage import sweep

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

GRID = {"n_obs": "0:49", "background": "0:19.99:0.01", "sigma": "1,2,3"}
LONG_GRID = {**GRID, "n_obs": "0:499"}


def build_command(output, grid):
    flags = [f"--{name.replace('_', '-')}={points}" for name, points in grid.items()]
    return [sys.executable, "-m", "countlimits", "sweep", *flags, "-o", str(output)]


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture(scope="module")
def finished_dataset(tmp_path_factory):
    return tables.sweep(tmp_path_factory.mktemp("sweep") / "grid", **GRID)


@pytest.fixture
def directory(finished_dataset, tmp_path):
    return shutil.copytree(finished_dataset, tmp_path / "grid")


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.integers(1, 60))
def test_blocks_cover_the_rows_once_and_in_order(shape, max_cells):
    rows = np.arange(prod(shape)).reshape(shape)
    blocks = [
        rows[b].ravel()
        for b in partition._split_block(tuple(slice(0, n) for n in shape), max_cells)
    ]
    assert np.concatenate(blocks).tolist() == list(range(rows.size))
    assert all(0 < len(block) <= max_cells for block in blocks)


def test_each_row_has_the_limits_of_its_keys(finished_dataset):
    frame = pd.read_parquet(finished_dataset)
    keys = list(product(range(50), [b / 100 for b in range(2000)], [1, 2, 3]))
    np.testing.assert_array_equal(frame[list(GRID)], keys)
    for end, limit in (("lower", poisson.lower_limit), ("upper", poisson.upper_limit)):
        direct = limit(frame.n_obs, frame.background, sigma=frame.sigma)
        np.testing.assert_allclose(frame[end], direct, rtol=2e-12, atol=4e-13)


def test_other_libraries_read_a_dataset(finished_dataset):
    assert len(list(finished_dataset.iterdir())) > 3
    expected = tables.generate(**GRID).to_pandas()
    assert pd.read_parquet(finished_dataset).equals(expected)
    assert pl.read_parquet(finished_dataset).to_pandas().equals(expected)
    assert duckdb.read_parquet(str(finished_dataset / "*.parquet")).df().equals(expected)
    assert tables.load(finished_dataset).to_pandas().equals(expected)


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_output_bytes_depend_only_on_the_spec(tmp_path, suffix):
    tables.sweep(tmp_path / f"a{suffix}", **GRID)
    with threads.limit(1):
        tables.sweep(tmp_path / f"b{suffix}", **GRID | {"n_obs": range(50), "sigma": [1, 2, 3]})
    tables.generate(**GRID).write(tmp_path / f"c{suffix}")
    assert len(set(read_files(tmp_path).values())) == 1


@requires_posix
def test_killed_sweep_resumes(tmp_path):
    directory = tmp_path / "killed"
    with subprocess.Popen(build_command(directory, LONG_GRID)) as process:
        wait_until(lambda: any(directory.glob("part-?????.parquet")))
        process.kill()
    kept = {path: path.stat().st_mtime_ns for path in directory.glob("part-?????.parquet")}
    with pytest.raises(ValueError, match="unfinished"):
        tables.load(directory)
    with pytest.raises(ValueError, match="different sweep"):
        tables.sweep(directory, **GRID)
    subprocess.run(build_command(directory, LONG_GRID), check=True)
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
    assert read_files(directory) == read_files(tables.sweep(tmp_path / "whole", **LONG_GRID))


def test_missing_and_truncated_parts_are_rewritten(directory, finished_dataset):
    first, *_, last = sorted(directory.iterdir())
    last.unlink()
    with pytest.raises(ValueError, match="Parts of its sweep are missing"):
        tables.load(directory)
    first.write_bytes(first.read_bytes()[:1000])
    (directory / f".0123{atomic_write.TEMPORARY_SUFFIX}").write_bytes(b"left by a kill")
    tables.sweep(directory, **GRID)
    assert read_files(directory) == read_files(finished_dataset)


@pytest.mark.parametrize(
    "change", [{"method": "bayes"}, {"interval": True}, {"sigma": "1,2,4"}, {"n_obs": "0:1"}]
)
def test_different_spec_is_rejected(directory, change):
    sorted(directory.iterdir())[1].unlink()
    before = read_files(directory)
    with pytest.raises(ValueError, match="a different sweep"):
        tables.sweep(directory, **GRID | change)
    assert read_files(directory) == before


@pytest.mark.parametrize("name", ["thesis.tex", "part-00001.parquet"])
def test_directory_with_other_files_is_unchanged(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=name):
        tables.sweep(tmp_path, **GRID)
    assert read_files(tmp_path) == {name: b"mine"}


def test_load_rejects_files_of_two_tables(directory):
    tables.generate(**GRID | {"n_obs": 99}).write(directory / "more.parquet")
    with pytest.raises(ValueError, match="different tables"):
        tables.load(directory)


@requires_posix
@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_full_disk_keeps_the_existing_file(tmp_path, name):
    (tmp_path / name).write_text("earlier")
    limited = ["sh", "-c", 'ulimit -f 1000; exec "$@"', "sh", *build_command(tmp_path / name, GRID)]
    result = subprocess.run(limited, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr == f"countlimits sweep: {tmp_path / name}: File too large\n"
    assert read_files(tmp_path) == {name: b"earlier"}


@requires_posix
def test_sigint_leaves_a_resumable_dataset(tmp_path):
    grid = LONG_GRID | {"n_obs": "0:4999"}
    with subprocess.Popen(
        build_command(tmp_path / "grid", grid), stderr=subprocess.PIPE
    ) as process:
        wait_until(lambda: any(tmp_path.glob("grid/part-?????.parquet")))
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == b""
    assert process.returncode == 130
    assert all(pq.read_table(path).num_rows for path in tmp_path.glob("grid/part-?????.parquet"))


@pytest.mark.parametrize("name", ["huge.parquet", "huge.csv", "huge"])
def test_insufficient_disk_space_raises_with_the_size(tmp_path, monkeypatch, name):
    usage = shutil.disk_usage(tmp_path)._replace(free=5 * 10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(OSError, match=r"1,000,000,000,000 rows need about \d\d.\d TB.*5.0 GB free"):
        tables.sweep(tmp_path / name, n_obs="1:1e6", background="1:1e6", sigma=1)
    assert not read_files(tmp_path)


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_size_estimate_is_close_to_the_actual_size(tmp_path, monkeypatch, suffix):
    path = tables.sweep(tmp_path / f"t{suffix}", **GRID)
    size, usage = path.stat().st_size, shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1.25 * size))
    tables.sweep(path, **GRID)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=0.8 * size))
    with pytest.raises(OSError, match="300,000 rows need about"):
        tables.sweep(path, **GRID)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("name", ["out.parquet", "out"])
def test_peak_memory_is_bounded(tmp_path, name):
    script = (
        "import sys; from countlimits import tables\n"
        "tables.sweep(sys.argv[1], n_obs=range(20_000_000), sigma=1, method='gehrels')\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    kilobytes = int(subprocess.check_output([sys.executable, "-c", script, tmp_path / name]))
    assert kilobytes < 400_000  # The rows are 800 MB.
    table = tables.load(tmp_path / name)
    assert table.lookup(n_obs=19_999_999, strict=True).upper == pytest.approx(
        2e7 + (2e7 - 0.25) ** 0.5
    )


def test_progress_bar_is_shown_only_on_a_terminal(tmp_path, capsys, monkeypatch):
    tables.sweep(tmp_path / "a.parquet", **GRID)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    tables.sweep(tmp_path / "a.parquet", **GRID)
    frames = capsys.readouterr().err.split("\r")
    assert frames[1].startswith("  0%|")
    assert frames[-1].startswith("100%|")
    assert "300k/300k" in frames[-1]


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_scheduler_option_gives_identical_bytes(client, tmp_path):
    address = ["--scheduler", client.scheduler.address]
    subprocess.run([*build_command(tmp_path / "dask.parquet", GRID), *address], check=True)
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 3
    tables.sweep(tmp_path / "local.parquet", **GRID)
    assert len(set(read_files(tmp_path).values())) == 1


@requires_posix
def test_dask_sweep_survives_a_killed_worker(client, tmp_path):
    directory, worker_pid = tmp_path / "dask", min(client.run(os.getpid).values())
    parts_before_kill = []

    def kill_midway():
        wait_until(lambda: any(directory.glob("part-?????.parquet")))
        os.kill(worker_pid, signal.SIGKILL)
        parts_before_kill.extend(directory.glob("part-?????.parquet"))

    killer = threading.Thread(target=kill_midway)
    killer.start()
    tables.sweep(directory, **LONG_GRID, client=client)
    killer.join()
    assert 0 < len(parts_before_kill) < len(read_files(directory)) - 5
    assert read_files(directory) == read_files(tables.sweep(tmp_path / "local", **LONG_GRID))


def count_received_bytes(monkeypatch):
    """Return a list that collects the size of each Dask result."""

    def record_result(future):
        result = get_result(future)
        sizes.append(len(pickle.dumps(result)))
        return result

    sizes, get_result = [], Future.result
    monkeypatch.setattr(Future, "result", record_result)
    return sizes


def test_workers_write_their_own_parts(client, tmp_path, monkeypatch, finished_dataset):
    sizes = count_received_bytes(monkeypatch)
    monkeypatch.chdir(tmp_path)  # The workers have another working directory.
    files = read_files(tables.sweep("grid", **GRID, client=client))
    assert files == read_files(finished_dataset)
    assert len(sizes) == len(files)
    assert sum(sizes) < 0.01 * sum(map(len, files.values()))


def test_workers_without_the_directory_return_their_parts(
    client, tmp_path, monkeypatch, finished_dataset
):
    """The workers see a directory with the lock of another run, as on an unshared disk."""

    @contextmanager
    def lock_with_other_path(directory, spec):
        with lock_output_directory(directory, spec) as lock:
            stale_path = tmp_path / "worker" / lock.path.name
            stale_path.parent.mkdir()
            stale_path.write_text("an earlier run")
            yield lock._replace(path=stale_path)

    lock_output_directory = sweep.lock_output_directory
    monkeypatch.setattr(sweep, "lock_output_directory", lock_with_other_path)
    files = read_files(tables.sweep(tmp_path / "grid", **GRID, client=client))
    assert files == read_files(finished_dataset)
    assert len(read_files(tmp_path / "worker")) == 1
