"""The few parts of syntax that edits are described in, under each grammar's names for them.

This and the modules that import it run only in the worker: the parser holds the interpreter's lock.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ast_grep_py import SgNode

from muscle_daemon import languages

CALLS = languages.nodes("calls")
BINARY = languages.nodes("binary")
ASSIGNMENTS = languages.nodes("assignments")
DECLARATIONS = languages.nodes("declarations")
NAMED_ARGUMENTS = languages.nodes("named_arguments")
GRAMMARS = {name: spec.syntax for name, spec in languages.BY_GRAMMAR.items() if spec.syntax}
IFS = tuple({grammar.if_kind for grammar in GRAMMARS.values()})

_MEMBERS = {kind: fields for spec in languages.ALL for kind, fields in spec.members.items()}
_LITERAL = re.compile(r"string$|_literal$|^(integer|float|number|true|false|none|null|nil|regex)$")
_FUNCTION = re.compile(
    r"^(function|method|constructor)_(definition|declaration|item|expression)$|^arrow_function$"
)


class CallExpression(NamedTuple):
    receiver: SgNode | None
    name: SgNode
    arguments: list[SgNode]
    brackets: SgNode


def as_call(node: SgNode) -> CallExpression | None:
    if node.kind() not in CALLS or (brackets := node.field("arguments")) is None:
        return None
    callee = node.field("function") or node.field("constructor") or node.field("type") or node
    receiver, name = as_member(callee) or (None, node.field("name") or callee)
    return CallExpression(receiver, name, named(brackets), brackets)


def as_member(node: SgNode) -> tuple[SgNode, SgNode] | None:
    if fields := _MEMBERS.get(node.kind()):
        owner, name = node.field(fields[0]), node.field(fields[1])
        return (owner, name) if owner and name else None
    return None


def parts(node: SgNode) -> list[SgNode]:
    return [child for child in node.children() if "comment" not in child.kind()]


def named(node: SgNode) -> list[SgNode]:
    return [child for child in parts(node) if child.is_named()]


def below(node: SgNode, depth: int = 50) -> Iterator[SgNode]:
    """The node, then all that is inside it, from left to right."""
    yield node
    if depth and not is_literal(node):
        for child in named(node):
            yield from below(child, depth - 1)


def form(node: SgNode) -> str:
    """Its text with layout and the choice of quotes left out."""
    text = node.text()
    return text.replace("'", '"') if is_literal(node) else _without_layout(text)


@functools.lru_cache(maxsize=2048)  # Most of a file is the same before and after a fix.
def _without_layout(text: str) -> str:
    return re.sub(r",(?=[)\]}])|;$", "", "".join(text.split())).replace("'", '"')


def span(node: SgNode) -> tuple[int, int]:
    where = node.range()
    return where.start.index, where.end.index


def lines(node: SgNode) -> tuple[int, int]:
    where = node.range()
    return where.start.line + 1, where.end.line + 1


def is_literal(node: SgNode) -> bool:
    return _LITERAL.search(node.kind()) is not None and node.kind() not in (
        "composite_literal",
        "func_literal",
    )


def is_function(node: SgNode) -> bool:
    return _FUNCTION.match(node.kind()) is not None or node.kind() == "func_literal"


def is_variable(node: SgNode) -> bool:
    return node.kind() == "identifier"


def parent_of(node: SgNode) -> SgNode | None:
    """Past the nodes that only group: brackets, and Go's lists of one."""
    parent = node.parent()
    while parent and parent.kind() in (
        "parenthesized_expression",
        "expression_list",
        "literal_element",
    ):
        parent = parent.parent()
    return parent
