"""The first stage of the pipeline: read any file or in-memory table as a `Source`.

`identification` names a file's format, and `dispatch` calls the module that reads it. Delimited
text and number parsing are in `countlimits._io.text`, which stored tables share.
"""

from countlimits._io.column_names import (
    find_matching_columns,
    get_bracketed_suffix,
    make_names_unique,
    normalize_name,
)
from countlimits._io.read_options import ReadOptions
from countlimits._io.source import Source, get_field_metadata, with_field_metadata
from countlimits._io.text.cells import is_text_column, match_cells, replace_missing_with_null
from countlimits._io.text.number_parsing import parse_numbers
from countlimits._io.text.type_inference import convert_text_to_numbers, infer_column_type
from countlimits.catalogue.read.dispatch import INPUT_FORMATS, read_batches, read_source

__all__ = [
    "INPUT_FORMATS",
    "ReadOptions",
    "Source",
    "convert_text_to_numbers",
    "find_matching_columns",
    "get_bracketed_suffix",
    "get_field_metadata",
    "infer_column_type",
    "is_text_column",
    "make_names_unique",
    "match_cells",
    "normalize_name",
    "parse_numbers",
    "read_batches",
    "read_source",
    "replace_missing_with_null",
    "with_field_metadata",
]
