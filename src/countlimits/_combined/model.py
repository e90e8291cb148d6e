"""Validates the arguments of `combined`, and passes them to the core one result a row."""

from collections.abc import Callable, Mapping
from functools import partial
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from countlimits._core.confidence import Confidence
from countlimits._core.executor import run_blocks
from countlimits._core.numpy_operation import Tail
from countlimits._core.reduction import apply_reduction
from countlimits._core.samples import Array, Mask, validate_samples, wrap_result
from countlimits._core.validation import validate_constraints
from countlimits._kernels import core
from countlimits.registry import Constraint, domains
from countlimits.registry.poisson_errors import RELATIVE_BACKGROUND_ERROR
from countlimits.registry.reductions import COMBINED_DOMAINS

__all__ = ["Model", "evaluate_model", "solve_model", "solve_rows"]

type _Arguments = dict[str, tuple[Any, domains.Domain]]

_NUMBER_TYPES = (float, int, np.float64, np.int64)
_MAX_BIN_COUNT = 1_000_000  # a limit then takes about 10 s
_BINS_PER_BLOCK = 5000  # about 50 ms, which is the wait for Ctrl-C

_INTERVAL_SIGMA = domains.SIGMA_FROM_HALF._replace(requirement="from 0.6745 (50%) to 37", hint="")
_CONSTRAINTS = (
    RELATIVE_BACKGROUND_ERROR,
    Constraint(
        ("n_obs", "background", "signal"),
        lambda n_obs, background, signal: (n_obs > 0) & (background == 0) & (signal == 0),
        "0 in a bin that has neither background nor signal",
    ),
)


class Model(NamedTuple):
    """The rows of a call: one for each element of the result that has no missing value."""

    bins: Array
    """Of shape (rows, 4, bins): counts, backgrounds, background errors and signal shares."""
    settings: Array
    """Of shape (rows, 3): the efficiency error, z, and the log of the user's α."""
    total_signal: Array
    quantile: Array
    is_present: Mask
    """In the shape of the result: which elements have a row."""
    is_masked: Mask

    def wrap_signals(self, signals: Array) -> Any:
        """Convert each row's signal, in counts, to the result's signal strengths."""
        if self.is_present.ndim == 0 and self.is_present:
            return float(signals[0]) / float(self.total_signal[0])
        result = np.full(self.is_present.shape, np.nan)
        with np.errstate(over="ignore"):
            result[self.is_present] = signals / self.total_signal
        return wrap_result(result, self.is_masked)


def evaluate_model(
    solve: Callable[[Model], Array],
    n_obs: Any,
    background: Any,
    signal: Any,
    background_error: Any,
    efficiency_error: Any,
    axis: int,
    confidence: Confidence,
    sides: int,
    quantile: Any = 0.5,
) -> tuple[Any, ...]:
    """Return an upper limit (1 side) or both ends of an interval (2), in the arguments' container.

    `solve` gives the (lower, upper) signal in counts for each row of the model.
    """
    samples = {
        "n_obs": n_obs,
        "background": background,
        "background_error": background_error,
        "signal": signal,
    }
    settings = {"efficiency_error": efficiency_error, "quantile": quantile, **confidence.keywords}
    compute = partial(_compute_strengths, solve, confidence.kind, sides)
    return apply_reduction(compute, sides, samples, settings, axis)


def _compute_strengths(
    solve: Callable[[Model], Array],
    confidence_kind: str,
    sides: int,
    samples: Mapping[str, Any],
    settings: Mapping[str, Any],
    axis: int,
) -> tuple[Any, ...]:
    model = _build_model(samples, settings, axis, confidence_kind, sides)
    signals = solve(model)
    upper = model.wrap_signals(signals[:, 1])
    return (upper,) if sides == 1 else (model.wrap_signals(signals[:, 0]), upper)


def _build_model(
    samples: Mapping[str, Any],
    setting_values: Mapping[str, Any],
    axis: int,
    confidence_kind: str,
    sides: int,
) -> Model:
    """Validate and broadcast the arguments. A masked bin is left out."""
    arguments = {name: (value, COMBINED_DOMAINS[name]) for name, value in samples.items()}
    confidence_domain = domains.CONFIDENCE_DOMAINS[confidence_kind]
    if sides == 2 and confidence_kind == "sigma":
        confidence_domain = _INTERVAL_SIGMA
    setting_arguments = {
        name: (value, COMBINED_DOMAINS.get(name, confidence_domain))
        for name, value in setting_values.items()
    }
    if axis in (0, -1) and (model := _try_build_single_row(arguments, setting_arguments, sides)):
        return model

    arrays, mask = validate_samples(**arguments)
    validate_constraints(_CONSTRAINTS, dict(zip(arguments, arrays, strict=True)))
    mask = np.atleast_1d(mask)
    axis = np.lib.array_utils.normalize_axis_index(axis, mask.ndim)
    if not 0 < mask.shape[axis] <= _MAX_BIN_COUNT:
        raise ValueError(f"There must be 1 to 1e6 bins along axis, not {mask.shape[axis]}.")
    bins = np.where(mask, 0, np.array(arrays).reshape(len(arrays), *mask.shape))
    result_axes = [index + 1 for index in range(mask.ndim) if index != axis]
    bins = bins.transpose(*result_axes, 0, axis + 1)
    is_masked, total_signal = mask.all(axis), bins[..., -1, :].sum(-1)
    if ((total_signal == 0) & ~is_masked).any():
        raise ValueError(
            "signal must be positive in at least one bin, so that a strength can be excluded."
        )

    settings, settings_mask = validate_samples(**setting_arguments)
    try:
        shape = np.broadcast_shapes(is_masked.shape, settings_mask.shape)
    except ValueError:
        raise ValueError(
            f"efficiency_error, quantile and {confidence_kind} have one value for all the bins, so "
            f"their shape {settings_mask.shape} must broadcast with the result's {is_masked.shape}."
        ) from None
    is_present = ~(np.isnan(bins.sum((-2, -1)) + sum(settings)) | is_masked)

    def select_rows(array: Any, row_shape: tuple[int, ...] = ()) -> Array:
        if array.shape != (*shape, *row_shape):
            array = np.broadcast_to(array, (*shape, *row_shape))
        return np.ascontiguousarray(array[is_present])

    bins, total_signal = select_rows(bins, bins.shape[-2:]), select_rows(total_signal)
    bins[:, -1] /= total_signal[:, np.newaxis]
    efficiency_error, quantiles, value = map(select_rows, settings)
    alpha, z = Tail.from_confidence(confidence_kind, value, sides) if len(value) else (value, value)
    rows = np.array([efficiency_error, z, np.log(alpha * sides)]).T.copy()
    return Model(bins, rows, total_signal, quantiles, is_present, is_masked | settings_mask)


def _is_plain(value: Any) -> bool:
    """Return whether it is a number, or a flat list or array of numbers with no mask or unit."""
    if type(value) is np.ndarray:
        return value.ndim == 1 and value.dtype.kind in "fiu"
    if type(value) in (list, tuple):
        return all(type(item) in _NUMBER_TYPES for item in value)
    return type(value) in _NUMBER_TYPES


def _try_build_single_row(arguments: _Arguments, settings: _Arguments, sides: int) -> Model | None:
    """Return the model of the commonest call, which has one result and only valid, plain values.

    The general path takes ten times as long as an asymptotic limit. It handles every other call.
    """
    for value, domain in settings.values():
        if type(value) not in _NUMBER_TYPES or not domain.low <= value <= domain.high:
            return None
    values = [value for value, _ in arguments.values()]
    if not all(map(_is_plain, values)):
        return None
    lengths = {len(value) for value in values if type(value) not in _NUMBER_TYPES}
    if len(lengths) != 1 or not 0 < (bin_count := lengths.pop()) <= _MAX_BIN_COUNT:
        return None
    bins = np.empty((1, len(values), bin_count))
    rows = dict(zip(arguments, bins[0], strict=True))
    for name, (value, domain) in arguments.items():
        try:
            rows[name][:] = value
        except OverflowError:
            return None
        if not core.is_in_domain(domain, rows[name]):
            return None
    total_signal = rows["signal"].sum(keepdims=True)
    if total_signal[0] == 0 or isnan(bins.sum()):
        return None
    for constraint in _CONSTRAINTS:
        if np.count_nonzero(constraint.is_violated(*map(rows.get, constraint.arguments))):
            return None
    rows["signal"] /= total_signal
    (efficiency_error, _), (quantile, _), (confidence, _) = settings.values()
    alpha, z = Tail.from_confidence(list(settings)[-1], confidence, sides)
    row = np.array([[efficiency_error, z, np.log(alpha * sides)]], np.float64)
    return Model(bins, row, total_signal, np.array([quantile]), np.array(True), np.array(False))


def solve_model(task: str, model: Model) -> Array:
    """Return `solve_rows` for the model's own bins and settings."""
    return solve_rows(task, model.bins, model.settings)


def solve_rows(task: str, bins: Array, settings: Array) -> Array:
    """Return each row's (lower, upper) signal in counts, for a task of the core."""
    ends = np.empty((len(bins), 2))

    def solve_block(start: int, stop: int) -> None:
        core.solve_combined_rows(task, bins[start:stop], settings[start:stop], ends[start:stop])

    if len(bins) == 1:
        core.solve_combined_rows(task, bins, settings, ends)
    else:
        run_blocks(solve_block, len(bins), _BINS_PER_BLOCK // (bins.shape[-1] + 10) + 1)
    if np.count_nonzero(np.isnan(ends)):
        raise ArithmeticError(
            "A combined limit failed to converge. Please report the arguments as a bug."
        )
    return ends
