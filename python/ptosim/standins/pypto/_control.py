"""Loops and conditions. A body is recorded once, however often it runs."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from ptosim.native import NULL, lib

from . import _recording
from ._recording import Recording
from .error import FeError, ParserError
from .symbolic_scalar import SymbolicScalar, SymInt, is_sym, maximum, natives, plain, wrap

MAX_PATHS = 100


class Bounds(NamedTuple):
    start: Any
    stop: Any
    step: Any


class _Path:
    """One pass over a body in the block form. The first conditions have given outcomes."""

    def __init__(self, outcomes: list[bool]) -> None:
        self.outcomes = outcomes
        self._seen: dict[Hashable, int] = {}

    def outcome(self, condition: Hashable) -> bool:
        index = self._seen.setdefault(condition, len(self._seen))
        if index == len(self.outcomes):
            self.outcomes.append(True)
        return self.outcomes[index]

    def following(self) -> "_Path | None":
        while self.outcomes and not self.outcomes[-1]:
            self.outcomes.pop()
        return _Path([*self.outcomes[:-1], False]) if self.outcomes else None


def each_path(recording: Recording) -> Iterator[None]:
    """Yields once for each way through the body, and records them as an if-elif chain."""
    path: _Path | None = _Path([])
    arms: list[int] = []
    while path:
        if len(arms) == MAX_PATHS:
            raise FeError(
                f"{recording.position}: the conditions of one loop body make more than "
                f"{MAX_PATHS} paths. Put independent ones in loops of their own, or use jit"
            )
        lib.pto_if(recording.native, NULL)
        arms.append(recording.opened_block())
        recording.paths.append(path)
        yield
        recording.paths.pop()
        if path := path.following():
            recording.begin_else(arms[-1])
    for arm in reversed(arms):
        recording.end_block(arm)


def cond(scalar: SymInt, file: str | None = None, lineno: int | None = None) -> Any:
    """The test of an `if` on a value that is known only when the kernel runs."""
    recording = _recording.current("pypto.cond")
    if not is_sym(scalar):
        raise FeError(f"a condition is a scalar, not {scalar!r}")
    if recording.is_jit:
        return scalar
    if isinstance(plain(scalar), int):
        return bool(scalar)
    if not recording.paths:
        raise FeError("pypto.cond needs a pypto.loop around it, to record its other outcome")
    recording.locate()
    condition = natives(recording, [scalar])[0]
    holds = recording.paths[-1].outcome((file or recording.position, lineno, condition))
    lib.pto_assume(recording.native, condition if holds else natives(recording, [scalar == 0])[0])
    recording.check()
    return holds


def _bounds(args: tuple[Any, ...], keywords: dict[str, Any]) -> Bounds:
    args += tuple(keywords[name] for name in Bounds._fields[len(args) :] if name in keywords)
    if not 1 <= len(args) <= 3 or not all(map(is_sym, args)):
        raise FeError(f"a loop takes one to three integers or scalars, as range does, not {args}")
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    return Bounds(plain(start), plain(stop), plain(step))


def _loop(bounds: Bounds, whole: Bounds) -> Iterator[SymbolicScalar]:
    """One loop of the recording. `whole` is what is_loop_begin and is_loop_end refer to."""
    recording = _recording.current("pypto.loop")
    listeners = list(recording.listeners)
    recording.locate()
    if recording.is_jit and not listeners:
        raise ParserError(
            f"{recording.position}: under jit, pypto.loop belongs in a for statement of a "
            "function whose source can be read"
        )
    is_constant = all(isinstance(bound, int) for bound in bounds) and bounds.step != 0
    trips = len(range(*bounds)[:2]) if is_constant else 0  # 0 if unknown, 2 for two or more
    for listener in listeners:
        listener.before_loop(surely_runs=trips > 0, runs_once=trips == 1)
    index = wrap(recording, lib.pto_loop(recording.native, *natives(recording, bounds)))
    index.bounds = whole
    depth = recording.opened_block()
    recording.loops.append(whole)
    for listener in listeners:
        listener.begin_body()
    for _ in [None] if recording.is_jit else each_path(recording):
        yield index
    for listener in listeners:
        listener.end_body()
    recording.loops.pop()
    recording.end_block(depth)
    for listener in listeners:
        listener.after_loop()


def loop(*args: SymInt, **keywords: Any) -> Iterator[SymbolicScalar]:
    """loop(stop) or loop(start, stop[, step]). Other keywords, such as name, change nothing."""
    bounds = _bounds(args, keywords)
    return _loop(bounds, bounds)


def loop_unroll(
    *args: SymInt, unroll_list: Iterable[int] | None = None, **keywords: Any
) -> Iterator[tuple[SymbolicScalar, Any]]:
    """Yields (index, factor) for each factor; the body handles `factor` items itself."""
    start, stop, step = _bounds(args, keywords)
    factors = sorted({*map(int, unroll_list or ()), 1}, reverse=True)
    if factors[-1] < 1:
        raise FeError(f"unroll_list must be positive, not {unroll_list}")
    is_jit, first = _recording.current("pypto.loop_unroll").is_jit, start
    for factor in factors:
        stride = factor * step
        remaining = maximum((stop - first + step - _sign(step)) // SymbolicScalar(step), 0)
        end = stop if factor == 1 else plain(first + remaining // factor * stride)
        for index in _loop(Bounds(first, end, stride), Bounds(start, stop, stride)):
            yield index, stride if is_jit else factor
        first = end


def _sign(step: SymInt) -> Any:
    return (step > 0) - (step < 0)


def _bounds_of(scalar: Any) -> Bounds:
    recording = _recording.current("a test of a loop's index")
    bounds: Bounds | None = getattr(scalar, "bounds", None)
    if recording.is_jit and recording.loops and is_sym(scalar):
        bounds = recording.loops[-1]
    if bounds is None:
        raise FeError(f"{scalar!r} is not the index of a loop")
    return bounds


def is_loop_begin(scalar: SymInt) -> Any:
    return SymbolicScalar(scalar) == _bounds_of(scalar).start


def is_loop_end(scalar: SymInt) -> Any:
    _, stop, step = _bounds_of(scalar)
    return (SymbolicScalar(scalar) + step - stop) * _sign(step) >= 0
