"""A dataset: a directory of Parquet files that together hold one table.

While a sweep is incomplete, its directory holds a lock file. That file is named like a part and
sorts first, but is not Parquet, so every Parquet reader fails on the directory. Deleting it
completes the dataset atomically.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, NoReturn

from countlimits._core import executor
from countlimits._io import parquet
from countlimits._io.atomic_write import TEMPORARY_SUFFIX, open_atomic
from countlimits._io.formats import FORMATS
from countlimits.tables.spec import Spec
from countlimits.tables.storage.header import hash_definition
from countlimits.tables.storage.parts import PartId, PartStatus, inspect_part

__all__ = [
    "DatasetLock",
    "check_parts_complete",
    "find_finished_parts",
    "is_parquet_file",
    "list_parquet_files",
    "lock_output_directory",
]

_LOCK_PREFIX = "part-00000-UNFINISHED-"
_VERSION_0_1_LOCK_PREFIX = "_UNFINISHED-"
_IGNORED_PREFIXES = (".", "_")  # Parquet readers skip these names, by Hadoop's convention.
_RESUME_HINT = "Run the same sweep again to finish it."


class DatasetLock(NamedTuple):
    """The lock file of a running sweep."""

    path: Path
    contents: bytes
    """Unique to the run, so a worker that reads them shares the caller's file system."""

    def is_visible(self) -> bool:
        """Return whether this process sees the lock file."""
        try:
            return self.path.read_bytes() == self.contents
        except OSError:
            return False


def is_parquet_file(path: Path) -> bool:
    """Return whether a file has Parquet's suffix or its first bytes."""
    if path.suffix.lower() in FORMATS["parquet"].suffixes:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(parquet.MAGIC)) == parquet.MAGIC


def list_parquet_files(root: Path) -> list[Path]:
    """Return the Parquet files in a directory and its subdirectories, in sorted order."""
    files, visited, pending = [], set(), [root]
    while pending:
        directory = pending.pop()
        if directory.resolve() in visited:  # reached again through a symbolic link
            continue
        visited.add(directory.resolve())
        if _list_locks(directory):
            raise ValueError(f"The sweep in {directory} is unfinished. {_RESUME_HINT}")
        for entry in _list_entries(directory):
            if entry.is_dir():
                pending.append(entry)
            elif is_parquet_file(entry):
                files.append(entry)
    if not files:
        raise ValueError(f"{root} holds no Parquet files.")
    return sorted(files)


def check_parts_complete(tags: Sequence[bytes | None]) -> None:
    """Raise unless the files' part tags, if they have any, are those of one whole sweep."""
    expected = {PartId(index + 1, len(tags)).tag for index in range(len(tags))}
    if any(tags) and set(tags) != expected:
        raise ValueError(f"Parts of its sweep are missing or repeated. {_RESUME_HINT}")


def find_finished_parts(directory: Path, spec: Spec, part_count: int) -> set[int]:
    """Return the numbers of the intact parts. Raise if any file is not from this sweep."""
    if not directory.exists():
        return set()
    if not directory.is_dir():
        raise ValueError(f"{directory} is a file. End its name in .parquet or .csv to replace it.")
    _check_no_other_lock(directory, spec)
    parts = {
        part.file_name: part for part in (PartId(n + 1, part_count) for n in range(part_count))
    }
    paths = _list_entries(directory)
    for path in paths:
        if not (path.match("part-[0-9]*.parquet") and path.is_file()):
            _raise_conflict(directory, f"{path.name}, which is not part of this sweep")
    statuses = dict(zip(paths, executor.map_ordered(inspect_part, paths), strict=True))

    def has_same_rows(status: PartStatus) -> bool:
        return status.spec is not None and status.spec.has_same_rows(spec)

    # Damage can alter a header, but only the other files show that it was this sweep's.
    is_own_directory = bool(_list_locks(directory)) or any(map(has_same_rows, statuses.values()))
    finished = set()
    for path, status in statuses.items():
        if path.name in parts and status.is_damaged and (is_own_directory or not status.spec):
            continue
        if status.spec and not has_same_rows(status):
            difference = _describe_difference(status.spec, spec)
            _raise_conflict(directory, f"a different sweep, with {difference}")
        if not status.spec or path.name not in parts:
            _raise_conflict(directory, f"{path.name}, which is not part of this sweep")
        # Version 0.1.0 stored a generated title. A part with other outdated text is rewritten.
        stored = status.spec if status.has_checksum else replace(status.spec, title=spec.title)
        if stored == spec and status.tag == parts[path.name].tag:
            finished.add(parts[path.name].number)
    return finished


@contextmanager
def lock_output_directory(directory: Path, spec: Spec) -> Iterator[DatasetLock]:
    """Mark the directory as an unfinished sweep of `spec`, until the block exits normally."""
    is_new = not directory.exists()
    directory.mkdir(exist_ok=True)
    message = f"This dataset is unfinished. {_RESUME_HINT}\nRun {os.urandom(8).hex()}\n"
    lock = DatasetLock(_get_lock_path(directory.absolute(), spec), message.encode())
    with open_atomic(lock.path, durable=True) as stream:
        stream.write(lock.contents)
    try:
        # Of two sweeps that start together, at least one sees the other's lock.
        _check_no_other_lock(directory, spec)
    except ValueError:
        lock.path.unlink()
        raise
    try:
        yield lock
    except BaseException:
        if not _list_entries(directory):
            with suppress(OSError):
                lock.path.unlink()
                if is_new:
                    directory.rmdir()
        raise
    for pattern in (f".*{TEMPORARY_SUFFIX}", f"{_VERSION_0_1_LOCK_PREFIX}*"):
        for path in directory.glob(pattern):
            path.unlink(missing_ok=True)
    lock.path.unlink(missing_ok=True)


def _list_entries(directory: Path) -> list[Path]:
    skipped = (*_IGNORED_PREFIXES, _LOCK_PREFIX)
    return sorted(entry for entry in directory.iterdir() if not entry.name.startswith(skipped))


def _list_locks(directory: Path) -> list[Path]:
    prefixes = (_LOCK_PREFIX, _VERSION_0_1_LOCK_PREFIX)
    return [entry for entry in directory.iterdir() if entry.name.startswith(prefixes)]


def _get_lock_path(directory: Path, spec: Spec) -> Path:
    return directory / f"{_LOCK_PREFIX}{hash_definition(spec)}.parquet"


def _check_no_other_lock(directory: Path, spec: Spec) -> None:
    if set(directory.glob(f"{_LOCK_PREFIX}*")) - {_get_lock_path(directory, spec)}:
        _raise_conflict(directory, "a different sweep, which is unfinished")


def _describe_difference(stored: Spec, requested: Spec) -> str:
    stored_method, requested_method = stored.summary["method"], requested.summary["method"]
    if stored_method and requested_method and stored_method != requested_method:
        return f"the method {stored_method} and not {requested_method}"
    return "other axes" if stored.values == requested.values else "other value columns"


def _raise_conflict(directory: Path, contents: str) -> NoReturn:
    raise ValueError(f"{directory} holds {contents}. Choose another directory, or remove this one.")
