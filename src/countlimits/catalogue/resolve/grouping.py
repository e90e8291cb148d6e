"""Stack the rows of each group into one.

Every statistic of a group is a function of sums over its rows, so batches are reduced one at a
time, in memory that grows only with the number of groups.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from countlimits._core.types import FloatArray
from countlimits._io import arrow
from countlimits.catalogue.options import Options
from countlimits.catalogue.read import (
    Source,
    infer_column_type,
    is_text_column,
    make_names_unique,
    with_field_metadata,
)
from countlimits.catalogue.resolve.model import Input, Resolved

__all__ = ["sum_groups"]

_ADDITIVE = ("n_obs", "background", "n_off", "trials", "expected_counts", "exposure")
_AVERAGED = ("correction", "efficiency", "psf_fraction", "off_psf_fraction", "flux_factor")

_RATIO_TOLERANCE = 1e-9
"""Two effective ratios closer than this differ only by the rounding of their sums."""

_DISPLAY_DIGITS = 14
"""A sum is stored to this many digits, so that 0.1 + 0.2 reads as 0.3."""

_MAX_EXACT_POWER_OF_TEN = 22


class _Sums(NamedTuple):
    keys: pa.Table
    terms: Mapping[str, FloatArray]
    """For each additive term, its value in each row of `keys`."""


def sum_groups(batches: Iterable[Resolved], options: Options) -> Resolved:
    """Return one row for each value of `options.group_by`, in order of first appearance."""
    partial_sums: list[_Sums] = []
    notes: dict[str, None] = {}
    for batch in batches:
        terms, is_complete = _compute_terms(batch)
        partial_sums.append(_reduce([_Sums(_select_keys(batch, options), terms)]))
        notes |= dict.fromkeys(batch.notes)
        if not is_complete:
            notes["A row with a missing value is left out of its group."] = None
        # Merging only when the row count has doubled keeps the total time linear.
        if sum(len(sums.keys) for sums in partial_sums) >= 2 * len(partial_sums[0].keys):
            partial_sums = [_reduce(partial_sums)]
    sums = _reduce(partial_sums)

    with np.errstate(divide="ignore", invalid="ignore"):
        values = _combine_terms(sums.terms, batch.inputs)
        source, inputs = _build_source(batch, sums, values, options.prefix)
        notes |= dict.fromkeys(_describe_grouping(sums.keys.column_names, inputs))
        if _match_background_variance(inputs, sums.terms):
            note = (
                "Where a group's on/off ratios differ, its background has the mean and variance "
                "of the sum of the rows' estimates."
            )
            notes[note] = None
    return Resolved(source, inputs, tuple(notes))


def _select_keys(batch: Resolved, options: Options) -> pa.Table:
    source = batch.source
    fields, columns = [], []
    for index in dict.fromkeys(map(source.find_column, options.group_columns)):
        field, column = source.table.field(index), infer_column_type(source, index, measured=False)
        if any(item.column_index == index for item in batch.inputs.values()):
            raise ValueError(f"group_by={field.name!r} names a column that is also analysed.")
        if pa.types.is_nested(column.type):
            raise ValueError(f"group_by={field.name!r} must have one value a row, not a list.")
        is_missing = arrow.to_float_array(column.is_null(nan_is_null=True)) == 1
        if is_text_column(column):
            is_missing |= arrow.to_float_array(pc.binary_length(column)) == 0
        if is_missing.any():
            reason = "is missing, so the row belongs to no group."
            raise source.make_cell_error(index, np.flatnonzero(is_missing), reason)
        fields.append(field.with_type(column.type))
        columns.append(column)
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _compute_terms(batch: Resolved) -> tuple[dict[str, FloatArray], bool]:
    """Return each row's additive terms, and whether no row has a missing value.

    Each weight is the previous one times the next factor between source strength and counts. The
    factors that `_combine_terms` derives from them therefore multiply to the exact total.
    """
    values = batch.values
    terms = {name: values[name] for name in _ADDITIVE if name in values}
    terms["row_count"] = np.array(1.0)
    if "background_error" in values:
        terms["background_variance"] = values["background_error"] ** 2
    if "ratio" in values:
        ratio, n_off = values["ratio"], values["n_off"]
        terms |= {
            "ratio": ratio,
            "ratio_squared": ratio**2,
            "scaled_off": ratio * n_off,
            "scaled_off_variance": ratio**2 * n_off,
        }
    weight = terms["exposure_weight"] = values.get("exposure", terms["row_count"])
    weight = terms["correction_weight"] = weight / values.get("correction", 1.0)
    if "efficiency_error" in values:
        terms["efficiency_error"] = weight * values["efficiency_error"]
    weight = terms["efficiency_weight"] = weight * values.get("efficiency", 1.0)
    terms["on_weight"] = weight * values.get("psf_fraction", 1.0)
    terms["off_weight"] = weight * values.get("ratio", 0.0) * values.get("off_psf_fraction", 0.0)
    if "flux_factor" in values:
        terms["flux_weight"] = (terms["on_weight"] - terms["off_weight"]) / values["flux_factor"]

    is_missing = np.zeros(len(values["n_obs"]), bool)
    for array in values.values():
        is_missing |= np.isnan(array)
    terms = {name: np.where(is_missing, 0.0, term) for name, term in terms.items()}
    return terms, not is_missing.any()


def _reduce(parts: Sequence[_Sums]) -> _Sums:
    """Add up the terms of the rows that have equal keys."""
    keys = pa.concat_tables([part.keys for part in parts])
    codes = np.zeros(len(keys), np.int64)
    for column in keys.columns:
        column_codes, value_count = _encode(arrow.combine_chunks(column))
        codes, group_count = _encode(arrow.to_arrow_array(codes * value_count + column_codes))
    first_rows = np.full(group_count, len(keys))
    np.minimum.at(first_rows, codes, np.arange(len(keys)))
    terms = {
        name: np.bincount(codes, np.concatenate([part.terms[name] for part in parts]), group_count)
        for name in parts[0].terms
    }
    return _Sums(keys.take(arrow.to_arrow_array(first_rows)), terms)


def _encode(array: pa.Array) -> tuple[NDArray[np.int64], int]:
    """Number the distinct values in order of first appearance, and count them."""
    encoded = array.dictionary_encode()
    codes = arrow.to_float_array(pa.chunked_array([encoded.indices])).astype(np.int64)
    return codes, len(encoded.dictionary)


def _combine_terms(
    terms: Mapping[str, FloatArray], inputs: Mapping[str, Input]
) -> dict[str, FloatArray]:
    """Return the effective value of each input for each group, or NaN if it has no complete row."""
    row_count = terms["row_count"]
    values = {name: terms[name] for name in _ADDITIVE if name in terms}
    values["correction"] = terms["exposure_weight"] / terms["correction_weight"]
    values["efficiency"] = terms["efficiency_weight"] / terms["correction_weight"]
    values["psf_fraction"] = terms["on_weight"] / terms["efficiency_weight"]
    if "background_variance" in terms:
        values["background_error"] = np.sqrt(terms["background_variance"])
    if "efficiency_error" in terms:
        values["efficiency_error"] = terms["efficiency_error"] / terms["correction_weight"]
    if "ratio" in terms:
        values["ratio"] = np.where(
            terms["n_off"] > 0, terms["scaled_off"] / terms["n_off"], terms["ratio"] / row_count
        )
        off_weight = terms["off_weight"] / terms["efficiency_weight"]
        values["off_psf_fraction"] = off_weight / values["ratio"]
    if "flux_weight" in terms:
        # Without an exposure, the summed counts are those of row_count equal observations.
        divisor = terms["flux_weight"] * (1 if "exposure" in terms else row_count)
        values["flux_factor"] = (terms["on_weight"] - terms["off_weight"]) / divisor
    return {
        name: _round_sum(np.where(row_count > 0, values[name], np.nan))
        for name in inputs
        if name in values
    }


def _round_sum(values: FloatArray) -> FloatArray:
    exponents = _DISPLAY_DIGITS - 1 - np.floor(np.log10(values))
    is_exact = (exponents >= 0) & (exponents <= _MAX_EXACT_POWER_OF_TEN)
    scales = 10.0 ** np.where(is_exact, exponents, 0)
    return np.where(is_exact, np.round(values * scales) / scales, values)


def _build_source(
    batch: Resolved, sums: _Sums, values: Mapping[str, FloatArray], prefix: str
) -> tuple[Source, dict[str, Input]]:
    """Return a table of the keys, the row counts and the analysed columns, and its inputs."""
    row_counts = arrow.to_arrow_array(sums.terms["row_count"].astype(np.int64))
    name = make_names_unique([*sums.keys.column_names, f"{prefix}row_count"])[-1]
    field = with_field_metadata(pa.field(name, row_counts.type), "", "Rows in the group")
    table = sums.keys.append_column(field, row_counts)

    shown = {
        item.column_index: option
        for option, item in batch.inputs.items()
        if option in values and item.column_index is not None and not item.is_derived
    }
    new_indices: dict[int | None, int] = {}
    for index, option in sorted(shown.items()):
        is_missing = np.isnan(values[option])
        cells = np.where(is_missing, 0, values[option])
        if option in ("n_obs", "n_off", "trials") and not (cells % 1).any():
            cells = cells.astype(np.int64)
        column = arrow.to_arrow_array(cells, is_missing)
        new_indices[index] = table.num_columns
        table = table.append_column(batch.source.table.field(index).with_type(column.type), column)
    inputs = {
        option: item._replace(
            values=values[option], column_index=new_indices.get(item.column_index)
        )
        for option, item in batch.inputs.items()
        if option in values
    }
    return Source(table, batch.source.path, keywords=batch.source.keywords), inputs


def _match_background_variance(inputs: dict[str, Input], terms: Mapping[str, FloatArray]) -> bool:
    """Replace `n_off` and `ratio` by an equivalent single measurement. Return whether any changed.

    The background estimate Σ αᵢnᵢ has the variance Σ αᵢ²nᵢ, which the summed off counts understate
    if the ratios αᵢ differ. The equivalent ratio is the variance over the mean. The one count that
    a flat prior adds is spread over the rows, so a row without off counts still contributes.
    """
    if "ratio" not in inputs:
        return False
    variance = terms["scaled_off_variance"] + terms["ratio_squared"] / terms["row_count"]
    ratio = variance / (terms["scaled_off"] + terms["ratio"] / terms["row_count"])
    change = ratio / inputs["ratio"].values
    change = np.where(abs(change - 1) > _RATIO_TOLERANCE, change, 1.0)
    for option, exponent in (("ratio", 1), ("n_off", -1), ("off_psf_fraction", -1)):
        if item := inputs.get(option):
            inputs[option] = item._replace(values=item.values * change**exponent)
    return bool((change != 1).any())


def _describe_grouping(key_names: Sequence[str], inputs: Mapping[str, Input]) -> list[str]:
    notes = [f"Each row is the sum of the input rows with the same {' and '.join(key_names)}."]
    if any(option in inputs and inputs[option].constant for option in _ADDITIVE):
        notes.append("A number that was given for all rows counts once for each input row.")
    if "background_error" in inputs:
        notes.append("Background errors are taken as independent, and add in quadrature.")
    if "efficiency_error" in inputs:
        notes.append("Efficiency errors are taken as fully correlated within a group.")
    if any(option in inputs and inputs[option].constant is None for option in _AVERAGED):
        notes.append("Conversion factors are averaged for a source that is constant in a group.")
    return notes
