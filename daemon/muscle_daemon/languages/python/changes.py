"""Read the tests and the error handlers of Python, for the checks on a change."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from muscle_daemon.languages import syntax_trees as trees
from muscle_daemon.languages.syntax_trees import ChangeSyntax, Handler, TestCase, of_kind, text_of

_ASSERTS = re.compile(r"(?i)(?:^|\.)_?(?:assert\w*|raises|warns|fail|deprecated_call)$")
_BROAD = re.compile(
    r"except\s*:|\b(?:Base|Request)?Exception\b|\w*errors\b"
    r"|\b(?:Assertion|OS|IO|Runtime|HTTP|Client|Connection|Database|SQLAlchemy|)Error\b"
)
_ANYTHING = re.compile(r"except\s*:|\b(?:Base)?Exception\b")


def _tests(root: SgNode) -> Iterator[TestCase]:
    whole_file = "".join(re.findall(r"(?m)^(?:pytestmark\b|pytest\.skip\().*", root.text()))
    for node in of_kind(root, "function_definition"):
        name, around = text_of(node.field("name")), node.ancestors()
        is_nested = any(each.kind() == "function_definition" for each in around)
        if name.startswith("test") and not is_nested and (body := node.field("body")):
            decorated = [each for each in around if each.kind() == "decorated_definition"]
            marks = [c.text() for each in decorated for c in each.children()[:-1]]
            classes = [text_of(e.field("name")) for e in around if e.kind() == "class_definition"]
            own = around[0] if around[0] in decorated else node
            yield TestCase(".".join([*classes, name]), own, body, "\n".join([*marks, whole_file]))


def _assertions(body: SgNode) -> Iterator[SgNode]:
    return trees.outermost(
        node
        for node in of_kind(body, "assert_statement call")
        if node.kind() != "call" or _ASSERTS.search(text_of(node.field("function")))
    )


def _handlers(root: SgNode) -> Iterator[Handler]:
    for node in of_kind(root, "except_clause with_statement"):
        block = trees.parts_of(node)[-1]
        head = node.text().removesuffix(block.text())
        is_broad = bool(_BROAD.search(head))
        if node.kind() == "except_clause" and (statement := node.parent()):
            outcome = trees.outcome_of(block, r"\braise\b")
            is_empty = all(each.text() in ("pass", "...") for each in trees.parts_of(block))
            calls = trees.called_in(statement.field("body"))
            yield Handler(
                node, calls, outcome, is_broad, may_be_new=is_empty and bool(_ANYTHING.search(head))
            )
        elif "suppress(" in head:
            yield Handler(node, trees.called_in(block), "dropped", is_broad)


SYNTAX = ChangeSyntax(
    _tests,
    _assertions,
    _handlers,
    skip_marks=r"(?:mark\.|unittest\.|@)(?:skip|expectedFailure)\b|pytest\.skip\("
    r"""|mark\.xfail\b(?!\(\s*(?!reason|strict|raises|run|True|\)))|skip[iI]f\(\s*True\b""",
    skip_calls=r"(?:pytest\.(?:skip|xfail)|self\.skipTest|raise (?:unittest\.)?SkipTest)\b",
)
