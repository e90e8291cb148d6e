"""Compute a spec block by block, directly into a file or a dataset."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from countlimits import __version__
from countlimits._core import executor
from countlimits._io.atomic_write import open_atomic
from countlimits.tables.compute import Block, count_cells, iterate_blocks, iterate_parts
from countlimits.tables.compute.rows import build_rows
from countlimits.tables.spec import Spec
from countlimits.tables.storage.dataset import (
    DatasetLock,
    find_finished_parts,
    lock_output_directory,
)
from countlimits.tables.storage.disk_space import check_disk_space
from countlimits.tables.storage.header import HEADER_KEY, build_metadata, parse_header
from countlimits.tables.storage.parts import PartId, encode_part
from countlimits.tables.storage.writers import get_encoder, write_encoded

__all__ = ["sweep_to_dataset", "sweep_to_file"]

type Task = Callable[[Spec, Any], Any]


def sweep_to_file(spec: Spec, path: Path, format: str, client: Any, progress: bool | None) -> None:
    """Write one Parquet or CSV file atomically."""
    check_disk_space(spec, spec.row_count, path, format)
    task = _bind_spec(partial(_encode_block, format), spec, client)
    with (
        open_atomic(path) as stream,
        executor.connect_client(client) as client,
        _track_progress(spec.row_count, 0, progress) as add_rows,
        closing(executor.map_ordered(task, iterate_blocks(spec), client)) as results,
    ):

        def iterate_results() -> Iterator[pa.Buffer]:
            for block, result in zip(iterate_blocks(spec), results, strict=True):
                yield result
                add_rows(count_cells(block))

        column_names = [*spec.axes, *spec.values]
        write_encoded(stream, format, iterate_results(), column_names, build_metadata(spec))


def sweep_to_dataset(spec: Spec, directory: Path, client: Any, progress: bool | None) -> None:
    """Write the parts that are missing from the directory or damaged."""
    if not any(directory.glob("*.parquet")):  # Fail before listing a million parts.
        check_disk_space(spec, spec.row_count, directory, "parquet")
    blocks = list(iterate_parts(spec))
    finished = find_finished_parts(directory, spec, len(blocks))
    jobs = [
        (PartId(number, len(blocks)), block)
        for number, block in enumerate(blocks, 1)
        if number not in finished
    ]
    remaining_rows = sum(count_cells(block) for _, block in jobs)
    check_disk_space(spec, remaining_rows, directory, "parquet")
    with (
        executor.connect_client(client) as client,
        lock_output_directory(directory, spec) as lock,
        _track_progress(spec.row_count, spec.row_count - remaining_rows, progress) as add_rows,
    ):
        task = _bind_spec(partial(_compute_part, lock), spec, client)
        with closing(executor.map_ordered(task, jobs, client)) as results:
            for (part, block), unwritten in zip(jobs, results, strict=True):
                if unwritten is not None:
                    _write_part(directory / part.file_name, unwritten)
                add_rows(count_cells(block))


def _encode_block(format: str, spec: Spec, block: Block) -> pa.Buffer:
    return get_encoder(format, spec.axes)(build_rows(spec, block))


def _compute_part(lock: DatasetLock, spec: Spec, job: tuple[PartId, Block]) -> bytes | None:
    """Write a part, or return its contents if this worker can't write to the directory."""
    part, region = job
    row_groups = (_encode_block("parquet", spec, block) for block in iterate_blocks(spec, region))
    contents = encode_part(part, row_groups, build_metadata(spec))
    if lock.is_visible():
        with suppress(OSError):  # The caller writes it, and reports the error if it recurs.
            _write_part(lock.path.with_name(part.file_name), contents)
            return None
    return contents


def _write_part(path: Path, contents: bytes) -> None:
    # The part must reach the disk before the lock is removed.
    with open_atomic(path, durable=True) as stream:
        stream.write(contents)


def _bind_spec(task: Task, spec: Spec, client: Any) -> Callable[[Any], Any]:
    if client is None:
        return partial(task, spec)
    return partial(_run_on_worker, task, build_metadata(spec)[HEADER_KEY])


def _run_on_worker(task: Task, header: bytes, job: Any) -> Any:
    spec, version = parse_header(header)
    if version != __version__:
        raise ValueError(f"A Dask worker has countlimits {__version__}, but this is {version}.")
    return task(spec, job)


@contextmanager
def _track_progress(
    total: int, initial: int, enabled: bool | None
) -> Iterator[Callable[[int], Any]]:
    """Yield a function that counts written rows. If `enabled` is None, a terminal shows a bar."""
    if enabled is None:
        enabled = bool(sys.stderr and sys.stderr.isatty())
    if not enabled:
        yield lambda row_count: None
        return
    from tqdm import tqdm

    class ProgressBar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # Its monitor thread would outlive the call, and make fork unsafe.

    with ProgressBar(
        total=total, initial=initial, unit=" rows", unit_scale=True, miniters=1
    ) as bar:
        yield bar.update
