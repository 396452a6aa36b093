"""The size of traces, and the speed of recording and replaying them."""

from collections.abc import Iterator
from functools import partial

from .common import Bench, Row
from .core import TILING

KERNELS = {
    "matmul 6144³": f"matmul m=6144 n=6144 k=6144 {TILING}",
    "matmul 3001x2777x4234": "matmul m=3001 n=2777 k=4234",
    "attention 8x4096x128": "attention heads=8 q_len=4096 causal=1",
}
VALUES = "matmul m=2048 n=2048 k=2048"


def record(bench: Bench, command: str) -> str:
    """The file that holds a recording of `ptosim run COMMAND`."""
    name = f"{abs(hash(command))}.ptt"
    bench.runs(f"run {command} --json --record {name}", 1)
    return name


def bytes_per_instruction(bench: Bench, kernel: str) -> float:
    trace = record(bench, f"{kernel} --timing-only")
    instructions = int(bench.best(f"replay {trace} --timing-only --json").report["instructions"])
    return (bench.folder / trace).stat().st_size / instructions


def replay_ratio(bench: Bench, kernel: str, mode: str) -> float:
    trace = record(bench, f"{kernel} {mode}")
    replayed = bench.best(f"replay {trace} {mode} --json")
    return replayed.seconds / bench.best(f"run {kernel} {mode} --json").seconds


def record_ratio(bench: Bench, kernel: str, mode: str) -> float:
    direct = f"run {kernel} {mode} --json"
    return bench.best(f"{direct} --record t.ptt").seconds / bench.best(direct).seconds


def rows(bench: Bench) -> Iterator[Row]:
    unit = "times the run"
    for name, kernel in KERNELS.items():
        size = partial(bytes_per_instruction, bench, kernel)
        yield Row(f"{name}, trace", "bytes per instruction", size, at_most=4)
        replay = partial(replay_ratio, bench, kernel, "--timing-only")
        yield Row(f"{name}, timing-only replay", unit, replay, at_most=2)
        recording = partial(record_ratio, bench, kernel, "--timing-only")
        yield Row(f"{name}, timing-only run with --record", unit, recording)
    yield Row("matmul 2048³, replay with values", unit, partial(replay_ratio, bench, VALUES, ""))
    yield Row("matmul 2048³, values with --record", unit, partial(record_ratio, bench, VALUES, ""))
