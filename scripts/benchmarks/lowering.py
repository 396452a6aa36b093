"""What tensor programs cost the host, as loops of small tasks make lowering dearest."""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from .common import Bench, Row, best_seconds
from .python import stand_ins

Body = Callable[[Any, Any, int], None]

LONG, SHORT = 100_000, 10_000


def rows_in_place(pypto: Any, x: Any, count: int) -> None:
    flat = pypto.reshape(x, [-1, 64], inplace=True)
    for i in pypto.loop(count):
        flat[i:] = flat[i : i + 1] * 2 + 1


def columns_in_place(pypto: Any, x: Any, count: int) -> None:
    for i in pypto.loop(count):
        x[:, i * 8 :] = x[:, i * 8 : i * 8 + 8] * 2


def carried_sum(pypto: Any, x: Any, count: int) -> None:
    total = pypto.zeros(8, 8)
    for i in pypto.loop(count):
        total = total + x[:, i * 8 : i * 8 + 8]
    x[0:] = total


def products(pypto: Any, x: Any, count: int) -> None:
    for i in pypto.loop(count):
        tile = x[:, i * 8 : i * 8 + 8]
        x[:, i * 8 :] = pypto.softmax(tile @ tile, -1)


def launcher(body: Body, count: int) -> Callable[[], None]:
    """The launch of a kernel that is already recorded and bound."""
    _, pypto, torch = stand_ins()

    def run(x: pypto.Tensor([])) -> None:  # type: ignore[valid-type]
        body(pypto, x, count)

    launch = partial(pypto.jit(run), torch.rand(8, 8 * count))
    launch()
    return launch


@cache
def seconds_per_iteration(body: Body, count: int) -> float:
    launch = launcher(body, count)
    start = time.perf_counter()
    launch()
    return (time.perf_counter() - start) / count


def events_per_iteration(bench: Bench, body: Body) -> float:
    return bench.events(seconds_per_iteration(body, LONG))


def growth(body: Body) -> float:
    return seconds_per_iteration(body, LONG) / seconds_per_iteration(body, SHORT)


def launch_ms(body: Body) -> float:
    return 1e3 * best_seconds(launcher(body, 2), 100)


def rows(bench: Bench) -> Iterator[Row]:
    for body in rows_in_place, columns_in_place, carried_sum, products:
        name = body.__name__.replace("_", " ")
        yield Row(f"{name}, 2 iterations", "ms a launch", partial(launch_ms, body), at_most=1)
        name += f", {LONG:,} iterations"
        yield Row(name, "events each, with values", partial(events_per_iteration, bench, body))
        yield Row(name, f"times the cost of each of {SHORT:,}", partial(growth, body), at_most=1.5)
