"""torch.npu. Launches are synchronous, so streams and events have nothing to order."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch

from ptosim import current_session

SOC_VERSION_910B1 = 220

config = SimpleNamespace(allow_internal_format=False)
_device = 0
_capturing: list["NPUGraph"] = []


def set_device(device: int | str | torch.device) -> None:
    """Every ordinal names the one simulated card."""
    global _device
    _device = int(str(device).removeprefix("npu").removeprefix(":") or 0)


def current_device() -> int:
    return _device


def get_device_name(_device: Any = None) -> str:
    return f"Ascend{current_session().chip.name.upper()}"


def get_device_properties(_device: Any = None) -> SimpleNamespace:
    limits = current_session().limits
    return SimpleNamespace(
        name=get_device_name(),
        total_memory=limits.global_bytes,
        cube_core_num=limits.cube_cores,
        vector_core_num=limits.vector_cores,
    )


def _returning(value: Any) -> Callable[..., Any]:
    return lambda *_args, **_keywords: value


get_soc_version = _returning(SOC_VERSION_910B1)
is_available = is_initialized = is_bf16_supported = _returning(True)
device_count = _returning(1)
_is_in_bad_fork = _returning(False)  # torch.manual_seed asks
# Tensors live in the host's memory, and draw from torch's CPU generator.
memory_reserved = memory_allocated = max_memory_reserved = max_memory_allocated = _returning(0)
synchronize = empty_cache = init = reset_peak_memory_stats = _returning(None)
manual_seed = manual_seed_all = set_compile_mode = set_stream = _returning(None)


class Stream:
    npu_stream = 0
    synchronize = wait_stream = wait_event = _returning(None)

    def __init__(self, *_args: Any, **_keywords: Any) -> None:
        pass


class Event:
    """Measures simulated time."""

    synchronize = wait = _returning(None)

    def __init__(self, *_args: Any, **_keywords: Any) -> None:
        self._time_us = 0.0

    def record(self, _stream: Stream | None = None) -> None:
        self._time_us = current_session().time_us

    def elapsed_time(self, end: "Event") -> float:
        """In milliseconds."""
        return (end._time_us - self._time_us) / 1000


current_stream = default_stream = _returning(Stream())


@contextmanager
def stream(_stream: Any) -> Iterator[None]:
    yield


device = stream


class NPUGraph:
    """The kernel calls made during a capture, which `replay` repeats on the same tensors."""

    def __init__(self) -> None:
        self._calls: list[Callable[[], None]] = []

    def capture_begin(self, *_args: Any, **_keywords: Any) -> None:
        self._calls.clear()
        _capturing.append(self)

    def capture_end(self) -> None:
        _capturing.remove(self)

    def replay(self) -> None:
        for call in self._calls:
            call()

    def reset(self) -> None:
        self._calls.clear()


@contextmanager
def graph(npu_graph: NPUGraph, *_args: Any, **_keywords: Any) -> Iterator[None]:
    npu_graph.capture_begin()
    try:
        yield
    finally:
        npu_graph.capture_end()


def is_current_stream_capturing() -> bool:
    return bool(_capturing)


def remember_call(call: Callable[[], None]) -> None:
    for npu_graph in _capturing:
        npu_graph._calls.append(call)
