"""Kernels that are called with torch tensors, and recorded on first use."""

import functools
import inspect
import sys
import threading
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

import numpy as np
import torch

from ptosim import current_session
from ptosim.launch import user_frame
from torch_npu.npu import remember_call

from .. import _options, _recording, platform
from .._dtypes import HELD_IN_UINT8, from_torch_dtype
from .._enums import DataType, StatusType
from .._kernel import Kernel
from .._options import Group
from .._tensor import Tensor, check_torch, is_dynamic, torch_format, torch_shape
from ..error import FeError, ParserError
from ..symbolic_scalar import SymbolicScalar
from ._flow import Knowledge
from ._rewrite import callee, rewritten

_lock = threading.RLock()


def _description(annotation: Any, function: Any, names: dict[str, Any]) -> Tensor | None:
    if isinstance(annotation, str) and "tensor" in annotation.lower():
        annotation = eval(annotation, function.__globals__, names)  # a postponed annotation
    if annotation is Tensor:
        return Tensor()
    return annotation if isinstance(annotation, Tensor) else None


class _Parameter:
    """A tensor parameter, and what its annotation asks of an argument."""

    def __init__(self, name: str, wanted: Tensor) -> None:
        self._name, self._wanted = name, wanted
        given = dict(enumerate(extent for extent in wanted.annotation if extent is not ...))
        has_marker = any(e is ... or isinstance(e, StatusType) for e in wanted.annotation)
        self._ranks = range(len(given), sys.maxsize if has_marker or not given else len(given) + 1)
        self._fixed = [(axis, e) for axis, e in given.items() if isinstance(e, int) and e >= 0]
        self._dynamic = [
            (axis, -1 if is_dynamic(e) else e)
            for axis, e in given.items()
            if is_dynamic(e) or isinstance(e, SymbolicScalar)
        ]

    def _refuse(self, what: str, given: Any, wanted: Any) -> NoReturn:
        raise FeError(
            f"the {what} {given} of {self._name} does not match the {what} {wanted} "
            "of its annotation"
        )

    def match(self, tensor: Any) -> tuple[list[int], tuple[Any, ...]]:
        """An argument's shape, and the arguments of the Tensor that stands for it."""
        check_torch(tensor, self._name)
        actual, layout = from_torch_dtype(tensor.dtype), torch_format(tensor)
        dtype = actual if self._wanted.declared_dtype is None else self._wanted.declared_dtype
        if dtype is not actual and not (actual is DataType.DT_UINT8 and dtype in HELD_IN_UINT8):
            self._refuse("dtype", actual, dtype)
        if self._wanted.declared_format not in (None, layout):
            self._refuse("format", layout, self._wanted.declared_format)
        shape = torch_shape(tensor, dtype)
        if len(shape) not in self._ranks or any(shape[axis] != e for axis, e in self._fixed):
            self._refuse("shape", shape, self._wanted.annotation)
        extents = list(shape)
        for axis, extent in self._dynamic:
            extents[axis] = extent
        return shape, (tuple(extents), dtype, self._name, layout)


def _constant_key(name: str, value: Any) -> tuple[str, type, str]:
    if isinstance(value, torch.Tensor):
        raise FeError(f"{name} is given a torch tensor, but is not annotated as a pypto.Tensor")
    # An object that prints as its address may have been changed, or be another at that address.
    is_opaque = type(value).__repr__ is object.__repr__ and hasattr(value, "__dict__")
    if isinstance(value, np.ndarray):  # a large one prints only its corners
        value = value.tolist()
    return name, type(value), str(vars(value) if is_opaque else value)


class JitKernel:
    def __init__(self, function: Callable[..., Any], groups: dict[str, Group]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._name = function, function.__name__
        self._options = _options.options(**groups)  # type: ignore[arg-type]
        with self._options:  # refuses a wrong option here, at the decorator
            pass
        self._kernels: dict[Hashable, tuple[Kernel, Any]] = {}
        self._tensors: list[_Parameter] = []
        self._signature = inspect.signature(function)
        original, names = inspect.unwrap(function), user_frame().f_locals
        for position, (name, parameter) in enumerate(self._signature.parameters.items()):
            description = _description(parameter.annotation, original, names)
            if description is not None and position > len(self._tensors):
                raise ParserError(f"{self._name}: the tensor {name} must precede other parameters")
            if description is not None:
                self._tensors.append(_Parameter(name, description))

    def _record(self, parameters: list[tuple[Any, ...]], args: Any, keywords: Any) -> Kernel:
        body = rewritten(self._function)
        if body is None:
            raise ParserError(f"the source of {self._name} cannot be read, and jit needs it")
        knowledge = Knowledge()
        while True:
            knowledge.begin_attempt()
            try:
                with self._options, _recording.record(self._name, is_jit=True) as recording:
                    recording.flow = knowledge
                    tensors = [Tensor.parameter(*parameter) for parameter in parameters]
                    kernel = Kernel(recording, tensors)
                    if body(*tensors, *args, **keywords) is not None:
                        raise ParserError(f"{self._name} returns a value; write it to a parameter")
                    kernel.take_options(_options.scopes[-1])
                if not knowledge.has_grown:
                    return kernel
            except Exception:
                if not knowledge.has_grown:  # otherwise a wrong guess may have caused it
                    raise

    def _constants(self, args: Any, keywords: Any) -> list[Hashable]:
        count = len(self._tensors)
        if len(args) == count == len(self._signature.parameters) and not keywords:
            return []
        try:
            if len(args) < count:
                raise TypeError(f"it takes {count} tensors by position, but is given {len(args)}")
            bound = self._signature.bind(*args, **keywords)
        except TypeError as error:
            raise FeError(f"{self._name}: {error}") from None
        bound.apply_defaults()
        return [_constant_key(*pair) for pair in list(bound.arguments.items())[count:]]

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if _recording.active and args and isinstance(args[0], Tensor):
            return callee(self._function)(*args, **keywords)
        count, constants = len(self._tensors), self._constants(args, keywords)
        matches = list(map(_Parameter.match, self._tensors, args))
        shapes, parameters = [shape for shape, _ in matches], [found for _, found in matches]
        key = (*parameters, *constants, _options.scope_key(), platform.npuarch)
        is_tuning = current_session().is_trial
        with _lock:
            kernel, _ = self._kernels.get(None if is_tuning else key, (None, None))
            if kernel is None:
                kernel = self._record(parameters, args[count:], keywords)
                if not is_tuning:
                    # The constants stay alive, so that no other object prints as one of them.
                    self._kernels[key] = kernel, (args[count:], keywords)
        launch = functools.partial(kernel.launch, args[:count], shapes)
        remember_call(launch)
        launch()
        return None


def jit(
    func: Callable[..., Any] | None = None,
    *,
    host_options: Group = None,
    codegen_options: Group = None,
    pass_options: Group = None,
    runtime_options: Group = None,
    verify_options: Group = None,
    debug_options: Group = None,
    new_ir: bool = True,
    create_new_logical_tensor: bool = False,
) -> Any:
    """Makes a function a kernel. Parameters annotated as tensors come first, then constants."""
    groups = {name: value for name, value in locals().items() if name.endswith("_options")}
    return JitKernel(func, groups) if func else lambda function: JitKernel(function, groups)
