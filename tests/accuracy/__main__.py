"""Compare the package with the oracle on random cases, and print the largest errors."""

import argparse
import math
import re
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

from .comparison import TARGETS, compare_batch
from .pages import ACCURACY_PAGE, format_table, replace_section

_TABLE_HEADER = ["function", "cases", "largest error ÷ bound"]
_BATCH_SIZE = 50


def measure_errors(target_indices, case_count, seed, process_count):
    """Return each target's results by its index, the largest error first."""
    weights = {index: TARGETS[index].variant.weight for index in target_indices}
    cases_per_weight = case_count / sum(weights.values())
    results = defaultdict(list)
    with ProcessPoolExecutor(process_count) as pool:
        futures = []
        for index, weight in weights.items():
            case_indices = range(math.ceil(cases_per_weight * weight))
            for start in case_indices[::_BATCH_SIZE]:
                batch = case_indices[start : start + _BATCH_SIZE]
                futures.append((index, pool.submit(compare_batch, index, seed, batch)))
        for index, future in futures:
            results[index] += future.result()
    return {index: sorted(batch, key=lambda r: -r.error_ratio) for index, batch in results.items()}


def summarize_results(results):
    """Return a row of cells for each function, with the largest error of each of its targets."""
    case_counts, cells = defaultdict(int), defaultdict(list)
    for index, target_results in results.items():
        target, ratio = TARGETS[index], target_results[0].error_ratio
        case_counts[target.name] += len(target_results)
        text = f"{math.ceil(ratio * 1000) / 1000:.3f}" if math.isfinite(ratio) else "failed"
        cells[target.name].append(f"`{target.label}` {text}" if target.label else text)
    return {name: [f"`{name}`", f"{case_counts[name]:,}", ", ".join(cells[name])] for name in cells}


def update_page(rows):
    """Replace the rows of those functions in docs/accuracy.md, and keep the other rows."""
    page = ACCURACY_PAGE.read_text(encoding="utf-8")
    pattern = r"^\| (`([\w.]+)`) \| ([\d,]+) \| (.*) \|$"
    old_rows = {m[2]: [m[1], m[3], m[4]] for m in re.finditer(pattern, page, re.MULTILINE)}
    rows = old_rows | rows
    names = dict.fromkeys(target.name for target in TARGETS if target.name in rows)
    table = format_table(_TABLE_HEADER, [rows[name] for name in names])
    ACCURACY_PAGE.write_text(replace_section(page, "measured", table), encoding="utf-8")


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.accuracy", description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--function", default="", help="part of a name: onoff, interval[kbn]")
    parser.add_argument("--worst", type=int, default=10, help="the number of cases to print")
    parser.add_argument("--jobs", type=int, help="processes; one for each core by default")
    parser.add_argument("--write", action="store_true", help="update docs/accuracy.md")
    options = parser.parse_args()
    target_indices = [i for i, target in enumerate(TARGETS) if options.function in str(target)]
    if not target_indices or options.cases < 1:
        parser.error("no cases match --function and --cases")
    skipped_names = {target.name for target in TARGETS if options.function not in str(target)}
    if options.write and any(TARGETS[index].name in skipped_names for index in target_indices):
        parser.error("with --write, --function must select every method of a function")
    return options, target_indices


def main():
    options, target_indices = parse_arguments()
    results = measure_errors(target_indices, options.cases, options.seed, options.jobs)
    # Every target's worst case comes before any target's second, so one fault hides no other.
    ranked = [pair for target_results in results.values() for pair in enumerate(target_results)]
    ranked.sort(key=lambda pair: (pair[1].error_ratio <= 1, pair[0], -pair[1].error_ratio))
    failure_count = sum(result.error_ratio > 1 for _, result in ranked)
    summary = (
        f"{len(ranked):,} cases with seed {options.seed}, "
        f"of which {failure_count} exceeded the bound."
    )
    rows = summarize_results(results)
    table = format_table(_TABLE_HEADER, rows.values())
    print(table, "", *(result for _, result in ranked[: options.worst]), summary, sep="\n")
    if options.write:
        update_page(rows)
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
