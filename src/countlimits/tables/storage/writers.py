"""Write rows as Parquet or CSV in two steps, of which the first can run in parallel."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import BinaryIO

import pyarrow as pa

from countlimits._io import parquet

__all__ = ["get_encoder", "write_encoded"]


def get_encoder(format: str, key_columns: Collection[str]) -> Callable[[pa.Table], pa.Buffer]:
    """Return the function that encodes one block of rows in that format."""
    if format == "csv":
        from countlimits._io import csv  # It loads pyarrow.compute, which Parquet doesn't need.

        return partial(csv.encode_rows, key_columns)
    return partial(parquet.encode_row_group, key_columns)


def write_encoded(
    stream: BinaryIO,
    format: str,
    blocks: Iterable[pa.Buffer],
    column_names: Iterable[str],
    metadata: Mapping[bytes, bytes],
) -> None:
    """Write a whole file from its encoded blocks."""
    if format == "csv":
        from countlimits._io import csv

        csv.write_csv(stream, column_names, blocks)
    else:
        parquet.join_row_groups(stream, blocks, metadata)
