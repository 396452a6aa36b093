"""The engine's headline figures."""

from collections.abc import Iterator

import numpy as np

from .common import Bench, Row, best_seconds

TILING = "dtype=fp16 out_dtype=fp32 trans_b=1 tile_m=128 tile_n=256 tile_k=64 step_k=4 grid=4x6"


def large_matmul(side: int) -> str:
    return f"run matmul m={side} n={side} k={side} {TILING} --timing-only --json"


def seconds_per_instruction(bench: Bench, side: int) -> float:
    run = bench.best(large_matmul(side))
    return run.seconds / int(run.report["instructions"])


def share_of_sgemm(bench: Bench, side: int) -> float:
    simulated = bench.host_seconds(f"run matmul m={side} n={side} k={side} dtype=fp16 --no-golden")
    a = np.random.default_rng(0).random((side, side), dtype=np.float32)
    b, c = a.copy(), np.empty_like(a)
    return best_seconds(lambda: np.matmul(a, b, out=c)) / simulated


def rows(bench: Bench) -> Iterator[Row]:
    yield Row(
        "matmul 6144³, timing only, whole process",
        "M events",
        lambda: bench.events(bench.best(large_matmul(6144)).seconds) / 1e6,
        at_most=3.75,
    )
    yield Row(
        "matmul 6144³, memory", "MiB", lambda: bench.best(large_matmul(6144)).peak_mib, at_most=64
    )
    yield Row(
        "matmul 16384³, time per instruction",
        "times 6144³",
        lambda: seconds_per_instruction(bench, 16384) / seconds_per_instruction(bench, 6144),
        at_most=1.5,
    )
    yield Row(
        "matmul 16384³, memory", "MiB", lambda: bench.best(large_matmul(16384)).peak_mib, at_most=64
    )
    yield Row(
        "matmul 2048³ FP16, values",
        "of OpenBLAS sgemm",
        lambda: share_of_sgemm(bench, 2048),
        at_least=0.6,
    )
    values = "run matmul m=2048 n=2048 k=2048 --no-golden --threads"
    yield Row(
        "matmul 2048³, two threads",
        "times one",
        lambda: bench.host_seconds(f"{values} 1") / bench.host_seconds(f"{values} 2"),
        at_least=1.7,
    )
    yield Row(
        "matmul 64³ with golden check, whole process",
        "ms",
        lambda: 1e3 * bench.best("run matmul m=64 n=64 k=64", 20).seconds,
        at_most=10,
    )
