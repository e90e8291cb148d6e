"""Parquet output whose row groups are encoded in parallel.

pyarrow's writer encodes a file on one thread. Here each row group is encoded as a Parquet file of
its own, on any thread or Dask worker. Their pages are then concatenated under one footer.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from countlimits._core import executor
from countlimits._io import thrift

__all__ = ["MAGIC", "encode_row_group", "join_row_groups", "write_parquet"]

MAGIC = b"PAR1"
"""The first and last bytes of every Parquet file."""

# zstd levels. Byte-stream split leaves runs of similar bytes, which need level 1's entropy coding.
# Other columns repeat whole values, which a negative level finds in a quarter of the time.
_SPLIT_COMPRESSION_LEVEL = 1
_PLAIN_COMPRESSION_LEVEL = -5
_WRITE_BATCH_SIZE = 8192
_MAX_PAGE_ROWS = 2**17  # An axis's cycle is stored once in each page, so pages are large.

# Field IDs in parquet.thrift.
_FILE_ROW_COUNT, _FILE_ROW_GROUPS, _FILE_METADATA = 3, 4, 5
_GROUP_COLUMNS, _GROUP_OFFSET, _GROUP_ORDINAL = 1, 5, 7
_CHUNK_OFFSET, _CHUNK_METADATA = 2, 3
_PAGE_OFFSETS = (9, 10, 11)  # of the data, index and dictionary pages


def write_parquet(
    stream: BinaryIO,
    row_groups: Iterable[pa.Table],
    metadata: Mapping[bytes, bytes],
    key_columns: Collection[str] = (),
) -> None:
    """Write each of `row_groups`, of which there is at least one, to one Parquet file."""
    encode = partial(encode_row_group, key_columns)
    join_row_groups(stream, executor.map_ordered(encode, row_groups), metadata)


def encode_row_group(key_columns: Collection[str], rows: pa.Table) -> pa.Buffer:
    """Encode `rows` for `join_row_groups`, with the minimum and maximum of each key column."""
    split_columns = [
        field.name
        for field in rows.schema
        if field.type == pa.float64() and field.name not in key_columns
    ]
    levels = dict.fromkeys(rows.column_names, _PLAIN_COMPRESSION_LEVEL)
    sink = pa.BufferOutputStream()
    pq.write_table(
        rows,
        sink,
        use_dictionary=False,  # Compression removes an axis's repeats in half the time.
        use_byte_stream_split=split_columns,
        compression="zstd",
        compression_level=levels | dict.fromkeys(split_columns, _SPLIT_COMPRESSION_LEVEL),
        write_statistics=list(key_columns),
        write_page_checksum=True,
        write_page_index=False,  # It holds offsets outside the footer.
        max_rows_per_page=_MAX_PAGE_ROWS,
        write_batch_size=_WRITE_BATCH_SIZE,
        store_schema=False,
    )
    return sink.getvalue()


def join_row_groups(
    stream: BinaryIO, encoded_groups: Iterable[pa.Buffer], metadata: Mapping[bytes, bytes]
) -> None:
    """Write one Parquet file from results of `encode_row_group` that have the same schema.

    `metadata` is read last, so the iteration of `encoded_groups` may add to it.
    """
    stream.write(MAGIC)
    footer: thrift.Struct = {}
    group_footers = []
    row_count = written_size = 0
    for encoded in encoded_groups:
        # A file is MAGIC, pages, the footer, the footer's size in four bytes, and MAGIC.
        view = memoryview(encoded)
        footer_start = len(view) - 8 - int.from_bytes(view[-8:-4], "little")
        footer = thrift.decode_struct(bytes(view[footer_start:-8]))
        for group in footer[_FILE_ROW_GROUPS][1][1]:
            _relocate_row_group(group, written_size)
            group_footers.append(thrift.encode_struct(group))
        stream.write(view[len(MAGIC) : footer_start])
        written_size += footer_start - len(MAGIC)
        row_count += footer[_FILE_ROW_COUNT][1]

    footer[_FILE_ROW_COUNT] = footer[_FILE_ROW_COUNT][0], row_count
    footer[_FILE_ROW_GROUPS] = thrift.LIST, (thrift.STRUCT, group_footers)
    if metadata:
        pairs = [{1: (thrift.BINARY, k), 2: (thrift.BINARY, v)} for k, v in metadata.items()]
        footer[_FILE_METADATA] = thrift.LIST, (thrift.STRUCT, pairs)
    encoded_footer = thrift.encode_struct(footer)
    stream.write(encoded_footer + len(encoded_footer).to_bytes(4, "little") + MAGIC)


def _relocate_row_group(group: thrift.Struct, shift: int) -> None:
    group.pop(_GROUP_ORDINAL, None)  # Only encrypted files need it.
    _shift_offsets(group, [_GROUP_OFFSET], shift)
    for chunk in group[_GROUP_COLUMNS][1][1]:
        _shift_offsets(chunk, [_CHUNK_OFFSET], shift)
        _shift_offsets(chunk[_CHUNK_METADATA][1], _PAGE_OFFSETS, shift)


def _shift_offsets(fields: thrift.Struct, field_ids: Iterable[int], shift: int) -> None:
    for field_id in field_ids:
        type_code, offset = fields.get(field_id, (0, 0))
        if offset:  # An offset of 0 is unset.
            fields[field_id] = type_code, offset + shift
