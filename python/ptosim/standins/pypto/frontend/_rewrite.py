"""Gives `if`, `for`, `min` and `max` their meaning inside a kernel, by rewriting its syntax tree.

The result is ordinary Python with the same file and lines, which calls _flow.py around each `if`
and `for`. Functions that a kernel calls are rewritten in turn, when they are first called.
"""

import __future__

import ast
import builtins
import copy
import functools
import linecache
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from .. import _recording
from ..symbolic_scalar import SymbolicScalar, is_sym, maximum, minimum
from . import _flow
from ._liveness import Site, find_sites

_LIBRARIES = {"pypto", "ptosim", "torch", "torch_npu", "numpy", *sys.stdlib_module_names}
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_PREFIX = "_pto_"

_BRANCH = """
{state} = _pto_flow.Branch(_pto_sites[{site}], _pto_given)
if {state}.takes_first():
    _pto_body
if {state}.takes_second():
    _pto_updates
    _pto_orelse
{state}.end()
_pto_updates
"""
_LOOP = """
{state} = _pto_flow.Loop(_pto_sites[{site}], _pto_given)
for _pto_target in {state}:
    _pto_updates
    _pto_body
else:
    _pto_updates
    _pto_orelse
"""
_UPDATE = "if {name!r} in {state}.updates: {name} = {state}.updates.pop({name!r})"


def _parse(text: str, at: ast.stmt) -> list[ast.stmt]:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        vars(node).update(lineno=at.lineno, end_lineno=at.lineno, col_offset=0, end_col_offset=0)
    return tree.body


class _Substitution(ast.NodeTransformer):
    """Fills in a template's placeholders."""

    def __init__(self, **parts: Any) -> None:
        self._parts = {_PREFIX + name: part for name, part in parts.items()}

    def visit_Name(self, node: ast.Name) -> Any:
        return self._parts.get(node.id, node)

    def visit_Expr(self, node: ast.Expr) -> Any:
        part = self._parts.get(getattr(node.value, "id", ""), node)
        return part or ast.copy_location(ast.Pass(), node)


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.sites: list[Site] = []
        self._found: dict[ast.stmt, Site] = {}
        self._open: list[tuple[str | None, bool]] = []  # each state's name, and if it is a loop

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        self._found |= find_sites(node)
        outer, self._open = self._open, []
        self.generic_visit(node)
        self._open = outer
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        node.func = ast.Call(ast.Name("_pto_callee", ast.Load()), [node.func], [])
        return node

    def _block(self, statements: list[ast.stmt], *entered: tuple[str | None, bool]) -> Any:
        outer, self._open = self._open, [*self._open, *entered]
        block = self.generic_visit(ast.Module(statements, []))
        self._open = outer
        return getattr(block, "body", [])

    def _expand(self, template: str, node: ast.If | ast.For, **parts: Any) -> Any:
        site, is_loop = self._found[node], isinstance(node, ast.For)
        state, text = (
            f"{_PREFIX}{len(self.sites)}",
            template.replace("{site}", str(len(self.sites))),
        )
        self.sites.append(site)
        updates = "\n".join(_UPDATE.format(name=name, state=state) for name in site.names)
        substitution = _Substitution(
            body=self._block(node.body, (state, is_loop)),
            orelse=self._block(node.orelse, *[] if is_loop else [(state, False)]),
            updates=_parse(updates, node),
            **parts,
        )
        return substitution.visit(ast.Module(_parse(text.format(state=state), node), [])).body

    def visit_If(self, node: ast.If) -> Any:
        if node not in self._found:  # in the body of a class
            return self.generic_visit(node)
        return self._expand(_BRANCH, node, given=self.visit(node.test))

    def visit_For(self, node: ast.For) -> Any:
        if node not in self._found:
            return self.generic_visit(node)
        return self._expand(_LOOP, node, given=self.visit(node.iter), target=node.target)

    def visit_While(self, node: ast.While) -> Any:
        node.test = self.visit(node.test)
        node.body, node.orelse = self._block(node.body, (None, True)), self._block(node.orelse)
        return node

    def _guard(self, node: ast.Break | ast.Continue | ast.Return) -> Any:
        """Tells each construct that a jump leaves, so that one decided at run time can refuse."""
        word, lines = type(node).__name__.lower(), []
        for state, is_loop in reversed(self._open):
            lines += [f"{state}.leave_by({word!r})"] if state else []
            if is_loop and word != "return":
                break
        return [*_parse("\n".join(lines), node), self.generic_visit(node)]

    visit_Break = visit_Continue = visit_Return = _guard


@functools.lru_cache(maxsize=16)
def _definitions(source: str) -> dict[tuple[str, int], ast.FunctionDef]:
    """The functions in a file, by name and first line."""
    found = {}
    pending: list[ast.AST] = [ast.parse(source)]
    while pending:
        node = pending.pop()
        pending += (
            child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)
        )
        if isinstance(node, ast.FunctionDef):
            first = node.decorator_list[0] if node.decorator_list else node
            found[node.name, first.lineno] = node
    return found


def _inner_code(code: types.CodeType) -> Iterator[types.CodeType]:
    return (constant for constant in code.co_consts if isinstance(constant, types.CodeType))


@functools.cache
def _rewrite(code: types.CodeType, file: str) -> tuple[types.CodeType, list[Site]] | None:
    try:
        source = "".join(linecache.getlines(file))
        node = copy.deepcopy(_definitions(source)[code.co_name, code.co_firstlineno])
    except (KeyError, SyntaxError):
        return None
    node.name, node.decorator_list = "_pto_function", []
    rewriter = _Rewriter()
    # The outer function never runs. It only makes these names free variables of the inner one.
    free = ", ".join([*code.co_freevars, "_pto_flow", "_pto_sites", "_pto_callee"])
    (outer,) = _parse(f"def _pto_outer({free}): pass", node)
    vars(outer)["body"] = [rewriter.visit(node)]
    module = ast.fix_missing_locations(ast.Module([outer], []))
    flags = code.co_flags & __future__.annotations.compiler_flag
    (outer_code,) = _inner_code(compile(module, file, "exec", flags, dont_inherit=True))
    inner = next(found for found in _inner_code(outer_code) if found.co_name == node.name)
    return inner.replace(co_name=code.co_name), rewriter.sites


def rewritten(function: Any) -> Callable[..., Any] | None:
    """None if the function's source cannot be found."""
    if not isinstance(function, types.FunctionType):
        return None
    code = function.__code__
    is_done = any(name.startswith(_PREFIX) for name in code.co_freevars)
    package = function.__globals__.get("__name__", "").partition(".")[0]
    if is_done or (package in _LIBRARIES and _is_installed(package, code.co_filename)):
        return function
    linecache.lazycache(code.co_filename, function.__globals__)
    if not (found := _rewrite(code, code.co_filename)):
        return None
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    for name, value in ("flow", _flow), ("sites", found[1]), ("callee", callee):
        cells[_PREFIX + name] = types.CellType(value)
    closure = tuple(cells[name] for name in found[0].co_freevars)
    result = types.FunctionType(
        found[0], function.__globals__, None, function.__defaults__, closure
    )
    result.__kwdefaults__ = function.__kwdefaults__
    return result


def _is_installed(package: str, file: str) -> bool:
    """A user's module may have the name of one in the standard library."""
    return package not in sys.stdlib_module_names or file.startswith((_STANDARD_LIBRARY, "<"))


def _extreme(builtin: Callable[..., Any], symbolic: Callable[..., Any]) -> Callable[..., Any]:
    def function(*args: Any, **keywords: Any) -> Any:
        items = list(args[0]) if len(args) == 1 else args
        is_symbolic = any(isinstance(item, SymbolicScalar) for item in items)
        if is_symbolic and all(map(is_sym, items)) and not keywords:
            return functools.reduce(symbolic, items)
        return builtin(items, **keywords)

    return function


_min, _max = _extreme(builtins.min, minimum), _extreme(builtins.max, maximum)


def callee(function: Any) -> Any:
    """What to call in place of `function`, which inside a jit kernel is its rewritten form."""
    if not (_recording.active and _recording.active.is_jit):
        return function
    if function is builtins.min or function is builtins.max:
        return _min if function is builtins.min else _max
    if isinstance(function, types.FunctionType):
        return rewritten(function) or function
    if isinstance(function, types.MethodType):
        return types.MethodType(callee(function.__func__), function.__self__)
    if isinstance(function, functools.partial):
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    if callable(function) and isinstance(type(function).__call__, types.FunctionType):
        return types.MethodType(callee(type(function).__call__), function)
    return function
