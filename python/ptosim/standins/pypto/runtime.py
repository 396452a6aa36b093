"""The block form: `with pypto.function(...)` records a kernel, and a later call runs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _options, _recording
from ._control import each_path
from ._enums import RunMode as RunMode
from ._kernel import Kernel
from ._tensor import Tensor, check_torch
from .error import FeError

_latest: Kernel | None = None


class _Block:
    """What `with pypto.function(...) as block` binds. Iterating it runs the body."""

    def __init__(self, recording: _recording.Recording) -> None:
        self._recording = recording

    def __iter__(self) -> Iterator[None]:
        return each_path(self._recording)


@contextmanager
def function(name: str, *args: Any, **_hints: Any) -> Iterator[_Block]:
    """Records a kernel whose parameters are the tensors among `args`."""
    global _latest
    with _recording.record(str(name), is_jit=False) as recording:
        _latest = None
        parameters = [arg for arg in args if isinstance(arg, Tensor)]
        kernel = Kernel(recording, parameters)
        yield _Block(recording)
        kernel.take_options(_options.scopes[-1])
    _latest = kernel


def _device_run_once_data_from_host(*args: Tensor) -> None:
    """Runs the block that was finished last, in place on tensors from `from_torch`."""
    if _latest is None:
        raise FeError("there is nothing to run: no pypto.function has been finished")
    tensors = []
    for position, arg in enumerate(args, 1):
        if not isinstance(arg, Tensor) or arg.source is None:
            raise FeError(f"argument {position} must come from pypto.from_torch")
        check_torch(arg.source, f"argument {position}")
        tensors.append(arg.source)
    _latest.launch(tensors, [arg.ori_shape or () for arg in args])


def _device_init() -> None:
    """The simulated device is always ready."""


def _device_fini() -> None:
    """There is nothing to release."""


def _device_synchronize() -> None:
    """A launch has ended when its call returns."""
