"""Applies a function that reduces one axis to the containers of pandas, Polars, xarray and Dask.

Its `samples`, such as each bin's counts, have that axis. Its `settings`, such as the confidence,
broadcast with the result. None of the libraries is imported here.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from countlimits._core.containers import get_shared_index

__all__ = ["apply_reduction"]

type _Arguments = Mapping[str, Any]
type _Results = tuple[Any, ...]
type _Reduce = Callable[[_Arguments, _Arguments, int], _Results]

_PLAIN_TYPES = frozenset({float, int, list, tuple, np.ndarray})


def apply_reduction(
    compute: _Reduce, output_count: int, samples: _Arguments, settings: _Arguments, axis: int
) -> _Results:
    """Return `compute(samples, settings, axis)`, with the labels of the axes that remain.

    A one-dimensional sample lies along `axis`, as the weights of `numpy.average` do. The results
    are plain arrays if one of the remaining axes has no labels.
    """
    if axis != -1:
        samples = _orient_vectors(samples, axis)
    arguments = {**samples, **settings}
    if _PLAIN_TYPES.issuperset(map(type, arguments.values())):
        return compute(samples, settings, axis)
    get_shared_index(samples)
    if _select_instances(arguments, "xarray", "DataArray"):
        return _reduce_xarray(
            partial(apply_reduction, compute, output_count), samples, settings, axis
        )
    if _select_instances(arguments, "dask.array", "Array"):
        return _reduce_dask(compute, output_count, samples, settings, axis)
    if _select_instances(arguments, "pandas", "Series", "DataFrame"):
        return _reduce_pandas(compute, samples, settings, axis)
    results = compute(samples, settings, axis)
    if _select_instances(arguments, "polars", "Series", "DataFrame") and np.ndim(results[0]) == 1:
        return tuple(sys.modules["polars"].Series(np.ma.filled(x, np.nan)) for x in results)
    return results


def _select_instances(arguments: _Arguments, module: str, *class_names: str) -> dict[str, Any]:
    if module not in sys.modules:
        return {}
    classes = tuple(getattr(sys.modules[module], name) for name in class_names)
    return {name: value for name, value in arguments.items() if isinstance(value, classes)}


def _select_full_rank(candidates: _Arguments, samples: _Arguments) -> list[Any]:
    """Return the candidates that have every axis of the broadcast samples."""
    ndim = max(1, *map(np.ndim, samples.values()))
    return [value for value in candidates.values() if value.ndim == ndim]


def _orient_vectors(samples: _Arguments, axis: int) -> _Arguments:
    """Reshape each one-dimensional sample so that it broadcasts along `axis`."""
    ndim = max(1, *map(np.ndim, samples.values()))
    new_axes = (np.newaxis,) * (ndim - 1 - np.lib.array_utils.normalize_axis_index(axis, ndim))
    if not new_axes:
        return samples
    vectors = {name: value for name, value in samples.items() if np.ndim(value) == 1}
    selector = (*(0,) * (ndim - 1 - len(new_axes)), slice(None), *(0,) * len(new_axes))
    labelled = _select_instances(samples, "pandas", "DataFrame")
    labelled |= _select_instances(samples, "xarray", "DataArray")
    slices = {
        name: getattr(value, "iloc", value)[selector]
        for name, value in labelled.items()
        if value.ndim == ndim and value.size
    }
    get_shared_index(slices | vectors)
    arrays = {name: x.data for name, x in _select_instances(vectors, "xarray", "DataArray").items()}
    arrays |= _select_instances(vectors, "dask.array", "Array")
    return {**samples} | {
        name: (arrays[name] if name in arrays else np.asanyarray(vector))[:, *new_axes]
        for name, vector in vectors.items()
    }


def _reduce_xarray(
    compute: _Reduce, samples: _Arguments, settings: _Arguments, axis: int
) -> _Results:
    xarray = sys.modules["xarray"]
    if _select_instances({**samples, **settings}, "pandas", "Series", "DataFrame"):
        raise ValueError("Convert the pandas arguments with .to_xarray(), as others are xarray's.")
    labelled_samples = _select_instances(samples, "xarray", "DataArray")
    labelled_settings = _select_instances(settings, "xarray", "DataArray")
    template = xarray.DataArray(0.0)
    for sample in _select_full_rank(labelled_samples, samples)[:1]:
        dimension = sample.dims[np.lib.array_utils.normalize_axis_index(axis, sample.ndim)]
        template = sample.head({dimension: 1}).sum(dimension)
    # The settings' own dimensions come first, so that the samples broadcast with them.
    template, *aligned = (
        array.transpose(..., *template.dims)
        for array in xarray.broadcast(
            *xarray.align(template, *labelled_settings.values(), join="exact")
        )
    )
    results = compute(
        {**samples, **{name: array.data for name, array in labelled_samples.items()}},
        {**settings, **{name: x.data for name, x in zip(labelled_settings, aligned, strict=True)}},
        axis,
    )
    if np.shape(results[0]) != template.shape:
        return results
    return tuple(xarray.DataArray(result, template.coords, template.dims) for result in results)


def _reduce_dask(
    compute: _Reduce, output_count: int, samples: _Arguments, settings: _Arguments, axis: int
) -> _Results:
    dask = sys.modules["dask.array"]
    arrays = dask.broadcast_arrays(*map(dask.asanyarray, samples.values()))
    inputs = ",".join(["(i)"] * len(samples) + ["()"] * len(settings))
    meta = (np.empty(0),) * output_count
    results = dask.apply_gufunc(
        partial(_reduce_chunks, compute, [*samples], [*settings]),
        f"{inputs}->{','.join(['()'] * output_count)}",
        *(dask.moveaxis(dask.atleast_1d(array), axis, -1) for array in arrays),
        *map(dask.asanyarray, settings.values()),
        meta=meta if output_count > 1 else meta[0],
        allow_rechunk=True,
    )
    return tuple(results) if output_count > 1 else (results,)


def _reduce_chunks(
    compute: _Reduce, sample_names: Sequence[str], setting_names: Sequence[str], *chunks: Any
) -> Any:
    samples = dict(zip(sample_names, chunks, strict=False))
    settings = dict(zip(setting_names, chunks[len(samples) :], strict=True))
    results = tuple(map(np.asanyarray, compute(samples, settings, -1)))
    return results if len(results) > 1 else results[0]


def _reduce_pandas(
    compute: _Reduce, samples: _Arguments, settings: _Arguments, axis: int
) -> _Results:
    index = None
    for frame in _select_full_rank(_select_instances(samples, "pandas", "DataFrame"), samples)[:1]:
        index = frame.axes[1 - np.lib.array_utils.normalize_axis_index(axis, 2)]
    index = get_shared_index(settings, index)
    results = compute(samples, settings, axis)
    if index is None or np.shape(results[0]) != (len(index),):
        return results
    return tuple(sys.modules["pandas"].Series(np.ma.filled(x, np.nan), index) for x in results)
