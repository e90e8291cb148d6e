"""The family `gaussian`: a measurement with a normal error, and the normal integrals."""

from scipy import special

from .bounds import compute_limit_bound, compute_relative_bound
from .distributions import folded_normal_tails, normal_tails
from .numerics import ZERO, find_root, log_ratio, mp

_MAX_RELEVANT_Z = 100  # a tail beyond it is negligible against the smallest alpha, and slow


def _compute_acceptance_margin(x, mu, alpha):
    """Return a positive number if the values that rank below x at the true mean mu exceed alpha.

    In units of std, -2 ln R is (x - mu)² from x = 0 up, and mu² - 2 x mu below.
    """
    rank = (x - mu) ** 2 if x >= 0 else mu * (mu - 2 * x)
    right = mp.sqrt(rank)
    left = right if right <= mu else (mu * mu + rank) / (2 * mu)
    tails = normal_tails(min(left, _MAX_RELEVANT_Z)).above + normal_tails(right).above
    return log_ratio(tails, alpha)


def lower_limit(mean, std, confidence, method):
    if method == "classical":
        return mean - confidence.sigma * std
    x, alpha = mean / std, confidence.two_sided.above
    if x <= 0 or normal_tails(x).above >= alpha:
        return ZERO
    log_factor = find_root(
        lambda log_factor: -_compute_acceptance_margin(x, x * mp.exp(-log_factor), alpha),
        confidence.sigma / (1 + x),
    )
    return mean * mp.exp(-log_factor)


def upper_limit(mean, std, confidence, method):
    if method == "classical":
        return mean + confidence.sigma * std
    x, alpha = mean / std, confidence.two_sided.above
    best_fit = max(x, ZERO)
    step = find_root(
        lambda step: -_compute_acceptance_margin(x, best_fit + step, alpha), 1 / (1 + best_fit - x)
    )
    return std * (best_fit + step)


def z_at_fraction(fraction):
    return mp.sqrt(-2 * mp.log(fraction))


def within(z):
    return folded_normal_tails(z).below


def below(z):
    return normal_tails(z).below


def from_mean(z):
    return folded_normal_tails(z).below / 2


def draw_arguments(sampler, context):
    if "fraction" in context.domains:
        return {"fraction": sampler.draw_closed_probability()}
    if "z" in context.domains:
        z = sampler.draw_z()
        return {"z": z if context.domains["z"].low < 0 else abs(z)}
    sigma = context.sigma
    std = sampler.draw_one_of(
        1, sampler.draw_log_uniform(1e-3, 1e3), sampler.draw_log_uniform(1e-100, 1e100)
    )
    x = sampler.draw_one_of(
        0,
        lambda: sampler.gauss(0, 3),
        lambda: sampler.uniform(-3, 3) * sigma,
        lambda: sampler.draw_sign() * sampler.draw_log_uniform(1e-12, 1e12),
        lambda: sampler.draw_near(sigma * sampler.choice((-1, 1, 2))),
        lambda: sampler.draw_near(-special.ndtri(min(2 * special.ndtr(-sigma), 0.5))),
    )
    return {"mean": x * std, "std": std}


def compute_bound(output, exact, keywords):
    if output in ("lower", "upper"):
        return compute_limit_bound(exact, keywords["mean"])
    return compute_relative_bound(exact)
