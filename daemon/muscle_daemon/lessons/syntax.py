"""Inspect syntax trees in the same terms for every grammar: calls, members, literals and so on.

Parsing holds the interpreter's lock, so this module and its importers run only in the worker.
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
_LITERAL = re.compile(
    r"string$|_literal$|^(integer|float|number|true|false|none|null|nil|regex)$"
    r"|^(boolean|simple_symbol)$"
)
_FUNCTION = re.compile(
    r"^(function|method|constructor)_(definition|declaration|item|expression)$|^arrow_function$"
    r"|^(singleton_)?method$|^anonymous_function$"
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
    own = node.field("name") or node.field("method") or callee
    receiver, name = as_member(callee) or (None, own)
    return CallExpression(receiver, name, named(brackets), brackets)


def as_member(node: SgNode) -> tuple[SgNode, SgNode] | None:
    if fields := _MEMBERS.get(node.kind()):
        # C, C#, PHP and Rust have nodes of the same kinds, with other names for this field.
        owner = node.field(fields[0]) or node.field("argument") or node.field("object")
        name = node.field(fields[1])
        return (owner, name) if owner and name else None
    return None


def receiver_of(node: SgNode) -> SgNode | None:
    """Return the `a` of a call `a.f()` or of a member `a.b`."""
    if call := as_call(node):
        return call.receiver
    return member[0] if (member := as_member(node)) else None


def parts(node: SgNode) -> list[SgNode]:
    return [child for child in node.children() if "comment" not in child.kind()]


def named(node: SgNode) -> list[SgNode]:
    return [child for child in parts(node) if child.is_named()]


def descendants(node: SgNode, depth: int = 50) -> Iterator[SgNode]:
    """Yield the node and its named descendants, from left to right, without entering literals."""
    yield node
    if depth and not is_literal(node):
        for child in named(node):
            yield from descendants(child, depth - 1)


def normal_form(node: SgNode) -> str:
    """Return a node's text, normalised so that layout and the style of quotes do not matter."""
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
    kind = node.kind()
    return _LITERAL.search(kind) is not None and kind not in ("composite_literal", "func_literal")


def is_function(node: SgNode) -> bool:
    return _FUNCTION.match(node.kind()) is not None or node.kind() == "func_literal"


def is_variable(node: SgNode) -> bool:
    return node.kind() in ("identifier", "variable_name", "instance_variable")
