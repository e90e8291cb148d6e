"""The distribution of a combined limit when there is no signal."""

import numpy as np

from countlimits._combined.model import Model, solve_rows
from countlimits._core.dispatch import call_function
from countlimits._core.samples import Array

__all__ = ["compute_quantiles"]

_TOY_COUNT = 40_000  # gives the −2σ band to about 0.6%, and the median to 0.2%
_TOYS_PER_CHUNK = 2000  # bounds the memory
_MAX_TOY_BIN_COUNT = 10_000  # A chunk then takes 160 MB.
# Only one toy in each stride is solved. With many bins a toy costs more, but the statistic that
# stratifies them predicts its limit better.
_STRIDE = 20
_MANY_BINS_STRIDE = 100
_MIN_MANY_BINS = 100


def compute_quantiles(method: str, is_post_fit: bool, seed: int, model: Model) -> Array:
    """Return each row's (0, quantile of the upper limit), in counts."""
    if not is_post_fit:
        model.bins[:, 0] = model.bins[:, 1]  # These counts leave each background's fit unchanged.
    if method == "bayes":
        return _simulate_bayes_quantiles(model, is_post_fit, seed)
    return _compute_asymptotic_quantiles(model)


def _compute_asymptotic_quantiles(model: Model) -> Array:
    """Solve √q_A = Φ⁻¹(1 − α Φ(N)) + N, where the quantile is Φ(N) (Cowan et al. 2011)."""
    settings = model.settings.copy()
    p_value = np.exp(settings[:, 2]) * model.quantile
    band = -call_function("significance.sigma", (model.quantile,), options=(1,))
    settings[:, 1] = band + call_function("significance.sigma", (p_value,), options=(1,))
    return solve_rows("asimov", model.bins, settings)


def _simulate_bayes_quantiles(model: Model, is_post_fit: bool, seed: int) -> Array:
    """Return each row's quantile. Rows that differ only in it share their toys."""
    if (bin_count := model.bins.shape[-1]) > _MAX_TOY_BIN_COUNT:
        raise ValueError(
            f"The toys of method='bayes' take at most {_MAX_TOY_BIN_COUNT:,} bins, but there are "
            f"{bin_count:,}. Merge bins, or pass method='asymptotic-cls'."
        )
    signals = np.zeros((len(model.bins), 2))
    limits_by_row: dict[bytes, Array] = {}
    for row, (bins, settings) in enumerate(zip(model.bins, model.settings, strict=True)):
        key = bins.tobytes() + settings.tobytes()
        if key not in limits_by_row:
            limits_by_row[key] = _simulate_limits(bins, settings, is_post_fit, seed)
        limits = limits_by_row[key]
        signals[row, 1] = np.quantile(limits, model.quantile[row], method="inverted_cdf")
    return signals


def _simulate_limits(bins: Array, settings: Array, is_post_fit: bool, seed: int) -> Array:
    toys = _draw_stratified_toys(bins, settings, is_post_fit, np.random.default_rng(seed))
    distinct_toys, toy_indices = np.unique(toys, axis=0, return_inverse=True)
    toy_bins = np.repeat(bins[np.newaxis], len(distinct_toys), axis=0)
    toy_bins[:, 0] = distinct_toys
    toy_settings = np.tile(settings, (len(distinct_toys), 1))
    return solve_rows("bayes", toy_bins, toy_settings)[toy_indices, 1]


def _draw_stratified_toys(
    bins: Array, settings: Array, is_post_fit: bool, generator: np.random.Generator
) -> Array:
    """Draw toys, order them by an approximate likelihood ratio, and keep evenly spaced ones."""
    counts, background, error, share = bins
    scale = np.divide(error**2, background, out=np.zeros_like(error), where=error > 0)
    is_uncertain = scale > np.finfo(float).eps * background
    shape = background[is_uncertain] / scale[is_uncertain]
    gamma_scale = scale[is_uncertain]
    if is_post_fit:
        shape, gamma_scale = shape + counts[is_uncertain], gamma_scale / (1 + gamma_scale)
    typical_signal = solve_rows("asimov", bins[np.newaxis], np.array([[0.0, 2.0, 0.0]]))[0, 1]
    weights = np.log1p(typical_signal * share / (background + error**2 + np.finfo(float).eps))

    stride = _MANY_BINS_STRIDE if len(share) >= _MIN_MANY_BINS else _STRIDE
    chunk_count = _TOY_COUNT // _TOYS_PER_CHUNK
    means = np.tile(background, (_TOYS_PER_CHUNK, 1))
    samples = []
    for chunk in range(chunk_count):
        means[:, is_uncertain] = generator.gamma(shape, gamma_scale, (_TOYS_PER_CHUNK, len(shape)))
        toys = generator.poisson(means)
        offset = int((chunk + 0.5) * stride / chunk_count)  # Together, the offsets cover a stride.
        samples.append(toys[np.argsort(toys @ weights, kind="stable")[offset::stride]])
    return np.concatenate(samples).astype(np.float64)
