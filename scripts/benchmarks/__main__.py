"""Prints a Markdown table of the selected rows."""

import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

from .common import Bench, Row


def verdict(row: Row, value: float) -> str:
    if row.at_most is not None:
        return f"at most {row.at_most:g}" + ("" if value <= row.at_most else ": **missed**")
    if row.at_least is not None:
        return f"at least {row.at_least:g}" + ("" if value >= row.at_least else ": **missed**")
    return ""


def main(words: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        print(f"Yardstick: {bench.events_per_second / 1e6:.1f} M events/s.", end=" ")
        print(f"Threads: {bench.threads}.\n")
        print("| Work | Measured | Unit | Target |\n|---|---|---|---|")
        for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
            if found.name in ("__main__", "common"):
                continue
            for row in importlib.import_module(f"{__package__}.{found.name}").rows(bench):
                if not words or any(word in f"{found.name} {row.name}" for word in words):
                    value = row.measure()
                    print(
                        f"| {row.name} | {value:.3g} | {row.unit} | {verdict(row, value)} |",
                        flush=True,
                    )


main(sys.argv[1:])
