"""Print the time of countlimits, and its speed-up over a peer, as Markdown tables."""

import argparse
import os
import platform
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import measure_times
from countlimits._kernels import VARIANT

AREAS = (
    "limits",
    "baseline",
    "nuisance",
    "families",
    "expressions",
    "tables",
    "catalogue",
    "rendering",
    "likelihood",
)
PERFORMANCE_PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
TABLE_HEADER = "| job | countlimits | peer | speed-up | target |\n|---|--:|---|--:|--:|"


def format_duration(seconds):
    rounded = float(f"{seconds:.3g}")
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))
    unit, scale = next((pair for pair in units if rounded >= pair[1]), ("ns", 1e-9))
    return f"{rounded / scale:.3g} {unit}"


def measure_row(comparison, round_count):
    """Run one comparison, and return its row of the table."""
    name, peer_name, target = comparison.name, comparison.peer_name, f"{comparison.target:,}×"
    if comparison.run_peer is None:
        return f"| {name} | | {peer_name} | not installed | {target} |"
    seconds, peer_seconds = measure_times(comparison, round_count)
    ratio = peer_seconds / seconds
    ratio_text = f"{float(f'{ratio:.3g}'):,.0f}×" if ratio >= 20 else f"{ratio:.1f}×"
    if ratio < comparison.target:
        target += ", not met"
    cells = (name, format_duration(seconds), peer_name, ratio_text)
    return f"| {' | '.join(cells)} | {target} |"


def update_page(area, table):
    """Replace the text between <!-- AREA --> and <!-- end --> in docs/performance.md."""
    before, after = PERFORMANCE_PAGE.read_text(encoding="utf-8").split(f"<!-- {area} -->")
    after = after[after.index("<!-- end -->") :]
    PERFORMANCE_PAGE.write_text(f"{before}<!-- {area} -->\n\n{table}\n\n{after}", encoding="utf-8")


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", choices=AREAS, metavar="AREA", help=", ".join(AREAS))
    parser.add_argument("--rounds", type=int, default=5, help="runs of each job (default: 5)")
    group = parser.add_mutually_exclusive_group()
    group.add_argument("-k", metavar="PATTERN", default="", help="only the jobs that match")
    group.add_argument("--write", action="store_true", help="update docs/performance.md")
    return parser.parse_args()


def run_with_baseline_core(options):
    """Measure the baseline area in a child process, since a process loads only one core."""
    selection = "--write" if options.write else f"-k={options.k}"
    subprocess.run(
        [sys.executable, "-m", "benchmarks", "baseline", f"--rounds={options.rounds}", selection],
        env=os.environ | {"COUNTLIMITS_SIMD": "baseline"},
        check=True,
    )


def main():
    options = parse_arguments()
    print(f"Python {platform.python_version()} on {platform.machine()}, with the {VARIANT} core.")
    for area in options.areas or AREAS:
        if area == "baseline" and VARIANT != "baseline":
            run_with_baseline_core(options)
            continue
        print(f"\n## {area}\n\n{TABLE_HEADER}")
        rows = []
        try:
            for comparison in import_module(f"benchmarks.{area}").generate_comparisons():
                if re.search(options.k, comparison.name):
                    rows.append(measure_row(comparison, options.rounds))
                    print(rows[-1], flush=True)
        except ModuleNotFoundError as error:
            print(f'\nThe other {area} rows need {error.name}: pip install ".[benchmark]"')
            continue
        if options.write:
            update_page(area, "\n".join([TABLE_HEADER, *rows]))


main()
