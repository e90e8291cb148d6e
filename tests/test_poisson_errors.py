"""`poisson` with an uncertain background and efficiency, against brute force and other tools."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from countlimits import onoff, poisson

ERROR_MODELS = ["gamma", "lognormal", "gaussian"]
METHODS = ["cls", "classical", "bayes", "profile", "feldman-cousins"]


def make_quadrature(error_model, value, error):
    """Return nodes and weights for the distribution, from Gauss-Legendre panels."""
    if error == 0:
        return np.array([value]), np.ones(1)
    distribution = {
        "gamma": stats.gamma((value / error) ** 2, scale=error**2 / value),
        "lognormal": stats.lognorm(np.log1p(error / value), scale=value),
        "gaussian": stats.truncnorm(-value / error, np.inf, value, error),
    }[error_model]
    edges = distribution.ppf(special.ndtr(np.arange(-7, 7.1, 0.5)))
    nodes, weights = np.polynomial.legendre.leggauss(8)
    x = edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2
    weights = np.diff(edges)[:, None] * weights * distribution.pdf(x)
    return x.ravel(), weights.ravel() / weights.sum()


def compute_mixed_pmf(count_limit, means, weights):
    counts = np.arange(count_limit)[:, None]
    return np.exp(special.xlogy(counts, means) - means - special.gammaln(counts + 1)) @ weights


def compute_penalty(error_model, x, value, error):
    if error_model == "gamma":
        return 2 * (value / error) ** 2 * (x / value - 1 - np.log(x / value))
    if error_model == "lognormal":
        return (np.log(x / value) / np.log1p(error / value)) ** 2
    return ((x - value) / error) ** 2


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        (  # CMS Combine's BayesianSimple
            {"n_obs": 0, "background": 1.47, "background_error": 0.735, "efficiency": 4.76}
            | {"efficiency_error": 0.952, "method": "bayes", "error_model": "lognormal"},
            "0.672292",
        ),
        (  # ROOT's TRolke tutorial, whose 95% is two-sided
            {"n_obs": 15, "background": 10, "efficiency": 0.77, "efficiency_error": 0.15}
            | {"method": "profile", "error_model": "gaussian", "level": 0.975},
            "20.175",
        ),
        (  # POLE++
            {"n_obs": 4, "background": 2, "background_error": 0.5, "level": 0.9}
            | {"method": "feldman-cousins", "error_model": "gaussian"},
            "6.94",
        ),
    ],
)
def test_upper_limit_matches_other_tools(keywords, expected):
    limit = poisson.upper_limit(**{"level": 0.95} | keywords)
    assert f"{limit:.{len(expected.partition('.')[2])}f}" == expected


@pytest.mark.parametrize("error_model", ERROR_MODELS)
@pytest.mark.parametrize("method", METHODS)
def test_small_errors_give_the_limits_without_errors(method, error_model):
    n_obs, background = np.array([0, 3, 3, 40, 600]), np.array([0.5, 1.2, 30, 12, 580])
    efficiency_error = 0 if (method, error_model) == ("bayes", "gaussian") else 2e-9
    keywords = {"level": 0.9, "method": method}
    errors = {"background_error": 1e-9 * background, "efficiency_error": efficiency_error}
    ends = poisson.interval(
        n_obs, background, efficiency=2, error_model=error_model, **errors, **keywords
    )
    expected = np.array(poisson.interval(n_obs, background, **keywords)) / 2
    tolerance = 1e-6 if method == "feldman-cousins" else 1e-9
    np.testing.assert_allclose(ends, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("error_model", ERROR_MODELS)
@pytest.mark.parametrize("n_obs", [2, 250, 260, 1020, 1030])  # on each side of the summed range
def test_cls_limits_solve_their_equations(n_obs, error_model):
    background, error = 0.7 * n_obs, 0.03 * n_obs
    errors = {"background_error": error, "efficiency_error": 0.1, "error_model": error_model}
    lower, upper = poisson.interval(n_obs, background, alpha=0.2, **errors)
    b, b_weights = make_quadrature(error_model, background, error)
    efficiency, weights = make_quadrature(error_model, 1, 0.1)

    def compute_cdf(count, signal):
        return weights @ special.pdtr(count, efficiency[:, None] * signal + b) @ b_weights

    assert compute_cdf(n_obs, upper) / compute_cdf(n_obs, 0) == pytest.approx(0.1, rel=1e-9)
    if n_obs == 2:
        assert lower == 0
    else:
        assert compute_cdf(n_obs - 1, lower) == pytest.approx(0.9, rel=1e-9)


@pytest.mark.parametrize(("seed", "error_model"), list(enumerate(ERROR_MODELS)))
def test_feldman_cousins_is_the_hull_of_a_scanned_belt(seed, error_model):
    rng = np.random.default_rng(seed)
    background, relative_errors = rng.uniform(0.5, 8), rng.uniform(0.05, 0.25, 2)
    errors = {"background_error": background * relative_errors[0]}
    errors["efficiency_error"] = relative_errors[1]
    count_limit, signals = 75, np.concatenate([np.arange(0, 32, 0.05), np.arange(32, 70, 0.25)])
    background_pmf = compute_mixed_pmf(
        count_limit, *make_quadrature(error_model, background, errors["background_error"])
    )
    efficiency, weights = make_quadrature(error_model, 1, relative_errors[1])
    efficiency, weights = efficiency[weights > 1e-8], weights[weights > 1e-8]
    pmf = np.array(
        [
            np.convolve(background_pmf, compute_mixed_pmf(count_limit, s * efficiency, weights))
            for s in signals
        ]
    )[:, :count_limit]
    rank = pmf / pmf.max(axis=0)
    counts = np.arange(13)
    keywords = {"level": 0.9, "method": "feldman-cousins"}
    lower, upper = poisson.interval(
        counts, background, **errors, error_model=error_model, **keywords
    )
    exact_upper = poisson.upper_limit(counts, background, **keywords)
    for n in counts:
        is_accepted = (pmf * (rank > rank[:, [n]])).sum(axis=1) < 0.9
        accepted = signals[is_accepted & (signals < 32)]  # Beyond, the counts are truncated.
        assert accepted[0] - 0.055 <= lower[n] <= accepted[0] + 0.005
        assert -0.005 <= upper[n] - max(accepted[-1], exact_upper[n]) <= 0.055


@pytest.mark.parametrize("error_model", ERROR_MODELS)
@pytest.mark.parametrize(
    ("n_obs", "background", "relative_errors"),
    [(0, 3, (0.3, 0.1)), (4, 9, (1, 0.2)), (60, 2, (0.4, 0.25)), (300, 1, (1, 0.3))],
)
def test_profile_ends_are_at_the_global_minimum(n_obs, background, relative_errors, error_model):
    error, efficiency_error = background * relative_errors[0], relative_errors[1]
    ends = poisson.interval(
        n_obs,
        background,
        sigma=3,
        method="profile",
        background_error=error,
        efficiency_error=efficiency_error,
        error_model=error_model,
    )

    def minimise_cost(signal):
        def compute_cost(logs):
            b, efficiency = np.exp(logs)
            mean = b + efficiency * signal
            return (
                2 * special.kl_div(n_obs, mean)
                + compute_penalty(error_model, b, background, error)
                + compute_penalty(error_model, efficiency, 1, efficiency_error)
            )

        grid = np.mgrid[-25:7:300j, -5:3:200j].reshape(2, -1)
        start = grid[:, compute_cost(grid).argmin()]
        options = {"xatol": 1e-7, "fatol": 1e-11}
        return optimize.minimize(compute_cost, start, method="Nelder-Mead", options=options).fun

    best_cost = minimise_cost(0) if n_obs < background else 0
    for end in ends:
        increase = minimise_cost(end) - best_cost
        assert increase <= 9 if end == 0 else increase == pytest.approx(9, abs=1e-6)


def test_profile_end_that_is_never_reached_is_infinite():
    keywords = {"method": "profile", "error_model": "gaussian", "efficiency_error": 0.5}
    limits = poisson.upper_limit(3, 1, sigma=[1.9, 2.1], **keywords)
    assert np.isfinite(limits).tolist() == [True, False]


@pytest.mark.parametrize("error_model", ERROR_MODELS)
def test_profile_limit_near_the_best_fit_is_linear_in_sigma(error_model):
    sigma = np.array([1e-13, 1e-9, 9e-7, 2e-6, 1e-5])
    errors = {"background_error": 3e5, "efficiency_error": 0.4, "error_model": error_model}
    limits = poisson.upper_limit(2e6, 1e6, sigma=sigma, method="profile", **errors)
    widths = np.log1p([0.3, 0.4]) if error_model == "lognormal" else np.array([0.3, 0.4])
    expected = 1e6 + sigma * np.sqrt(2e6 + np.sum((1e6 * widths) ** 2))
    np.testing.assert_allclose(limits, expected, rtol=1e-10)


@pytest.mark.parametrize("error_model", ERROR_MODELS)
def test_profile_limit_of_a_deficit_is_quadratic_in_a_small_sigma(error_model):
    sigma = np.array([1e-9, 9e-7, 1e-3])
    errors = {"background_error": 2.5, "efficiency_error": 0.1, "error_model": error_model}
    ratios = poisson.upper_limit(3, 8, sigma=sigma, method="profile", **errors) / sigma**2
    np.testing.assert_allclose(ratios[:2], ratios[2], rtol=1e-5)


def test_feldman_cousins_keeps_its_range_when_the_errors_are_zero():
    keywords = {"sigma": 20, "method": "feldman-cousins"}
    limits = poisson.upper_limit(3, 1, background_error=[0, 0], efficiency=2, **keywords)
    assert limits.tolist() == [poisson.upper_limit(3, 1, **keywords) / 2] * 2


def test_classical_limit_is_negative_exactly_when_no_signal_is_rejected():
    background = np.linspace(2, 12, 41)
    limits = poisson.upper_limit(
        1, background, background_error=0.2 * background, alpha=0.05, method="classical"
    )
    is_rejected = stats.nbinom.cdf(1, 25, 25 / (25 + background)) < 0.05
    assert (limits < 0).tolist() == is_rejected.tolist()
    assert (np.diff(limits) < 0).all()


def test_missing_value_does_not_break_its_neighbours_constraint():
    limits = poisson.upper_limit([3, 3], [np.nan, 900], background_error=[500, 90], level=0.9)
    assert np.isnan(limits[0])
    assert limits[1] == poisson.upper_limit(3, 900, background_error=90, level=0.9)


def test_significances_match_their_formulas():
    n_obs, background, error = 150, 100, 10
    n_off, ratio = (background / error) ** 2, error**2 / background
    results = {
        method: poisson.significance(n_obs, background, background_error=error, method=method)
        for method in ("exact", "hybrid", "profile")
    }
    expected = {
        "exact": stats.norm.isf(stats.nbinom.sf(n_obs - 1, n_off + 1, 1 / (1 + ratio))),
        "hybrid": stats.norm.isf(stats.nbinom.sf(n_obs - 1, n_off, 1 / (1 + ratio))),
        "profile": onoff.significance(n_obs, n_off, ratio, "li-ma"),
    }
    assert results == pytest.approx(expected, rel=1e-12)
    asimov = poisson.expected_significance(50, background, background_error=error)
    assert asimov == pytest.approx(expected["profile"], rel=1e-12)


def test_planning_with_an_error_uses_the_onoff_equivalent():
    keywords = {"alpha": 0.00135}
    threshold = poisson.detection_threshold(4, background_error=1, **keywords)
    assert threshold == onoff.detection_threshold(16, 0.25, **keywords)
    keywords["power"] = [0.1, 0.9]
    np.testing.assert_allclose(
        poisson.detection_limit(4, background_error=1, **keywords),
        onoff.detection_limit(16, 0.25, **keywords),
        rtol=1e-9,
    )


def test_expected_and_mean_limits_average_over_the_background():
    keywords = {"background_error": 2, "efficiency_error": 0.1, "level": 0.95}
    counts, distribution = np.arange(90), stats.nbinom(4, 0.5)
    limits = poisson.upper_limit(counts, 4, **keywords)
    # P(N <= 3) is exactly 1/2, so the median is a tie.
    assert poisson.expected_upper_limit(4, quantile=[0.5, 0.9], **keywords).tolist() == [
        limits[3],
        limits[int(distribution.ppf(0.9))],
    ]
    mean = poisson.mean_upper_limit(4, **keywords)
    assert mean == pytest.approx(distribution.pmf(counts) @ limits, rel=1e-10)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"background_error": 1, "method": "kbn"}, "cls, classical, bayes, profile and feldman"),
        ({"background": 0, "background_error": 1}, "error_model='gaussian'"),
        ({"efficiency_error": 1, "method": "bayes"}, "improper"),
        ({"efficiency_error": 0.1, "method": "bayes", "error_model": "gaussian"}, "improper"),
        ({"efficiency": 0.8, "efficiency_error": 20}, "not a percentage"),
        ({"n_obs": [3, 2e7], "background_error": 1}, r"n_obs\[1\] is 20000000 \(1 of 2"),
        ({"n_obs": 1001, "efficiency_error": 0.1, "method": "feldman-cousins"}, "above 1e3"),
        ({"efficiency_error": 0.1, "method": "feldman-cousins", "level": 1 - 1e-14}, "1 - 1e-12"),
        ({"error_model": "normal"}, "gamma or lognormal or gaussian"),
    ],
)
def test_invalid_errors_are_rejected(keywords, message):
    with pytest.raises(ValueError, match=message):
        poisson.upper_limit(**{"n_obs": 3, "background": 2, "level": 0.9} | keywords)
