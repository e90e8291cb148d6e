"""Generate, store and look up tables of limits.

A table has axes and value columns. A `Spec` declares one, `generate` computes it in memory,
`sweep` streams it to disk, and `load` opens it again.
"""

from countlimits.tables.api import generate, load, sweep
from countlimits.tables.spec import Spec, names
from countlimits.tables.table import Table

__all__ = ["Spec", "Table", "generate", "load", "names", "sweep"]
