"""Tensor handles. Their operator methods are added by _operators.py."""

import itertools
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NoReturn

import torch

from ptosim.native import Pointer, encode, lib
from torch_npu import Format, get_npu_format

from . import _recording
from ._dtypes import FP4, from_native, from_torch_dtype, to_native
from ._enums import CachePolicy, DataType, StatusType, TileOpFormat
from ._recording import Recording
from .error import FeError, ParserError
from .symbolic_scalar import SymbolicScalar, SymInt, is_sym, natives, new_symbol, plain, wrap

_ids = itertools.count()


class Element:
    """A number with a dtype of its own."""

    def __init__(self, dtype: DataType, data: float) -> None:
        if not isinstance(data, Real):
            raise FeError(f"an Element holds a number, not {data!r}")
        to_native(dtype)
        self._dtype: DataType = dtype
        self._value: float = data

    @property
    def dtype(self) -> DataType:
        return self._dtype

    @property
    def value(self) -> float:
        return self._value

    def __repr__(self) -> str:
        return f"Element({self._dtype}, {self._value})"


def is_dynamic(extent: Any) -> bool:
    if isinstance(extent, StatusType):
        return extent is not StatusType.STATIC
    return isinstance(extent, int) and extent == -1


def _checked_extent(extent: Any) -> Any:
    if isinstance(extent, StatusType) or extent is ...:
        return extent
    if not is_sym(extent) or (isinstance(extent := plain(extent), int) and extent < -1):
        raise FeError(f"{extent!r} cannot be the extent of an axis")
    return extent


class Tensor:
    """A variable of a kernel, or the description of a jit kernel's parameter. It holds no data."""

    __array_ufunc__ = None  # so that NumPy's scalars defer to the reflected operators

    _recording: Recording | None = None
    _native: Pointer = None
    _is_result = False
    source: torch.Tensor | None = None  # set by from_torch
    is_parameter = False
    # Set on a variable that jit made to stand for a name, if the name may refer to a parameter.
    hides_parameter: str | None = None

    def __init__(
        self,
        shape: Sequence[Any] | None = None,
        dtype: DataType | None = None,
        name: str = "",
        format: TileOpFormat | None = None,
        data_ptr: int | None = None,
        device: Any = None,
        ori_shape: Sequence[int] | None = None,
    ) -> None:
        if not isinstance(shape, list | tuple | None):
            raise FeError(f"a shape is a list or a tuple, not {shape!r}")
        if dtype is not None:
            to_native(dtype)
        if not isinstance(format, TileOpFormat | None):
            raise FeError(f"{format!r} is not a TileOpFormat")
        self.annotation = [_checked_extent(extent) for extent in shape or ()]
        self.declared_dtype, self.declared_format = dtype, format
        self.name = name
        self.data_ptr, self.device, self.ori_shape = data_ptr, device, ori_shape
        self._id = next(_ids)
        self._extents = [
            new_symbol(f"{name or 'tensor'}.shape[{axis}]") if is_dynamic(extent) else extent
            for axis, extent in enumerate(self.annotation)
        ]
        self._cache_policies: dict[CachePolicy, bool] = {}
        if _recording.active and self._extents and all(map(is_sym, self._extents)):
            # A dynamic extent can get its value only from a parameter.
            if not any(map(is_dynamic, self.annotation)):
                self._declare(_recording.active, lib.pto_declare)

    def __class_getitem__(cls, items: Any) -> "Tensor":
        """Tensor[[DYNAMIC, 128], DT_FP16]: the items are recognised by their types."""
        kinds = {"shape": list | tuple, "dtype": DataType, "format": TileOpFormat, "name": str}
        keywords: dict[str, Any] = {}
        for item in items if isinstance(items, tuple) else (items,):
            if isinstance(item, dict):
                keywords |= item
            elif key := next((key for key, kind in kinds.items() if isinstance(item, kind)), None):  # type: ignore[arg-type]
                keywords[key] = item
            elif item is not ... or "shape" in keywords:
                keywords["shape"] = [*keywords.get("shape", ()), item]
        return cls(**keywords)

    @classmethod
    def of(cls, recording: Recording, native: Pointer) -> "Tensor":
        tensor = cls()
        tensor._recording, tensor._native, tensor._is_result = recording, native, True
        return tensor

    @classmethod
    def parameter(cls, *description: Any) -> "Tensor":
        """A tensor that is not declared as a local, although a kernel is being recorded."""
        active, _recording.active = _recording.active, None
        try:
            return cls(*description)
        finally:
            _recording.active = active

    def _declare(self, recording: Recording, declare: Any, *before: Any) -> None:
        if not all(map(is_sym, self._extents)):
            raise FeError(f"the shape {self._extents} can only annotate a jit kernel's parameter")
        extents = natives(recording, self._extents)
        dtype = to_native(self.declared_dtype or DataType.DT_FP32)
        recording.locate()
        native = declare(recording.native, *before, dtype, len(extents), extents)
        recording.check()
        lib.pto_set_nz(native, self.declared_format is TileOpFormat.TILEOP_NZ)
        self._recording, self._native = recording, native

    def become_parameter(self, recording: Recording) -> list[SymInt]:
        """Returns the extents that it is declared with."""
        if self._is_result:
            self._extents, self.declared_dtype, self._is_result = self.shape, self.dtype, False
        if not self._extents:  # whatever is moved into it fills the caller's bytes
            self._extents, self.declared_dtype = [new_symbol("bytes")], DataType.DT_UINT8
        first = self._native if self._recording is recording else None
        self._declare(recording, lib.pto_parameter, encode(str(self.name)), lib.PTO_INOUT)
        self._native, self.is_parameter = first or self._native, True
        return self._extents

    def native(self, recording: Recording) -> Pointer:
        if self._recording is recording:
            return self._native
        if self._is_result:
            raise FeError(f"{self!r} was computed by another kernel")
        self.is_parameter = False
        if self._extents:
            self._declare(recording, lib.pto_declare_outermost)
        else:
            self._recording, self._native = recording, lib.pto_variable(recording.native)
        return self._native

    def check_writable(self) -> None:
        if self.hides_parameter:
            raise ParserError(
                f"{self.hides_parameter} is written in place, but run-time control flow decides "
                "whether it names a parameter. Write to the parameter by its own name"
            )

    @property
    def _is_recorded(self) -> bool:
        """Whether the C variable describes it, as opposed to its declaration."""
        if self._native is None or not self._native.rank:
            return False
        return self._is_result or _recording.active in (None, self._recording)

    @property
    def shape(self) -> list[Any]:
        if not self._is_recorded:
            return list(self._extents)
        assert self._recording
        return [plain(wrap(self._recording, axis)) for axis in self._native.shape[0 : self.dim]]

    @property
    def valid_shape(self) -> list[SymbolicScalar]:
        recording = _recording.active
        if recording is None or recording is not self._recording:
            return [SymbolicScalar(extent) for extent in self.shape]
        recording.locate()
        extents = [lib.pto_valid_extent(recording.native, self._native, i) for i in range(self.dim)]
        recording.check()
        return [wrap(recording, extent) for extent in extents]

    @property
    def dim(self) -> int:
        return int(self._native.rank) if self._is_recorded else len(self._extents)

    @property
    def dtype(self) -> DataType:
        declared = self.declared_dtype or DataType.DT_FP32
        if self._is_recorded and self._native.dtype != to_native(declared):
            return from_native[self._native.dtype]
        return declared

    @property
    def format(self) -> TileOpFormat:
        return TileOpFormat(self._native.nz if self._is_recorded else self.declared_format or 0)

    @property
    def id(self) -> int:
        return self._id

    def is_empty(self) -> bool:
        return self.dim == 0

    def copy(self, name: str = "") -> "Tensor":
        """A new declaration like this one, without the data."""
        return Tensor(self.shape, self.dtype, name, self.format)

    def move(self, other: "Tensor") -> None:
        """Assigns to this variable, and to the caller's memory if it is a parameter."""
        if not isinstance(other, Tensor):
            raise FeError(f"only a Tensor can be moved, not {other!r}")
        self.check_writable()
        recording = _recording.active
        if recording is None:
            vars(self).update(vars(other), name=self.name, _id=self._id)
            return
        source, target = other.native(recording), self.native(recording)
        recording.locate()
        lib.pto_move(recording.native, target, source)
        recording.check()

    def set_cache_policy(self, policy: CachePolicy, value: bool) -> None:
        self._cache_policies[policy] = bool(value)

    def get_cache_policy(self, policy: CachePolicy) -> bool:
        return self._cache_policies.get(policy, False)

    def __iter__(self) -> NoReturn:
        raise TypeError("a Tensor cannot be iterated; loop over its indices with pypto.loop")

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"Tensor({self.shape}, {self.dtype}{f', {self.name!r}' if self.name else ''})"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def torch_format(tensor: torch.Tensor) -> TileOpFormat:
    return TileOpFormat(get_npu_format(tensor) == Format.FRACTAL_NZ)


def torch_shape(tensor: torch.Tensor, dtype: DataType) -> list[int]:
    """The shape of a torch tensor's bytes, taken as `dtype`."""
    shape = list(tensor.shape) or [1]
    if dtype in FP4:
        shape[-1] *= 2
    return shape


def check_torch(tensor: Any, what: str) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise FeError(f"{what} must be a torch.Tensor, not {type(tensor).__name__}")
    if not tensor.is_cpu or tensor.layout is not torch.strided or tensor.is_neg():
        raise FeError(f"{what} must be an ordinary dense tensor, on the CPU or on npu")
    if not tensor.is_contiguous():
        raise FeError(f"{what} is not contiguous")


def from_torch(
    tensor: torch.Tensor,
    name: str = "",
    *,
    dynamic_axis: Sequence[int] | None = None,
    tensor_format: TileOpFormat | None = None,
    dtype: DataType | None = None,
) -> Tensor:
    """Wraps the memory of a contiguous torch tensor, without copying it."""
    check_torch(tensor, "the argument of from_torch")
    dtype = dtype or from_torch_dtype(tensor.dtype)
    actual = torch_shape(tensor, dtype)
    shape = list(actual)
    for axis in dynamic_axis or ():
        if not -len(shape) <= axis < len(shape):
            raise FeError(f"dynamic_axis has {axis}, but the tensor has rank {len(shape)}")
        shape[axis] = -1
    layout = torch_format(tensor) if tensor_format is None else tensor_format
    wrapped = Tensor.parameter(shape, dtype, name, layout, tensor.data_ptr(), tensor.device, actual)
    wrapped.name, wrapped.source = name or f"TENSOR_{wrapped.id}", tensor
    return wrapped
