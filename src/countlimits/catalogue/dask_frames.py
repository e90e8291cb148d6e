"""The lazy analysis of a Dask data frame, one partition at a time."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from countlimits.catalogue.format import build_table, to_pandas_frame
from countlimits.catalogue.options import Options
from countlimits.catalogue.pipeline import Pipeline

__all__ = ["analyse_dask_frame", "is_dask_frame"]


def is_dask_frame(data: object) -> bool:
    """Return whether `data` is a Dask data frame, without importing Dask."""
    return hasattr(type(data), "__dask_graph__") and hasattr(type(data), "map_partitions")


def analyse_dask_frame(frame: Any, options: Options) -> Any:
    """Return a Dask data frame with the results. Only the column names are checked at once."""
    if options.group_columns:
        frame = frame.reset_index(drop=frame.index.name is None)
    metadata = _analyse_partition(options, frame._meta)
    if options.group_columns:
        # Each group must lie within one partition.
        frame = frame.shuffle(list(metadata.columns[: len(options.group_columns)]))
    return frame.map_partitions(partial(_analyse_partition, options), meta=metadata)


def _analyse_partition(
    options: Options, partition: Any, partition_info: Mapping[str, Any] | None = None
) -> Any:
    """Every partition gets the same types, whether or not it has missing values."""
    try:
        analysis = Pipeline(options).run(partition)
    except ValueError as error:
        if partition_info is None:
            raise
        raise ValueError(f"In partition {partition_info['number']}: {error}") from None
    names = [options.prefix + name for name in analysis.results]
    results = to_pandas_frame(build_table(analysis, names))
    if "detected" in analysis.results:
        results = results.astype({f"{options.prefix}detected": "boolean"})
    if options.group_columns:
        key_count = len(options.group_columns)
        sums = to_pandas_frame(analysis.source.table)
        types = {name: partition[name].dtype for name in sums.columns[:key_count]}
        partition = sums.astype(types | dict.fromkeys(sums.columns[key_count + 1 :], float))
    return partition.assign(**{name: results[name].array for name in names})
