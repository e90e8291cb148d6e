"""Check the package against reference values and published tables kept outside the project.

Usage: python .ci/check_shared.py DIR, where DIR contains reference/ and published/.
"""

import argparse
import csv
import sys
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from countlimits import gaussian, onoff, poisson
from countlimits.registry import FUNCTIONS

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.oracle import load_family_oracle

LONG_ARRAY_SIZE = 2000  # enough for a kernel to tabulate the counts
LONG_ARRAY_SIZE_WITH_ERRORS = 130  # more than one batch of lanes

# (file, level, n, b, printed upper end): the correct upper end
MISPRINTS = {
    ("kraft1991", "0.99", "7", 10.0, "8.24"): "8.42",
    ("gehrels1986", "0.8413", "34", 0.0, "49.89"): "40.89",
}


class Check(NamedTuple):
    description: str
    actual: float
    expected: float
    tolerance: float

    @property
    def passed(self):
        return self.actual == self.expected or abs(self.actual - self.expected) <= self.tolerance


class Reference(NamedTuple):
    """A scalar call to a function of the registry, and its exact outputs."""

    name: str
    choices: tuple
    """Pairs of a keyword that does not broadcast and its value."""
    arguments: dict
    expected: list


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def parse_case_row(row):
    """Convert a row of cases.csv, whose columns x and y are the first two arguments."""
    first, second = (argument.name for argument in FUNCTIONS[row["function"]].arguments[:2])
    texts = {first: row["x"], second: row["y"], "ratio": row["ratio"], "alpha": row["alpha"]}
    return Reference(
        row["function"],
        (("method", row["method"]),) if row["method"] else (),
        {name: float(text) for name, text in texts.items() if text},
        [float(row[column]) for column in ("expected", "expected_upper") if row[column]],
    )


def parse_nuisance_row(row):
    """Convert a row of nuisance.csv, whose columns are the call's keywords."""
    row = dict(row)
    name, expected = f"poisson.{row.pop('function')}", float(row.pop("expected"))
    choices = tuple((keyword, row.pop(keyword)) for keyword in ("method", "error_model"))
    return Reference(name, choices, {key: float(text) for key, text in row.items()}, [expected])


def compute_outputs(function, keywords):
    result = function.resolve()(**keywords)
    return np.array(result if len(function.outputs) > 1 else [result])


def generate_reference_checks(references):
    """Yield a check of each output: as scalars, in a mixed array, and in a long array."""
    groups = defaultdict(list)
    for reference in references:
        groups[reference.name, reference.choices].append(reference)
    for (name, choices), group in groups.items():
        function = FUNCTIONS[name]
        oracle, count_name = load_family_oracle(function.family_name), function.arguments[0].name
        columns = {key: [row.arguments[key] for row in group] for key in group[0].arguments}
        mixed_outputs = compute_outputs(function, columns | dict(choices))
        for index, reference in enumerate(group):
            keywords = reference.arguments | dict(choices)
            size = LONG_ARRAY_SIZE_WITH_ERRORS if "error_model" in keywords else LONG_ARRAY_SIZE
            long_array = {count_name: [keywords[count_name]] * size}
            paths = {
                "scalars": compute_outputs(function, keywords),
                "mixed arrays": mixed_outputs[:, index],
                "a long array": compute_outputs(function, keywords | long_array)[:, -1],
            }
            for path, values in paths.items():
                for output, *pair in zip(function.outputs, values, reference.expected, strict=True):
                    bound = oracle.compute_bound(output, pair[1], keywords)
                    description = f"{output} of {name} {keywords} as {path}"
                    yield Check(description, *pair, bound if np.isfinite(bound) else 0)


def make_nuisance_keywords(n_obs, background, efficiency=(1, 0), **keywords):
    """Return a call's keywords, from the pairs (value, error)."""
    names = ("n_obs", "background", "background_error", "efficiency", "efficiency_error")
    return dict(zip(names, (n_obs, *background, *efficiency), strict=True)) | keywords


_BAYES = {"method": "bayes", "level": 0.9}
_ROLKE = {"method": "profile", "error_model": "gaussian"}
_POLE = {"method": "feldman-cousins", "error_model": "gaussian", "level": 0.9}
_HARDNESS = {"n_hard": 15, "n_soft": 20, "n_off_hard": 50, "n_off_soft": 50, "ratio": 0.2}
_TWO_BINS = {
    "n_obs": [51, 48],
    "background": [50, 52],
    "signal": [12, 11],
    "background_error": [3, 7],
    "level": 0.95,
}

# (source, function, keywords, each output as it was printed)
# fmt: off
OTHER_TOOL_VALUES = [
    ("CMS Combine", "poisson.upper_limit", make_nuisance_keywords(
        0, (1.47, 0.735), (4.76, 0.952), method="bayes", error_model="lognormal", level=0.95),
     ["0.672292"]),
    *(("the model of CDF note 7117", "poisson.upper_limit",
       make_nuisance_keywords(n_obs, (3, 0), (1, 0.1), **_BAYES), [printed])
      for n_obs, printed in enumerate(["2.3531", "2.9019", "3.6026"])),
    ("TRolke", "poisson.interval",
     make_nuisance_keywords(10, (5, 0.5), (0.9, 0.05), level=0.99, **_ROLKE), ["0", "17.5004"]),
    ("TRolke", "poisson.interval",
     make_nuisance_keywords(15, (10, 0), (0.77, 0.15), level=0.95, **_ROLKE), ["0", "20.1746"]),
    ("POLE++", "poisson.interval", make_nuisance_keywords(4, (2, 0.5), **_POLE), ["0", "6.94"]),
    ("POLE++", "poisson.interval",
     make_nuisance_keywords(1, (0, 0), (1, 0.2), **_POLE), ["0.11", "4.64"]),
    ("computed", "poisson.upper_limit",
     make_nuisance_keywords(8, (9.8, 0.4), level=0.99), ["9.377579"]),
    ("computed", "poisson.upper_limit",
     make_nuisance_keywords(40000, (40000, 1000), error_model="gaussian", level=0.95), ["1999.48"]),
    ("computed", "poisson.significance",
     {"n_obs": 30, "background": 15, "background_error": 3, **_ROLKE}, ["2.662549"]),
    ("RooStats", "poisson.significance",
     {"n_obs": 150, "background": 100, "background_error": 10}, ["3.10804"]),
    ("CIAO", "onoff.detection_limit", {"n_off": 5, "ratio": 1 / 4.065, "alpha": 0.1}, ["2.231556"]),
    ("CIAO", "onoff.detection_threshold", {"n_off": 5, "ratio": 1 / 4.065, "alpha": 0.1}, ["4.0"]),
    ("gammapy", "onoff.required_excess", {"n_off": 10, "ratio": 0.1, "sigma": 5}, ["9.82966"]),
    ("computed", "onoff.lower_limit",
     {"n_on": 20, "n_off": 80, "ratio": 0.1, "alpha": 0.05}, ["4.979492"]),
    ("computed", "onoff.interval",
     {"n_on": 12, "n_off": 30, "ratio": 0.1, "level": 0.9, "method": "kbn"},
     ["3.964349", "15.670215"]),
    ("Newcombe 1998", "binomial.interval", {"successes": 81, "trials": 263, "level": 0.95},
     ["0.2527", "0.3676"]),
    ("Newcombe 1998", "binomial.interval",
     {"successes": 81, "trials": 263, "level": 0.95, "method": "wilson"}, ["0.2553", "0.3662"]),
    ("BlakerCI", "binomial.interval",
     {"successes": 29, "trials": 99, "level": 0.95, "method": "blaker"},
     ["0.2097022", "0.3929079"]),
    ("TEfficiency", "binomial.interval",
     {"successes": 15, "trials": 148, "level": 0.95, "method": "feldman-cousins"},
     ["0.056054", "0.158979"]),
    ("exactci", "rates.ratio_interval",
     {"n_1": 2, "n_2": 10, "exposure_1": 17877, "exposure_2": 20000, "level": 0.95},
     ["0.02383738", "1.04995468"]),
    ("computed", "rates.standardised_interval",
     {"counts": [0, 2, 7], "exposures": [1000, 800, 300], "weights": [0.5, 0.3, 0.2],
      "level": 0.95, "method": "dobson"}, ["0.00541667", "0.00241777", "0.01038029"]),
    ("computed", "rates.hardness_interval", _HARDNESS | {"level": 0.68}, ["-0.64035", "0.09728"]),
    ("computed", "rates.hardness_ratio", _HARDNESS, ["-0.28016"]),
    ("computed", "combined.upper_limit", _TWO_BINS, ["1.045142"]),
    ("pyhf", "combined.upper_limit", _TWO_BINS | {"method": "asymptotic-cls"}, ["1.01157"]),
    ("pyhf", "combined.expected_upper_limit",
     _TWO_BINS | {"method": "asymptotic-cls", "quantile": gaussian.below([-2, -1, 0, 1, 2])},
     ["0.5599", "0.7570", "1.0623", "1.5012", "2.0508"]),
]
# fmt: on


def get_last_digit_unit(printed):
    """Return the unit of a printed number's last digit, or 0 for an exact zero."""
    return 10.0 ** Decimal(printed).as_tuple().exponent if float(printed) else 0


def generate_other_tool_checks():
    for source, name, keywords, printed_outputs in OTHER_TOOL_VALUES:
        outputs = np.atleast_1d(resolve_name(f"countlimits.{name}")(**keywords))
        for actual, printed in zip(outputs, printed_outputs, strict=True):
            description = f"{name} {keywords} ({source})"
            yield Check(description, actual, float(printed), get_last_digit_unit(printed))


def make_interval_function(method):
    return lambda n, b, level: poisson.interval(n, b, level=level, method=method)._asdict()


def compute_classical_limits(n, **confidence):
    return {
        "lower": poisson.lower_limit(n, **confidence, method="classical"),
        "upper": poisson.upper_limit(n, **confidence, method="classical"),
    }


def compute_gaussian_interval(x, level):
    return gaussian.interval(x, 1, level=level, method="feldman-cousins")._asdict()


def compute_sensitivity(b, level):
    return {"sensitivity": poisson.mean_upper_limit(b, level=level, method="feldman-cousins")}


def compute_significances(n_on, n_off, tau):
    return {
        "z_bi": onoff.significance(n_on, n_off, 1 / tau),
        "z_pl": onoff.significance(n_on, n_off, 1 / tau, method="li-ma"),
    }


# file: (input columns, the function that computes the others, tolerance or None for the last digit)
PUBLISHED_TABLES = {
    "feldman_cousins1998_poisson": (
        ("n", "b", "level"),
        make_interval_function("feldman-cousins"),
        0.007,
    ),
    "feldman_cousins1998_gaussian": (("x", "level"), compute_gaussian_interval, 0.007),
    "feldman_cousins1998_sensitivity": (("b", "level"), compute_sensitivity, 0.01),
    "kraft1991": (("n", "b", "level"), make_interval_function("kbn"), 0.016),
    "gehrels1986": (("n", "sigma"), compute_classical_limits, None),
    "cousins2008_onoff": (("n_on", "n_off", "tau"), compute_significances, 0.006),
    "pdg_poisson": (("n", "level"), compute_classical_limits, None),
}


def generate_published_checks(name, rows):
    input_columns, compute_row, tolerance = PUBLISHED_TABLES[name]
    for row in rows:
        for column, actual in compute_row(**{k: float(row[k]) for k in input_columns}).items():
            cell = name, row.get("level"), row.get("n"), float(row.get("b", 0)), row[column]
            if printed := MISPRINTS.get(cell, row[column]):
                cell_tolerance = tolerance or get_last_digit_unit(printed)
                yield Check(f"{column} of {row}", actual, float(printed), cell_tolerance)


def report_checks(title, checks):
    """Print the failures, and return whether there were checks and all of them passed."""
    checks = list(checks)
    failures = [
        f"  {check.description}: got {float(check.actual)!r}, "
        f"expected {check.expected!r} ± {check.tolerance:.2g}"
        for check in checks
        if not check.passed
    ]
    print(f"{title}: {len(checks)} checks, {len(failures)} failed", *failures, sep="\n")
    return bool(checks) and not failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIR")
    directory = parser.parse_args().directory
    passed = []
    for name, parse_row in (("cases", parse_case_row), ("nuisance", parse_nuisance_row)):
        references = map(parse_row, read_csv(directory / "reference" / f"{name}.csv"))
        passed.append(report_checks(name, generate_reference_checks(references)))
    passed.append(report_checks("other tools", generate_other_tool_checks()))
    # A table in the directory that has no entry in PUBLISHED_TABLES is an error too.
    for name in sorted({p.stem for p in directory.glob("published/*.csv")} | set(PUBLISHED_TABLES)):
        rows = read_csv(directory / "published" / f"{name}.csv")
        passed.append(report_checks(name, generate_published_checks(name, rows)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
