"""What every benchmark module uses."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BINARY = ROOT / "build" / "ptosim"
REPEATS = 5


@dataclass
class Row:
    """`measure` is called only if the row is selected."""

    name: str
    unit: str
    measure: Callable[[], float]
    at_most: float | None = None
    at_least: float | None = None


@dataclass
class Run:
    seconds: float  # the whole process
    peak_mib: float
    output: str

    @property
    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(self.output)
        return report


def best_seconds(work: Callable[[], object], repeats: int = REPEATS) -> float:
    """The least wall time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


class Bench:
    """Runs the command in a scratch folder, and holds the yardstick."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.threads = len(os.sched_getaffinity(0))
        self._runs: dict[str, list[Run]] = {}

    @cached_property
    def events_per_second(self) -> float:
        yardstick = ROOT / "build" / "yardstick"
        return max(float(subprocess.check_output([yardstick])) for _ in range(3))

    def events(self, seconds: float) -> float:
        return seconds * self.events_per_second

    def once(self, command: str) -> Run:
        """Runs `ptosim COMMAND`, which must succeed."""
        # A child's peak memory starts at its parent's, so it is measured from a small parent.
        peak = self.folder / "peak"
        words = ["/usr/bin/time", "-f", "%M", "-o", str(peak), str(BINARY), *command.split()]
        start = time.perf_counter()
        output = subprocess.check_output(words, cwd=self.folder, text=True)
        return Run(time.perf_counter() - start, int(peak.read_text()) / 1024, output)

    def runs(self, command: str, repeats: int = REPEATS) -> list[Run]:
        if command not in self._runs:
            self._runs[command] = [self.once(command) for _ in range(repeats)]
        return self._runs[command]

    def best(self, command: str, repeats: int = REPEATS) -> Run:
        """The quickest of some runs. Rows that ask for one command share them."""
        return min(self.runs(command, repeats), key=lambda run: run.seconds)

    def host_seconds(self, command: str, repeats: int = REPEATS) -> float:
        """The least `host_seconds` of some runs."""
        runs = self.runs(f"{command} --json", repeats)
        return min(float(run.report["host_seconds"]) for run in runs)
