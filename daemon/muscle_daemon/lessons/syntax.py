"""The few parts of syntax that edits are described in, under each grammar's names for them.

This and the modules that import it run only in the worker: the parser holds the interpreter's lock.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ast_grep_py import SgNode

CALLS = (
    "call",
    "call_expression",
    "method_invocation",
    "new_expression",
    "object_creation_expression",
)
BINARY = ("binary_expression", "binary_operator", "boolean_operator", "comparison_operator")
ASSIGNMENTS = (
    "assignment",
    "assignment_expression",
    "assignment_statement",
    "short_var_declaration",
)
DECLARATIONS = ("variable_declarator", "let_declaration")
NAMED_ARGUMENTS = ("keyword_argument", "pair", "keyed_element", "field_initializer")
IFS = ("if_statement", "if_expression")

_MEMBERS = {
    "attribute": ("object", "attribute"),
    "member_expression": ("object", "property"),
    "selector_expression": ("operand", "field"),
    "field_expression": ("value", "field"),
    "field_access": ("object", "field"),
    "method_invocation": ("object", "name"),
}
_LITERAL = re.compile(r"string$|_literal$|^(integer|float|number|true|false|none|null|nil|regex)$")
_FUNCTION = re.compile(
    r"^(function|method|constructor)_(definition|declaration|item|expression)$|^arrow_function$"
)


class Grammar(NamedTuple):
    access: tuple[str, ...]
    """Kinds of node that reach into a value, which is their first child."""
    if_kind: str
    logical: str
    try_kind: str | None = None
    frame: str | None = None
    """What a lone expression needs around it to parse as one."""


_JS = Grammar(("member_expression", "subscript_expression"), "if_statement", "binary_expression")
GRAMMARS = {
    "python": Grammar(
        ("attribute", "subscript"), "if_statement", "boolean_operator", "try_statement"
    ),
    "javascript": _JS,
    "typescript": _JS,
    "tsx": _JS,
    "go": Grammar(
        ("selector_expression", "index_expression"),
        "if_statement",
        "binary_expression",
        frame="func f() {{ {} }}",
    ),
    "rust": Grammar(("field_expression", "index_expression"), "if_expression", "binary_expression"),
    "java": Grammar(
        ("method_invocation", "field_access", "array_access"),
        "if_statement",
        "binary_expression",
        "try_statement",
        "class A {{ void f() {{ {}; }} }}",
    ),
}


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
