"""The family `poisson`: one count over a background."""

import math
from itertools import count, pairwise

import numpy as np

from . import averaged, averaged_belt, bounds, nuisance_profile, onoff
from .distributions import (
    Tails,
    estimate_gamma_quantile,
    gamma_quantile,
    normal_quantile,
    normal_tails,
    poisson_at_least_tails,
    poisson_at_most_tails,
    poisson_pmf,
)
from .error_models import MAX_COUNT_FOR_DIRECT_SUM, create_error_model
from .known_background import LIMITS
from .numerics import ONE, ZERO, find_first_integer, mp, mpf, sum_smooth_terms
from .sampling import Variant

NUISANCE_METHODS = ("cls", "classical", "bayes", "profile", "feldman-cousins")
MAX_NUISANCE_SIGMA = 7.03  # alpha = 1e-12
MAX_NUISANCE_COUNT = 1e7

# The oracle's mean Feldman-Cousins limit costs one construction for each count.
_MAX_BACKGROUND_FOR_FELDMAN_COUSINS_MEAN = 300


def _find_limit(
    side,
    n_obs,
    background,
    confidence,
    method,
    initial,
    background_error=0,
    efficiency=ONE,
    efficiency_error=0,
    error_model="gamma",
):
    """Return the lower (side = -1) or the upper (side = 1) limit."""

    def find_limit_without_errors(initial):
        return LIMITS[method][side > 0](n_obs, background, confidence, initial) / efficiency

    if not (background_error or efficiency_error):
        return find_limit_without_errors(None if initial is None else initial * efficiency)
    models = (
        create_error_model(error_model, background, background_error),
        create_error_model(error_model, efficiency, efficiency_error),
    )
    if method == "profile":
        return nuisance_profile.find_limit(n_obs, *models, confidence, side, initial)
    if method == "feldman-cousins":
        lower, upper = map(mpf, averaged_belt.find_interval(n_obs, *models, confidence))
        return max(upper, find_limit_without_errors(None)) if side > 0 else lower
    find_limit = averaged.upper_limit if side > 0 else averaged.lower_limit
    return find_limit(n_obs, *models, confidence, method, initial)


def lower_limit(n_obs, background, confidence, method, initial=None, **nuisance):
    return _find_limit(-1, n_obs, background, confidence, method, initial, **nuisance)


def upper_limit(n_obs, background, confidence, method, initial=None, **nuisance):
    return _find_limit(1, n_obs, background, confidence, method, initial, **nuisance)


def at_most(n, mean, log):
    tails = poisson_at_most_tails(n, mean)
    return tails.log_below() if log else tails.below


def at_least(n, mean, log):
    tails = poisson_at_least_tails(n, mean)
    return tails.log_below() if log else tails.below


def _convert_to_onoff(background, background_error):
    """Return the `n_off` and `ratio` of a measurement with this mean and error."""
    return (background / background_error) ** 2, background_error**2 / background


def _compute_profile_significance(n_obs, background, background_error, error_model):
    deviance = nuisance_profile.compute_profile_deviance(
        n_obs,
        create_error_model(error_model, background, background_error),
        create_error_model(error_model, 1, 0),
        ZERO,
    )
    return mp.sign(n_obs - background) * mp.sqrt(abs(deviance))


def _compute_test_tails(n_obs, background, background_error=0, error_model="gamma", method="exact"):
    """Return the p-value and its complement."""
    if method == "profile":
        z = _compute_profile_significance(n_obs, background, background_error, error_model)
        return normal_tails(z).swap()
    if method == "exact" and background_error:
        equivalent = _convert_to_onoff(background, background_error)
        return onoff.compute_exact_test_tails(n_obs, *equivalent)
    model = create_error_model(error_model, background, background_error)
    return model.compute_at_least_tails(n_obs)


def p_value(**keywords):
    return _compute_test_tails(**keywords).below


def significance(method="exact", **keywords):
    if method == "profile":
        return _compute_profile_significance(**keywords)
    return normal_quantile(_compute_test_tails(**keywords, method=method).swap())


def expected_significance(signal, background, background_error, error_model):
    n = mp.fadd(signal, background, exact=True)
    return _compute_profile_significance(n, background, background_error, error_model)


def detection_threshold(background, confidence, background_error=0, tie_offset=0):
    """`tie_offset` is a relative change in the largest p-value that is a detection."""
    if background_error:
        equivalent = _convert_to_onoff(background, background_error)
        return onoff.detection_threshold(*equivalent, confidence, "exact", tie_offset)
    start = background + confidence.sigma * mp.sqrt(background)
    alpha = confidence.one_sided.above * (ONE + tie_offset)
    return mpf(
        find_first_integer(lambda n: poisson_at_least_tails(n, background).below <= alpha, start)
    )


def detection_limit(background, power, confidence, background_error=0, initial=None):
    if background_error:
        equivalent = _convert_to_onoff(background, background_error)
        return onoff.detection_limit(*equivalent, power, confidence, initial=initial)
    n = detection_threshold(background, confidence)
    return max(gamma_quantile(n, Tails.from_below(power)) - background, ZERO)


def _create_background_model(background, background_error=0, error_model="gamma", **efficiency):
    return create_error_model(error_model, background, background_error)


def expected_upper_limit(background, quantile, confidence, method, initial=None, **nuisance):
    model, target = _create_background_model(background, **nuisance), Tails.from_below(quantile)
    n = find_first_integer(
        lambda n: model.compute_at_least_tails(n + 1).swap().compute_residual(target) >= 0,
        estimate_gamma_quantile(background + 1, target),
    )
    return upper_limit(mpf(n), background, confidence, method, initial, **nuisance)


def mean_upper_limit(background, confidence, method, **nuisance):
    if not (nuisance.get("background_error") or nuisance.get("efficiency_error")):
        mean = _compute_mean_without_errors(background, confidence, method)
        return mean / nuisance.get("efficiency", 1)
    model = _create_background_model(background, **nuisance)
    total, limit = ZERO, None
    for n in count():
        limit = upper_limit(mpf(n), background, confidence, method, limit, **nuisance)
        term = model.list_count_pmf(ONE, n)[n] * limit
        total += term
        if mp.isinf(total) or (n > background and abs(term) < 1e-13 * abs(total)):
            break
    return total


def _compute_mean_without_errors(background, confidence, method):
    """Feldman-Cousins limits are not smooth in n, so for them every count is a term."""
    lower, upper = LIMITS[method]
    b, std, previous_limit = background, mp.sqrt(background), None

    def compute_term(n):
        nonlocal previous_limit
        previous_limit = upper(n, b, confidence, previous_limit)
        return poisson_pmf(n, b) * previous_limit

    # The mean can be as small as b itself, when the limit at n = 0 vanishes.
    low = max(int(b - 9 * std), 0)
    high = find_first_integer(
        lambda n: poisson_pmf(n, b) * (std + 1) <= 1e-19 * min(b, 1), b, int(b) + 1
    )
    if method not in ("profile", "kbn") or std < 20:
        return sum_smooth_terms(compute_term, low, high, 0 if method == "feldman-cousins" else std)

    # These limits change formula at one count, and are strongly curved within sigma × std of it.
    # So the sum is split there, into segments that grow with their distance from it.
    scale, branch_count = confidence.sigma * std, int(b) + 1
    if method == "kbn":
        branch_count = find_first_integer(
            lambda n: n > high or lower(mpf(n), b, confidence, None) > 0, b + scale
        )
    offsets = (side * max(int(scale), 60) * 3**k for side in (-1, 0, 1) for k in range(15))
    edges = sorted({branch_count + offset for offset in offsets})
    edges = [low, *(edge for edge in edges if low < edge <= high), high + 1]
    return mp.fsum(
        sum_smooth_terms(compute_term, start, stop - 1, std) for start, stop in pairwise(edges)
    )


def coverage(signal, background, confidence, method, tie_offset=0):
    """Both ends increase with n, so the counts whose interval contains the signal are consecutive.

    `tie_offset` widens every interval by that much at each end.
    """
    lower, upper = LIMITS[method]
    mean = signal + background
    half_width = confidence.sigma * mp.sqrt(mean)

    def upper_reaches_signal(n):
        return upper(mpf(n), background, confidence, signal or None) + tie_offset >= signal

    def lower_exceeds_signal(n):
        limit = lower(mpf(n), background, confidence, signal or None)
        return limit > 0 and limit - tie_offset > signal

    if signal == 0 and method in ("bayes", "jeffreys"):  # their lower ends are always positive
        return ZERO
    start, stop = (
        0 if predicate(0) else find_first_integer(predicate, estimate)
        for predicate, estimate in (
            (upper_reaches_signal, mean - half_width),
            (lower_exceeds_signal, mean + half_width),
        )
    )
    if stop <= start:
        return ZERO
    return poisson_at_most_tails(stop - 1, mean).subtract(poisson_at_most_tails(start - 1, mean))


def list_variants(function, method):
    """Return the calls without errors, and those with errors under each model."""
    short_name = function.name.partition(".")[2]
    weight = {"mean_upper_limit": 1, "coverage": 3, "expected_upper_limit": 3}.get(short_name, 20)
    models = function.options.get("error_model", ())
    variants = [Variant(weight=weight, options={"error_model": models[0]} if models else {})]
    if "background_error" not in function.get_domains():
        return variants
    if not models or method == "exact":
        return [*variants, Variant("with error", 4, max_sigma=MAX_NUISANCE_SIGMA)]
    if function.sides and method not in NUISANCE_METHODS:
        return variants
    limits = {"max_sigma": MAX_NUISANCE_SIGMA}
    if method == "profile":  # the oracle's minimum over the errors has 40 digits
        limits["min_sigma"] = 1e-9
    if method == "feldman-cousins":  # the oracle ranks every count up to the interval's end
        limits["max_sigma"] = 3.5
    if short_name == "mean_upper_limit":  # each case takes the oracle dozens of limits
        models = models[:1] if method != "feldman-cousins" else ()
    weight = 0.5 if short_name.endswith("_upper_limit") else 2
    return [*variants, *(Variant(m, weight, {"error_model": m}, **limits) for m in models)]


def draw_arguments(sampler, context):
    domains = context.domains
    draw = _draw_arguments_with_errors if context.variant.name else _draw_arguments_without_errors
    arguments = draw(sampler, context)
    min_probability = 1e-12 if context.variant.name else 0
    for name in domains.keys() & {"power", "quantile"}:
        probability = min(max(sampler.draw_probability(), min_probability), 1 - min_probability)
        arguments.setdefault(name, probability)
    if "efficiency" in domains and not context.variant.name and sampler.random() < 0.25:
        arguments["efficiency"] = sampler.draw_log_uniform(1e-3, 1e3)
    return arguments


def _draw_arguments_without_errors(sampler, context):
    domains, sigma = context.domains, context.sigma
    if "n" in domains:
        n = sampler.draw_count(domains["n"].high, sigma)
        return {"n": n, "mean": sampler.draw_mean(n, sigma, domains["mean"].high)}
    max_background = domains["background"].high
    if "n_obs" in domains:
        n = sampler.draw_count(domains["n_obs"].high, sigma)
        return {"n_obs": n, "background": sampler.draw_mean(n, sigma, max_background)}
    if "signal" in domains:
        maximum = domains["signal"].high
        signal = sampler.draw_mean(sampler.draw_count(maximum), sigma, maximum)
        return {"signal": signal, "background": sampler.draw_mean(signal, sigma, max_background)}
    if (context.short_name, context.method) == ("mean_upper_limit", "feldman-cousins"):
        max_background = _MAX_BACKGROUND_FOR_FELDMAN_COUSINS_MEAN
    background = sampler.draw_mean(sampler.draw_count(max_background), sigma, max_background)
    return {"background": background}


def _draw_relative_error(sampler, maximum=1.0):
    return sampler.draw_one_of(
        lambda: sampler.choice((1e-9, maximum)),
        lambda: sampler.draw_log_uniform(1e-9, maximum),
        lambda: sampler.draw_log_uniform(1e-3, maximum),
        lambda: sampler.uniform(0.02, maximum),
        lambda: sampler.uniform(0.05, 0.3) * maximum,
    )


def _draw_count_and_background(sampler, max_count):
    n = sampler.draw_one_of(
        0,
        lambda: sampler.randrange(5),
        lambda: sampler.randrange(31),
        lambda: sampler.draw_log_uniform(1, 1000),
        lambda: sampler.draw_log_uniform(1, max_count),
        lambda: sampler.draw_one_of(
            max_count, sampler.draw_log_uniform(max_count / 100, max_count)
        ),
    )
    n = float(int(min(n, max_count)))
    background = sampler.draw_one_of(
        lambda: sampler.draw_log_uniform(1e-6, n + 1),
        lambda: sampler.uniform(0.01, 2 * n + 10),
        lambda: abs(n + math.sqrt(n + 1) * sampler.gauss(0, 3)),
        lambda: (n + 1) * sampler.draw_log_uniform(0.1, 10),
        lambda: sampler.draw_log_uniform(n + 1, max_count + 1),  # a deep deficit
    )
    return n, min(background, max_count)


def _draw_arguments_with_errors(sampler, context):
    domains, method, model = context.domains, context.method, context.options.get("error_model")
    max_count, max_errors = MAX_NUISANCE_COUNT, {"background": 1.0, "efficiency": 1.0}
    if method == "feldman-cousins":
        max_count = sampler.choice((10, 10, 30, 30, 100, 1000) if "n_obs" in domains else (10,))
        max_errors["background"] = min(1, 30 / max_count, 3 / context.sigma**2)
        max_errors["efficiency"] = max(min(1, 10 / max_count) / max(context.sigma, 1) ** 2, 0.03)
    elif context.short_name == "mean_upper_limit":
        max_count = 3
    elif "n_obs" not in domains and "signal" not in domains:
        max_count = 1e4  # so that the count at a far quantile is within the domain
    if method == "bayes" and model != "lognormal":  # the posterior must be proper
        max_errors["efficiency"] = 0.9 if model == "gamma" else 0
    n, background = _draw_count_and_background(sampler, max_count)
    arguments = {name: n for name in ("n_obs", "signal") if name in domains}
    arguments["background"] = background
    uncertain_names = ["background"]
    if "efficiency" in domains:
        arguments["efficiency"] = sampler.draw_one_of(1, sampler.draw_log_uniform(1e-3, 1e3))
        if max_errors["efficiency"]:
            choices = ["background"], ["efficiency"], *[["background", "efficiency"]] * 3
            uncertain_names = sampler.choice(choices)
        if "background" not in uncertain_names and sampler.random() < 0.3:
            arguments["background"] = 0.0
    for name in uncertain_names:
        relative_error = _draw_relative_error(sampler, max_errors[name])
        arguments[f"{name}_error"] = arguments[name] * relative_error
    allows_zero = method == "profile" or (
        method in ("cls", "classical", "bayes") and n < MAX_COUNT_FOR_DIRECT_SUM
    )
    if model == "gaussian" and "n_obs" in domains and allows_zero and sampler.random() < 0.1:
        arguments["background"] = 0.0  # only this model has a value of 0 with an error
    if method == "feldman-cousins" and "quantile" in domains:
        arguments["quantile"] = sampler.uniform(0.02, 0.98)
    return arguments


def compute_bound(output, exact, keywords):
    if output == "detection_threshold":
        return bounds.COUNT_BOUND
    if output in ("significance", "expected_significance"):
        return bounds.compute_significance_bound(exact)
    if output in ("at_most", "at_least", "p_value", "coverage"):
        return bounds.compute_relative_bound(exact)
    method, efficiency = keywords.get("method"), keywords.get("efficiency", 1)
    background = keywords.get("background", 0)
    bound = bounds.compute_count_limit_bound(
        output, exact * efficiency, keywords.get("n_obs"), background, method
    )
    has_error = (keywords.get("background_error", 0) + keywords.get("efficiency_error", 0)) > 0
    nuisance_bound = bounds.compute_nuisance_limit_bound(exact, background / efficiency, method)
    if np.ndim(has_error):
        return np.where(has_error, nuisance_bound, bound / efficiency)
    return nuisance_bound if has_error else bound / efficiency


def compute_tie_width(output, keywords):
    """A threshold compares a probability with alpha, and coverage a limit with the signal."""
    if output == "coverage":
        return compute_bound("lower", keywords["signal"], keywords)
    return bounds.RELATIVE_TOLERANCE if output == "detection_threshold" else 0
