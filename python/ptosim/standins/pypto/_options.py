"""Options and tile shapes. They live in a stack of scopes, each a dict that is never changed."""

import copy
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ptosim import current_session
from ptosim.launch import user_frame

from ._enums import CompStage, RunMode
from .error import FeError

Scope = dict[str, Any]
Group = dict[str, Any] | None

DEFAULTS: Scope = {
    "codegen_options": {},
    "host_options": {"compile_stage": CompStage.ALL_COMPLETE},
    "pass_options": {},
    "runtime_options": {"run_mode": RunMode.NPU},
    "verify_options": {},
    "operation_options": {},
    "debug_options": {"compile_debug_mode": 0, "runtime_debug_mode": 0},
    "vec_tile_shapes": (),
    "cube_tile_shapes": ((0, 0), (0, 0, 0), (0, 0), False),
    "label": None,
}
scopes: list[Scope] = [DEFAULTS]


_described: tuple[Scope | None, str] = (None, "")


def scope_key() -> str:
    """Equal for scopes with equal options."""
    global _described
    if _described[0] is not scopes[-1]:
        _described = scopes[-1], repr(scopes[-1])
    return _described[1]


def begin_scope() -> int:
    """Returns what `end_scope` needs."""
    scopes.append(scopes[-1])
    return len(scopes) - 1


def end_scope(depth: int) -> None:
    """Also ends the scopes that an exception left open inside this one."""
    del scopes[depth:]


def _change(name: str, value: Any) -> None:
    scopes[-1] = {**scopes[-1], name: value}


def _tile_extents(kind: str, extents: Sequence[Any]) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, extents))
    except (TypeError, ValueError):
        raise FeError(f"{kind} tile shapes must be constant integers, not {extents}") from None
    if not all(0 < size < 2**31 for size in sizes):
        raise FeError(f"{kind} tile shapes must be positive and below 2**31, not {list(sizes)}")
    if not sizes:
        return sizes
    frame = user_frame()
    return current_session().choose_tiles(
        f"{frame.f_code.co_filename}:{frame.f_lineno}", kind, sizes
    )


def set_vec_tile_shapes(*shapes: Any) -> None:
    """Says how the vector operators that follow are cut into on-chip pieces."""
    if len(shapes) == 1 and isinstance(shapes[0], list | tuple):
        shapes = tuple(shapes[0])
    _change("vec_tile_shapes", _tile_extents("vec", shapes))


def get_vec_tile_shapes() -> list[int]:
    return list(scopes[-1]["vec_tile_shapes"])


def set_cube_tile_shapes(
    m: Sequence[Any], k: Sequence[Any], n: Sequence[Any], enable_split_k: bool = False
) -> None:
    """Says how matrix products are cut. Each axis is [L0, L1]; k may add the right operand's L1."""
    lengths = [len(axis) if isinstance(axis, list | tuple) else 0 for axis in (m, k, n)]
    if lengths not in ([2, 2, 2], [2, 3, 2]):
        raise FeError(f"m, k and n must each be [L0, L1], not {m}, {k} and {n}")
    sizes = _tile_extents("cube", (*m, *k[:2], k[-1], *n))
    _change("cube_tile_shapes", (sizes[:2], sizes[2:5], sizes[5:], bool(enable_split_k)))


def get_cube_tile_shapes() -> tuple[list[int], list[int], list[int], bool]:
    m, k, n, split_k = scopes[-1]["cube_tile_shapes"]
    return list(m), list(k), list(n), split_k


def set_conv_tile_shapes(*shapes: Any, **named_shapes: Any) -> None:
    """Kept, but not used: a convolution is cut as the matrix product that it becomes."""
    _change("conv_tile_shapes", (shapes, named_shapes))


def set_matrix_size(size: Sequence[int]) -> None:
    """Kept, but not used: NZ is only a label here."""
    _change("matrix_size", list(size))


def set_semantic_label(label: str) -> None:
    """Names the operators that follow, in timelines and statistics."""
    _change("label", str(label) or None)


def set_options(
    codegen_options: Group = None,
    host_options: Group = None,
    pass_options: Group = None,
    runtime_options: Group = None,
    verify_options: Group = None,
    operation_options: Group = None,
    debug_options: Group = None,
    vec_tile_shapes: Sequence[Any] | None = None,
    cube_tile_shapes: Sequence[Any] | None = None,
    conv_tile_shapes: Sequence[Any] | None = None,
    matrix_size: Sequence[int] | None = None,
) -> None:
    """Changes the current scope. Unknown keys are kept."""
    given = dict(locals())
    if runtime_options and runtime_options.get("run_mode", 0) not in list(RunMode):
        raise FeError(f"run_mode must be NPU (0) or SIM (1), not {runtime_options['run_mode']!r}")
    for name, group in given.items():
        if name.endswith("_options") and group:
            _change(name, {**scopes[-1][name], **copy.deepcopy(group)})
    if vec_tile_shapes is not None:
        set_vec_tile_shapes(*vec_tile_shapes)
    if cube_tile_shapes is not None:
        set_cube_tile_shapes(*cube_tile_shapes)
    if conv_tile_shapes is not None:
        set_conv_tile_shapes(conv_tile_shapes)
    if matrix_size is not None:
        set_matrix_size(matrix_size)


def reset_options() -> None:
    scopes[-1] = DEFAULTS


class options:
    """A scope, as a context manager or a decorator. It takes the arguments of `set_options`."""

    def __init__(self, name: str = "", *groups: Any, **named_groups: Any) -> None:
        self.name = name
        self._set = functools.partial(set_options, *groups, **named_groups)
        self._depths: list[int] = []

    def __enter__(self) -> "options":
        self._depths.append(begin_scope())
        try:
            self._set()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        end_scope(self._depths.pop())

    def __call__(self, function: Any) -> Any:
        if isinstance(function, type):
            for name, member in list(vars(function).items()):
                if callable(member) and not isinstance(member, type | staticmethod):
                    setattr(function, name, self(member))
            return function

        @functools.wraps(function)
        def scoped(*args: Any, **kwargs: Any) -> Any:
            from .frontend._rewrite import callee

            with self:
                return callee(function)(*args, **kwargs)

        return scoped


def accessors(group: str) -> tuple[Callable[..., None], Callable[[], dict[str, Any]]]:
    """The setter and the getter of one group."""

    def setter(**values: Any) -> None:
        given: Scope = {group: {key: value for key, value in values.items() if value is not None}}
        set_options(**given)

    def getter() -> dict[str, Any]:
        return copy.deepcopy(dict(scopes[-1][group]))

    setter.__name__, getter.__name__ = f"set_{group}", f"get_{group}"
    return setter, getter
