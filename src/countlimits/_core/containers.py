"""Unwraps arguments from the containers of other libraries, and wraps the results in them.

The containers are masked arrays and those of pandas, Polars, xarray, Dask and astropy. None of
those libraries is imported here: an object of theirs means that it is loaded already.
"""

import reprlib
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from countlimits.registry.domains import Domain

__all__ = ["Array", "apply_elementwise", "get_shared_index", "is_masked", "to_ndarray"]

Array = NDArray[Any]
Compute = Callable[..., tuple[Array, ...]]
"""Takes plain arrays in which NaN is missing, and returns a tuple of float64 arrays."""

_COUNT_UNITS = ("", "ct", "count", "counts")


def apply_elementwise(
    compute: Compute,
    names: Sequence[str],
    domains: Sequence[Domain],
    output_count: int,
    *values: Any,
    whole_axis: int | None = None,
) -> Any:
    """Return one result, or a tuple of several, in the arguments' kind of container.

    `whole_axis` is an axis along which `compute` reads neighbours, so it must not be chunked.
    """
    apply = partial(apply_elementwise, compute, names, domains, output_count, whole_axis=whole_axis)
    if _has_instance("xarray", ("DataArray", "Dataset", "Variable"), values):
        return _apply_xarray(apply, output_count, values)
    if _has_instance("dask.array", ("Array",), values):
        return _apply_dask(apply, output_count, values, whole_axis)
    if _has_instance("pandas", ("Series", "DataFrame", "Index"), values):
        results = _apply_pandas(apply, output_count, values)
    elif _has_instance("polars", ("Series",), values):
        results = _apply_polars(apply, output_count, values)
    else:
        results = compute(*map(to_ndarray, names, domains, values, strict=True))
        if masks := [np.ma.getmaskarray(value) for value in values if is_masked(value)]:
            mask = np.broadcast_to(reduce(np.logical_or, masks), results[0].shape)
            results = tuple(np.ma.masked_array(result, mask.copy())[()] for result in results)
        if results[0].ndim == 0 and results[0] is not np.ma.masked:
            return tuple(map(float, results)) if output_count > 1 else float(results[0])
    return results if output_count > 1 else results[0]


def to_ndarray(name: str, domain: Domain, value: Any) -> Array:
    """Convert the argument `name` to an array of real numbers, with NaN for missing values."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
    unit = getattr(value, "unit", None)
    if unit is not None and str(unit) not in (_COUNT_UNITS if domain.accepts_count_unit else ("",)):
        expected = "in counts or without a unit" if domain.accepts_count_unit else "without a unit"
        raise ValueError(f"{name} must be {expected}, but its unit is {unit}.")
    if isinstance(value, list | tuple) and any(
        issubclass(item_type, np.ndarray | list | tuple) for item_type in set(map(type, value))
    ):  # NumPy would drop the items' own masks and units.
        value = [np.nan if item is None else to_ndarray(name, domain, item) for item in value]
    try:
        array = np.asarray(value)
        if value is None or array.dtype.kind not in "fiubO":
            raise TypeError
        if array.dtype.kind == "O":
            array = _convert_objects(array)
    except OverflowError:
        raise ValueError(f"{name} must be {domain.requirement}, but it is far larger.") from None
    except TypeError, ValueError:
        text = reprlib.repr(value)
        raise ValueError(f"{name} must be real numbers, one or an array, not {text}.") from None
    if is_masked(value):
        return np.where(np.ma.getmaskarray(value), np.nan, array)
    return array


def get_shared_index(arguments: Mapping[Any, Any], index: Any = None) -> Any:
    """Return the last axis's labels, for a computation that pairs values by position.

    pandas and xarray arguments must agree with each other and with `index`, axis by axis.
    """
    indexes = {-1: index}
    dimensions: dict[int, Any] = {}
    for name, value in arguments.items():
        dims = getattr(value, "dims", ()) if hasattr(value, "indexes") else ()
        axes = value.axes if hasattr(value, "iloc") else [value.indexes.get(dim) for dim in dims]
        is_aligned = all(
            dimensions.setdefault(axis, dim) == dim for axis, dim in enumerate(dims, -len(dims))
        )
        for axis, labels in enumerate(axes, -len(axes)):
            if indexes.get(axis) is None:
                indexes[axis] = labels
            is_aligned &= labels is None or labels.equals(indexes[axis])
        if not is_aligned:
            raise ValueError(
                f"The index of {name!r} differs from the others', so their values would be "
                "mismatched. Align them first, as pandas.DataFrame({...}) and xarray.align do."
            )
    return indexes[-1]


def is_masked(value: Any) -> bool:
    """Return whether it is a masked array of NumPy or astropy. pandas' `mask` is a method."""
    return isinstance(getattr(value, "mask", None), np.ndarray | np.bool_)


def _convert_objects(array: Array) -> Array:
    if any(isinstance(item, str | bytes) for item in array.flat):
        raise TypeError
    if pandas := sys.modules.get("pandas"):
        array = np.where(pandas.isna(array), np.nan, array)
    return array.astype(np.float64)


def _has_instance(module: str, class_names: Sequence[str], values: Sequence[Any]) -> bool:
    if module not in sys.modules or all(type(item) in (np.ndarray, float, int) for item in values):
        return False
    classes = tuple(getattr(sys.modules[module], name) for name in class_names)
    return any(isinstance(value, classes) for value in values)


def _apply_xarray(apply: Callable[..., Any], output_count: int, values: Sequence[Any]) -> Any:
    if _has_instance("pandas", ("Series", "DataFrame"), values):
        raise ValueError(
            "The labels of pandas and xarray arguments can't be matched with each other. "
            "Convert the pandas ones with .to_xarray() or .to_numpy()."
        )
    xarray = sys.modules["xarray"]
    return xarray.apply_ufunc(
        apply,
        *values,
        output_core_dims=[()] * output_count,
        join=xarray.get_options()["arithmetic_join"],
        dask="allowed",
        keep_attrs=False,
    )


def _apply_dask(
    apply: Callable[..., Any], output_count: int, values: Sequence[Any], whole_axis: int | None
) -> Any:
    dask = sys.modules["dask.array"]
    # Validate the arguments that are in memory now, so that their errors don't wait for compute().
    apply(*(np.nan if isinstance(value, dask.Array) else value for value in values))
    lazy_arrays = {
        index: dask.asanyarray(value)
        for index, value in enumerate(values)
        if isinstance(value, dask.Array) or np.ndim(value)
    }
    arrays = list(lazy_arrays.values())
    if len({array.chunks for array in arrays}) > 1 and not np.isnan(arrays[0].size):
        arrays = dask.broadcast_arrays(*arrays)
    if whole_axis is not None and arrays[0].ndim:
        arrays = [array.rechunk({whole_axis: -1}) for array in arrays]
    scalars = [None if index in lazy_arrays else value for index, value in enumerate(values)]
    meta = dask.utils.meta_from_array(arrays[0], dtype=np.float64)
    results = dask.map_blocks(partial(_apply_to_chunks, apply, scalars), *arrays, meta=meta)
    if output_count == 1:
        return results
    return tuple(results.map_blocks(_get_output, index, meta=meta) for index in range(output_count))


def _apply_to_chunks(apply: Callable[..., Any], scalars: Sequence[Any], *chunks: Any) -> Any:
    remaining = iter(chunks)
    try:
        return apply(*(next(remaining) if scalar is None else scalar for scalar in scalars))
    except ValueError as error:
        raise ValueError(f"In one chunk of a Dask array: {error}") from None


def _get_output(results: tuple[Any, ...], index: int) -> Any:
    return results[index]


def _apply_pandas(
    apply: Callable[..., Any], output_count: int, values: Sequence[Any]
) -> tuple[Any, ...]:
    """Align by label first, as pandas' own arithmetic does."""
    pandas = sys.modules["pandas"]
    labelled = [value for value in values if isinstance(value, pandas.Series | pandas.DataFrame)]
    frames = [value for value in labelled if value.ndim == 2]
    axes = [_unite_indexes([value.axes[-1] for value in labelled])] if labelled else []
    if frames:
        axes.insert(0, _unite_indexes([frame.index for frame in frames]))

    def align_and_unwrap(value: Any) -> Any:
        if isinstance(value, pandas.DataFrame):
            value = value.reindex(index=axes[0], columns=axes[1])
        elif isinstance(value, pandas.Series):
            value = value.reindex(axes[-1])
        elif not isinstance(value, pandas.Index):
            return value
        return value.to_numpy()

    results = _to_filled_arrays(apply(*map(align_and_unwrap, values)), output_count)
    if not labelled:
        return tuple(map(pandas.Index, results))
    if results[0].shape != tuple(map(len, axes)):
        raise ValueError(f"The arguments broadcast to {results[0].shape}, which has no labels.")
    dtypes = [dtype for value in labelled for dtype in np.ravel(np.array(value.dtypes, object))]
    is_nullable = any(getattr(dtype, "na_value", None) is pandas.NA for dtype in dtypes)
    names = {value.name for value in labelled if value.ndim == 1}
    name = names.pop() if len(names) == 1 else None
    constructor = pandas.DataFrame if frames else partial(pandas.Series, name=name)
    dtype = "Float64" if is_nullable else None
    return tuple(constructor(result, *axes, dtype=dtype, copy=False) for result in results)


def _apply_polars(
    apply: Callable[..., Any], output_count: int, values: Sequence[Any]
) -> tuple[Any, ...]:
    """The result has the first series' name, and is null wherever any series is, as in Polars."""
    polars = sys.modules["polars"]
    series = [value for value in values if isinstance(value, polars.Series)]
    arrays = (value.to_numpy() if isinstance(value, polars.Series) else value for value in values)
    results = _to_filled_arrays(apply(*arrays), output_count)
    if results[0].ndim != 1:
        raise ValueError(f"The arguments broadcast to {results[0].shape}, which is not a series.")
    outputs = [polars.Series(series[0].name, result) for result in results]
    if nulls := [item.is_null().to_numpy() for item in series if item.has_nulls()]:
        is_null = np.broadcast_to(reduce(np.logical_or, nulls), results[0].shape)
        outputs = [output.scatter(np.flatnonzero(is_null), None) for output in outputs]
    return tuple(outputs)


def _to_filled_arrays(results: Any, output_count: int) -> list[Array]:
    return [np.ma.filled(item, np.nan) for item in (results if output_count > 1 else [results])]


def _unite_indexes(indexes: Sequence[Any]) -> Any:
    return reduce(lambda left, right: left if left.equals(right) else left.union(right), indexes)
