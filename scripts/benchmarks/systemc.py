"""The cost of the SystemC engine, and of waveforms."""

from collections.abc import Iterator
from functools import partial

from .common import Bench, Row
from .traces import KERNELS


def ratio(bench: Bench, kernel: str, option: str) -> float:
    native = f"run {kernel} --timing-only --json"
    return bench.best(f"{native} {option}").seconds / bench.best(native).seconds


def rows(bench: Bench) -> Iterator[Row]:
    for name, kernel in {**KERNELS, "add 8191x8193": "add shape=8191x8193"}.items():
        engine = partial(ratio, bench, kernel, "--engine systemc")
        yield Row(f"{name}, timing with --engine systemc", "times native", engine, at_most=3)
    waveforms = partial(ratio, bench, KERNELS["matmul 6144³"], "--vcd /dev/null")
    yield Row("matmul 6144³, timing with --vcd", "times the run", waveforms)
