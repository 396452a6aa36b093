"""Which names each `if` and `for` of a function must carry across run-time control flow."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

Names = frozenset[str]
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Site(NamedTuple):
    """What one statement does to the names of its function."""

    line: int
    names: tuple[str, ...]  # assigned inside it, and read later
    # Of a loop, those that its body may read before assigning them, or leave as they were. Of a
    # branch, those that are read after it.
    exposed: Names
    updated: Names  # that are computed from their own old values
    containers: tuple[str, ...]  # only read, so they may be lists or objects that change inside


def _walk(nodes: Iterable[ast.AST], skipping: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    for node in nodes:
        if not isinstance(node, skipping):
            yield node
            yield from _walk(ast.iter_child_nodes(node), skipping)


def _read(*nodes: ast.AST) -> Names:
    names = set()
    for node in _walk(nodes):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            names.add(node.target.id)
    return frozenset(names)


def _assigned(*nodes: ast.AST) -> Names:
    inside = _walk(nodes, _SCOPES + _COMPREHENSIONS)
    return frozenset(
        n.id for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    )


def _updated(statements: Sequence[ast.stmt]) -> Names:
    assignments = (
        n for n in _walk(statements, _SCOPES) if isinstance(n, ast.Assign | ast.AugAssign)
    )
    return Names().union(*(_assigned(node) & _read(node) for node in assignments))


class _Analysis:
    def __init__(self, function: ast.FunctionDef) -> None:
        nested = [node for node in _walk(function.body) if isinstance(node, _SCOPES)]
        declared = [node for node in _walk(function.body) if isinstance(node, ast.Nonlocal)]
        # Another function may read or assign these at any time.
        self.shared = Names(name for node in declared for name in node.names)
        self.always_live = _read(*nested) | self.shared
        self.shared &= _assigned(*function.body)
        self.sites: dict[ast.stmt, Site] = {}
        self._exposed: dict[ast.stmt, Names] = {}

    def _note(self, node: ast.stmt, body: list[ast.stmt], live: Names, exposed: Names) -> None:
        assigned = _assigned(*body) | self.shared
        names = sorted(assigned & (live | self.always_live))
        containers = sorted(_read(*body) - assigned)
        exposed |= self.always_live
        self.sites[node] = Site(
            node.lineno, tuple(names), exposed, _updated(body), tuple(containers)
        )

    def _loop(self, node: ast.For | ast.While, live: Names, at_jump: Names, note: bool) -> Names:
        is_for = isinstance(node, ast.For)
        targets = _assigned(node.target) if isinstance(node, ast.For) else Names()
        if node not in self._exposed:
            self._exposed[node] = self.block(node.body, Names(), Names(), False) - targets
        header = _read(node.iter if isinstance(node, ast.For) else node.test)
        head = live | self.block(node.orelse, live, at_jump, note) | self._exposed[node]
        head |= Names() if is_for else header
        if note:
            self._note(node, node.body, head, self.block(node.body, head, head, True) - targets)
        return head | header

    def _statement(self, node: ast.stmt, live: Names, at_jump: Names, note: bool) -> Names:
        if isinstance(node, ast.For | ast.While):
            return self._loop(node, live, at_jump, note)
        if isinstance(node, ast.If):
            arms = [self.block(arm, live, at_jump, note) for arm in (node.body, node.orelse)]
            if note:  # Python runs both arms, so the second must be given back what it reads
                self._note(node, node.body + node.orelse, live | arms[1], live)
            return _read(node.test).union(*arms)
        if isinstance(node, ast.With):
            return _read(*node.items) | self.block(node.body, live, at_jump, note)
        if isinstance(node, ast.Break | ast.Continue):
            return at_jump
        if isinstance(node, ast.Assign) or (isinstance(node, ast.AnnAssign) and node.value):
            return live - _assigned(node) | _read(node)
        live |= _read(node)
        if not isinstance(node, _SCOPES):  # try and match: any part may or may not run
            for child in ast.iter_child_nodes(node):
                parts = [child] if isinstance(child, ast.stmt) else getattr(child, "body", [])
                for part in parts if isinstance(parts, list) else []:
                    live |= self._statement(part, live, at_jump, note)
        return live

    def block(self, statements: list[ast.stmt], live: Names, at_jump: Names, note: bool) -> Names:
        """The names that are live before the statements, given those that are live after."""
        for node in reversed(statements):
            live = self._statement(node, live, at_jump, note)
        return live


def find_sites(function: ast.FunctionDef) -> dict[ast.stmt, Site]:
    analysis = _Analysis(function)
    analysis.block(function.body, Names(), Names(), True)
    return analysis.sites
