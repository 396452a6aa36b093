"""Calling the C library."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import _ptosim

from .errors import Abandoned, Fault, InputError

Pointer = Any
FilePath = str | os.PathLike[str]

ffi = _ptosim.ffi
lib = ffi.dlopen(str(Path(_ptosim.__file__).with_name("libptosim.so")))
NULL = ffi.NULL


def encode(text: FilePath) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise InputError(f"{text!r} contains a NUL character")
    return encoded


def decode(chars: Pointer) -> str:
    return str(ffi.string(chars).decode(errors="replace"))


def failure(error: Pointer) -> BaseException:
    message = decode(error.message)
    if error.status == lib.PTO_FAULT:
        return Fault(message)
    if error.status == lib.PTO_INTERRUPTED:
        return Abandoned(message)  # if Ctrl-C was the cause, Callbacks raises that instead
    if error.status == lib.PTO_HOST_FAILURE:
        return MemoryError(message) if "memory" in message else OSError(message)
    return InputError(message)


def call(function: Callable[..., int], *arguments: Any) -> None:
    """Calls a function that ends with a pto_error, and raises what it reports."""
    error = ffi.new("pto_error *")
    if function(*arguments, error):
        raise failure(error)


def create(
    function: Callable[..., int], kind: str, destroy: Callable[[Pointer], None], *arguments: Any
) -> Pointer:
    """Calls a function that ends with `kind **` and a pto_error. Python owns the result."""
    made = ffi.new(f"{kind} **")
    try:
        call(function, *arguments, made)
    except BaseException:
        destroy(made[0])
        raise
    return ffi.gc(made[0], destroy)


def until_null(items: Pointer, key: Callable[[Any], Pointer] = lambda item: item) -> Iterator[Any]:
    """The items of a C array that ends with a NULL."""
    index = 0
    while key(items[index]):
        yield items[index]
        index += 1


def text_of(write: Callable[[Pointer], None]) -> str:
    """What a function appends to a pto_text."""
    text = ffi.new("pto_text *")
    try:
        write(text)
        return decode(lib.pto_text_str(text))
    finally:
        lib.pto_text_free(text)


class Strings:
    """C strings, which last as long as this object."""

    def __init__(self) -> None:
        self._kept: list[Pointer] = []

    def one(self, text: FilePath | None) -> Pointer:
        if text is None:
            return NULL
        self._kept.append(ffi.new("char[]", encode(text)))
        return self._kept[-1]

    def array(self, texts: Iterable[str]) -> Pointer:
        self._kept.append(ffi.new("char *[]", [self.one(text) for text in texts]))
        return self._kept[-1]


class Callbacks:
    """Python functions for one C call to call back.

    An exception cannot cross C. So a callback that raises returns `on_error`, which must make the C
    side stop, and the exception is raised again when the `with` block ends. Ctrl-C counts as one,
    since Python handles signals as it enters a callback.
    """

    def __init__(self) -> None:
        self._kept: list[Pointer] = []
        self.raised: BaseException | None = None

    def add(self, kind: Any, function: Callable[..., Any], on_error: Any) -> Pointer:
        self._kept.append(ffi.callback(kind, function, error=on_error, onerror=self._keep))
        return self._kept[-1]

    def _keep(self, _type: object, exception: BaseException, _traceback: object) -> None:
        self.raised = self.raised or exception

    def __enter__(self) -> "Callbacks":
        return self

    def __exit__(self, *_: object) -> None:
        self._kept.clear()
        raised, self.raised = self.raised, None
        if raised:
            raise raised from None
