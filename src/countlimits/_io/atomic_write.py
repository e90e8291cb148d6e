"""Write a file so that it appears complete or not at all."""

import errno
import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

__all__ = [
    "TEMPORARY_SUFFIX",
    "PathLike",
    "expand_user",
    "is_device",
    "open_atomic",
    "resolve_symlinks",
    "write_text_atomic",
]

type PathLike = str | os.PathLike[str]

TEMPORARY_SUFFIX = ".draft"
_DESCRIPTOR_DIRECTORY = "/proc/self/fd"
_MIN_WRITEBACK_SIZE = 2**19  # A smaller write is cheaper to leave for the final fsync.


@contextmanager
def open_atomic(path: PathLike, *, durable: bool = False) -> Iterator[BinaryIO]:
    """Open a binary stream whose contents replace `path` when the block exits normally.

    An error, a kill, a full disk or a power failure leaves an existing file intact. A symbolic link
    is followed, and an existing file's permissions are kept. A device or a pipe is written to
    directly. With `durable`, even a new file is flushed to the disk before it gets its name.
    """
    path = expand_user(path)
    if is_device(path):
        with path.open("ab") as stream:
            yield stream
        return
    target = resolve_symlinks(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such directory", str(path.parent))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    temporary_path = target.with_name(f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}")
    try:
        with _open_temporary_file(temporary_path, durable or target.exists()) as stream:
            yield stream
        if durable or target.exists():
            # Otherwise a power failure could keep the rename and lose both files' contents.
            with temporary_path.open("ab") as stream:
                os.fsync(stream.fileno())
        if target.exists():
            temporary_path.chmod(stat.S_IMODE(target.stat().st_mode))
        temporary_path.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def expand_user(path: PathLike) -> Path:
    """Expand a leading ~, unless it names no user, as in "~draft.csv"."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def resolve_symlinks(path: Path) -> Path:
    """Resolve symbolic links in a path that need not exist. A loop raises OSError."""
    try:
        return Path(os.path.realpath(path, strict=True))
    except FileNotFoundError:
        return Path(os.path.realpath(path))


def is_device(path: Path) -> bool:
    """Return whether the path exists but can't be replaced, like a pipe or /dev/stdout."""
    return path.exists() and (not path.is_file() or path.parent.as_posix() in ("/dev", "/dev/fd"))


def write_text_atomic(path: PathLike, text: str) -> None:
    """Replace `path` with `text` in UTF-8, with the same line endings on every platform."""
    with open_atomic(path) as stream:
        stream.write(text.encode())


class _EarlyWritebackFile(io.FileIO):
    """A Linux file that sends large writes to the disk at once, so that fsync has little left."""

    def write(self, data: Any, /) -> int:
        size = super().write(data)
        if sys.platform == "linux" and size >= _MIN_WRITEBACK_SIZE:
            # For dirty pages this starts the writeback without waiting, and keeps them cached.
            os.posix_fadvise(self.fileno(), self.tell() - size, size, os.POSIX_FADV_DONTNEED)
        return size


@contextmanager
def _open_temporary_file(path: Path, write_back_early: bool) -> Iterator[BinaryIO]:
    """Create a file. On Linux it is named only when complete, so a kill leaves nothing behind."""
    descriptor = None
    if sys.platform == "linux" and Path(_DESCRIPTOR_DIRECTORY).is_dir():
        with suppress(OSError):  # Not every file system supports O_TMPFILE.
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    if descriptor is None:
        with path.open("xb") as stream:
            yield stream
        return
    try:
        # The duplicate lets a library close the stream that it was given.
        file_type = _EarlyWritebackFile if write_back_early else io.FileIO
        with io.BufferedWriter(file_type(os.dup(descriptor), "wb")) as stream:
            yield stream
        # Python follows the link, as open(2) prescribes, only when it is given a dir_fd.
        os.link(f"{_DESCRIPTOR_DIRECTORY}/{descriptor}", path, src_dir_fd=descriptor)
    finally:
        os.close(descriptor)
