"""Operators, as functions and as methods of Tensor.

Each is a row of the C operator table, which has its parameters, defaults, dtypes and meaning.
"""

import inspect
import itertools
import operator
from collections.abc import Callable, Sequence
from enum import Enum
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from ptosim.launch import warn
from ptosim.native import NULL, Pointer, Strings, decode, ffi, lib, until_null

from . import _enums, _recording, platform
from ._dtypes import from_native, to_native
from ._enums import DataType
from ._recording import Recording
from ._tensor import Element, Tensor
from ._tile_rules import tile_problem
from .error import FeError
from .symbolic_scalar import SymbolicScalar, wrap

MAX_LIST_NESTING = 8

EXPERIMENTAL = """gather_in_ub gather_in_l1 transposed_batchmatmul online_softmax
    online_softmax_update nop""".split()
# Refused by name, unless the table has them and the program sets platform.npuarch to that chip's.
ONLY_ON_950 = """interleave deinterleave quant_mx uniform normal scaled_mm online_softmax
    online_softmax_update""".split()
NOT_IMPLEMENTED = "sort32 mrgsort index_add_ub index_add__ub nop verify".split()
NOT_METHODS = {
    *"full zeros ones arange uniform normal concat getitem setitem".split(),
    *EXPERIMENTAL,
}
# The position of the argument whose memory an operator changes.
WRITES = {"assemble": 2, "atomic_add": 2} | dict.fromkeys(
    "setitem axpy_ scatter_ scatter_update index_add index_add_ index_put_".split(), 0
)
TAKE_UINT64 = ("uniform", "normal")
# The keys of extend_params, which the table has as keywords.
EXTENDED = {"bias_tensor", "relu_type", "scale", "scale_tensor", "trans_mode"}
ENUM_OF_PARAMETER = {
    "precision_type": _enums.PrecisionType,
    "mode": _enums.CastMode,
    "satmode": _enums.SaturationMode,
    "algo": _enums.TopKAlgo,
}


class _Call:
    """Converts the arguments and the result of one operator, and owns their C memory."""

    def __init__(self, recording: Recording, name: str) -> None:
        self.recording, self.name = recording, name
        self.strings = Strings()
        self.tensors: dict[Pointer, Tensor] = {}
        self._lists: list[Pointer] = []

    def refuse(self, problem: str) -> NoReturn:
        self.recording.locate()
        raise FeError(f"{self.recording.position}: {self.name}: {problem}")

    def values(self, items: Sequence[Any], depth: int = 0) -> Pointer:
        if depth > MAX_LIST_NESTING:
            self.refuse(f"lists are nested more than {MAX_LIST_NESTING} deep")
        self._lists.append(array := ffi.new("pto_value[]", len(items)))
        for index, item in enumerate(items):
            self._convert(array[index], item, depth)
        return array

    def _convert(self, out: Pointer, value: Any, depth: int) -> None:
        if isinstance(value, Element):
            out.typed, out.dtype, value = True, to_native(value.dtype), value.value
        if isinstance(value, Tensor):
            out.kind, out.tensor = lib.PTO_VALUE_TENSOR, value.native(self.recording)
            self.tensors[out.tensor] = value
        elif isinstance(value, SymbolicScalar):
            out.kind, out.sym = lib.PTO_VALUE_SYM, value.native(self.recording)
        elif isinstance(value, DataType):
            out.kind, out.dtype = lib.PTO_VALUE_DTYPE, to_native(value)
        elif isinstance(value, Enum | str):
            text = value.name if isinstance(value, Enum) else value
            out.kind, out.text = lib.PTO_VALUE_TEXT, self.strings.one(text)
        elif isinstance(value, bool | np.bool_):
            out.kind, out.integer = lib.PTO_VALUE_BOOL, int(value)
        elif isinstance(value, Integral) and -(2**63) <= int(value) < 2**63:
            out.kind, out.integer = lib.PTO_VALUE_INT, int(value)
        elif isinstance(value, Integral) and self.name in TAKE_UINT64 and int(value) >> 63 == 1:
            out.kind, out.integer = lib.PTO_VALUE_INT, int(value) - 2**64
        elif isinstance(value, Real):
            out.kind, out.real = lib.PTO_VALUE_REAL, float(value)
        elif isinstance(value, list | tuple):
            out.kind, out.count = lib.PTO_VALUE_LIST, len(value)
            out.items = self.values(value, depth + 1)
        elif isinstance(value, slice):
            if value.step is not None and operator.index(value.step) != 1:
                self.refuse(f"a slice cannot have the step {value.step}")
            out.kind, out.count = lib.PTO_VALUE_SLICE, 2
            out.items = self.values((value.start, value.stop), depth + 1)
        elif value is None or value is ...:
            out.kind = lib.PTO_VALUE_NONE if value is None else lib.PTO_VALUE_ELLIPSIS
        else:
            self.refuse(f"it cannot take the {type(value).__name__} {value!r:.200}")

    def result(self, value: Pointer) -> Any:
        if value.kind == lib.PTO_VALUE_TENSOR:
            return self.tensors.get(value.tensor) or Tensor.of(self.recording, value.tensor)
        if value.kind == lib.PTO_VALUE_SYM:
            return wrap(self.recording, value.sym)
        if value.kind == lib.PTO_VALUE_LIST:
            return [self.result(value.items[index]) for index in range(value.count)]
        return None


def _apply(row: Pointer, name: str, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    if name in ONLY_ON_950 and platform.npuarch != "DAV_3510":
        refusal(name, "only the 950 has it")()
    recording = _recording.current(name)
    call = _Call(recording, name)
    extended = keywords.pop("extend_params", None) or {}
    if not isinstance(extended, dict):
        call.refuse("extend_params must be a dict")
    keywords |= extended
    values = call.values([*args, *keywords.values()])
    for index, keyword in enumerate(keywords, len(args)):
        values[index].name = call.strings.one(str(keyword))
    if name in WRITES:
        for written in (*args[WRITES[name] :][:1], keywords.get("dst")):
            if isinstance(written, Tensor):
                written.check_writable()
    recording.locate()
    result = lib.pto_operator_apply(recording.native, row, values, len(values))
    recording.check()
    recording.operators.append((name, recording.position))
    if problem := tile_problem(name, list(call.tensors.values())):
        warn(f"{name}: {problem}")
    return call.result(result)


def _default(parameter: Pointer) -> Any:
    value = parameter.fallback
    if value.kind == lib.PTO_VALUE_TEXT:
        enum = ENUM_OF_PARAMETER.get(decode(parameter.name), None)
        return getattr(enum, decode(value.text), decode(value.text))
    return {
        lib.PTO_VALUE_ABSENT: inspect.Parameter.empty,
        lib.PTO_VALUE_BOOL: bool(value.integer),
        lib.PTO_VALUE_INT: value.integer,
        lib.PTO_VALUE_REAL: value.real,
        lib.PTO_VALUE_DTYPE: from_native[value.dtype],
    }.get(value.kind)


def _signature(row: Pointer) -> inspect.Signature:
    Parameter = inspect.Parameter
    parameters: dict[str, inspect.Parameter] = {}
    for parameter in until_null(row.params, lambda parameter: parameter.name):
        name = decode(parameter.name)
        if parameter.variadic:
            parameters[name] = Parameter(name, Parameter.VAR_POSITIONAL)
        elif parameter.keyword_only and name in EXTENDED:
            name = "extend_params"
            parameters[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=None)
        else:
            kind = (
                Parameter.KEYWORD_ONLY
                if parameter.keyword_only
                else Parameter.POSITIONAL_OR_KEYWORD
            )
            parameters[name] = Parameter(name, kind, default=_default(parameter))
    return inspect.Signature(list(parameters.values()), __validate_parameters__=False)


def _function(row: Pointer) -> Callable[..., Any]:
    name = decode(row.name)

    def function(*args: Any, **keywords: Any) -> Any:
        return _apply(row, name, args, keywords)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = decode(row.summary)
    function.__signature__ = _signature(row)  # type: ignore[attr-defined]
    return function


def refusal(name: str, reason: str) -> Callable[..., NoReturn]:
    def function(*_args: Any, **_keywords: Any) -> NoReturn:
        raise NotImplementedError(f"ptosim does not run pypto.{name}: {reason}")

    function.__name__ = function.__qualname__ = name
    return function


table: dict[str, Callable[..., Any]] = {
    **{name: refusal(name, "it is not implemented") for name in NOT_IMPLEMENTED},
    **{name: refusal(name, "only the 950 has it") for name in ONLY_ON_950},
    **{
        decode(row.name): _function(row)
        for row in itertools.takewhile(NULL.__ne__, map(lib.pto_operator_at, itertools.count()))
    },
}


def _forward(name: str) -> Callable[..., Any]:
    return lambda self, *args, **keywords: table[name](self, *args, **keywords)


def _reflect(name: str) -> Callable[..., Any]:
    return lambda self, other: table[name](other, self)


def _moving(name: str) -> Callable[..., Tensor]:
    def method(self: Tensor, *args: Any, **keywords: Any) -> Tensor:
        self.move(table[name](self, *args, **keywords))
        return self

    return method


class _Methods:
    """The methods of Tensor that differ from the function of their name."""

    triu_, tril_ = _moving("triu"), _moving("tril")

    def fill_(self: Any, other: Any) -> Any:
        self.move(table["full"](self.shape, other, self.dtype))
        return self

    def assemble(self, input: Tensor, offsets: Any) -> None:
        table["assemble"](input, offsets, self)

    def reshape(self, shape: Any, *, valid_shape: Any = None, inplace: bool = False) -> Any:
        return table["reshape"](
            self, shape, valid_shape=None if inplace else valid_shape, inplace=inplace
        )

    def permute(self, perm: Any) -> Any:
        return table["permute"](self, perm)

    def pad(self, pad: Any, mode: str = "constant", value: float = 0) -> Any:
        return table["pad"](self, pad, mode, value)

    def var(self, dim: Any = None, *, correction: float = 1, keepdim: bool = False) -> Any:
        return table["var"](self, dim, correction, keepdim)

    def __matmul__(self, other: Tensor) -> Any:
        dtype = getattr(other, "dtype", DataType.DT_FP32)
        return table["matmul"](
            self, other, DataType.DT_INT32 if dtype is DataType.DT_INT8 else dtype
        )

    def __floordiv__(self, other: Any) -> Any:
        return table["floor"](table["div"](self, other))

    def __rfloordiv__(self, other: Any) -> Any:
        return table["floor"](table["div"](other, self))

    def __rtruediv__(self, other: Any) -> Any:
        return table["mul"](table["reciprocal"](self), other)

    def __pos__(self) -> Any:
        return self


def _add_methods() -> None:
    both_ways = {"add": "add", "sub": "sub", "mul": "mul", "mod": "remainder", "pow": "pow"}
    one_way = {"truediv": "div"} | {
        n: n for n in "abs neg eq ne lt le gt ge getitem setitem".split()
    }
    methods = {name: _forward(name) for name in table.keys() - NOT_METHODS}
    methods |= {f"__{key}__": _forward(name) for key, name in (both_ways | one_way).items()}
    methods |= {f"__r{key}__": _reflect(name) for key, name in both_ways.items()}
    methods |= {name: value for name, value in vars(_Methods).items() if inspect.isfunction(value)}
    for name, method in methods.items():
        setattr(Tensor, name, method)


_add_methods()
