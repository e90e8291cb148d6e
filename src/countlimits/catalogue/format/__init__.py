"""The last stage of the pipeline: format an analysis as a table in memory or as a file."""

from countlimits.catalogue.format.astropy_formats import to_astropy_table
from countlimits.catalogue.format.columns import ColumnNames, find_column
from countlimits.catalogue.format.conversion import to_numpy_array, to_pandas_frame
from countlimits.catalogue.format.data import build_table, get_column, get_field
from countlimits.catalogue.format.descriptions import (
    StepName,
    describe_step,
    make_notes,
    make_summary,
)
from countlimits.catalogue.format.files import (
    STREAMED_FORMATS,
    Destination,
    encode_batch,
    infer_output_format,
    write_analysis,
    write_batches,
)
from countlimits.catalogue.format.printed import build_sheet

__all__ = [
    "STREAMED_FORMATS",
    "ColumnNames",
    "Destination",
    "StepName",
    "build_sheet",
    "build_table",
    "describe_step",
    "encode_batch",
    "find_column",
    "get_column",
    "get_field",
    "infer_output_format",
    "make_notes",
    "make_summary",
    "to_astropy_table",
    "to_numpy_array",
    "to_pandas_frame",
    "write_analysis",
    "write_batches",
]
