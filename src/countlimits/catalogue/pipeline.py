"""The order of the stages: read, resolve, and compute."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from countlimits._core import executor
from countlimits.catalogue.compute import Analysis, compute_results, estimate_result_count
from countlimits.catalogue.options import Options
from countlimits.catalogue.procedure import select_procedure
from countlimits.catalogue.read import Source, read_batches, read_source
from countlimits.catalogue.resolve import (
    list_required_columns,
    resolve_inputs,
    sum_groups,
    validate_inputs,
)

__all__ = ["Pipeline"]


class Pipeline:
    """The stages for one set of options. Creating it validates the methods and confidences."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.procedure = select_procedure(options)

    def run(self, data: Any) -> Analysis:
        """Analyse all rows in memory."""
        if self.options.group_columns:
            return self.analyse_groups(self.read_batches(data))
        required_columns = list_required_columns(self.options)
        return self.analyse_batch(read_source(data, required_columns, self.options.read_options))

    def read_batches(self, data: Any) -> Iterator[Source]:
        """Read the rows in batches of bounded size, where the input's format allows that."""
        return read_batches(
            data,
            list_required_columns(self.options),
            self.options.read_options,
            result_column_count=estimate_result_count(self.options),
        )

    def analyse_batch(self, source: Source) -> Analysis:
        """Analyse each row of a batch. Any thread may call this."""
        resolved = resolve_inputs(source, self.options, self.procedure)
        return compute_results(resolved, self.options, self.procedure)

    def analyse_groups(self, sources: Iterable[Source]) -> Analysis:
        """Sum the rows of all batches by group, and analyse each group."""
        resolve = partial(resolve_inputs, options=self.options, procedure=self.procedure)
        grouped = sum_groups(executor.map_ordered(resolve, sources), self.options)
        try:
            validate_inputs(grouped, self.procedure)
        except ValueError as error:
            raise ValueError(f"The sum of a group is out of range. {error}") from None
        return compute_results(grouped, self.options, self.procedure)
