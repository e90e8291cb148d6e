"""Compare limits with pyhf: ``python -m tests.combined.pyhf_comparison [MODEL_COUNT]``."""

import sys
import warnings

import numpy as np
from scipy import special

from countlimits import combined

ALPHA = 0.05
MAX_RELATIVE_DIFFERENCE = 1e-3
_BAND_QUANTILES = special.ndtr(np.arange(-2, 3))
_LOG_ALPHA_STEP = 0.01


def draw_model(bin_count, seed):
    """Return the keywords of a model that has a deficit, no signal or an excess."""
    rng = np.random.default_rng([bin_count, seed])
    background = 10 ** rng.uniform(0.5, 2.5, bin_count)
    signal = rng.uniform(0.2, 1, bin_count) * np.sqrt(10 * background / bin_count)
    return {
        "n_obs": rng.poisson(np.maximum(background + rng.uniform(-0.5, 1.5) * signal, 1)),
        "background": background,
        "signal": signal,
        "background_error": background * rng.uniform(0.03, 0.3, bin_count),
    }


def _compute_limits(model, alpha):
    keywords = model | {"alpha": alpha, "method": "asymptotic-cls"}
    bands = combined.expected_upper_limit(**keywords, quantile=_BAND_QUANTILES)
    return np.r_[combined.upper_limit(**keywords), bands]


def measure_differences(model):
    """Return the relative differences of the observed limit and its five bands from pyhf's.

    pyhf's own scan is slow and fails on some models. So its CLs is evaluated at each limit, and the
    slope of the limit against α converts the difference.
    """
    limits = _compute_limits(model, ALPHA)
    slopes = np.log(_compute_limits(model, ALPHA * np.exp(_LOG_ALPHA_STEP)) / limits)
    with warnings.catch_warnings(action="ignore"):
        import pyhf

        pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-10))
        inputs = (model[name].tolist() for name in ("signal", "background", "background_error"))
        pdf = pyhf.simplemodels.uncorrelated_background(*inputs)
        data, bounds = [*model["n_obs"], *pdf.config.auxdata], pdf.config.suggested_bounds()
        bounds[pdf.config.poi_index] = (0, 10 + 2 * limits.max())
        results = [
            np.hstack(pyhf.infer.hypotest(mu, data, pdf, None, bounds, return_expected_set=True))
            for mu in limits
        ]
    return np.abs(np.log(np.diagonal(results) / ALPHA) * slopes / _LOG_ALPHA_STEP)


def main():
    model_count = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    differences = []
    for seed, bin_count in enumerate(np.geomspace(1, 50, model_count).round().astype(int)):
        differences.append(measure_differences(draw_model(bin_count, seed)).max())
        print(f"{bin_count} bins: {differences[-1]:.1e}", flush=True)
    return 0 if np.max(differences) <= MAX_RELATIVE_DIFFERENCE else 1


if __name__ == "__main__":
    sys.exit(main())
