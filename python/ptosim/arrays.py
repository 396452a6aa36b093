"""NumPy arrays and torch tensors as a program's tensors. torch is used only if the caller does."""

import math
import sys
from typing import Any

import numpy as np

from .errors import InputError
from .launch import Memory
from .native import Pointer, call, decode, encode, ffi, lib


def is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_torch(value)


def dtype_number(dtype: Any) -> int:
    """The pto_dtype for a name, or for a dtype of NumPy or torch."""
    name = np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else str(dtype)
    number = ffi.new("pto_dtype *")
    call(lib.pto_dtype_parse, encode(name.removeprefix("torch.")), number)
    return int(number[0])


def dtype_name(number: int) -> str:
    return decode(lib.pto_dtypes[number].name)


def dtype_bits(number: int) -> int:
    return 1 << int(lib.pto_dtypes[number].log2_bits)


def _dtype_in(library: Any, number: int) -> Any:
    """The library's own dtype, or None if it has none."""
    info = lib.pto_dtypes[number]
    names = [decode(name) for name in (info.name, *info.aliases) if name]
    found = (getattr(library, f"{name}_", None) or getattr(library, name, None) for name in names)
    return next(filter(None, found), None) if dtype_bits(number) >= 8 else None


def _storage(number: int) -> Any:
    """A dtype that NumPy lacks travels as unsigned integers of its width, or as packed bytes."""
    return np.dtype(_dtype_in(np, number) or f"u{max(dtype_bits(number) // 8, 1)}")


def _stored_shape(tensor: Pointer) -> tuple[int, ...]:
    shape = tuple(tensor.shape[0 : tensor.rank])
    if dtype_bits(tensor.dtype) >= 8:
        return shape
    return (*shape[:-1], shape[-1] // 2) if shape[-1] % 2 == 0 else (tensor.bytes,)


def _contents(array: Any, tensor: Pointer) -> Any:
    """The array in the tensor's storage dtype, packed and aligned."""
    name, storage = decode(tensor.name), _storage(tensor.dtype)
    given = dtype_number(array.dtype)
    if is_torch(array):
        array = array.detach().cpu()
        if _dtype_in(np, given) is None:
            array = array.view(getattr(sys.modules["torch"], f"int{dtype_bits(given)}"))
        array = array.numpy()
    is_integer = array.dtype.kind in "iu" and dtype_name(given).lstrip("u").startswith("int")
    if _dtype_in(np, tensor.dtype) is None:
        if given == tensor.dtype or (is_integer and array.itemsize == storage.itemsize):
            bits = array.view(storage.newbyteorder(array.dtype.byteorder))
            return np.require(bits, storage, ["C", "A"])
    elif given == tensor.dtype:
        return np.require(array, storage, ["C", "A"])
    elif is_integer and storage.kind in "iu" and storage.itemsize >= 4:
        narrowed = np.require(array, storage, ["C", "A"])
        if not np.array_equal(narrowed, array):
            raise InputError(f"{name} has values that do not fit in {dtype_name(tensor.dtype)}")
        return narrowed
    raise InputError(f"{name} is {dtype_name(tensor.dtype)}, but the array is {dtype_name(given)}")


def _as_torch(array: Any, number: int) -> Any:
    torch = sys.modules["torch"]
    converted = torch.from_numpy(array)
    return converted.view(_dtype_in(torch, number) or converted.dtype)


def bind_arrays(memory: Memory, arrays: dict[str, Any]) -> dict[int, Any]:
    """Gives tensors their contents, copying those that the run will change, and returns them."""
    program, bound = memory.program, {}
    for name, array in arrays.items():
        index = ffi.new("uint32_t *")
        call(lib.pto_program_find_tensor, program, encode(name), index)
        tensor = program.tensors.items[index[0]]
        if tensor.role in (lib.PTO_OUTPUT, lib.PTO_SCRATCH):
            raise InputError(f"{name} is not an input; find it in the result")
        contents, shape = _contents(array, tensor), _stored_shape(tensor)
        if program.shapes_are_inferred:
            if contents.size < math.prod(shape):
                raise InputError(f"{name} needs {math.prod(shape)} elements, not {contents.size}")
        elif [n for n in contents.shape if n != 1] != [n for n in shape if n != 1]:
            raise InputError(f"{name} has shape {shape}, but the array has {contents.shape}")
        bound[index[0]] = contents = contents if tensor.role == lib.PTO_INPUT else contents.copy()
        memory.bind(index[0], contents.ctypes.data, contents)
    return bound


def tensor_array(memory: Memory, index: int, bound: Any, as_torch: bool) -> Any:
    """A tensor after a run, without a copy. `bound` is the array that it was given, or None."""
    tensor = memory.program.tensors.items[index]
    if bound is None:
        flat = np.frombuffer(memory.buffer(index), _storage(tensor.dtype))
        bound = flat.reshape(_stored_shape(tensor))
    return _as_torch(bound, tensor.dtype) if as_torch else bound
