"""Integer expressions that are evaluated when a kernel runs."""

import operator
from collections.abc import Callable, Hashable
from numbers import Integral, Real
from typing import Any, Union

from ptosim.native import Pointer, decode, ffi, lib

from . import _recording
from ._recording import Recording
from .error import FeError

# Folds the expressions that are built outside any kernel.
_outside = Recording("scalars")


def _int64(value: Any) -> int:
    number = operator.index(value)
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{number} does not fit in a 64-bit scalar")
    return number


def _binary(name: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: "SymbolicScalar", other: Any) -> Any:
        if not isinstance(other, SymbolicScalar | Real):
            return NotImplemented
        return combine(name, other, self) if reflected else combine(name, self, other)

    return method


class SymbolicScalar:
    """SymbolicScalar(value), SymbolicScalar(name) or SymbolicScalar(name, value)."""

    __array_ufunc__ = None  # so that NumPy's integers defer to the reflected operators

    _value: int | None = None
    _name: str | None = None
    key: Hashable = None  # tells apart the symbols that get their values at launch
    # An expression can outlive its recording, so it keeps the way to build it in another.
    _build: Callable[[Recording], Pointer] | None = None
    _recording: Recording | None = None
    _native: Pointer = None
    bounds: Any = None  # of the loop whose index this is

    def __init__(self, arg0: "SymInt | str | None" = None, arg1: int | None = None) -> None:
        if isinstance(arg0, SymbolicScalar):
            vars(self).update(vars(arg0))
        elif not isinstance(arg0, str):
            self._value = _int64(0 if arg0 is None else arg0)
        elif arg1 is not None:
            self._name, self._value = arg0, _int64(arg1)
        else:
            self._name = self.key = arg0

    def native(self, recording: Recording) -> Pointer:
        if self._value is not None:
            return lib.pto_sym_int(recording.native, self._value)
        if self._recording is not recording:
            if self.key is not None:
                self._native = recording.symbol(self.key, str(self._name))
            elif self._build:
                self._native = self._build(recording)
            else:
                raise FeError(f"the scalar {self} belongs to a kernel that has ended")
            self._recording = recording
        return self._native

    def is_concrete(self) -> bool:
        return self._value is not None

    def is_immediate(self) -> bool:
        return self._value is not None and self._name is None

    def is_symbol(self) -> bool:
        return self._name is not None

    def is_expression(self) -> bool:
        return self._value is None and self._name is None

    def concrete(self) -> int:
        if self._value is None:
            raise ValueError(f"{self} is not a constant: it is known only when the kernel runs")
        return self._value

    def simplify(self) -> "SymbolicScalar":
        """Expressions are simplified as they are built."""
        return self

    def as_variable(self) -> None:
        """A hint for PyPTO's code generator."""

    def min(self, other: "SymInt") -> "SymbolicScalar":
        return combine("MIN", self, other)

    def max(self, other: "SymInt") -> "SymbolicScalar":
        return combine("MAX", self, other)

    @staticmethod
    def tenary(cond: "SymInt", a: "SymInt", b: "SymInt") -> "SymbolicScalar":
        """`a` if `cond` holds, otherwise `b`."""
        return _expression(lambda r: lib.pto_sym_select(r.native, *natives(r, (cond, a, b))))

    __int__ = __index__ = concrete

    def __bool__(self) -> bool:
        if self._value is None:
            raise ValueError(
                f"{self} is known only when the kernel runs. Combine conditions with &, | and ~, "
                "and branch with an if statement; in pypto.function, with `if pypto.cond(...)`"
            )
        return self._value != 0

    def __hash__(self) -> int:
        return id(self) if self._value is None else hash(self._value)

    def __repr__(self) -> str:
        if self._name is not None or self._value is not None:
            return self._name or str(self._value)
        text = ffi.new("char[]", 1024)
        lib.pto_sym_print(self._native, text, len(text))
        return decode(text)

    def __deepcopy__(self, _memo: object) -> "SymbolicScalar":
        return self

    def __neg__(self) -> "SymbolicScalar":
        return combine("SUB", 0, self)

    def __pos__(self) -> "SymbolicScalar":
        return self

    def __invert__(self) -> "SymbolicScalar":
        return combine("EQ", self, 0)

    __add__, __radd__ = _binary("ADD"), _binary("ADD", True)
    __sub__, __rsub__ = _binary("SUB"), _binary("SUB", True)
    __mul__, __rmul__ = _binary("MUL"), _binary("MUL", True)
    __truediv__, __rtruediv__ = _binary("DIV"), _binary("DIV", True)
    __floordiv__, __rfloordiv__ = _binary("DIV"), _binary("DIV", True)
    __mod__, __rmod__ = _binary("MOD"), _binary("MOD", True)
    __and__, __rand__ = _binary("AND"), _binary("AND", True)
    __or__, __ror__ = _binary("OR"), _binary("OR", True)
    __eq__, __ne__ = _binary("EQ"), _binary("NE")  # type: ignore[assignment]
    __lt__, __le__ = _binary("LT"), _binary("LE")
    __gt__, __ge__ = _binary("GT"), _binary("GE")


SymInt = Union[int, SymbolicScalar]  # noqa: UP007  (programs pass it to typing's functions)


def is_sym(value: object) -> bool:
    return isinstance(value, SymbolicScalar | Integral)


def natives(recording: Recording, values: Any) -> list[Pointer]:
    for value in values:
        if not is_sym(value):
            raise TypeError(f"expected an int or a SymbolicScalar, not {value!r}")
    return [SymbolicScalar.native(_as_scalar(value), recording) for value in values]


def _as_scalar(value: SymInt) -> SymbolicScalar:
    return value if isinstance(value, SymbolicScalar) else SymbolicScalar(value)


def wrap(recording: Recording, native: Pointer) -> SymbolicScalar:
    scalar, value = SymbolicScalar(), ffi.new("int64_t *")
    scalar._value = value[0] if lib.pto_sym_is_constant(native, value) else None
    scalar._recording, scalar._native = recording, native
    return scalar


def plain(scalar: SymInt) -> SymInt:
    """An int, if it is a constant."""
    return scalar if isinstance(scalar, SymbolicScalar) and scalar._value is None else int(scalar)


def new_symbol(name: str) -> SymbolicScalar:
    """A value given at launch, which is distinct from others of its name."""
    scalar = SymbolicScalar(name)
    scalar.key = object()
    return scalar


def _expression(build: Callable[[Recording], Pointer]) -> SymbolicScalar:
    recording = _recording.active or _outside
    recording.locate()
    scalar = wrap(recording, build(recording))
    recording.check(ValueError)
    if scalar._value is None:
        scalar._build = build
    return scalar


def combine(name: str, a: Any, b: Any) -> SymbolicScalar:
    code = getattr(lib, f"PTO_SYM_{name}")
    return _expression(lambda r: lib.pto_sym_apply(r.native, code, *natives(r, (a, b))))


def minimum(a: SymInt, b: SymInt) -> SymbolicScalar:
    """The smaller of two scalars."""
    return combine("MIN", a, b)


def maximum(a: SymInt, b: SymInt) -> SymbolicScalar:
    """The larger of two scalars."""
    return combine("MAX", a, b)


def ceildiv(a: SymInt, b: SymInt) -> SymInt:
    quotient: SymInt = (a + b - 1) // b
    return quotient
