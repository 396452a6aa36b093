"""Run-time loops and branches under jit. Rewritten kernels call this around each `for` and `if`.

Python runs a body once, so a name that is rebound there must become a variable of the recording.
Which names need that is first guessed. A wrong guess is noted, and the kernel is recorded again.
"""

import enum
import sys
from collections import Counter
from collections.abc import Hashable, Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any, NoReturn

from ptosim.native import lib

from .. import _recording
from .._recording import Recording
from .._tensor import Tensor
from ..error import ParserError
from ..symbolic_scalar import SymbolicScalar, is_sym, natives, plain, wrap
from ._liveness import Site

MAX_ITEMS_WATCHED = 256


class Knowledge:
    """What earlier attempts at recording one kernel have shown."""

    def __init__(self) -> None:
        self._carried: dict[Hashable, bool] = {}
        self.begin_attempt()

    def begin_attempt(self) -> None:
        self.has_grown = False
        self.visits: Counter[Hashable] = Counter()
        # Names that are unset before a loop, by frame: a branch in its body may start them off.
        self.unset: dict[tuple[FrameType, str], _Carrier] = {}

    def is_carried(self, key: Hashable, guess: bool) -> bool:
        return self._carried.get(key, guess)

    def learn(self, key: Hashable, is_carried: bool) -> None:
        """Once a name is known to be carried it stays so, which bounds the number of attempts."""
        if self._carried.get(key) not in (True, is_carried):
            self._carried[key] = is_carried
            self.has_grown = True


class _Unusable:
    """The value of a name after run-time control flow that gave it values of different kinds."""

    def __init__(self, name: str, line: int) -> None:
        self._problem = (
            f"{name}, whose value depends on the run-time loop or branch at line {line}, "
            "where only tensors and integers can"
        )

    def __repr__(self) -> str:
        return self._problem

    def __getattr__(self, _name: str) -> NoReturn:
        raise ParserError(f"cannot use {self._problem}")

    def __bool__(self) -> NoReturn:
        raise ParserError(f"cannot use {self._problem}")


def _is_scalar(value: Any) -> bool:
    return is_sym(value) and not isinstance(value, enum.Enum)


def _is_recorded(value: Any) -> bool:
    """Whether a value is, or holds, something that belongs to the recording."""
    if isinstance(value, list | tuple):
        return any(map(_is_recorded, value))
    return isinstance(value, Tensor | SymbolicScalar)


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, Tensor) and value.is_empty())


def _is_carriable(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_is_carriable, value))
    return _is_scalar(value) or (isinstance(value, Tensor) and not value.is_empty())


def _is_same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if _is_scalar(a) and _is_scalar(b):
        difference = plain(a - b)
        return isinstance(difference, int) and difference == 0
    if isinstance(a, list | tuple) and type(a) is type(b):
        return len(a) == len(b) and all(map(_is_same, a, b))
    return type(a) is type(b) and isinstance(a, float | str | bytes) and a == b


def _are_alike(a: Any, b: Any) -> bool:
    """Whether one carrier can hold either."""
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_are_alike, a, b))
    return (_is_scalar(a) and _is_scalar(b)) or (isinstance(a, Tensor) and isinstance(b, Tensor))


class _Carrier:
    """A variable of the recording that holds a tensor, a scalar, or a list of those."""

    def __init__(self, recording: Recording, name: str) -> None:
        self._recording, self._name = recording, name
        self._tensor = Tensor()
        self._cell = lib.pto_cell_create(recording.native)
        self._items: list[_Carrier] = []
        self.is_used = False

    def put(self, value: Any) -> None:
        self.is_used = True
        if isinstance(value, list | tuple):
            self._items += (
                _Carrier(self._recording, self._name) for _ in value[len(self._items) :]
            )
            for carrier, item in zip(self._items, value, strict=False):
                carrier.put(item)
        elif _is_scalar(value):
            lib.pto_cell_set(self._recording.native, self._cell, *natives(self._recording, [value]))
        elif isinstance(value, Tensor) and not value.is_empty():
            target, source = (tensor.native(self._recording) for tensor in (self._tensor, value))
            lib.pto_move(self._recording.native, target, source)
            if value.is_parameter or value.hides_parameter:
                self._tensor.hides_parameter = self._name
        self._recording.check()

    def get(self, like: Any, other: Any = None) -> Any:
        """What it holds here, shaped as `like`. Parts that `other` has too stay as they are."""
        if other is not None and _is_same(like, other):
            return like
        if isinstance(like, list | tuple):
            others = other or [None] * len(like)
            items = list(map(_Carrier.get, self._items, like, others))
            return type(like)(*items) if hasattr(like, "_fields") else type(like)(items)
        if isinstance(like, Tensor):
            return self._tensor
        return wrap(self._recording, lib.pto_cell_get(self._recording.native, self._cell))


def _put_all(recording: Recording, pairs: list[tuple[_Carrier, Any]]) -> None:
    """Assigns all at once: one name's new value may be what another's carrier holds now."""
    recording.locate()
    if len(pairs) > 1 or any(isinstance(value, list | tuple) for _, value in pairs):
        staged = []
        for carrier, value in pairs:
            stage = _Carrier(recording, carrier._name)
            stage.put(value)
            staged.append((carrier, stage.get(value)))
        pairs = staged
    for carrier, value in pairs:
        carrier.put(value)


def _items_of(value: Any) -> Any:
    """The list or dict through which a value's parts can be rebound, or None."""
    if not isinstance(value, list | dict):
        is_opaque = isinstance(value, Tensor | SymbolicScalar | type | ModuleType | FunctionType)
        value = (
            None if is_opaque or isinstance(value, _Unusable) else getattr(value, "__dict__", None)
        )
    return value if isinstance(value, list | dict) and len(value) <= MAX_ITEMS_WATCHED else None


class _Construct:
    """The names of one `for` or `if`, and the items of the containers that it mentions.

    The rewritten code assigns what it finds in `updates`. An unset name reads as None.
    """

    is_dynamic = False
    description = ""

    def __init__(self, site: Site) -> None:
        self.updates: dict[str, Any] = {}
        self._site, self._frame = site, sys._getframe(2)

    def _begin(self) -> None:
        self.is_dynamic = True
        self._recording = _recording.current(self.description)
        self._knowledge: Knowledge = self._recording.flow
        place = self._frame.f_code, self._site.line
        self._knowledge.visits[place] += 1
        self._key = place, self._knowledge.visits[place]
        self._slots: dict[str, tuple[Any, Any]] = {}
        local = self._frame.f_locals
        self._unbound = {n for n in self._site.names if n not in local and n not in self.updates}
        for name in self._site.containers:
            items = _items_of(local.get(name))
            for key in range(len(items)) if isinstance(items, list) else items or ():
                self._slots[f"{name}[{key!r}]"] = items, key

    def _read(self) -> dict[str, Any]:
        local = {**self._frame.f_locals, **self.updates}
        values = {name: local.get(name) for name in self._site.names}
        for name, (items, key) in self._slots.items():
            is_there = key < len(items) if isinstance(items, list) else key in items
            values[name] = items[key] if is_there else None
        return values

    def _write(self, name: str, value: Any) -> None:
        items, key = self._slots.get(name, (self.updates, name))
        items[key] = value

    def _is_exposed(self, name: str) -> bool:
        return name in self._site.exposed or name in self._slots

    def _has_changed(self, name: str, old: Any, new: Any) -> bool:
        """Plain Python values in containers are the user's own affair, such as a log."""
        is_watched = name not in self._slots or _is_recorded(old) or _is_recorded(new)
        return is_watched and not _is_same(old, new)

    def _refuse(self, problem: str) -> NoReturn:
        raise ParserError(f"{self._frame.f_code.co_filename}:{self._frame.f_lineno}: {problem}")

    def leave_by(self, word: str) -> None:
        if self.is_dynamic:
            self._refuse(f"{word} cannot leave {self.description}")


class Loop(_Construct):
    """Any `for`. It becomes dynamic if pypto.loop starts a loop while it asks for an item."""

    description = "pypto.loop"

    def __init__(self, site: Site, iterable: Any) -> None:
        super().__init__(site)
        self._iterator = iter(iterable)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        listeners = _recording.active.listeners if _recording.active else []
        listeners.append(self)
        try:
            return next(self._iterator)
        finally:
            listeners.pop()

    def before_loop(self, surely_runs: bool, runs_once: bool) -> None:
        self._begin()
        self._surely_runs, self._before = surely_runs, {} if runs_once else self._read()
        self._carriers: dict[str, _Carrier] = {}
        self._given: dict[str, Any] = {}
        self._own_unset = []
        for name, value in self._before.items():
            is_exposed = self._is_exposed(name)
            if _is_unset(value) and name in self._site.exposed:
                if (self._frame, name) not in self._knowledge.unset:
                    self._own_unset.append((self._frame, name))
                    self._knowledge.unset[self._frame, name] = _Carrier(self._recording, name)
            elif _is_carriable(value) and (is_exposed or not surely_runs):
                # Such as `cache = scatter_update(cache, ...)`, where it stays the same object.
                may_stay = name in self._slots or getattr(value, "is_parameter", False)
                guess = not may_stay and (_is_recorded(value) or name in self._site.updated)
                is_given = is_exposed and self._knowledge.is_carried((self._key, name), guess)
                if is_given or name not in self._slots:
                    self._carriers[name] = _Carrier(self._recording, name)
                if is_given:
                    self._given[name] = None
        _put_all(self._recording, [(c, self._before[name]) for name, c in self._carriers.items()])

    def begin_body(self) -> None:
        for name in self._given:
            self._given[name] = self._carriers[name].get(self._before[name])
            self._write(name, self._given[name])

    def end_body(self) -> None:
        self._after, pairs = self._read(), []
        for name, old in self._before.items():
            value, is_exposed = self._after[name], self._is_exposed(name)
            started = self._knowledge.unset.get((self._frame, name)) if _is_unset(old) else None
            # With no iterations, the name keeps what an outer loop's last one left in it.
            may_keep = not self._surely_runs and (self._frame, name) not in self._own_unset
            if started and (started.is_used or may_keep) and _is_carriable(value):
                self._carriers[name] = started
                pairs.append((started, value))
            elif not self._has_changed(name, self._given.get(name, old), value):
                if name in self._given:
                    self._knowledge.learn((self._key, name), False)
            elif _is_carriable(old) and _are_alike(old, value):
                if is_exposed and name not in self._given:
                    self._knowledge.learn((self._key, name), True)
                if name in self._carriers:
                    pairs.append((self._carriers[name], value))
            elif is_exposed and name in self._site.updated and name not in self._unbound:
                self._refuse(
                    f"{name} changes from {old!r} to {value!r}, but only a tensor or an integer "
                    "can be carried from one iteration to the next"
                )
            else:
                self._carriers.pop(name, None)
            if name in self._given and value is not None and not _are_alike(old, value):
                self._refuse(f"{name} enters the loop as {old!r}, but leaves its body as {value!r}")
        # A name may hold what a carrier held during the body, and must keep that.
        copies = {
            name: _Carrier(self._recording, name)
            for name, value in self._after.items()
            if name not in self._carriers and any(value is given for given in self._given.values())
        }
        self._carriers |= copies
        _put_all(self._recording, pairs + [(c, self._after[name]) for name, c in copies.items()])

    def after_loop(self) -> None:
        for key in self._own_unset:
            del self._knowledge.unset[key]
        for name, carrier in self._carriers.items():
            old, new = self._before[name], self._after[name]
            if new is None or (self._surely_runs and not _is_recorded(new)):
                continue
            self._write(name, carrier.get(new, old if _are_alike(old, new) else None))


class Branch(_Construct):
    """Any `if`. It is dynamic, and both arms run, if its test is not a constant."""

    description = "a branch that is decided at run time"

    def __init__(self, site: Site, test: Any) -> None:
        super().__init__(site)
        if isinstance(test, Tensor):
            self._refuse("a tensor cannot be the test of an if; use pypto.where, or one element")
        if not isinstance(test, SymbolicScalar) or test.is_concrete():
            self._holds = bool(test)
            return
        self._begin()
        self._before = self._read()
        self._recording.locate()
        lib.pto_if(self._recording.native, test.native(self._recording))
        self._depth = self._recording.opened_block()

    def takes_first(self) -> bool:
        return self.is_dynamic or self._holds

    def takes_second(self) -> bool:
        if not self.is_dynamic:
            return not self._holds
        self._first = self._read()
        self._carriers: dict[str, _Carrier] = {}
        self._started = set()
        for name, value in self._first.items():
            old = self._before[name]
            guess = name not in self._slots or self._has_changed(name, old, value)
            started = self._knowledge.unset.get((self._frame, name)) if _is_unset(old) else None
            is_wanted = (started or self._is_exposed(name)) and _is_carriable(value)
            if is_wanted and self._knowledge.is_carried((self._key, name), guess):
                self._carriers[name] = started or _Carrier(self._recording, name)
                self._started |= {name} if started else set()
        _put_all(self._recording, [(c, self._first[name]) for name, c in self._carriers.items()])
        self._recording.begin_else(self._depth)
        for name, old in self._before.items():
            if name in self._started:  # it holds what an earlier iteration left
                self._write(name, self._carriers[name].get(self._first[name]))
            elif name not in self._unbound and self._has_changed(name, old, self._first[name]):
                self._write(name, old)
        return True

    def end(self) -> None:
        if not self.is_dynamic:
            return
        second = {name: value for name, value in self._read().items() if self._is_exposed(name)}
        differing = {n for n, new in second.items() if self._has_changed(n, self._first[n], new)}
        merged = {n for n in differing if _are_alike(self._first[n], second[n])}
        merged -= {n for n in merged if _is_unset(self._first[n]) or _is_unset(second[n])}
        pairs = [(carrier, second[n]) for n, carrier in self._carriers.items() if n in merged]
        started = {
            name: self._knowledge.unset[self._frame, name]
            for name in differing
            if (self._frame, name) in self._knowledge.unset
            and _is_unset(self._first[name])
            and _is_carriable(second[name])
        }
        _put_all(self._recording, pairs + [(c, second[name]) for name, c in started.items()])
        self._recording.end_block(self._depth)
        for name in sorted(differing):
            first = self._first[name]
            if name in started:  # after the first arm, it holds what an earlier iteration left
                self._write(name, started[name].get(second[name]))
            elif name in merged and name in self._carriers:
                self._write(name, self._carriers[name].get(first, second[name]))
            elif name in merged and name in self._slots:
                self._knowledge.learn((self._key, name), True)
            elif _is_unset(second[name]):
                self._write(name, first)
            elif not _is_unset(first):
                self._write(name, _Unusable(name, self._site.line))
