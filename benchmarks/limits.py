"""Limits and significances, against SciPy, gammapy, astropy and ROOT."""

import numpy as np
from scipy import special, stats

from benchmarks import root
from benchmarks.harness import Comparison, import_peer
from countlimits import onoff, poisson

SIZE = 300_000
MAP_SIZE = 4_000_000
KERNEL_SIZE = 20_000  # too few elements to be interpolated
rng = np.random.default_rng()


def draw_counts(size=SIZE, max_background=20):
    """Backgrounds uniform from 0, and counts drawn from each plus a few from a source."""
    b = rng.uniform(0, max_background, size)
    return rng.poisson(b + rng.uniform(0, 6, size)), b


def draw_large_counts(size=SIZE):
    """Backgrounds log-uniform from 1e3 to 1e9, and counts within a few σ of each."""
    b = 10 ** rng.uniform(3, 9, size)
    return rng.poisson(b + rng.uniform(0, 2, size) * np.sqrt(b)), b


def draw_onoff_counts(draw, size=SIZE):
    n_on, b = draw(size)
    ratio = rng.uniform(0.1, 1, size)
    return n_on, rng.poisson(b / ratio), ratio


def compute_cls_with_scipy(n, b, alpha):
    return special.gammainccinv(n + 1, alpha * special.gammaincc(n + 1, b)) - b


def compute_onoff_with_scipy(n_on, n_off, ratio):
    return -special.ndtri(special.betainc(n_on, n_off + 1, ratio / (1 + ratio)))


def compare_with_scipy(label, size, draw, targets=(2, 2, 2)):
    """The three calls that SciPy has an expression for, with a background per element."""
    n, b = draw(size)
    n_on, n_off, ratio = draw_onoff_counts(draw, size)
    yield Comparison(
        f"cls{label}",
        lambda: poisson.upper_limit(n, b, alpha=0.05),
        "gammainccinv of gammaincc",
        lambda: compute_cls_with_scipy(n, b, 0.05),
        targets[0],
        size,
    )
    yield Comparison(
        f"poisson.significance{label}",
        lambda: poisson.significance(n, b),
        "ndtri of gammainc",
        lambda: -special.ndtri(special.gammainc(n, b)),
        targets[1],
        size,
    )
    yield Comparison(
        f"onoff.significance{label}",
        lambda: onoff.significance(n_on, n_off, ratio),
        "ndtri of betainc",
        lambda: compute_onoff_with_scipy(n_on, n_off, ratio),
        targets[2],
        size,
    )


def compare_without_background(name, n, alpha, target):
    return Comparison(
        name,
        lambda: poisson.upper_limit(n, alpha=alpha),
        "gammainccinv",
        lambda: special.gammainccinv(n + 1, alpha),
        target,
        n.size,
    )


def compare_maps():
    """Arrays the size of an image, where the core tabulates each count against the background."""
    n, b = draw_counts(MAP_SIZE)
    yield Comparison(
        "cls, 4e6 elements",
        lambda: poisson.upper_limit(n, b, alpha=0.05),
        "gammainccinv of gammaincc",
        lambda: compute_cls_with_scipy(n[:SIZE], b[:SIZE], 0.05),
        60,
        MAP_SIZE,
        peer_size=SIZE,
    )
    yield Comparison(
        "poisson.significance, 4e6 elements",
        lambda: poisson.significance(n, b),
        "ndtri of gammainc",
        lambda: -special.ndtri(special.gammainc(n[:SIZE], b[:SIZE])),
        20,
        MAP_SIZE,
        peer_size=SIZE,
    )
    yield Comparison(
        "kbn, 4e6 elements",
        lambda: poisson.interval(n, b, level=0.9, method="kbn"),
        "the cls kernel, not interpolated",
        lambda: poisson.upper_limit(n[:KERNEL_SIZE], b[:KERNEL_SIZE], alpha=0.05),
        2,
        MAP_SIZE,
        peer_size=KERNEL_SIZE,
    )
    ratio = 0.2
    n_off = rng.poisson(b / ratio)
    yield Comparison(
        "on/off cls, one ratio, 4e6 elements",
        lambda: onoff.upper_limit(n, n_off, ratio, alpha=0.05),
        "its kernel, not interpolated",
        lambda: onoff.upper_limit(n[:KERNEL_SIZE], n_off[:KERNEL_SIZE], ratio, alpha=0.05),
        20,
        MAP_SIZE,
        peer_size=KERNEL_SIZE,
    )


def compare_main_calls():
    small_counts = rng.integers(0, 51, SIZE)
    yield compare_without_background("one level, n to 50", small_counts, 0.05, 100)
    log_uniform_counts = (10 ** rng.uniform(0, 6, SIZE)).astype(np.int64)
    yield compare_without_background(
        "one level, n log-uniform to 1e6", log_uniform_counts, 0.05, 50
    )
    yield compare_without_background(
        "a level per element", small_counts, 10 ** rng.uniform(-7, np.log10(0.3), SIZE), 5
    )
    yield from compare_with_scipy("", SIZE, draw_counts, targets=(25, 3, 2))
    yield from compare_maps()
    n, b = draw_counts()
    yield Comparison(
        "bayes",
        lambda: poisson.upper_limit(n, b, alpha=0.05, method="bayes"),
        "gammainccinv of gammaincc",
        lambda: compute_cls_with_scipy(n, b, 0.05),
        8,
        SIZE,
    )
    yield Comparison(
        "one scalar limit",
        lambda: poisson.upper_limit(8, level=0.9),
        "chi2.ppf",
        lambda: stats.chi2.ppf(0.9, 18) / 2,
        20,
    )
    yield Comparison(
        "one scalar limit, with a background",
        lambda: poisson.upper_limit(8, 9.8, level=0.9),
        "chi2.isf of chi2.sf",
        lambda: stats.chi2.isf(0.1 * stats.chi2.sf(19.6, 18), 18) / 2 - 9.8,
        20,
    )


def compare_with_other_packages():
    from astropy.stats import poisson_conf_interval

    cash = import_peer("gammapy.stats", "CashCountsStatistic")
    wstat = import_peer("gammapy.stats", "WStatCountsStatistic")
    n, b = draw_counts()
    yield Comparison(
        "profile",
        lambda: poisson.upper_limit(n, b, sigma=2, method="profile"),
        "gammapy CashCountsStatistic",
        cash and (lambda: cash(n, b).compute_upper_limit(2)),
        10,
        SIZE,
    )
    data = draw_onoff_counts(draw_counts)
    yield Comparison(
        "on/off profile",
        lambda: onoff.upper_limit(*data, sigma=2, method="profile"),
        "gammapy WStatCountsStatistic",
        wstat and (lambda: wstat(*(x[:300] for x in data)).compute_upper_limit(2)),
        1000,
        SIZE,
        peer_size=300,
    )
    nonzero_indices = np.flatnonzero(n)[:200]  # astropy raises at n = 0
    yield Comparison(
        "kbn",
        lambda: poisson.interval(n, b, level=0.9, method="kbn"),
        "astropy",
        lambda: poisson_conf_interval(
            n[nonzero_indices],
            "kraft-burrows-nousek",
            background=b[nonzero_indices],
            confidence_level=0.9,
        ),
        2000,
        SIZE,
        peer_size=nonzero_indices.size,
    )
    fc_counts, fc_backgrounds = rng.integers(0, 21, SIZE), rng.uniform(0, 15, SIZE)
    with root.start_feldman_cousins(fc_counts[:100], fc_backgrounds[:100], level=0.9) as run_peer:
        yield Comparison(
            "feldman-cousins",
            lambda: poisson.interval(
                fc_counts, fc_backgrounds, level=0.9, method="feldman-cousins"
            ),
            "ROOT TFeldmanCousins, quick",
            run_peer,
            1000,
            SIZE,
            peer_size=100,
        )


def generate_comparisons():
    yield from compare_main_calls()
    yield from compare_with_other_packages()
