"""The family `significance`: p-values, σ, test statistics and trials factors."""

from scipy import special

from .bounds import compute_relative_bound, compute_significance_bound
from .distributions import (
    Tails,
    folded_normal_quantile,
    folded_normal_tails,
    gamma_quantile,
    gamma_tails,
    normal_quantile,
    normal_tails,
)
from .numerics import ONE, ZERO, mp

_MIN_LOG_FOR_EXPM1 = -1000  # below it the complement is 1 to 60 digits, and expm1 is slow


def _convert_to_tails(sigma, sides):
    """Return 1 - p and p."""
    return normal_tails(sigma) if sides == 1 else folded_normal_tails(sigma)


def _convert_to_sigma(tails, sides):
    return normal_quantile(tails) if sides == 1 else folded_normal_quantile(tails)


def _raise_to_power(tails, exponent):
    log = exponent * tails.log_below()
    return Tails(mp.exp(log), -mp.expm1(log) if log > _MIN_LOG_FOR_EXPM1 else ONE)


def p_value(sigma, sides):
    return _convert_to_tails(sigma, sides).above


def sigma(p, sides):
    return _convert_to_sigma(Tails(1 - p, p), sides)


def from_ts(ts, dof):
    return folded_normal_quantile(gamma_tails(dof / 2, ts / 2))


def p_value_from_ts(ts, dof):
    return gamma_tails(dof / 2, ts / 2).above


def delta_ts(dof, confidence):
    return 2 * gamma_quantile(dof / 2, confidence.two_sided)


def post_trials(sigma, trials, sides, method):
    complement, p = tails = _convert_to_tails(sigma, sides)
    if method == "sidak":
        return _convert_to_sigma(_raise_to_power(tails, trials), sides)
    corrected = Tails(max(complement - (trials - 1) * p, ZERO), min(trials * p, ONE))
    return _convert_to_sigma(corrected, sides)


def pre_trials(sigma, trials, sides, method):
    complement, p = tails = _convert_to_tails(sigma, sides)
    if method == "sidak":
        return _convert_to_sigma(_raise_to_power(tails, 1 / trials), sides)
    return _convert_to_sigma(Tails((complement + (trials - 1)) / trials, p / trials), sides)


def draw_arguments(sampler, context):
    domains = context.domains
    if "p" in domains:
        return {"p": sampler.draw_closed_probability()}
    if "dof" in domains:
        choices = sampler.randint(1, 6), sampler.draw_log_uniform(1, 300)
        dof = max(sampler.draw_one_of(1, *choices, sampler.draw_count(domains["dof"].high)), 1.0)
        if "ts" not in domains:
            return {"dof": dof}
        maximum = sampler.choice((1e12, 1e300))
        return {"ts": 2 * sampler.draw_mean(dof / 2, maximum=maximum), "dof": dof}
    sides = context.options["sides"]
    z = sampler.draw_z() if sides == 1 else abs(sampler.draw_z())
    if "trials" not in domains:
        return {"sigma": z}
    return {"sigma": z, "trials": _draw_trials(sampler, z, sides)}


def _draw_trials(sampler, z, sides):
    inverse_p = 1 / max(sides * float(special.ndtr(-z)), 1e-300)
    trials = sampler.draw_one_of(
        lambda: sampler.draw_one_of(1, 2, 1 + sampler.draw_log_uniform(2e-16, 1)),
        lambda: sampler.draw_log_uniform(1, 10),
        lambda: sampler.draw_log_uniform(1, 1e9),
        lambda: sampler.draw_log_uniform(1, 1e300),
        lambda: inverse_p * sampler.draw_log_uniform(0.01, 100),
        lambda: inverse_p * (1 - sampler.draw_log_uniform(1e-6, 0.5)),
    )
    return max(trials, 1.0)


def compute_bound(output, exact, keywords):
    if output in ("p_value", "p_value_from_ts", "delta_ts"):
        return compute_relative_bound(exact)
    return compute_significance_bound(exact)
