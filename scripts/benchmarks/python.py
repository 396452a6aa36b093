"""What Python adds to a launch."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .common import REPEATS, Bench, Row, best_seconds

CALLS = 200


def stand_ins() -> tuple[Any, Any, Any]:
    """Imported late, since other rows need neither the package nor torch."""
    import ptosim

    ptosim.install()
    import torch

    import pypto

    return ptosim, pypto, torch


def kernel(body: Callable[..., None], dynamic: bool = False) -> Any:
    _, pypto, _ = stand_ins()
    tensor = pypto.Tensor([pypto.DYNAMIC] if dynamic else [])

    def run(a: tensor, b: tensor, c: tensor) -> None:  # type: ignore[valid-type]
        body(a, b, c)

    return pypto.jit(run)


def add(a: Any, b: Any, c: Any) -> None:
    c[:] = a + b


def multiply(a: Any, b: Any, c: Any) -> None:
    c[:] = a @ b


def cached_call_ms(changing_rows: bool) -> float:
    ptosim, _, torch = stand_ins()
    small = kernel(add, dynamic=True)
    arguments = [torch.randn(3, 8 + changing_rows * (i % 2), 64).unbind() for i in range(CALLS)]

    def beside_the_simulation() -> float:
        seconds = -time.perf_counter()
        for tensors in arguments:
            small(*tensors)
            seconds -= ptosim.last_launch().host_seconds
        return seconds + time.perf_counter()

    return min(beside_the_simulation() for _ in range(REPEATS)) / CALLS * 1000


def python_seconds(work: Callable[[], object]) -> float:
    """The time outside the library's long calls, which are those that can fail."""
    import cProfile

    profile = cProfile.Profile()
    profile.runcall(work)
    entries = profile.getstats()
    return sum(e.inlinetime for e in entries if getattr(e.code, "co_name", "") != "call")


def long_loop_ratio() -> float:
    _, pypto, torch = stand_ins()

    def first_call(iterations: int) -> None:
        def body(a: Any, b: Any, c: Any) -> None:
            for i in pypto.loop(iterations):
                c[i % 8] = a[i % 8] + b[0]

        kernel(body)(*torch.randn(3, 8, 8))

    short = min(python_seconds(partial(first_call, 10)) for _ in range(REPEATS))
    return min(python_seconds(partial(first_call, 100_000)) for _ in range(2)) / short


def ratio_to_c(bench: Bench, body: Callable[..., None], shape: list[int], command: str) -> float:
    _, _, torch = stand_ins()
    tensors = torch.randn(3, *shape).half().unbind()
    seconds = best_seconds(lambda: kernel(body)(*tensors))
    return seconds / bench.host_seconds(f"run {command} --no-golden")


def run_ratio_to_c(bench: Bench) -> float:
    ptosim, _, torch = stand_ins()
    a, b = torch.randn(2, 2048, 2048).half().numpy()
    seconds = best_seconds(lambda: ptosim.run("matmul", a=a, b=b, golden=False))
    return seconds / bench.host_seconds("run matmul m=2048 n=2048 k=2048 --no-golden")


def rows(bench: Bench) -> Iterator[Row]:
    for name, changing in ("one shape", False), ("a new dynamic extent", True):
        measure = partial(cached_call_ms, changing)
        yield Row(f"PyPTO cached call, {name}", "ms beside the simulation", measure, at_most=1)
    unit = "times the Python time of 10"
    yield Row("PyPTO loop of 100,000 iterations", unit, long_loop_ratio, at_most=1.5)
    unit = "times the C API"
    for name, body, shape, command in [
        ("add 4096x4096", add, [4096, 4096], "add shape=4096x4096"),
        ("matmul 2048³", multiply, [2048, 2048], "matmul m=2048 n=2048 k=2048"),
    ]:
        measure = partial(ratio_to_c, bench, body, shape, command)
        yield Row(f"PyPTO {name}, first call", unit, measure, at_most=1.2)
    yield Row("ptosim.run matmul 2048³", unit, partial(run_ratio_to_c, bench), at_most=1.2)
