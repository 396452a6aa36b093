"""A finished recording, and its launch on the current session."""

import functools
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import torch

import ptosim
from ptosim.arrays import dtype_bits
from ptosim.launch import warn
from ptosim.native import Callbacks, Pointer, create, decode, ffi, lib
from ptosim.session import Buffer

from ._dtypes import to_native
from ._enums import CompStage
from ._options import Scope
from ._output import OutputFolder
from ._recording import Recording
from ._tensor import Tensor
from .error import FeError, PyptoRtError
from .symbolic_scalar import SymbolicScalar, wrap

POISON_BYTE = 0xFF


def _buffer(tensor: torch.Tensor) -> Buffer:
    return Buffer(tensor.data_ptr(), tensor.nbytes, tensor.untyped_storage())


def _shared_memory(buffers: Sequence[Buffer]) -> list[int]:
    """For each buffer, the first that starts where it does and is no smaller."""
    same_as = []
    starting_at: dict[int, list[int]] = defaultdict(list)
    for index, (address, size_bytes, _) in enumerate(buffers):
        larger = (
            other for other in starting_at[address] if buffers[other].size_bytes >= size_bytes
        )
        same_as.append(next(larger, index) if size_bytes else index)
        starting_at[address].append(index)
    return same_as


def _check_overlap(program: Pointer, buffers: Sequence[Buffer], same_as: list[int]) -> None:
    tensors = program.tensors.items
    spans = sorted(
        (buffer.address, buffer.address + tensors[index].bytes, index)
        for index, buffer in enumerate(buffers)
        if same_as[index] == index and tensors[index].bytes
    )
    for position, (_, end, first) in enumerate(spans):
        for start, _, second in spans[position + 1 :]:
            if start >= end:
                break
            if lib.PTO_INOUT in (tensors[first].role, tensors[second].role):
                raise FeError(
                    f"{decode(tensors[first].name)} and {decode(tensors[second].name)} overlap in "
                    "part, and the kernel writes one of them"
                )


class Kernel:
    def __init__(self, recording: Recording, parameters: Sequence[Tensor]) -> None:
        """Call this first in a recording: it declares the parameters."""
        self.recording = recording
        self._extents = [parameter.become_parameter(recording) for parameter in parameters]
        self._bits = [dtype_bits(to_native(parameter.dtype)) for parameter in parameters]
        self._bound: tuple[Any, Pointer] = (None, None)

    def take_options(self, scope: Scope) -> None:
        """Call this last in a recording, since the body may set options too."""
        self._runs = scope["host_options"]["compile_stage"] == CompStage.ALL_COMPLETE
        self._output = OutputFolder(self.recording, scope)

    @functools.cached_property
    def _dynamic_axes(self) -> list[tuple[int, int, SymbolicScalar, int]]:
        """Each one's parameter, axis and symbol, and the bits of one step if it is the only one."""
        found = []
        for index, extents in enumerate(self._extents):
            known = [extent for extent in extents if isinstance(extent, int)]
            step_bits = self._bits[index] * math.prod(known) * (len(known) == len(extents) - 1)
            for axis, extent in enumerate(extents):
                if isinstance(extent, SymbolicScalar) and extent.key is not None:
                    found.append((index, axis, extent, step_bits))
        return found

    def _symbol_values(
        self, tensors: Sequence[torch.Tensor], shapes: Sequence[Sequence[int]]
    ) -> list[int]:
        values: dict[Hashable, int] = {}
        for index, axis, symbol, step_bits in self._dynamic_axes:
            shape, extents = shapes[index], self._extents[index]
            if not step_bits and len(shape) != len(extents):
                raise FeError(f"an argument of shape {shape} does not match the shape {extents}")
            value = tensors[index].nbytes * 8 // step_bits if step_bits else shape[axis]
            if values.setdefault(symbol.key, value) != value:
                raise FeError(
                    f"an argument of shape {shape} does not match the shape {extents}, "
                    f"where {symbol} is {values[symbol.key]}"
                )
        for key, native in self.recording.symbols.items():
            if key not in values:
                name = wrap(self.recording, native)
                raise FeError(f"{name} has no value: it is not the extent of a parameter")
        return [values[key] for key in self.recording.symbols]

    def _program(self, limits: Pointer, symbols: list[int], same_as: list[int]) -> Pointer:
        key, program = self._bound
        if key != (limits, symbols, same_as):
            arrays = ffi.new("int64_t[]", symbols), ffi.new("uint32_t[]", same_as)
            binding = ffi.new("pto_binding *", [arrays[0], len(symbols), arrays[1]])
            arguments = self.recording.native, limits, binding
            with Callbacks() as callbacks:
                binding.keep_going = callbacks.add("bool(void)", lambda: True, False)
                program = create(lib.pto_bind, "pto_program", lib.pto_program_destroy, *arguments)
            self._bound = (limits, symbols, same_as), program
        return program

    def _run(self, tensors: Sequence[torch.Tensor], symbols: list[int]) -> None:
        session = ptosim.current_session()
        buffers = [_buffer(tensor) for tensor in tensors]
        same_as = _shared_memory(buffers)
        program = self._program(session.limits, symbols, same_as)
        copies = {}
        for index, buffer in enumerate(buffers):
            declared = program.tensors.items[index]
            if buffer.size_bytes < declared.bytes:
                warn(
                    f"{decode(declared.name)} is declared with {declared.bytes} bytes, but its "
                    f"argument has {buffer.size_bytes}; on a device the rest is other memory"
                )
            if buffer.size_bytes < declared.bytes or buffer.address * 8 % max(self._bits[index], 8):
                size = max(declared.bytes, buffer.size_bytes)
                copies[index] = torch.full([size], POISON_BYTE, dtype=torch.uint8)
                buffers[index] = _buffer(copies[index])
                _copy(buffers[index], buffer, buffer.size_bytes)
        _check_overlap(program, buffers, same_as)
        session.launch(program, buffers, self._output.swimlane())
        for index in copies:
            if same_as[index] == index:
                _copy(_buffer(tensors[index]), buffers[index], tensors[index].nbytes)
        self._output.add_debug_files()

    def launch(self, tensors: Sequence[torch.Tensor], shapes: Sequence[Sequence[int]]) -> None:
        """Runs in place on the tensors, whose shapes give the dynamic extents."""
        if len(tensors) != len(self._extents):
            raise FeError(
                f"{self.recording.name} has {len(self._extents)} parameters, "
                f"but is given {len(tensors)}"
            )
        symbols = self._symbol_values(tensors, shapes) if self.recording.symbols else []
        if not self._runs:
            return
        try:
            self._run(tensors, symbols)
        except ptosim.Error as error:
            raise PyptoRtError(f"{self.recording.name}: {error}") from error.with_traceback(None)


def _copy(target: Buffer, source: Buffer, size_bytes: int) -> None:
    ffi.memmove(ffi.cast("char *", target.address), ffi.cast("char *", source.address), size_bytes)
