"""Makes torch accept the device "npu".

torch has no storage for that device, so it is replaced by the CPU before torch sees it. The mark on
the storage makes a transfer copy, as it would between real memories, and a repeated one not.
"""

import enum
import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

FACTORIES = """tensor as_tensor asarray scalar_tensor empty empty_strided zeros ones full eye arange
    linspace logspace rand randn randint randperm normal tril_indices triu_indices empty_like
    zeros_like ones_like full_like rand_like randn_like randint_like""".split()
FACTORY_METHODS = "new_tensor new_empty new_zeros new_ones new_full".split()


class Format(enum.IntEnum):
    NCHW = 0
    ND = 2
    FRACTAL_NZ = 29


def is_npu_device(device: Any) -> bool:
    if isinstance(device, str | torch.device):
        kind, colon, index = str(device).partition(":")
        return kind == "npu" and (not colon or index.isdigit())
    return type(device) is int


def _storage(tensor: torch.Tensor) -> Any:
    """None for a tensor without memory of its own, such as those that torch.compile traces."""
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter)
    if torch.compiler.is_compiling() or not is_plain or not torch._C._has_storage(tensor):
        return None
    return tensor.untyped_storage()


def is_on_npu(tensor: Any) -> bool:
    return hasattr(_storage(tensor), "npu_format")


def get_npu_format(tensor: torch.Tensor) -> int:
    return getattr(_storage(tensor), "npu_format", Format.ND)


def _place(result: torch.Tensor, source: Any) -> torch.Tensor:
    """Puts on the device a tensor that may share the memory of `source`."""
    if _storage(result) is None or is_on_npu(result):
        return result
    is_shared = _storage(source) is _storage(result) if torch.is_tensor(source) else False
    if is_shared or not _storage(result).resizable():  # the second is NumPy's memory
        result = result.clone()
    _storage(result).npu_format = Format.ND
    return result


def npu_format_cast(tensor: torch.Tensor, acl_format: int, **_options: Any) -> torch.Tensor:
    """A copy with another format. That is only a label: the bytes stay row-major."""
    result = tensor.clone(memory_format=torch.contiguous_format)
    if (storage := _storage(result)) is not None:
        storage.npu_format = int(acl_format)
    return result


def _placing(factory: Callable[..., Any]) -> Callable[..., Any]:
    follows_source = factory.__name__.endswith("_like") or factory.__name__ in FACTORY_METHODS

    @functools.wraps(factory, assigned=("__name__", "__doc__"))
    def create(*args: Any, **keywords: Any) -> Any:
        device, source = keywords.get("device"), args[0] if args else None
        inherits = follows_source and device is None and torch.is_tensor(source)
        if not (is_on_npu(source) if inherits else is_npu_device(device)):
            return factory(*args, **keywords)
        return _place(factory(*args, **{**keywords, "device": "cpu"}), source)

    return create


def _replace_transfers() -> None:
    plain_to = torch.Tensor.to

    def to(self: torch.Tensor, *args: Any, **keywords: Any) -> torch.Tensor:
        device = keywords.get("device", args[0] if args else None)
        if is_npu_device(device):
            args, keywords = (
                (args, keywords | {"device": "cpu"})
                if "device" in keywords
                else (("cpu", *args[1:]), keywords)
            )
            return _place(plain_to(self, *args, **keywords), self)
        result = plain_to(self, *args, **keywords)
        # Only the string means the host: the `device` of an npu tensor reads "cpu" too.
        return cpu(result) if isinstance(device, str) and device == "cpu" else result

    def cpu(self: torch.Tensor, *_args: Any, **_keywords: Any) -> torch.Tensor:
        return self.clone() if is_on_npu(self) else self

    methods = {"to": to, "cpu": cpu, "is_npu": property(is_on_npu)}
    methods["npu"] = lambda self, *_args, **_keywords: to(self, "npu")
    for name, method in methods.items():
        setattr(torch.Tensor, name, method)
    torch.nn.Module.npu = lambda self, device=None: self._apply(lambda t: to(t, "npu"))  # type: ignore[attr-defined]


def _on_cpu(value: Any) -> Any:
    return "CPU" if isinstance(value, str) and value in ("NPU", "npu", "PrivateUse1") else value


def _registering_on_cpu(register: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(register)
    def call(*args: Any, **keywords: Any) -> Any:
        # torch's own kernels for "PrivateUse1" would replace those that it has for the CPU.
        if sys._getframe(1).f_globals.get("__name__", "").startswith("torch."):
            return register(*args, **keywords)
        return register(*map(_on_cpu, args), **{k: _on_cpu(v) for k, v in keywords.items()})

    return call


def install(npu: ModuleType) -> None:
    for owner, names in (torch, FACTORIES), (torch.Tensor, FACTORY_METHODS):
        for name in names:
            setattr(owner, name, _placing(getattr(owner, name)))
    _replace_transfers()
    registries: list[Any] = [torch.library, torch.library.Library]
    for registry in registries:
        registry.impl = _registering_on_cpu(registry.impl)
    torch.npu = sys.modules["torch.npu"] = npu  # type: ignore[attr-defined]
    # This lets torch.device parse the name. But torch then takes it for an accelerator, and
    # torch.compile would ask it for streams that only a C++ back end can give.
    torch.utils.rename_privateuse1_backend("npu")
    if accelerator := getattr(torch, "accelerator", None):
        accelerator.is_available = lambda: False
        accelerator.current_accelerator = lambda *_args, **_keywords: None
