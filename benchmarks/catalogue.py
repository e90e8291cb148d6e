"""`countlimits catalogue` against the pandas or Polars script that it replaces, file to file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import Comparison, run_python

# The same six results, vectorised, from scipy.special since it is quicker than scipy.stats.
PANDAS_SCRIPT = """
import sys
import numpy as np, pandas as pd
from scipy import special

source, output = sys.argv[1:]
table = pd.read_csv(source, dtype={"id": str})
n, b = table["counts"].to_numpy(), table["bkg"].to_numpy()
one, three = special.ndtr([-1, -3])
below = special.gammaincc(n + 1, b)
table["net"] = n - b
table["significance"] = -special.ndtri(special.gammainc(n, b))
table["detected"] = table["significance"] >= 3
table["lower"] = np.where(n > 0, np.maximum(special.gammaincinv(n, one) - b, 0), 0)
table["upper"] = special.gammainccinv(n + 1, one * below) - b
table["upper_limit"] = special.gammainccinv(n + 1, three * below) - b
if output.endswith(".csv"):
    table.to_csv(output, index=False)
else:
    table.to_parquet(output)
"""

POLARS_SCRIPT = """
import sys
import numpy as np, polars as pl
from scipy import special

source, output = sys.argv[1:]
table = pl.read_csv(source, schema_overrides={"id": pl.String})
n, b = table["counts"].to_numpy(), table["bkg"].to_numpy()
one, three = special.ndtr([-1, -3])
below = special.gammaincc(n + 1, b)
significance = -special.ndtri(special.gammainc(n, b))
table.with_columns(
    net=n - b,
    significance=significance,
    detected=significance >= 3,
    lower=np.where(n > 0, np.maximum(special.gammaincinv(n, one) - b, 0), 0),
    upper=special.gammainccinv(n + 1, one * below) - b,
    upper_limit=special.gammainccinv(n + 1, three * below) - b,
).write_csv(output)
"""


def write_catalogue(path: Path, size: int) -> None:
    """A survey in which most sources are faint, each with a background of its own."""
    rng = np.random.default_rng()
    background = rng.uniform(0.1, 20, size).round(3)
    columns = {
        "id": np.char.zfill(np.arange(size).astype(str), 7),
        "ra": rng.uniform(0, 360, size).round(5),
        "dec": rng.uniform(-90, 90, size).round(5),
        "counts": rng.poisson(background + rng.lognormal(1, 1.5, size)),
        "bkg": background,
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def generate_comparisons() -> Iterator[Comparison]:
    """Time whole processes, including start-up."""
    with TemporaryDirectory() as directory:
        for size, suffix, library, script, target in (
            (1_000_000, "csv", "pandas", PANDAS_SCRIPT, 2),
            (1_000_000, "csv", "Polars", POLARS_SCRIPT, 4),
            (1_000_000, "parquet", "pandas", PANDAS_SCRIPT, 2),
            (100, "csv", "pandas", PANDAS_SCRIPT, 2),
        ):
            source, output = Path(directory, f"{size}.csv"), Path(directory, f"out.{suffix}")
            if not source.exists():
                write_catalogue(source, size)
            options = ("--n-obs", "counts", "--background", "bkg", "-o", output)
            yield Comparison(
                f"catalogue of {size:,} rows, CSV to .{suffix}",
                partial(run_python, "-m", "countlimits", "catalogue", source, *options),
                f"{library} and SciPy",
                partial(run_python, "-c", script, source, output),
                target,
                output=output,
            )
