"""Lookups: from the keys of a query to the rows of a table.

`stored.StoredSource` is imported separately, since pyarrow is slow to import.
"""

from countlimits.tables.lookup.generated import GeneratedSource
from countlimits.tables.lookup.query import Query
from countlimits.tables.lookup.row_type import simplify_column_names
from countlimits.tables.lookup.source import MAX_IN_MEMORY_VALUES, check_fits_memory

__all__ = [
    "MAX_IN_MEMORY_VALUES",
    "GeneratedSource",
    "Query",
    "check_fits_memory",
    "simplify_column_names",
]
