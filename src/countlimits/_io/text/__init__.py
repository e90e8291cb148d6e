"""Read delimited text as people save it, and parse the numbers in it.

`records` splits lines into cells, `header` finds the header and the layout below it, `rows` tells
rows from comments and notes, and `delimited` runs them over a file, block by block. Every cell
stays text until `number_parsing` or `type_inference` converts it.
"""

from countlimits._io.text.numeric_csv import read_numeric_csv

__all__ = ["read_numeric_csv"]
