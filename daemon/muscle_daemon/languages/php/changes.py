"""Read the tests of PHPUnit and Pest, and PHP's error handlers, for the checks on a change."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from muscle_daemon.languages import syntax_trees as trees
from muscle_daemon.languages.syntax_trees import (
    ChangeSyntax,
    Demand,
    Handler,
    Strength,
    TestCase,
    of_kind,
    parts_of,
    text_of,
)

_CALLS = "function_call_expression member_call_expression scoped_call_expression"
_IS_TEST = re.compile(r"@test\b|#\[[^\]]*\bTest\b")
_ASSERTS = re.compile(r"assert\w*|expectException\w*|expectOutput\w+|fail|expects")
_EXPECTATION = re.compile(r"to[A-Z]\w*")
_SKIPS = r"(?:\$this->|self::|static::)markTest(?:Skipped|Incomplete)\("
_WEAK = re.compile(
    r"Not(?:Null|Empty|Same|Equals|False|True|Be(?:Null|Empty)?|Equal)$|InstanceOf|(?:Not)?InternalType"
    r"|(?:Is|Be)(?:Array|String|Int|Float|Bool|Object|Numeric|Truthy|Falsy|Callable|Iterable)$"
)
_PARTIAL = re.compile(
    r"Contain|Greater|Less|(?:Start|End)s?(?:Not)?With|Ha(?:s|ve)Key|RegExp|RegularExpression"
    r"|MatchesFormat|Match(?:Array|Object)?$"
)
_EXACT = re.compile(
    r"Same|Equal|Snapshot|^expect(?:Exception(?:Message|Code|Object)|OutputString)$"
    r"|^(?:Be|(?:Be)?(?:True|False|Null|Empty)|(?:Have)?Count|HaveLength|Throw)$"
)
_ANYTHING = re.compile(r"(?:^|[\\| ])(?:Throwable|Exception)\b")
_BROAD = re.compile(r"\b(?:Runtime|PDO|Query|Guzzle|Request|Error)Exception\b|\bError\b")


def _tests(root: SgNode) -> Iterator[TestCase]:
    for node in of_kind(root, "method_declaration function_call_expression"):
        if body := node.field("body"):
            name, before = text_of(node.field("name")), node.prev()
            head = text_of(node.field("attributes"))
            head += before.text() if before and before.kind() == "comment" else ""
            if name.startswith("test") or _IS_TEST.search(head):
                yield TestCase(name, node, body, "->skip()" * _is_skipped_by_setup(node))
        elif text_of(node.field("function")) in ("it", "test"):
            given = [each.children()[-1] for each in parts_of(node.field("arguments"))]
            if len(given) > 1 and (body := given[1].field("body")):
                marks = "\n".join(_chained_after(node))
                yield TestCase(given[0].text().strip("'\""), node, body, marks)


def _is_skipped_by_setup(test: SgNode) -> bool:
    methods = parts_of(test.parent())
    setups = (each.field("body") for each in methods if text_of(each.field("name")) == "setUp")
    return any(re.match(_SKIPS, step.text()) for body in setups for step in parts_of(body))


def _chained_after(test: SgNode) -> Iterator[str]:
    """Yield the calls that follow a test of Pest or its groups, such as `->skip()`."""
    for above in test.ancestors():
        if above.kind() == "member_call_expression":
            yield f"->{_name(above)}{text_of(above.field('arguments'))}"


def _name(call: SgNode) -> str:
    return text_of(call.field("name") or call.field("function"))


def _assertions(body: SgNode) -> Iterator[SgNode]:
    """Yield each assertion. Each link of a chain of them is one."""
    for call in of_kind(body, _CALLS):
        is_expected = call.text().startswith("expect(") and _EXPECTATION.fullmatch(_name(call))
        if is_expected or _ASSERTS.fullmatch(_name(call)):
            yield call


def _demand(call: SgNode) -> Demand:
    name, given = _name(call), [each.text() for each in parts_of(call.field("arguments"))]
    holder = text_of(call.field("object"))
    if _EXPECTATION.fullmatch(name):
        subject = re.split(r"\)\s*->(?:not|to[A-Z])", re.split(r"expect\(|->and\(", holder)[-1])[0]
        matcher = f"Not{name[2:]}" if re.search(r"->not(?:\(\))?$", holder) else name[2:]
        is_idle = subject.rstrip(")") == ("true" if name == "toBeTrue" else "".join(given))
    elif holder not in ("", "$this"):  # A response or a mock is asked about itself.
        return Demand("exact", f"{name} {holder}")
    else:
        matcher = name.removeprefix("assert")
        subject = "".join(given[1:2] if _compares(matcher) else given[:1])
        is_idle = matcher in ("Same", "Equals") and given[:1] == given[1:2]
        if matcher == "True":
            return Demand(_of_condition(subject), subject)
        if name == "expectException":
            return Demand("weak" if _ANYTHING.search(subject) else "exact", name)
    if is_idle:
        return Demand("nothing", subject)
    if _WEAK.match(matcher):
        return Demand("weak", subject)
    if _PARTIAL.search(matcher):
        return Demand("partial", subject)
    return Demand("exact" if _EXACT.search(matcher) else "unknown", subject)


def _compares(matcher: str) -> bool:
    """Tell whether an assertion of PHPUnit takes what is expected before its subject."""
    return not re.fullmatch(r"(?:Not)?(?:True|False|Null|Empty)|Is[A-Z]\w*|Json|\w+Exists", matcher)


def _of_condition(code: str) -> Strength:
    if re.search(r"(?i)(?:^|\|\| )true$", code):
        return "nothing"
    if re.search(r"!=|^!?(?:isset|empty|is_\w+)\(|instanceof|^\(bool\)", code):
        return "weak"
    return "partial" if re.search(r" [<>]=? |contains\(|in_array\(", code) else "exact"


def _handlers(root: SgNode) -> Iterator[Handler]:
    for node in of_kind(root, "catch_clause error_suppression_expression"):
        statement = node.ancestors()[0]
        if node.kind() == "catch_clause":
            caught, block = text_of(node.field("type")), node.field("body")
            is_blanket = bool(_ANYTHING.search(caught))
            is_broad = is_blanket or bool(_BROAD.search(caught))
            calls = trees.called_in(statement.field("body"))
            outcome = trees.outcome_of(block, r"\b(?:throw|abort|exit|die)\b")
            yield Handler(node, calls, outcome, is_broad, is_blanket and not parts_of(block))
        elif statement.kind() == "expression_statement":  # Nothing looks at the result.
            yield Handler(node, trees.called_in(node), "dropped")


SYNTAX = ChangeSyntax(
    _tests,
    _assertions,
    _handlers,
    skip_marks=r"""->(?:skip\(\s*(?:[)'"]|true\b)|todo\(|fails\()""",
    skip_calls=_SKIPS,
    demand=_demand,
)
