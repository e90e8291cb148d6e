"""Tables on disk: Parquet files, dataset directories and CSV files. This imports pyarrow."""

from countlimits.tables.storage.disk_space import check_disk_space
from countlimits.tables.storage.header import HEADER_KEY, build_metadata
from countlimits.tables.storage.readers import Reader, open_reader
from countlimits.tables.storage.sweep import sweep_to_dataset, sweep_to_file
from countlimits.tables.storage.writers import get_encoder, write_encoded

__all__ = [
    "HEADER_KEY",
    "Reader",
    "build_metadata",
    "check_disk_space",
    "get_encoder",
    "open_reader",
    "sweep_to_dataset",
    "sweep_to_file",
    "write_encoded",
]
