"""The results for a batch of rows, with everything that is needed to describe them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from countlimits._core.types import FloatArray
from countlimits.catalogue.compute import statistics
from countlimits.catalogue.compute.quantities import (
    BAND_ROLES,
    BASIC_ROLES,
    Quantity,
    derive_quantities,
)
from countlimits.catalogue.options import Options
from countlimits.catalogue.procedure import Procedure
from countlimits.catalogue.read import Source, normalize_name
from countlimits.catalogue.resolve import Input, Resolved

__all__ = ["Analysis", "Tally", "compute_results", "estimate_result_count"]


class Tally(NamedTuple):
    """What the summary and the notes say about the data. Those of several batches can be merged."""

    row_count: int
    missing_count: int
    detected_count: int
    max_background: float
    """The largest known background, or NaN if there is none."""
    notes: tuple[str, ...]

    def merge(self, other: Tally) -> Tally:
        """Return the tally of both batches."""
        return Tally(
            self.row_count + other.row_count,
            self.missing_count + other.missing_count,
            self.detected_count + other.detected_count,
            float(np.fmax(self.max_background, other.max_background)),
            tuple(dict.fromkeys(self.notes + other.notes)),
        )


@dataclass(frozen=True, eq=False)
class Analysis:
    """The output of the computing stage."""

    options: Options
    procedure: Procedure
    source: Source
    inputs: Mapping[str, Input]
    quantities: Sequence[Quantity]
    results: Mapping[str, FloatArray]
    """The result columns in order, by their names without the prefix. NaN is missing."""
    tally: Tally

    @property
    def is_background_free(self) -> bool:
        """Whether the background is exactly 0 in every row."""
        return self.tally.max_background == 0 and "background_error" not in self.inputs

    @property
    def has_detections(self) -> bool:
        """Whether the rows divide into detections of a source and upper limits."""
        is_ratio = "expected_counts" in self.inputs
        return not (self.procedure.detect is None or self.is_background_free or is_ratio)

    @property
    def used_columns(self) -> frozenset[int]:
        """The indices of the input columns that went into the results."""
        indices = (item.column_index for item in self.inputs.values())
        return frozenset(index for index in indices if index is not None)

    @property
    def shows_interval(self) -> NDArray[np.bool_]:
        """For each row, whether it is reported with its error bar and not its upper limit."""
        if self.has_detections:
            return np.asarray(self.results["detected"] == 1)
        counts = self.inputs["n_obs"].values
        return ~np.isnan(counts) if self.options.limit is None else counts > 0

    def head(self, row_count: int) -> Analysis:
        """Return the first rows, with the tally of all rows."""
        return replace(
            self,
            source=replace(self.source, table=self.source.table[:row_count]),
            inputs={
                name: item._replace(values=item.values[:row_count]) if item.values.ndim else item
                for name, item in self.inputs.items()
            },
            results={name: values[:row_count] for name, values in self.results.items()},
        )


def compute_results(resolved: Resolved, options: Options, procedure: Procedure) -> Analysis:
    """Compute every result column."""
    values = resolved.values
    factors = derive_quantities(resolved.inputs, options)
    base, *scaled = quantities = list(factors)
    bounds = statistics.compute_bounds(values, procedure, options.limit_bands)

    results = {base.name: bounds["value"]}
    if procedure.detect:
        results |= statistics.compute_detection(values, procedure.detect)
    results |= {base.get_column(role): bound for role, bound in bounds.items()}
    if procedure.detect and options.limit_bands:
        results |= statistics.compute_probabilities(values, procedure.detect)
    for quantity in scaled:
        for role, bound in bounds.items():
            results[quantity.get_column(role)] = bound * factors[quantity]
    _check_names_are_unused(resolved.source, list(results), options.prefix)

    tally = Tally(
        len(values["n_obs"]),
        int(np.isnan(results.get("detected", bounds["upper"])).sum()),
        int(np.count_nonzero(results.get("detected", np.zeros(0)) == 1)),
        float(np.fmax.reduce(values.get("background", np.nan), axis=None, initial=np.nan)),
        resolved.notes,
    )
    return Analysis(
        options, procedure, resolved.source, resolved.inputs, quantities, results, tally
    )


def estimate_result_count(options: Options) -> int:
    """Estimate the number of result columns, before any row has been read."""
    inputs = options.numeric_inputs.keys()
    scalings = (
        {"exposure", "psf_fraction", "off_psf_fraction", "correction"},
        {"flux_factor"},
        {"expected_counts"},
    )
    quantity_count = 1 + sum(bool(inputs & names) for names in scalings)
    role_count = len(BASIC_ROLES) + (len(BAND_ROLES) if options.limit_bands else 0)
    return quantity_count * role_count + len(("significance", "detected"))


def _check_names_are_unused(source: Source, result_names: Sequence[str], prefix: str) -> None:
    reserved = {normalize_name(prefix + name) for name in result_names}
    if conflicts := [
        name for name in source.table.column_names if normalize_name(name) in reserved
    ]:
        raise ValueError(
            f"A result would have the same name as {', '.join(map(repr, conflicts))} in "
            f"{source.display_name}. To keep both, give the results a prefix: "
            f"prefix='new_{prefix}'."
        )
