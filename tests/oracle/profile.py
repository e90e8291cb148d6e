"""Likelihood-ratio limits for any log-likelihood that is unimodal in the source mean."""

from .numerics import ZERO, find_root, log_ratio, mp


def xlogy(x, y):
    return x * mp.log(y) if x else ZERO


def find_limit(log_likelihood, best_fit, sigma, side, initial=None):
    """Solve 2 Δln L = sigma² above (side = 1) or below (side = -1) the best fit."""
    if sigma == 0:
        return best_fit
    # A small sigma is a small difference between large log-likelihoods.
    with mp.extraprec(max(0, -2 * mp.mag(sigma))):
        max_log_likelihood = log_likelihood(best_fit)

        def compute_residual(s):
            return log_ratio(2 * (max_log_likelihood - log_likelihood(s)), sigma**2)

        has_initial = initial and side * (initial - best_fit) > 0
        std = sigma * mp.sqrt(best_fit + 1)
        if side > 0:
            start = initial - best_fit if has_initial else std
            return best_fit + find_root(lambda step: compute_residual(best_fit + step), start)
        if compute_residual(ZERO) <= 0:
            return ZERO
        start = mp.log(best_fit / initial) if has_initial else std / (best_fit + 1)
        log_factor = find_root(lambda x: compute_residual(best_fit * mp.exp(-x)), start)
        return best_fit * mp.exp(-log_factor)
