"""The record of what a build wrote, which distinguishes its files from a user's.

The manifest has the format of `sha256sum`: a digest, two spaces and a file name on each line.
"""

import errno
import os
import re
from collections.abc import Collection, Mapping
from hashlib import file_digest, sha256
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from countlimits._io.atomic_write import open_atomic, write_text_atomic
from countlimits.tables.building.release_digests import VERSION_0_1_DIGESTS
from countlimits.tables.storage import HEADER_KEY
from countlimits.tables.table import Table

__all__ = ["MANIFEST_NAME", "install_files"]

MANIFEST_NAME = ".countlimits-build.sha256"

type Entries = set[tuple[str, str]]
"""Pairs of a file name and a digest of contents that a build wrote under that name."""

_LINE_PATTERN = re.compile(r"([0-9a-f]{64})  (.+)")
_MAX_LISTED_CONFLICTS = 5
# Twice the accuracy bound of a limit, whose last bits depend on the CPU and the version.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 2e-12, 5e-12


def install_files(files: Mapping[str, bytes], directory: Path) -> None:
    """Write `files` by name, after checking that each replaces only an earlier build's output."""
    previous = _read_manifest(directory / MANIFEST_NAME)
    current = {(name, sha256(contents).hexdigest()) for name, contents in files.items()}
    known = previous | current
    existing = [directory / name for name in files if os.path.lexists(directory / name)]
    if conflicts := [path.name for path in existing if not _is_build_output(path, known)]:
        listed = ", ".join(conflicts[:_MAX_LISTED_CONFLICTS])
        if len(conflicts) > _MAX_LISTED_CONFLICTS:
            listed += f" and {len(conflicts) - _MAX_LISTED_CONFLICTS} more"
        raise ValueError(
            f"Nothing was written, because it would replace {listed} in {directory}, which no "
            "build wrote or which have been edited since. Move those files, or choose another "
            "directory with -o."
        )
    for path in existing:
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))

    directory.mkdir(parents=True, exist_ok=True)
    # If the build is interrupted, each file has its old contents or its new ones.
    _write_manifest(directory, known | {(path.name, _hash_file(path)) for path in existing})
    for name, contents in files.items():
        with open_atomic(directory / name) as stream:
            stream.write(contents)
    others = {e for e in previous if e[0] not in files and (directory / e[0]).exists()}
    _write_manifest(directory, current | others)


def _read_manifest(path: Path) -> Entries:
    if not path.exists():
        return set()
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    return {(match[2], match[1]) for line in lines if (match := _LINE_PATTERN.fullmatch(line))}


def _write_manifest(directory: Path, entries: Entries) -> None:
    text = "".join(f"{digest}  {name}\n" for name, digest in sorted(entries))
    write_text_atomic(directory / MANIFEST_NAME, text)


def _hash_file(path: Path) -> str:
    with path.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def _is_build_output(path: Path, known: Collection[tuple[str, str]]) -> bool:
    if not path.is_file():
        return False
    digest = _hash_file(path)
    if (path.name, digest) in known or digest.startswith(VERSION_0_1_DIGESTS):
        return True
    # Version 0.1.0 wrote no manifest, and the bytes of its data files depend on the machine.
    if path.suffix not in (".parquet", ".csv"):
        return False
    table = _load_version_0_1_table(path.with_suffix(".parquet"))
    if table is None or path.suffix == ".parquet":
        return table is not None
    csv_stream = BytesIO()
    table.write(csv_stream, format="csv")
    return sha256(csv_stream.getvalue()).hexdigest() == digest


def _load_version_0_1_table(path: Path) -> Table | None:
    """Return the table in a file, if it is a bundled table of that version with unchanged rows."""
    try:
        metadata = pq.read_metadata(path).metadata or {}
        if metadata.keys() != {HEADER_KEY}:
            return None
        if not sha256(metadata[HEADER_KEY]).hexdigest().startswith(VERSION_0_1_DIGESTS):
            return None
        table = Table(path)
        stored, expected = table.to_arrow(), Table(table.spec).to_arrow()
    except OSError, ValueError:
        return None
    if stored.shape != expected.shape:
        return None
    for name in table.columns:
        actual_values, expected_values = stored[name].to_pylist(), expected[name].to_pylist()
        if actual_values != expected_values and (
            name in table.text_columns
            or None in actual_values
            or not np.allclose(
                actual_values,
                expected_values,
                _RELATIVE_TOLERANCE,
                _ABSOLUTE_TOLERANCE,
                equal_nan=True,
            )
        ):
            return None
    return table
