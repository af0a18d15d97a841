"""Read the tests, error handlers and signatures of Java, for the checks on a change."""

import math
import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from muscle_daemon.languages import syntax_trees as trees
from muscle_daemon.languages.syntax_trees import (
    Arity,
    ChangeSyntax,
    Handler,
    TestCase,
    of_kind,
    parts_of,
    text_of,
)

_IS_TEST = re.compile(r"@(?:\w+\.)*(?:Parameterized|Repeated)?Test\b")
_ASSERTS = re.compile(r"(?:[A-Z]\w*\.)?(?:assert\w*|verify\w*|fail)\(")


def _tests(root: SgNode) -> Iterator[TestCase]:
    for node in of_kind(root, "method_declaration"):
        marks = [
            child.text()
            for each in (node, *node.ancestors())
            for child in each.children()[:1]
            if child.kind() == "modifiers"
        ]
        name, body = text_of(node.field("name")), node.field("body")
        if body and marks and _IS_TEST.search(marks[0]):
            yield TestCase(name, node, body, "\n".join(marks))


def _assertions(body: SgNode) -> Iterator[SgNode]:
    calls = of_kind(body, "method_invocation")
    return trees.outermost(call for call in calls if _ASSERTS.match(call.text()))


def _handlers(root: SgNode) -> Iterator[Handler]:
    for node in of_kind(root, "catch_clause"):
        caught, body = parts_of(node)[0].text(), node.field("body")
        if not re.search(r"\b(?:ignored?|expected|unused|_)$", caught):
            is_broad = bool(
                re.search(r"\b(?:Runtime)?Exception\b|Throwable|AssertionError", caught)
            )
            calls = trees.called_in(node.ancestors()[0].field("body"))
            outcome = trees.outcome_of(body, r"\bthrow\b")
            yield Handler(node, calls, outcome, is_broad, may_be_new=not parts_of(body))


def _arity(function: SgNode, call: SgNode) -> Arity | None:
    listed = [e for e in parts_of(function.field("parameters")) if e.kind() != "receiver_parameter"]
    if any(each.kind() == "spread_parameter" for each in listed):
        return Arity(len(listed) - 1, math.inf)
    return Arity(len(listed), len(listed))


SYNTAX = ChangeSyntax(
    _tests,
    _assertions,
    _handlers,
    skip_marks=r"@(?:[\w.]+\.)?(?:Disabled|Ignore)\b|enabled\s*=\s*false",
    skip_calls=r"(?:\w+\.)?assume(?:True\(false|False\(true)",
    arity=_arity,
)
