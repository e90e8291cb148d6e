"""Limits with an uncertain background and efficiency, against ROOT's TRolke and pyhf."""

from functools import partial

import numpy as np

from benchmarks import root
from benchmarks.harness import Comparison, import_peer
from countlimits import poisson

SIZE = 100_000
ROOT_SIZE, ROOT_REPEAT_COUNT = 2000, 5  # its cases are literals in a C++ macro
PYHF_SIZE = 2
rng = np.random.default_rng()


def draw_arguments(size):
    """Counts to 30, backgrounds to 20, and errors of 5% to 30%, different for every element."""
    background, efficiency = rng.uniform(0.5, 20, size), rng.uniform(0.5, 1, size)
    return {
        "n_obs": np.minimum(rng.poisson(background + rng.uniform(0, 6, size)), 30),
        "background": background,
        "background_error": background * rng.uniform(0.05, 0.3, size),
        "efficiency": efficiency,
        "efficiency_error": efficiency * rng.uniform(0.05, 0.3, size),
    }


def take_first(arguments, size):
    return {name: values[:size] for name, values in arguments.items()}


def make_pyhf_job(arguments):
    """Return a job that finds pyhf's asymptotic limits, with their bands, or None without pyhf."""
    create_model = import_peer("pyhf", "Model")
    find_limit = import_peer("pyhf.infer.intervals.upper_limits", "upper_limit")

    def compute_limit(n_obs, background, background_error, efficiency, efficiency_error):
        # pyhf searches a signal strength from 0 to 10, so its unit is near the expected limit.
        unit = max(n_obs - background, 0) + 2 * np.hypot(background**0.5, background_error) + 3
        kappa = 1 + efficiency_error / efficiency
        signal_modifiers = [
            {"name": "mu", "type": "normfactor", "data": None},
            {"name": "efficiency", "type": "normsys", "data": {"hi": kappa, "lo": 1 / kappa}},
        ]
        background_modifiers = [{"name": "b", "type": "shapesys", "data": [background_error]}]
        samples = [
            {"name": "signal", "data": [unit], "modifiers": signal_modifiers},
            {"name": "background", "data": [background], "modifiers": background_modifiers},
        ]
        model = create_model({"channels": [{"name": "bin", "samples": samples}]}, poi_name="mu")
        return find_limit([n_obs, *model.config.auxdata], model)[0] * unit / efficiency

    rows = np.transpose(list(arguments.values())).tolist()
    return create_model and (lambda: [compute_limit(*row) for row in rows])


def generate_comparisons():
    arguments = draw_arguments(SIZE)

    def make_job(method, error_model, size=SIZE):
        keywords = {"level": 0.95, "method": method, "error_model": error_model}
        return partial(poisson.upper_limit, **take_first(arguments, size), **keywords)

    columns = list(take_first(arguments, ROOT_SIZE).values())
    # TRolke's 90% interval ends at the 95% upper limit.
    with root.start_rolke(columns, 0.9, ROOT_REPEAT_COUNT) as run_root:
        for method, error_model, target in (("profile", "gaussian", 10), ("cls", "gamma", 2)):
            yield Comparison(
                f"{method}, {error_model} errors",
                make_job(method, error_model),
                "ROOT TRolke, in a C++ loop",
                run_root,
                target,
                SIZE,
                peer_size=ROOT_SIZE * ROOT_REPEAT_COUNT,
            )
    run_pyhf = make_pyhf_job(take_first(arguments, PYHF_SIZE))
    for method, error_model, size, target in (
        ("cls", "gamma", SIZE, 500_000),
        ("cls", "lognormal", 10_000, 20_000),
        ("feldman-cousins", "gamma", 300, 500),
        ("feldman-cousins", "gaussian", 300, 500),
    ):
        yield Comparison(
            f"{method}, {error_model} errors",
            make_job(method, error_model, size),
            "pyhf upper_limit",
            run_pyhf,
            target,
            size,
            peer_size=PYHF_SIZE,
        )
