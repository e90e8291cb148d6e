import errno
import os
import signal
import subprocess
import sys

import pytest

from countlimits._core import optional_dependencies
from countlimits._io import atomic_write

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")


@pytest.fixture(params=["O_TMPFILE", "named temporary file"])
def target(request, tmp_path, monkeypatch):
    if request.param == "named temporary file":
        monkeypatch.setattr(atomic_write, "_DESCRIPTOR_DIRECTORY", str(tmp_path / "absent"))
    path = tmp_path / "out.txt"
    path.write_text("earlier")
    return path


def test_file_is_replaced_when_the_block_exits(target):
    with atomic_write.open_atomic(target) as stream:
        stream.write(b"later")
        stream.close()
        assert target.read_text() == "earlier"
    assert target.read_text() == "later"
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_exception_keeps_the_existing_file(target, error):
    def raise_error():
        with atomic_write.open_atomic(target) as stream:
            stream.write(b"later")
            raise error

    with pytest.raises(error):
        raise_error()
    assert target.read_text() == "earlier"
    assert list(target.parent.iterdir()) == [target]


def test_fsync_failure_keeps_the_existing_file(target, monkeypatch):
    def raise_error(descriptor):
        assert os.fstat(descriptor).st_size == len("later")
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", raise_error)
    with pytest.raises(OSError, match=r"out\.txt"):
        atomic_write.write_text_atomic(target, "later")
    assert target.read_text() == "earlier"
    assert list(target.parent.iterdir()) == [target]


@requires_posix
def test_symlink_and_permissions_are_preserved(target):
    target.chmod(0o640)
    link = target.with_name("link.txt")
    link.symlink_to(target)
    atomic_write.write_text_atomic(link, "σ\n")
    assert link.is_symlink()
    assert target.read_bytes() == "σ\n".encode()
    assert target.stat().st_mode & 0o777 == 0o640


@requires_posix
def test_symlink_loop_raises_os_error(tmp_path):
    link = tmp_path / "loop"
    link.symlink_to(link)
    with pytest.raises(OSError, match="symbolic links"):
        atomic_write.write_text_atomic(link, "")


@requires_posix
def test_pipe_is_written_in_place(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    atomic_write.write_text_atomic(pipe, "through")
    assert os.read(reader, 100) == b"through"
    os.close(reader)
    assert pipe.is_fifo()


@requires_posix
def test_sigkill_keeps_the_existing_file(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("earlier")
    script = (
        "import os, sys; from countlimits._io import atomic_write\n"
        "with atomic_write.open_atomic(sys.argv[1]) as stream:\n"
        "    stream.write(bytes(10**6)); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_text() == "earlier"


def test_error_names_the_missing_directory(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"No such directory.*absent"):
        atomic_write.write_text_atomic(tmp_path / "absent" / "out.txt", "")


def test_error_names_the_missing_extra():
    assert optional_dependencies.import_optional("os", "plot") is os
    with pytest.raises(ImportError, match=r'no_such_module: pip install "countlimits\[plot\]"'):
        optional_dependencies.import_optional("no_such_module.inner", "plot")


def test_large_writes_replace_a_file_exactly(target):
    blocks = [os.urandom(size) for size in (10, 2**20, 3, 2**19 + 1)]
    with atomic_write.open_atomic(target) as stream:
        stream.writelines(blocks)
    assert target.read_bytes() == b"".join(blocks)
