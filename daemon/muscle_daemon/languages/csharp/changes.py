"""Read the tests, error handlers and signatures of C#, for the checks on a change."""

import math
import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from muscle_daemon.languages import demands
from muscle_daemon.languages import syntax_trees as trees
from muscle_daemon.languages.syntax_trees import (
    Arity,
    ChangeSyntax,
    Demand,
    Handler,
    TestCase,
    of_kind,
    parts_of,
    text_of,
)

_IS_TEST = re.compile(
    r"[\[,]\s*(?:\w+\.)*(?:\w*Fact|\w*Theory|Test|TestCase(?:Source)?|\w*TestMethod)\s*[\](,]"
)
_ASSERTS = re.compile(
    r"(?s)\w*Assert\.(?!Ignore|Inconclusive|Skip|Multiple|Pass)\w|[^{]*\.Should\w*[(<]"
    r"|[\w.]+\.(?:Verify\w*|Received|DidNotReceive)\(|(?:Assert|Expect)\w+[(<]"
)


def _tests(root: SgNode) -> Iterator[TestCase]:
    for node in of_kind(root, "method_declaration"):
        own, *around = (_attributes(each) for each in (node, *node.ancestors()))
        if _IS_TEST.search(own) and (body := node.field("body")):
            # The words in a row of data are no marks.
            marks = re.sub(r'"(?:[^"\\\n]|\\.)*"', '""', "\n".join([own, *around]))
            yield TestCase(text_of(node.field("name")), node, body, marks)


def _attributes(node: SgNode) -> str:
    return "\n".join(each.text() for each in node.children() if each.kind() == "attribute_list")


def _assertions(body: SgNode) -> Iterator[SgNode]:
    calls = of_kind(body, "invocation_expression")
    return trees.outermost(call for call in calls if _ASSERTS.match(call.text()))


def _demand(call: SgNode) -> Demand:
    callee, given = text_of(call.field("function")), parts_of(call.field("arguments"))
    arguments = [each.text() for each in given]
    if fluent := re.match(r"(?s)(.*?)\.Should(?:\(\)\s*\.)?(\w*)", call.text()):
        return Demand(demands.strength_of(fluent[2]), fluent[1])
    matcher = re.sub("<.*", "", callee).rpartition(".")[2]
    if "Assert." not in callee:  # A mock is asked about itself.
        return Demand("exact", call.text())
    if matcher == "That" and len(arguments) > 1 and not arguments[1].startswith(('"', "$")):
        constraint = re.sub(r"^(?:Is|Does|Has)\.|\.|\(.*", "", arguments[1], flags=re.S)
        return Demand(demands.strength_of(constraint), arguments[0])
    if matcher in ("That", "True", "IsTrue", "False", "IsFalse"):
        return demands.of_condition("".join(arguments[:1]), is_true="False" not in matcher)
    return demands.of_matcher("ThrowsAny" if "<Exception>" in callee else matcher, arguments)


def _handlers(root: SgNode) -> Iterator[Handler]:
    for node in of_kind(root, "catch_clause"):
        body = node.field("body")
        heading = node.text().removesuffix(text_of(body))
        is_broad = bool(re.fullmatch(r"catch\s*(?:\((?:System\.)?Exception\b[^)]*\)\s*)?", heading))
        calls = trees.called_in(node.ancestors()[0].field("body"))
        outcome = trees.outcome_of(body, r"\bthrow\b|\.Throw\w*\(")
        yield Handler(node, calls, outcome, is_broad, may_be_new=is_broad and not parts_of(body))


def _arity(function: SgNode, call: SgNode) -> Arity | None:
    if not (listed := function.field("parameters")) or "#" in listed.text():
        return None
    parameters = [each for each in parts_of(listed) if each.kind() == "parameter"]
    least = sum(all(child.kind() != "=" for child in each.children()) for each in parameters)
    if re.search(r"\bparams\b", listed.text()):
        return Arity(least - bool(re.search(r"\bthis ", listed.text())), math.inf)
    if "[Optional" in listed.text():
        return None
    # An extension method takes its first argument from before the dot, or from the brackets.
    is_extension = bool(parameters) and bool(re.search(r"\bthis ", parameters[0].text()))
    return Arity(least - is_extension, len(parameters))


SYNTAX = ChangeSyntax(
    _tests,
    _assertions,
    _handlers,
    skip_marks=r"(?:Fact|Theory)\((?![^\]]*Skip(?:When|Unless))[^\]]*\b(?:Skip\s*=|Explicit = true)"
    r"|[\[,] ?(?:Ignore|Explicit)\s*[\](,]",
    skip_calls=r"Assert\.(?:Ignore|Inconclusive|Skip|Pass)\(",
    arity=_arity,
    demand=_demand,
)
