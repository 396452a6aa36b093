"""One launch of a C program: the step that `run`, `replay` and PyPTO kernels share."""

import contextlib
import os
import sys
import warnings
import weakref
from pathlib import Path
from types import FrameType

import numpy as np

from .chip import Chip
from .errors import Fault, SimulationWarning
from .native import (
    NULL,
    Callbacks,
    FilePath,
    Pointer,
    Strings,
    call,
    create,
    encode,
    failure,
    ffi,
    lib,
)
from .result import Result

_OWN_FILES = (str(Path(__file__).parent) + os.sep, contextlib.__file__)
_OPTION_TYPES = {name: field.type for name, field in ffi.typeof("pto_run_options").fields}
_last: Result | None = None

# Once a large block has been freed, glibc keeps that much heap instead of returning it after every
# launch. Faulting it in again would be half the time of a small one.
np.empty(16 << 20, np.uint8)


def last_launch() -> Result | None:
    """The statistics of the latest launch, whether of a PyPTO kernel, `run` or `replay`."""
    return _last


def user_frame() -> FrameType:
    """The innermost caller outside this package."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_OWN_FILES):
        frame = frame.f_back
    return frame


def warn(message: str) -> None:
    frame = user_frame()
    registry = frame.f_globals.setdefault("__warningregistry__", {})
    warnings.warn_explicit(
        message, SimulationWarning, frame.f_code.co_filename, frame.f_lineno, registry=registry
    )


class Memory:
    """The host bytes of a program's tensors."""

    def __init__(self, program: Pointer, seed: int = 0, threads: int = 0) -> None:
        made = ffi.new("pto_memory **")
        call(lib.pto_memory_create, program, seed, threads, made)
        self.native = made[0]
        self.program = program
        self.owners: list[object] = []  # of the bytes that are bound
        # The finaliser holds the program, so that even a garbage cycle frees it second.
        release = weakref.finalize(self, lambda: (lib.pto_memory_destroy(made[0]), program))
        release.atexit = False

    def bind(self, tensor: int, address: int, owner: object) -> None:
        lib.pto_memory_bind(self.native, tensor, ffi.cast("void *", address or 1))
        self.owners.append(owner)

    def buffer(self, tensor: int) -> Pointer:
        """A tensor's bytes, which keep this memory alive."""
        data = ffi.new("void **")
        call(lib.pto_memory_get, self.native, tensor, data)
        size = self.program.tensors.items[tensor].bytes
        return ffi.buffer(ffi.gc(data[0], lambda _: self), size)


def open_profile(timeline: FilePath | None, report: FilePath | None) -> Pointer:
    """The files appear at `commit_profile`."""
    strings = Strings()
    files = ffi.new("pto_profile_options *", [strings.one(timeline), strings.one(report)])
    return create(lib.pto_profile_create, "pto_profile", lib.pto_profile_destroy, files)


def commit_profile(profile: Pointer) -> None:
    call(lib.pto_profile_commit, profile)


def launch(
    memory: Memory,
    chip: Chip,
    options: Pointer,
    profile: Pointer = NULL,
    record: FilePath | None = None,
) -> Result:
    """Runs `memory.program`. Faults are left in the result; see `raise_faults`."""
    global _last
    trace = ffi.gc(ffi.new("pto_output *"), lib.pto_output_discard)
    unrecorded = ffi.new("pto_error *")
    native = ffi.gc(ffi.new("pto_result *"), lib.pto_result_free)
    with Callbacks() as callbacks:
        options.progress = callbacks.add(_OPTION_TYPES["progress"], lambda *_: True, False)
        if record is not None:
            path = encode(record)
            call(lib.pto_output_open, trace, path)

            def write_trace(_context: Pointer, view: Pointer, _error: Pointer) -> int:
                lib.pto_record(view, lib.pto_trace_format_for(path), trace.stream, path, unrecorded)
                return int(lib.PTO_OK)

            options.afterwards = callbacks.add(_OPTION_TYPES["afterwards"], write_trace, lib.PTO_OK)
        call(
            lib.pto_profile_run,
            profile,
            memory.program,
            chip.native,
            memory.native,
            options,
            native,
        )
    title = ffi.string(memory.program.title)
    # Two, so that the last launch does not keep alive the tensors that the caller adds.
    result, _last = Result(title, chip, native), Result(title, chip, native)
    if record is not None and not unrecorded.status:
        call(lib.pto_output_commit, trace)
    elif record is not None and not result.faults:
        raise failure(unrecorded)
    return result


def raise_faults(result: Result) -> None:
    for warning in result.warnings:
        warn(warning.message)
    if result.faults:
        raise Fault("\n".join(f"{kind}: {message}" for kind, message in result.faults), result)
