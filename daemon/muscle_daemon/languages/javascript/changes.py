"""Read the tests, error handlers and signatures of JavaScript and TypeScript."""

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

_TEST = re.compile(
    r"(?:[xf]?it|x?test|Deno\.test)\b(?!\.(?:describe|step|extend|use|before|after))"
)
_SUITE = re.compile(r"(?:[xf]?describe|suite|context|test\.describe)\b")
_ASSERTS = re.compile(r"(?:expect|assert|t\.(?!test|plan|end|pass|log))\w*\b|[\w.()]+\.should\b")
_FUNCTIONS = ("arrow_function", "function_expression")
_RAISES = r"\bthrow\b|\breject\("


def _tests(root: SgNode) -> Iterator[TestCase]:
    for node in of_kind(root, "call_expression"):
        callee, arguments = text_of(node.field("function")), parts_of(node.field("arguments"))
        bodies = [each.field("body") for each in arguments[1:] if each.kind() in _FUNCTIONS]
        if _TEST.match(callee) and bodies and bodies[0]:
            around = [each for each in node.ancestors() if each.kind() == "call_expression"]
            suites = [each for each in around if _SUITE.match(text_of(each.field("function")))]
            marks = [text_of(each.field("function")) for each in (node, *suites)]
            marks += [each.text() for each in arguments if each.kind() == "object"]
            yield TestCase(arguments[0].text().strip("'\"`"), node, bodies[0], "\n".join(marks))


def _assertions(body: SgNode) -> Iterator[SgNode]:
    nodes = of_kind(body, "call_expression member_expression")
    return trees.outermost(node for node in nodes if _is_assertion(node))


def _is_assertion(node: SgNode) -> bool:
    text = node.text()
    # A setting such as `expect.assertions(2)` or `expect.extend(...)` asserts nothing by itself.
    is_setup = re.match(r"expect\.(?!soft|poll|element|unreachable|fail)", text)
    return bool(_ASSERTS.match(text)) and "(" in text and not is_setup


def _handlers(root: SgNode) -> Iterator[Handler]:
    for node in of_kind(root, "catch_clause call_expression"):
        if node.kind() == "catch_clause" and (statement := node.parent()):
            outcome = trees.outcome_of(node.field("body"), _RAISES)
            calls, is_empty = (
                trees.called_in(statement.field("body")),
                not parts_of(node.field("body")),
            )
            yield Handler(node, calls, outcome, may_be_new=is_empty)
        elif (callee := node.field("function")) and text_of(callee.field("property")) == "catch":
            for given in parts_of(node.field("arguments")):
                if body := given.field("body"):
                    outcome = trees.outcome_of(body, _RAISES)
                    if body.kind() != "statement_block":
                        is_constant = re.fullmatch(r"null|undefined|false|\[\]", body.text())
                        outcome = "dropped" if is_constant else None
                    yield Handler(given, trees.called_in(callee), outcome)


def _arity(function: SgNode, call: SgNode) -> Arity | None:
    holder, body = function.parent(), text_of(function.field("body"))
    # A declared type, overloads or a decorator decide how it may be called.
    is_described = holder and (holder.field("type") or holder.kind() == "pair")
    if not body or is_described or re.search(r"\barguments\b", body) or _is_overloaded(function):
        return None
    single = function.field("parameter")
    listed = [single] if single else parts_of(function.field("parameters"))
    listed = [each for each in listed if not re.match(r"this\b", each.text())]
    needed = [number for number, each in enumerate(listed, 1) if _is_needed(each, body)]
    has_rest = any(each.text().startswith("...") for each in listed)
    return Arity(max(needed, default=0), math.inf if has_rest else len(listed))


def _is_overloaded(function: SgNode) -> bool:
    statement = parent if (parent := function.parent()) and "export" in parent.kind() else function
    earlier = [
        each for each in statement.prev_all() if each.is_named() and each.kind() != "comment"
    ]
    kinds = [each.kind() for one in earlier[:1] for each in (one, *one.children())]
    return any(kind in ("function_signature", "method_signature", "decorator") for kind in kinds)


def _is_needed(parameter: SgNode, body: str) -> bool:
    text, written = parameter.text(), text_of(parameter.field("type"))
    if parameter.kind() == "optional_parameter" or parameter.field("value") or text[:3] == "...":
        return False
    if written:
        return not re.search(r"\bvoid\s*(?:$|\|)|^:\s*[A-Z]\d?$", written) or "=>" in written
    if not text.isidentifier():
        return True  # Taking `undefined` apart throws.
    # With no types, a parameter is optional if the function tests for it, or only passes it on.
    name = re.escape(text)
    tested = rf"(?:typeof |!|if \(|\|\| |&& ){name}\b|\b{name}\s*(?:\|\||\?|&&|[=!]=)"
    used = rf"\b{name}\s*[-+*/.(\[]|[-+*/]\s*{name}\b|\$\{{{name}\}}"
    return not re.search(tested, body) and bool(re.search(used, body))


SYNTAX = ChangeSyntax(
    _tests,
    _assertions,
    _handlers,
    skip_marks=r"(?m)^x(?:it|test|describe)\b|\.(?:skip|todo|fails|failing|fixme)\b"
    r"|skipIf\(true\)|runIf\(false\)|\b(?:skip|todo|fails): true",
    skip_calls=r"(?:this|t|ctx|context|test)\.(?:skip|fixme)\(\s*(?:['\")]|true)",
    arity=_arity,
)
