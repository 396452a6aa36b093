"""The decorator form."""

from collections.abc import Callable
from typing import Any

from ..symbolic_scalar import SymbolicScalar
from ._jit import jit

__all__ = ["dynamic", "function", "jit"]


def function(func: Callable[..., Any] | None = None, **_options: Any) -> Any:
    """Marks a function that kernels call. Every such function is inlined, marked or not."""
    return func or function


def dynamic(name: str) -> SymbolicScalar:
    """An extent that is given at launch. Axes that use one name must agree."""
    return SymbolicScalar(name)
