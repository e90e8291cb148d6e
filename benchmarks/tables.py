"""Lookups, sweeps, CSV and start-up, against pandas, Polars, pyarrow and SciPy."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars
from pyarrow import csv

from benchmarks.harness import Comparison, run_python
from countlimits import tables

_SWEEP = "--n-obs 0:499 --background 0:49.99:0.01 --sigma 1,2,3,4"
_PEER_SWEEP = """
import sys
import numpy as np, pyarrow as pa, pyarrow.parquet as pq
from scipy.special import gammaincc, gammainccinv, gammaincinv, ndtr

axes = np.arange(500), np.arange(5000) / 100, np.arange(1.0, 5)
n, b, sigma = (grid.ravel() for grid in np.meshgrid(*axes, indexing="ij"))
alpha = ndtr(-sigma)
lower = np.where(n > 0, np.maximum(gammaincinv(n, alpha) - b, 0), 0)
upper = gammainccinv(n + 1, alpha * gammaincc(n + 1, b)) - b
columns = {"n_obs": n, "background": b, "sigma": sigma, "lower": lower, "upper": upper}
pq.write_table(pa.table(columns), sys.argv[1])
"""


def generate_comparisons() -> Iterator[Comparison]:
    with TemporaryDirectory() as directory:
        yield from compare_lookups(Path(directory))
        yield from compare_writers(Path(directory))
        yield from compare_commands(Path(directory))


def compare_lookups(directory: Path) -> Iterator[Comparison]:
    axes = {"n_obs": "0:199", "background": "0:19.99:0.01", "sigma": "1:5"}
    table = tables.load(tables.sweep(directory / "lookup.parquet", progress=False, **axes))
    frame = table.to_pandas().set_index(list(axes)).sort_index()
    rng = np.random.default_rng()
    n, b, sigma = (rng.choice(points, 300_000) for points in table.axes.values())
    points = list(zip(n[:1000].tolist(), b[:1000].tolist(), sigma[:1000].tolist(), strict=True))
    upper = frame["upper"]
    yield Comparison(
        "one scalar lookup in 2e6 rows",
        lambda: [table.lookup(n_obs=n, background=b, sigma=s).upper for n, b, s in points],
        "pandas .loc",
        lambda: [upper.loc[point] for point in points],
        target=10,
        size=len(points),
    )
    yield Comparison(
        "array lookup in 2e6 rows",
        lambda: table.lookup(n_obs=n, background=b, sigma=sigma),
        "pandas reindex",
        lambda: frame.reindex(frame.index.from_arrays([n, b, sigma])),
        target=6,
        size=len(n),
    )


def compare_writers(directory: Path) -> Iterator[Comparison]:
    table = tables.generate(n_obs="0:199", background="0:19.99:0.01", sigma="1:3")
    arrow, path = table.to_arrow(), directory / "table.csv"
    frame = table.to_pandas().iloc[:100_000]
    yield Comparison(
        "a table to CSV",
        partial(table.write, path),
        "pandas to_csv",
        partial(frame.to_csv, path, index=False),
        target=2,
        size=len(table),
        peer_size=len(frame),
        output=path,
    )
    yield Comparison(
        "a table to CSV",
        partial(table.write, path),
        "pyarrow write_csv",
        partial(csv.write_csv, arrow, path),
        target=2,
        size=len(table),
        output=path,
    )
    for suffix in ("csv", "parquet"):
        path, name = directory / f"table.{suffix}", f"a table to .{suffix}, all cores"
        write_table = partial(table.write, path)
        write_with_polars = partial(getattr(polars.DataFrame(arrow), f"write_{suffix}"), path)
        if suffix == "parquet":
            write_table()
            size = path.stat().st_size
            write_with_polars()
            name += f"; the file has {size / path.stat().st_size:.0%} of the size"
        yield Comparison(
            name,
            write_table,
            "Polars",
            write_with_polars,
            1.5,
            len(table),
            all_cores=True,
            output=path,
        )


def compare_commands(directory: Path) -> Iterator[Comparison]:
    path = directory / "grid.parquet"
    yield Comparison(
        "countlimits limit, whole process",
        lambda: run_python("-m", "countlimits", "limit", "8", "-b", "9.8", "--level", "99%"),
        "import scipy.special",
        lambda: run_python("-c", "import scipy.special"),
        target=1,
    )
    yield Comparison(
        "countlimits sweep, 1e7 rows to Parquet, whole process",
        partial(run_python, "-m", "countlimits", "sweep", *_SWEEP.split(), "-o", path),
        "a SciPy and pyarrow script",
        partial(run_python, "-c", _PEER_SWEEP, path),
        target=10,
        all_cores=True,
        output=path,
    )
