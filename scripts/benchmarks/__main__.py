"""Prints a Markdown table of the selected rows, then the worst against their targets."""

import importlib
import math
import pkgutil
import statistics
import sys
import tempfile
from pathlib import Path

from .common import Bench, Row

WORST_ROWS = 5
HEADER = "| Work | Measured | Unit | Target |\n|---|---|---|---|"


def verdict(row: Row, value: float) -> str:
    if row.at_most is not None:
        return f"at most {row.at_most:g}" + ("" if value <= row.at_most else ": **missed**")
    if row.at_least is not None:
        return f"at least {row.at_least:g}" + ("" if value >= row.at_least else ": **missed**")
    return ""


def margin(row: Row, value: float) -> float:
    """How many times over the target is met; below 1, it is missed."""
    if row.at_most is not None:
        return row.at_most / value if value > 0 else math.inf
    return value / row.at_least if row.at_least else math.inf


def line(row: Row, value: float) -> str:
    return f"| {row.name} | {value:.3g} | {row.unit} | {verdict(row, value)} |"


def print_worst(results: list[tuple[Row, float]]) -> None:
    by_unit: dict[str, list[tuple[Row, float]]] = {}
    for result in sorted(results, key=lambda result: margin(*result)):
        if verdict(*result):
            by_unit.setdefault(result[0].unit, []).append(result)
    for unit, ranked in by_unit.items():
        if len(ranked) > WORST_ROWS:
            missed = sum(margin(*result) < 1 for result in ranked)
            median = statistics.median(value for _, value in ranked)
            print(f"\n{len(ranked)} rows in '{unit}': the median is {median:.3g}, ", end="")
            print(f"{missed} miss, and these are the worst.\n")
            print(HEADER, *(line(*result) for result in ranked[:WORST_ROWS]), sep="\n")


def main(words: list[str]) -> None:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        print(f"Yardstick: {bench.events_per_second / 1e6:.1f} M events/s.", end=" ")
        print(f"Threads: {bench.threads}.\n\n{HEADER}")
        for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
            if found.name in ("__main__", "common"):
                continue
            for row in importlib.import_module(f"{__package__}.{found.name}").rows(bench):
                if not words or any(word in f"{found.name} {row.name}" for word in words):
                    results.append((row, row.measure()))
                    print(line(*results[-1]), flush=True)
    print_worst(results)


main(sys.argv[1:])
