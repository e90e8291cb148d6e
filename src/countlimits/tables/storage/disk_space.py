"""Check that a table fits on the disk before computing it."""

import errno
import shutil
from pathlib import Path

from countlimits._io.atomic_write import is_device, resolve_symlinks
from countlimits.tables.compute import iterate_blocks
from countlimits.tables.compute.rows import build_rows
from countlimits.tables.spec import Axis, Spec
from countlimits.tables.storage.writers import get_encoder

__all__ = ["check_disk_space"]

_CSV_VALUE_SIZE = 19  # 17 digits, a decimal point and a comma
_PARQUET_VALUE_SIZE = 6.5  # Only the sign, the exponent and the leading digits compress.
_PARQUET_AXIS_SIZE = 0.25
# The last axis compresses like a value if its cycle is longer than the compressor finds.
_MAX_COMPRESSIBLE_CYCLE = 4096
_MAX_COMPRESSION_RATIO = 20  # how far repeated values can bring a file below its bound
_SAMPLE_BLOCK_COUNT = 4
_SIZE_UNITS = ("bytes", "kB", "MB", "GB", "TB", "PB")


def check_disk_space(spec: Spec, row_count: int, path: Path, format: str) -> None:
    """Raise OSError if `row_count` rows need more than the free space at `path`."""
    directory = path if path.is_dir() else resolve_symlinks(path).parent
    if not directory.is_dir() or (directory != path and is_device(path)):
        return
    free_size = shutil.disk_usage(directory).free
    required_size = row_count * _bound_row_size(spec, format)
    if free_size < required_size < _MAX_COMPRESSION_RATIO * free_size:
        required_size = row_count * _measure_row_size(spec, format)
    if required_size > free_size:
        message = (
            f"{row_count:,} rows need about {_format_size(required_size)}, "
            f"but the disk has {_format_size(free_size)} free."
        )
        raise OSError(errno.ENOSPC, message, str(path))


def _measure_row_size(spec: Spec, format: str) -> float:
    """Return the mean bytes in a row of a few blocks, spread along the first axis."""
    encode = get_encoder(format, spec.axes)
    outer_size, inner_slices = spec.shape[0], [slice(0, size) for size in spec.shape[1:]]
    encoded_size = row_count = 0
    for index in range(_SAMPLE_BLOCK_COUNT):
        region = slice(outer_size * index // _SAMPLE_BLOCK_COUNT, outer_size), *inner_slices
        rows = build_rows(spec, next(iterate_blocks(spec, region)))
        encoded_size += encode(rows).size
        row_count += len(rows)
    return encoded_size / row_count


def _bound_row_size(spec: Spec, format: str) -> float:
    """Return the bytes in a row if no value repeats, without computing any."""
    if format == "csv":
        axis_size = sum(_get_max_text_length(axis) + 1 for axis in spec.axes.values())
        return _CSV_VALUE_SIZE * len(spec.values) + axis_size
    size = _PARQUET_VALUE_SIZE * len(spec.values) + _PARQUET_AXIS_SIZE * len(spec.axes)
    return size + _PARQUET_VALUE_SIZE if spec.shape[-1] > _MAX_COMPRESSIBLE_CYCLE else size


def _get_max_text_length(axis: Axis) -> int:
    return max(map(len, axis.categories or (f"{x:.15g}" for x in axis.get_boundary_values())))


def _format_size(size: float) -> str:
    power = min((len(str(int(size))) - 1) // 3, len(_SIZE_UNITS) - 1)
    return f"{size / 1000**power:.{min(power, 1)}f} {_SIZE_UNITS[power]}"
