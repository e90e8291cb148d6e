"""One file of a dataset: its name, its metadata, and the check of its integrity."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import pyarrow as pa
import pyarrow.parquet as pq

from countlimits._io import parquet
from countlimits.tables.spec import Spec
from countlimits.tables.storage.header import HEADER_KEY, parse_header

__all__ = ["PART_KEY", "PartId", "PartStatus", "encode_part", "inspect_part"]

PART_KEY = b"countlimits.part"
"""The metadata key of `PartId.tag`."""

# Parquet's own checksums omit page headers and the footer. This one is the CRC-32 of the whole
# file, computed with a placeholder where it is then stored.
_CHECKSUM_KEY = b"countlimits.crc32"
_CHECKSUM_PLACEHOLDER = b"00000000"
_MIN_NUMBER_WIDTH = 5


class PartId(NamedTuple):
    """The position of a part in its dataset, counted from 1."""

    number: int
    part_count: int

    @property
    def file_name(self) -> str:
        """Its name. Names sort in the order of the rows."""
        width = max(_MIN_NUMBER_WIDTH, len(str(self.part_count)))
        return f"part-{self.number:0{width}}.parquet"

    @property
    def tag(self) -> bytes:
        """Its identity in the file's metadata: "3/20" for the third part of twenty."""
        return f"{self.number}/{self.part_count}".encode()


class PartStatus(NamedTuple):
    """What a file with a part's name contains."""

    spec: Spec | None = None
    """The spec in its header, if that is readable."""
    tag: bytes | None = None
    is_damaged: bool = False
    """Whether it is a truncated or corrupted Parquet file."""
    has_checksum: bool = False
    """False for the parts that version 0.1.0 wrote."""


def encode_part(
    part: PartId, row_groups: Iterable[pa.Buffer], metadata: Mapping[bytes, bytes]
) -> bytes:
    """Return the contents of a part, from its encoded row groups."""
    stream = io.BytesIO()
    metadata = {**metadata, PART_KEY: part.tag, _CHECKSUM_KEY: _CHECKSUM_PLACEHOLDER}
    parquet.join_row_groups(stream, row_groups, metadata)
    offset, checksum = _compute_checksum(stream.getvalue())
    stream.seek(offset)
    stream.write(checksum)
    return stream.getvalue()


def inspect_part(path: Path) -> PartStatus:
    """Read a file and verify its checksums."""
    with path.open("rb") as stream:
        prefix = stream.read(len(parquet.MAGIC))
    try:
        metadata = pq.read_metadata(path).metadata or {}
    except pa.ArrowException, OSError, UnicodeError:
        # After a power failure a file can be empty, or filled with zeros.
        return PartStatus(is_damaged=prefix == parquet.MAGIC or not any(prefix))
    if not metadata.keys() & {HEADER_KEY, PART_KEY}:
        return PartStatus()
    try:
        spec: Spec | None = parse_header(metadata[HEADER_KEY])[0]
    except KeyError, ValueError:
        spec = None
    if checksum := metadata.get(_CHECKSUM_KEY):
        is_intact = checksum == _compute_checksum(path.read_bytes())[1]
    else:
        # Version 0.1.0 wrote two keys. A third in the place of the checksum is that, corrupted.
        other_keys = metadata.keys() - {HEADER_KEY, PART_KEY}
        is_intact = len(_CHECKSUM_KEY) not in map(len, other_keys) and _verify_pages(path)
    return PartStatus(spec, metadata.get(PART_KEY), not is_intact, bool(checksum))


def _compute_checksum(contents: bytes) -> tuple[int, bytes]:
    """Return the offset and the correct value of the checksum."""
    # In the footer, a key is followed by its value's type and length, of one byte each.
    offset = contents.rindex(_CHECKSUM_KEY) + len(_CHECKSUM_KEY) + 2
    view = memoryview(contents)
    checksum = 0
    for piece in (
        view[:offset],
        _CHECKSUM_PLACEHOLDER,
        view[offset + len(_CHECKSUM_PLACEHOLDER) :],
    ):
        checksum = crc32(piece, checksum)
    return offset, b"%08x" % checksum


def _verify_pages(path: Path) -> bool:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as reader:
            return bool(len(reader.read(use_threads=False)) == reader.metadata.num_rows)
    except pa.ArrowException, OSError, UnicodeError:
        return False
