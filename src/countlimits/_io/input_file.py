"""Read a file's bytes or text, through any compression, as many times as needed."""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from os import PathLike
from pathlib import PurePosixPath
from typing import IO

import pyarrow as pa

from countlimits._io.atomic_write import expand_user

__all__ = ["InputFile", "copy_to_arrow_buffer"]

BLOCK_SIZE = 1 << 22
"""The number of characters that are read at a time, which bounds the memory of a batch of text."""

MAX_LINE_LENGTH = 1 << 24
MAX_WHOLE_TEXT_SIZE = 2_000_000_000
"""The size limit, after decompression, of the text formats that cannot be read in blocks."""

_COMPRESSION_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9]1AY&SY",
    "lzma": rb"\xfd7zXZ\x00",
    "compression.zstd": rb"\x28\xb5\x2f\xfd",
}
"""The signature of each compression, by the standard module that reads it."""

_ZIP_SIGNATURE = b"PK\x03\x04"
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


class InputFile:
    """A file that may be compressed, alone in a zip archive, or a pipe."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = expand_user(path)
        # A pipe can be read only once, so its content is kept.
        self._content = None if self.path.is_file() else self.path.read_bytes()
        self._size = self.path.stat().st_size if self._content is None else len(self._content)

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Open the file, and yield its raw stream and its decompressed stream."""
        with self.path.open("rb") if self._content is None else io.BytesIO(self._content) as raw:
            try:
                with ExitStack() as stack:
                    yield raw, _decompress(raw, stack)
            except ValueError:
                raise
            except Exception as error:  # The decompressors' errors have no common base class.
                raise ValueError(f"{self.path} cannot be read: {error}") from error

    def read_bytes(self, max_size: int = -1) -> bytes:
        """Return the decompressed content, or its first `max_size` bytes."""
        with self.open() as (_, stream):
            return stream.read(max_size)

    def open_for_arrow(self) -> pa.NativeFile:
        """Return the decompressed content as a seekable file that needs no Python objects."""
        with self.open() as (raw, stream):
            if stream is raw and self._content is None:
                return pa.OSFile(str(self.path))
            return pa.BufferReader(copy_to_arrow_buffer(stream.read()))

    def read_text(self, encoding: str | None) -> str:
        """Return the whole text, with every line ending in a line feed."""
        blocks, size = [], 0
        for block, _ in self.iter_text_blocks(encoding, MAX_WHOLE_TEXT_SIZE):
            blocks.append(block)
            size += len(block)
            if max(size, self._size) > MAX_WHOLE_TEXT_SIZE:
                raise ValueError(
                    f"{self.path} holds over {MAX_WHOLE_TEXT_SIZE / 1e9:g} GB of text, which is "
                    "the limit for its format. Save it as CSV or Parquet."
                )
        return "".join(blocks)

    def iter_text_blocks(
        self, encoding: str | None, max_line_length: int = MAX_LINE_LENGTH
    ) -> Iterator[tuple[str, float]]:
        """Yield blocks of whole lines, each with the fraction of the file that has been read."""
        with self.open() as (raw, stream), io.TextIOWrapper(stream, encoding or "utf-8") as text:
            try:
                block = text.read(BLOCK_SIZE).removeprefix("\ufeff")
                while block:
                    line_end = text.readline(max_line_length)
                    if len(line_end) == max_line_length:
                        raise ValueError(
                            f"{self.path} has a line of over {max_line_length} characters."
                        )
                    block += line_end
                    progress = raw.tell() / max(self._size, raw.tell())
                    yield (block if block.endswith("\n") else block + "\n"), progress
                    block = text.read(BLOCK_SIZE)
            except UnicodeDecodeError as error:
                offset = stream.tell() - len(error.object) + error.start
                raise ValueError(
                    f"{self.path} is not {encoding or 'UTF-8'} text: line "
                    f"{_find_line_number(stream, offset)} has the byte "
                    f"{error.object[error.start]:#04x}. Save it as UTF-8 CSV, or name its "
                    "encoding: encoding='cp1252' is Excel's in western Europe and the Americas, "
                    "and encoding='utf-16' is its Unicode Text."
                ) from None


def _find_line_number(stream: IO[bytes], offset: int) -> int:
    sizes = (min(BLOCK_SIZE, offset - start) for start in range(stream.seek(0), offset, BLOCK_SIZE))
    return 1 + sum(stream.read(size).count(b"\n") for size in sizes)


def _decompress(raw: IO[bytes], stack: ExitStack) -> IO[bytes]:
    """Return the decompressed stream, and register with `stack` whatever must be closed."""
    signature = raw.read(16)
    raw.seek(0)
    for module, pattern in _COMPRESSION_SIGNATURES.items():
        if re.match(pattern, signature):
            stream: IO[bytes] = stack.enter_context(import_module(module).open(raw))
            return stream
    if not signature.startswith(_ZIP_SIGNATURE):
        return raw
    import zipfile

    archive = stack.enter_context(zipfile.ZipFile(raw))
    if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
        raw.seek(0)
        return raw
    # macOS adds a hidden file for each member.
    names = [
        member.filename
        for member in archive.infolist()
        if not (member.is_dir() or PurePosixPath(member.filename).name.startswith("."))
    ]
    if len(names) != 1:
        raise zipfile.BadZipFile(
            f"it is a zip archive of {len(names)} files ({', '.join(names[:10])}). "
            "Extract the one that holds the table."
        )
    return stack.enter_context(archive.open(names[0]))


def copy_to_arrow_buffer(data: bytes) -> pa.Buffer:
    """Return a copy of `data` in memory that Arrow owns.

    Arrow's readers can release their input on a worker thread after they have returned. Releasing
    Python's memory needs the GIL, and a thread that requests it during interpreter shutdown blocks
    forever, as does the exit handler that joins that thread. So never give them a `pa.py_buffer`
    or a Python file object.
    """
    buffer = pa.allocate_buffer(len(data))
    memoryview(buffer).cast("B")[:] = data
    return buffer
