"""Read the tests, error handling and signatures of Rust, for the checks on a change."""

import itertools
import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from muscle_daemon.languages.syntax_trees import (
    Arity,
    ChangeSyntax,
    Handler,
    Outcome,
    TestCase,
    of_kind,
    parts_of,
    text_of,
)

_IS_TEST = re.compile(r"#\[(?:\w+::)*(?:test|rstest|test_case)\b")
_RAISES = r"\bErr\(|panic!|bail!|unreachable!|exit\(|\?"
_AFTER_A_CALL: dict[str, Outcome] = {
    "unwrap": "raised",
    "expect": "raised",
    "unwrap_or_default": "dropped",
    "unwrap_or": "dropped",
}
_ADAPTERS = ("map_err", "context", "with_context", "ok")


def _tests(root: SgNode) -> Iterator[TestCase]:
    for node in of_kind(root, "function_item"):
        above = itertools.takewhile(lambda n: re.match("#|/", n.text()), node.prev_all())
        marks = "\n".join(each.text() for each in above if each.kind() == "attribute_item")
        if _IS_TEST.search(marks) and (body := node.field("body")):
            yield TestCase(text_of(node.field("name")), node, body, marks)


def _assertions(body: SgNode) -> Iterator[SgNode]:
    macros = of_kind(body, "macro_invocation")
    return (each for each in macros if "assert" in text_of(each.field("macro")))


def _handlers(root: SgNode) -> Iterator[Handler]:
    for node in of_kind(root, "try_expression let_declaration call_expression match_arm"):
        kind, callee = node.kind(), node.field("function")
        if kind == "try_expression":
            yield Handler(node, _origin(parts_of(node)[0]), "raised")
        elif kind == "let_declaration" and text_of(node.field("pattern")) == "_":
            if (value := node.field("value")) and value.kind() != "try_expression":
                yield Handler(node, _origin(value), "dropped")
        elif kind == "match_arm" and text_of(node.field("pattern")).startswith("Err("):
            body = text_of(node.field("value"))
            outcome: Outcome | None = "raised" if re.search(_RAISES, body) else None
            if re.fullmatch(r"\{\s*\}|\(\)|continue|None|0|(?:\w+::)+(?:default|new)\(\)", body):
                outcome = "dropped"
            yield Handler(node, _origin(node.ancestors()[1].field("value")), outcome)
        elif callee and (method := text_of(callee.field("field"))):
            is_discarded = method == "ok" and node.ancestors()[0].kind() == "expression_statement"
            if outcome := "dropped" if is_discarded else _AFTER_A_CALL.get(method):
                yield Handler(node, _origin(callee.field("value")), outcome)


def _origin(value: SgNode | None) -> frozenset[str]:
    """Return the name of the call whose result an expression passes on."""
    while value:
        callee = value.field("function")
        if value.kind() == "await_expression":
            value = parts_of(value)[0]
        elif callee and text_of(callee.field("field")) in _ADAPTERS:
            value = callee.field("value")
        else:
            return frozenset(re.findall(r"(\w+)(?:::<.*>)?$", text_of(callee)))
    return frozenset()


def _arity(function: SgNode, call: SgNode) -> Arity | None:
    listed = [e for e in parts_of(function.field("parameters")) if e.kind() != "attribute_item"]
    # An attribute on the function or on a parameter can rewrite the signature.
    attribute = text_of(function.prev()) + text_of(function.field("parameters"))
    if re.search(r"#\[(?!inline|must_use|allow|doc)", attribute) or "closure" in function.kind():
        return None
    is_method_call = (callee := call.field("function")) and callee.kind() == "field_expression"
    takes_self = bool(listed) and bool(re.match(r"[&'\w\s]*\bself\b", listed[0].text()))
    if is_method_call and not takes_self:
        return None
    size = len(listed) - bool(is_method_call)
    return Arity(size, size)


SYNTAX = ChangeSyntax(
    _tests,
    _assertions,
    _handlers,
    skip_marks=r"#\[(?:ignore|should_panic|cfg\((?:any\(\)|false)\))",
    arity=_arity,
    unchecked_calls_raise=False,
)
