"""Read the tests and error handling of C and C++, for the checks on a change."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from muscle_daemon.languages import demands
from muscle_daemon.languages import syntax_trees as trees
from muscle_daemon.languages.c import signatures
from muscle_daemon.languages.syntax_trees import (
    ChangeSyntax,
    Demand,
    Handler,
    Outcome,
    TestCase,
    of_kind,
    parts_of,
    text_of,
)

_TEST_MACRO = re.compile(
    r"(?:(?:[A-Z]+_)*TEST(?:_[A-Z]+)*|SCENARIO(?:_METHOD)?|Test)\s*\((.*)\)", re.S
)
_TEST_FUNCTION = re.compile(r"(?i:test)\w*|\w+_test|main")
_ASSERTS = re.compile(
    r"(?:(?:[A-Z]+_)*(?:ASSERT|EXPECT|REQUIRE|CHECK)(?:_[A-Z\d_]+)?|BOOST_TEST"
    r"|(?:static_|ck_|cr_|g_|mu_|munit_)?assert(?:_\w+)?|(?:Assert|Expect)[A-Z]\w*|expect_\w+)\s*\("
)
_NEVER_CALLED = "never called"
_RAISES = re.compile(
    r"\bthrow\b|rethrow|\bgoto\b|\b(?:_?exit|abort|terminate|die|errx?|(?i:fatal|panic)\w*)\("
    r"|\breturn (?!(?:0|true|\w*(?:OK|SUCCESS)(?:\(\))?);)\S"
)
_LOGS = re.compile(r"(?i)log|print|warn|perror|puts|cerr|debug|trace")


def _tests(root: SgNode) -> Iterator[TestCase]:
    code = re.sub(r"(?s)//[^\n]*|/\*.*?\*/", "", root.text())
    for body in trees.outermost(of_kind(root, "compound_statement")):
        parent = body.ancestors()[0]
        is_function = parent.kind() == "function_definition"
        # To the grammar, `TEST_CASE("name") { ... }` is a call, and then a block.
        heading = text_of(parent.field("declarator") if is_function else body.prev())
        node, marks = parent if is_function else body, _switched_off(body)
        if macro := _TEST_MACRO.fullmatch(heading):
            yield TestCase(_name_in(macro[1]), node, body, f"{heading}\n{marks}")
        elif is_function and _TEST_FUNCTION.fullmatch(name := signatures.name_of(parent)):
            if name != "main":
                yield TestCase(name, node, body, marks or _left_out(name, code))
            elif any(_assertions(body)):
                yield TestCase(name, node, body, marks)


def _name_in(arguments: str) -> str:
    if title := re.search(r'"((?:[^"\\]|\\.)*)"', arguments):
        return title[1]
    return ".".join(word.removeprefix("DISABLED_") for word in re.findall(r"\w+", arguments)[:2])


def _switched_off(node: SgNode) -> str:
    branches = (each for each in node.ancestors() if each.kind().startswith("preproc_"))
    return "#if 0" if text_of(next(branches, node).field("condition")) in ("0", "false") else ""


def _left_out(name: str, code: str) -> str:
    """Mark a test function that nothing calls, in a file whose own `main` has to call it."""
    uses = len(re.findall(rf"\b{name}\b", code)) - len(
        re.findall(rf"\b(?:void|int) {name}\b", code)
    )
    return (
        _NEVER_CALLED if not uses and re.search(r"\bmain\s*\(", code) and "##" not in code else ""
    )


def _assertions(body: SgNode) -> Iterator[SgNode]:
    calls = of_kind(body, "call_expression")
    return trees.outermost(call for call in calls if _ASSERTS.match(call.text()))


def _demand(call: SgNode) -> Demand:
    name = text_of(call.field("function")).upper()
    given = [each.text() for each in parts_of(call.field("arguments"))]
    matcher = re.split("ASSERT|EXPECT|REQUIRE|CHECK|BOOST_TEST", name)[-1].title().replace("_", "")
    if matcher in ("", "True", "False", "Message", "Msg", "Unary", "TrueMessage"):
        return demands.of_condition("".join(given[:1]), is_true=matcher != "False")
    if matcher == "That" and len(given) > 1:
        return Demand(demands.strength_of(given[1].partition("(")[0].rpartition(":")[2]), given[0])
    # Catch2's `REQUIRE_THROWS` takes any exception.
    return demands.of_matcher("ThrowsAny" if matcher == "Throws" else matcher, given)


def _handlers(root: SgNode) -> Iterator[Handler]:
    for node in of_kind(root, "catch_clause"):
        body = node.field("body")
        is_broad = bool(re.search(r"\.\.\.|\bexception\b", text_of(node.field("parameters"))))
        # Nothing may leave a destructor or a `noexcept` function.
        around = (text_of(each.field("declarator")) for each in node.ancestors())
        if not any("~" in each or "noexcept" in each for each in around):
            calls = trees.called_in(node.ancestors()[0].field("body"))
            outcome = _outcome(body) if is_broad or "return" not in text_of(body) else None
            yield Handler(
                node, calls, outcome, is_broad, may_be_new=is_broad and not parts_of(body)
            )
    for call in of_kind(root, "call_expression"):
        if handler := _result_handler(call):
            yield handler


def _result_handler(call: SgNode) -> Handler | None:
    """Say what becomes of a call's result, which is how C reports an error."""
    called = frozenset(re.findall(r"\w+$", text_of(call.field("function"))))
    holder = call.ancestors()[0]
    if holder.kind() == "cast_expression" and text_of(holder.field("type")) == "void":
        holder = holder.ancestors()[0]
    if holder.kind() == "expression_statement":
        return Handler(holder, called, "dropped", is_broad=False)
    if check := _check_of(call):
        return Handler(check, called, _outcome(check.field("consequence")), is_broad=False)
    return None


def _check_of(call: SgNode) -> SgNode | None:
    """Find the `if` that tests a call's result, directly or in the next statement."""
    holder = call.ancestors()[0]
    for above in call.ancestors():
        if above.kind() == "condition_clause":
            check = above.ancestors()[0]
            return check if check.kind() == "if_statement" else None
        if above.kind() in ("argument_list", "compound_statement"):
            return None
        if above.kind() in ("declaration", "expression_statement"):
            name = text_of(holder.field("left") or holder.field("declarator"))
            following = (each for each in above.next_all() if each.kind() != "comment")
            after = next(following, None)
            if name and after and after.kind() == "if_statement":
                tested = re.findall(r"\w+", text_of(after.field("condition")))
                return after if name in tested else None
            return None
    return None


def _outcome(block: SgNode | None) -> Outcome | None:
    if _RAISES.search(text_of(block)):
        return "raised"
    is_block = block is not None and block.kind() == "compound_statement"
    statements = [text_of(each) for each in (parts_of(block) if is_block else [block])]
    if set(statements) <= {";"}:
        return "dropped"
    return "logged" if all(_LOGS.search(each.partition("(")[0]) for each in statements) else None


SYNTAX = ChangeSyntax(
    _tests,
    _assertions,
    _handlers,
    skip_marks=rf"\bDISABLED_|\[(?:\.|!(?:hide|mayfail|shouldfail))|#if 0|{_NEVER_CALLED}"
    r"|::(?:skip|may_fail|should_fail|disabled)\((?:true)?\)|^IGNORE_TEST",
    skip_calls=r"(?:GTEST_SKIP|SKIP|TEST_IGNORE(?:_MESSAGE)?)\(",
    arity=signatures.arity,
    demand=_demand,
)
