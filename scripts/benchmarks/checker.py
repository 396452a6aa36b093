"""What the checker costs, and its memory on very many tasks."""

from collections.abc import Iterator
from functools import partial

from .common import Bench, Row
from .core import large_matmul

TASKS, CHAINS = 1_000_000, 100


def many_tasks_mib(bench: Bench, chained: bool) -> float:
    with (bench.folder / "tasks.txt").open("w") as trace:
        trace.write(f"sync auto\ninout y fp32 {TASKS}x8\ntile a = UB@0:fp32:1x8\n")
        for task in range(TASKS):
            source = task - CHAINS if chained and task >= CHAINS else task
            edge = f"after={source}" if source != task else ""
            trace.write(f"task vector {edge}\nTLOAD a y+{32 * source}\nTSTORE a y+{32 * task}\n")
    return bench.once("replay tasks.txt --timing-only").peak_mib


def rows(bench: Bench) -> Iterator[Row]:
    command = large_matmul(6144)
    yield Row(
        "matmul 6144³, timing only, with the checker",
        "times without",
        lambda: bench.best(command).seconds / bench.best(f"{command} --no-check").seconds,
    )
    for chained, name in enumerate(["independent", f"in {CHAINS} chains"]):
        measure = partial(many_tasks_mib, bench, bool(chained))
        yield Row(f"a million small tasks, {name}, memory", "MiB", measure, at_most=64)
