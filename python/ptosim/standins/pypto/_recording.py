"""The C recording that operators, scalars and control flow add to."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from ptosim.launch import user_frame
from ptosim.native import NULL, Pointer, decode, encode, ffi, lib

from . import _options
from .error import FeError, ParserError


class Recording:
    def __init__(self, name: str, is_jit: bool = False) -> None:
        self.name, self.is_jit = name, is_jit
        self.native = ffi.gc(lib.pto_record_begin(encode(name)), lib.pto_record_release)
        if not self.native:
            raise MemoryError
        self.symbols: dict[Hashable, Pointer] = {}  # in the order of their numbers
        self.operators: list[tuple[str, str]] = []  # each name, and where it was called
        self.loops: list[Any] = []  # the open ones
        self.paths: list[Any] = []  # in the block form, the bodies that are being explored
        self.listeners: list[Any] = []  # under jit, the `for` statements that wait for an item
        self.flow: Any = None  # under jit, what is known of variables that cross control flow
        self.position = ""
        self._blocks: list[tuple[int, str]] = []
        self._scope: _options.Scope | None = None
        self._error = ffi.new("pto_error *")

    def check(self, kind: type[Exception] = FeError) -> None:
        if lib.pto_record_check(self.native, self._error):
            raise kind(decode(self._error.message))

    def locate(self) -> None:
        """Gives what is recorded next the user's line, and the tile shapes in force."""
        frame = user_frame()
        self.position = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        lib.pto_record_source(self.native, encode(frame.f_code.co_filename), frame.f_lineno or 0)
        scope = _options.scopes[-1]
        if scope is self._scope:
            return
        self._scope = scope
        vector = scope["vec_tile_shapes"][: lib.PTO_MAX_RANK]
        tiling = ffi.new("pto_tiling *", {"vec_rank": len(vector), "vec_tile": vector})
        tiling.cube_m, tiling.cube_k, tiling.cube_n, tiling.split_k = scope["cube_tile_shapes"]
        lib.pto_record_tiling(self.native, tiling)
        lib.pto_record_label(self.native, encode(scope["label"]) if scope["label"] else NULL)

    def symbol(self, key: Hashable, name: str) -> Pointer:
        if key not in self.symbols:
            self.symbols[key] = lib.pto_sym_symbol(self.native, encode(name))
        return self.symbols[key]

    def opened_block(self) -> int:
        """Call after pto_loop or pto_if. Returns what `end_block` needs."""
        self.check()
        self._blocks.append((_options.begin_scope(), self.position))
        return len(self._blocks)

    def _end_part(self, depth: int) -> None:
        if len(self._blocks) > depth:
            raise ParserError(
                f"{self._blocks[-1][1]}: this loop was left early, by break, return or an exception"
            )
        if depth:
            _options.end_scope(self._blocks[-1][0])
        self._scope = None

    def begin_else(self, depth: int) -> None:
        self._end_part(depth)
        lib.pto_else(self.native)
        _options.begin_scope()

    def end_block(self, depth: int) -> None:
        self._end_part(depth)
        self._blocks.pop()
        lib.pto_end(self.native)

    def finish(self) -> None:
        self._end_part(0)
        if lib.pto_record_finish(self.native, self._error):
            raise FeError(decode(self._error.message))


active: Recording | None = None


def current(what: str) -> Recording:
    if active is None:
        raise FeError(f"{what} works only inside pypto.function or a jit kernel")
    return active


@contextmanager
def record(name: str, is_jit: bool) -> Iterator[Recording]:
    global active
    if active is not None:
        raise FeError(f"{name} begins inside {active.name}, but kernels cannot nest")
    recording = active = Recording(name, is_jit)
    depth = _options.begin_scope()
    try:
        recording.locate()
        yield recording
        recording.finish()
    finally:
        active = None
        _options.end_scope(depth)
