"""Times countlimits and a peer alternately, on the same randomly drawn inputs."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from math import ceil, inf
from pathlib import Path
from time import perf_counter
from typing import Any

from countlimits import threads
from countlimits._core import interpolation

_MIN_SECONDS_PER_RUN = 0.02  # a faster job is repeated, so that the clock resolves it


@dataclass(frozen=True)
class Comparison:
    """One row of a table. Each callable does the whole job once."""

    name: str
    run_countlimits: Callable[[], object]
    peer_name: str
    run_peer: Callable[[], object] | None
    """None if the peer is not installed."""
    target: float
    """The minimum ratio of the peer's time to that of countlimits."""
    size: int = 1
    """The number of elements in the job, so that times are per element."""
    peer_size: int | None = None
    """The number of elements in the peer's job, if it is too slow for all of them."""
    all_cores: bool = False
    output: Path | None = None
    """The file that both jobs write. It is deleted between runs, so that none replaces a file."""


def import_peer(module_name: str, attribute: str) -> Any:
    """Return an attribute of another package's module, or None if that is not installed."""
    try:
        return getattr(import_module(module_name), attribute)
    except ModuleNotFoundError:
        return None


def run_python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


@contextmanager
def pin_to_one_core() -> Iterator[None]:
    """Restrict this process, and the children that it starts, to one core."""
    affinity = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    with threads.limit(1):
        if affinity:
            os.sched_setaffinity(0, {min(affinity)})
        try:
            yield
        finally:
            if affinity:
                os.sched_setaffinity(0, affinity)


def _time_job(output: Path | None, job: Callable[[], object], repeat_count: int) -> float:
    """Return the mean seconds of a call. No call reuses the interpolation tables of another."""
    tables = interpolation._cache.tables
    if output:
        output.unlink(missing_ok=True)
    start = perf_counter()
    for _ in range(repeat_count):
        if tables:
            tables.clear()
        job()
    return (perf_counter() - start) / repeat_count


def measure_times(comparison: Comparison, round_count: int) -> tuple[float, float]:
    """Return the seconds per element of countlimits and of the peer, each the best of its runs."""
    jobs = (comparison.run_countlimits, comparison.run_peer)
    time_job = partial(_time_job, comparison.output)
    with nullcontext() if comparison.all_cores else pin_to_one_core():
        repeat_counts = []
        for job in jobs:
            seconds = time_job(job, 1)  # includes imports and other first-call work
            if seconds < 1:
                seconds = time_job(job, 1)
            repeat_counts.append(ceil(_MIN_SECONDS_PER_RUN / seconds))
        best_times = [inf, inf]
        for _ in range(round_count):
            times = map(time_job, jobs, repeat_counts, strict=True)
            best_times = list(map(min, best_times, times, strict=True))
    peer_size = comparison.peer_size or comparison.size
    return best_times[0] / comparison.size, best_times[1] / peer_size
