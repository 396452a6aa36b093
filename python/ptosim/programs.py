"""Running library kernels, .pto files and traces on arrays."""

import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .arrays import bind_arrays, dtype_name, dtype_number, is_array, is_torch, tensor_array
from .chip import Chip, Settings
from .errors import InputError
from .launch import Memory, commit_profile, launch, open_profile, raise_faults
from .native import FilePath, Pointer, Strings, call, create, decode, encode, ffi, lib, until_null
from .result import Result


def kernels() -> dict[str, list[str]]:
    """The library's kernels, each with the names of its parameters."""
    found: dict[str, list[str]] = {}
    while kernel := lib.pto_kernel_at(len(found)):
        parameters = until_null(kernel.params, lambda parameter: parameter.name)
        found[decode(kernel.name)] = [decode(parameter.name) for parameter in parameters]
    return found


def spell(value: Any) -> str:
    """A parameter's value as the command line takes it."""
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, tuple | list):
        return "x".join(map(spell, value))
    if isinstance(value, type | np.dtype) or type(value).__name__ == "dtype":
        return dtype_name(dtype_number(value))
    return str(value)


def _matmul_sizes(shapes: dict[str, tuple[int, ...]], given: dict[str, Any]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for name, axes in ("a", "mk"), ("b", "kn"):
        transposed = spell(given.get(f"trans_{name}", 0)).lower() in ("1", "true", "yes", "on")
        sizes |= zip(axes[::-1] if transposed else axes, shapes.get(name, ())[-2:], strict=False)
    if len(shapes.get("a", ())) == 3:
        sizes["batch"] = shapes["a"][0]
    if len(shapes.get("b", ())) == 2:
        sizes["shared_b"] = 1
    return sizes


def _implied_parameters(
    kernel: str, arrays: dict[str, Any], given: dict[str, Any]
) -> dict[str, Any]:
    """The sizes and the dtype that the arrays show."""
    shapes = {name: tuple(array.shape) or (1,) for name, array in arrays.items()}
    implied: dict[str, Any] = {f"{name}_shape": shape for name, shape in shapes.items()}
    if "x" in shapes:
        implied["shape"] = shapes["x"]
    if first := next((name for name in ("x", "a", "b", "q", "k") if name in arrays), None):
        implied["dtype"] = arrays[first].dtype
    if kernel in ("matmul", "batch_matmul"):
        implied |= _matmul_sizes(shapes, given)
    if kernel == "gather_rows" and "index" in shapes:
        implied["count"] = math.prod(shapes["index"])
    if kernel == "attention":
        implied |= zip(("batch", "kv_heads", "kv_len"), shapes.get("k", ()), strict=False)
        implied |= zip(("batch", "heads", "q_len", "head_dim"), shapes.get("q", ()), strict=False)
    known = kernels().get(kernel, ())
    return {name: value for name, value in implied.items() if name in known}


def _make_program(function: Any, *arguments: Any) -> Pointer:
    return create(function, "pto_program", lib.pto_program_destroy, *arguments)


def whole_number(name: str, value: Any, limit: int) -> int:
    if not isinstance(value, int | np.integer) or not 0 <= value <= limit:
        raise InputError(f"{name} must be an integer from 0 to {limit}, not {value!r}")
    return int(value)


def _simulate(
    program: Pointer,
    chip: Chip,
    arrays: dict[str, Any],
    *,
    l2: str | None = None,
    seed: int | None = None,
    threads: int = 0,
    timing_only: bool = False,
    golden: bool = True,
    check: bool = True,
    record: FilePath | None = None,
    timeline: FilePath | None = None,
    report: FilePath | None = None,
) -> Result:
    if l2 not in (None, "cold", "warm"):
        raise InputError(f"l2 must be 'cold' or 'warm', not {l2!r}")
    options = ffi.new("pto_run_options *")
    options.timing_only, options.no_golden = bool(timing_only), not golden
    options.warm_l2 = l2 == "warm"
    options.threads = whole_number("threads", threads, lib.PTO_MAX_THREADS)
    seed = lib.pto_replay_seed(program) if seed is None else whole_number("seed", seed, 2**63 - 1)
    memory = Memory(program, seed, options.threads)
    bound = bind_arrays(memory, arrays)
    profile = open_profile(timeline, report)
    try:
        if l2 is None:
            call(lib.pto_replay_l2, program, chip.native, options)
        result = launch(memory, chip, options, profile, record)
    finally:
        lib.pto_l2_destroy(options.l2)
    commit_profile(profile)
    as_torch = any(map(is_torch, arrays.values()))
    for index in range(0 if timing_only else program.tensors.count):
        name, role = decode(program.tensors.items[index].name), program.tensors.items[index].role
        if role == lib.PTO_INPUT and name in arrays:
            result.inputs[name] = arrays[name]
        elif role != lib.PTO_SCRATCH:
            group = result.inputs if role == lib.PTO_INPUT else result.outputs
            group[name] = tensor_array(memory, index, bound.get(index), as_torch)
    if check:
        raise_faults(result)
    return result


def _split(
    inputs: Mapping[str, Any] | None, keywords: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Sorts keywords into arrays, options of the run, and the rest."""
    arrays = dict(inputs or {})
    for name, array in arrays.items():
        if not is_array(array):
            raise InputError(f"{name} must be an array, not a {type(array).__name__}")
    options: dict[str, Any] = {}
    rest: dict[str, Any] = {}
    for name, value in keywords.items():
        known = _simulate.__kwdefaults__ or {}
        (arrays if is_array(value) else options if name in known else rest)[name] = value
    return arrays, options, rest


def run(
    target: FilePath,
    inputs: Mapping[str, Any] | None = None,
    /,
    *,
    chip: Chip | FilePath | None = None,
    settings: Settings | None = None,
    arguments: Mapping[str, Any] | None = None,
    blocks: int = 1,
    sync: str | None = None,
    entry: str | None = None,
    **keywords: Any,
) -> Result:
    """Runs a library kernel, given by name, or a .pto file.

        run("matmul", a=a, b=b, out_dtype="fp32")["c"]

    A keyword that holds a NumPy array or a torch tensor is an input, and is never changed; inputs
    that are left out are seeded random. Other keywords are the kernel's parameters, or these
    options: l2, seed, threads, timing_only, golden, record, timeline and report, as on the command
    line, and check=False, which returns a result with faults where Fault would be raised. A
    parameter that has the name of an option goes in `arguments`.
    """
    arrays, options, given = _split(inputs, keywords)
    given = {
        name: value for name, value in (given | dict(arguments or {})).items() if value is not None
    }
    chip, name, strings = Chip(chip, settings), os.fspath(target), Strings()
    is_source = name.lower().endswith(".pto")
    if not is_source:
        given = _implied_parameters(name, arrays, given) | given
    pairs = strings.array(f"{key}={spell(value)}" for key, value in given.items())
    if is_source:
        source = ffi.new("pto_launch *")
        source.arguments, source.argument_count = pairs, len(pairs)
        source.blocks = whole_number("blocks", blocks, lib.PTO_MAX_BLOCKS)
        source.sync, source.entry = strings.one(sync), strings.one(entry)
        program = _make_program(lib.pto_source_load, encode(name), source)
    elif (blocks, sync, entry) != (1, None, None):
        raise InputError("blocks, sync and entry apply only to a .pto file")
    else:
        call(lib.pto_chip_check, chip.native)
        program = _make_program(lib.pto_kernel_build, encode(name), pairs, len(pairs), chip.native)
    return _simulate(program, chip, arrays, **options)


def replay(
    trace: FilePath,
    inputs: Mapping[str, Any] | None = None,
    /,
    *,
    chip: Chip | FilePath | None = None,
    settings: Settings | None = None,
    **keywords: Any,
) -> Result:
    """Runs a trace, by default on its own chip and data. Inputs and options are as for `run`."""
    arrays, options, unknown = _split(inputs, keywords)
    if unknown:
        raise InputError(f"{', '.join(unknown)}: neither an array nor an option of replay")
    program = _make_program(lib.pto_trace_open, encode(trace))
    base = Chip(chip)
    if chip is None:
        call(lib.pto_replay_chip, program, base.native)
    if arrays:
        lib.pto_trace_replace_inputs(program)
    return _simulate(program, Chip(base, settings), arrays, **options)
