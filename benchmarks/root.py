"""ROOT as a peer. It runs as a child process, so that it can come from any installation."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import pin_to_one_core


@contextmanager
def _start_loop(setup, statement, columns, repeat_count=1):
    """Yield a job that runs a C++ statement for each row `c`, or None if there is no `root`."""
    if not shutil.which("root"):
        yield None
        return
    rows = ",\n".join(f"{{{', '.join(map(str, row))}}}" for row in zip(*columns, strict=True))
    source = (
        f"double cases[][{len(columns)}] = {{{rows}}};\n"
        f"void loop() {{ {setup}; while (getchar() == 10) {{ "
        f"for (int i = 0; i < {repeat_count}; i++) for (auto &c : cases) {{ {statement}; }} "
        'puts("done"); fflush(stdout); } }'
    )

    def run_loop():
        process.stdin.write(b"\n")
        process.stdin.flush()
        if b"done\n" not in iter(process.stdout.readline, b""):
            raise RuntimeError("ROOT exited before it finished the loop.")

    with TemporaryDirectory() as directory:
        macro = Path(directory, "loop.C")
        macro.write_text(source, encoding="utf-8")
        command = ["root", "-l", "-b", "-q", macro]
        with pin_to_one_core():
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with process:
            yield run_loop


def start_feldman_cousins(counts, backgrounds, level):
    """Return a context manager for a job that computes these intervals with TFeldmanCousins."""
    setup = f'TFeldmanCousins fc({level}, "q")'
    return _start_loop(setup, "fc.CalculateUpperLimit(c[0], c[1])", (counts, backgrounds))


def start_rolke(columns, level, repeat_count):
    """Return a context manager for a job that computes bounded limits with TRolke.

    The columns are n, b, its error, the efficiency and its error. Both errors are Gaussian.
    """
    setup = f"TRolke rolke({level}); rolke.SetBounding(true)"
    statement = "rolke.SetGaussBkgGaussEff(c[0], c[1], c[3], c[4], c[2]); rolke.GetUpperLimit()"
    return _start_loop(setup, statement, columns, repeat_count)
