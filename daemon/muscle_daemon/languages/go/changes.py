"""Read the tests, error handling and signatures of Go, for the checks on a change."""

import math
import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from muscle_daemon.languages import syntax_trees as trees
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

_FAILS = r"\w+\.(?:Errorf?|Fatalf?|Fail|FailNow)\((?!\))|\w+\.Fail(?:Now)?\(\)"
_ASSERTS = re.compile(
    rf"(?:assert|require)\w*[.(]|Expect\(|s(?:uite)?\.(?:Require|Assert|Equal|True|False|NoError)"
    rf"|(?!fmt\.|log\.|errors\.)(?:{_FAILS})"
)
_ERROR = re.compile(r"(?i)\w*err(?:or)?\d?")


def _tests(root: SgNode) -> Iterator[TestCase]:
    build_tags = "".join(re.findall(r"(?m)^//go:build .*", root.text()))
    for node in of_kind(root, "function_declaration method_declaration"):
        name, body = text_of(node.field("name")), node.field("body")
        if name.startswith("Test") and name != "TestMain" and body:
            yield TestCase(name, node, body, build_tags)


def _assertions(body: SgNode) -> Iterator[SgNode]:
    """Yield each call of an assertion, and each `if` whose own block fails the test."""

    def asserts(node: SgNode) -> bool:
        own = parts_of(node.field("consequence")) if node.kind() == "if_statement" else [node]
        fails = [each for each in own if _ASSERTS.match(each.text())]
        return bool(fails) and (own == [node] or bool(re.match(_FAILS, fails[0].text())))

    return trees.outermost(filter(asserts, of_kind(body, "if_statement call_expression")))


def _handlers(root: SgNode) -> Iterator[Handler]:
    kinds = "short_var_declaration assignment_statement expression_statement return_statement"
    for node in of_kind(root, kinds):
        values = parts_of(node.field("right")) or parts_of(node)
        if node.kind() == "return_statement":
            values = parts_of(next(iter(values), None))
        if len(values) != 1 or values[0].kind() != "call_expression":
            continue
        calls = frozenset([text_of(values[0].field("function"))])
        last = text_of(next(reversed(parts_of(node.field("left"))), None))
        if node.kind() == "return_statement":
            yield Handler(node, calls, "raised" if _returns_only_an_error(node) else None)
        elif last in ("", "_"):
            yield Handler(node, calls, "dropped")
        elif _ERROR.fullmatch(last):
            check = _check_after(node, last)
            yield Handler(check or node, calls, _outcome(check, last) if check else None)


def _returns_only_an_error(statement: SgNode) -> bool:
    functions = (each for each in statement.ancestors() if each.field("parameters"))
    return next((text_of(each.field("result")) == "error" for each in functions), False)


def _check_after(statement: SgNode, name: str) -> SgNode | None:
    """Find the `if err != nil` that belongs to a statement, or directly follows it."""
    following = [each for each in statement.next_all() if each.is_named()]
    candidates = [statement.parent(), *[e for e in following if e.kind() != "comment"][:1]]
    checks = (each for each in candidates if each and each.kind() == "if_statement")
    return next((e for e in checks if text_of(e.field("condition")) == f"{name} != nil"), None)


def _outcome(check: SgNode, name: str) -> Outcome | None:
    raising = rf"^return\b.*(?:\b{name}\b|Err|errors\.)|^panic\(|\.Fatal|os\.Exit"
    return trees.outcome_of(check.field("consequence"), raising)


def _arity(function: SgNode, call: SgNode) -> Arity | None:
    def count(listed: SgNode | None) -> int:
        if listed and listed.kind() != "parameter_list":
            return 1
        return sum(max(1, len(each.field_children("name"))) for each in parts_of(listed))

    listed, arguments = function.field("parameters"), parts_of(call.field("arguments"))
    size, results = count(listed), count(function.field("result"))
    if any(each.kind() == "variadic_parameter_declaration" for each in parts_of(listed)):
        return Arity(size - 1, math.inf, results)
    # One call can supply all the arguments.
    spreads = size > 1 and [each.kind() for each in arguments] == ["call_expression"]
    return Arity(1 if spreads else size, size, results)


SYNTAX = ChangeSyntax(
    _tests,
    _assertions,
    _handlers,
    skip_marks=r"//go:build ignore\b",
    skip_calls=r"\w+(?:\.T\(\))?\.(?:Skipf?|SkipNow)\(",
    arity=_arity,
    unchecked_calls_raise=False,
)
