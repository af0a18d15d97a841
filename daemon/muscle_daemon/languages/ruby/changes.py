"""Read the tests of RSpec and Minitest, and Ruby's error handlers, for the checks on a change."""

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

_TEST = re.compile(r"[xf]?(?:it|its|specify|example|scenario)|test|should|skip|pending")
_GROUP = re.compile(r"[xf]?(?:describe|context|feature)")
_EXPECTS = re.compile(r"to|not_to|to_not|should(?:_not)?")
_ASSERTS = re.compile(r"(?:assert|refute|must|wont)(?:_\w+)?|flunk")
_SKIPS = r"(?:^|\n)[ \t]*(?:skip|pending)(?![\w?:.]| =)(?!.* (?:if|unless) )"
_WEAK = re.compile(
    r"be_(?:truthy|falsey|falsy|present|an?|an?_\w+_of|kind_of|instance_of)\b|be$|respond_to"
    r"|raise_(?:error|exception)$|anything|(?:kind|instance)_of|nothing_raised"
    r"|raises?\(?(?:StandardError|Exception)?\)?$"
)
_PARTIAL = re.compile(r"include|match\b|(?:start|end)_with|be ?[<>]|be_between|have_key|operator")
_EXACT = re.compile(
    r"(?:be_)?(?:eql?|equal|same|nil|empty|zero)\b|==|be(?:\(| [^<>])|(?:be_)?(?:within|in_delta)"
    r"|in_epsilon|match_array|contain_exactly|raise|throw|have_attributes|change|difference"
)
_NEGATION_IS_WEAK = re.compile(r"(?:be_)?(?:nil|empty|blank|equal|same)|eql?\b|raise_error$")
_ANYTHING = re.compile(r"^$|(?<![\w:])(?:::)?(?:StandardError|Exception)\b")
_BROAD = re.compile(r"RuntimeError|ActiveRecord::|IOError|SystemCallError|::Error\b")
_RAISES = r"\b(?:raise|fail|throw|abort|exit|retry)\b"
_PERSISTS = re.compile(r"(save|update|create)(!?)")


def _tests(root: SgNode) -> Iterator[TestCase]:
    for node in of_kind(root, "method call"):
        block = node.field("block")
        if node.kind() == "method":
            if (name := text_of(node.field("name"))).startswith("test_"):
                yield TestCase(name, node, node.field("body") or node, _marks(node))
        elif block and not node.field("receiver") and _TEST.fullmatch(_method(node)):
            # A test of one line has no words of its own.
            titles = (parts_of(each.field("arguments")) for each in (node, *node.ancestors()))
            name = next((title[0].text().strip("'\"") for title in titles if title), "")
            yield TestCase(name, node, block.field("body") or block, _marks(node))


def _marks(test: SgNode) -> str:
    """List the words that start a test and its groups, their metadata, and any skip before it."""
    marks = []
    for each in (test, *test.ancestors()):
        if each.kind() == "call" and (each == test or _GROUP.fullmatch(_method(each))):
            marks += [_method(each), *map(text_of, parts_of(each.field("arguments"))[1:])]
        elif each.kind() == "body_statement":
            hooks = (
                s for s in parts_of(each) if re.match(r"(?:def )?(?:before|setup)\b", s.text())
            )
            bodies = ((hook.field("block") or hook).field("body") for hook in hooks)
            marks += ["skip" for b in bodies for s in parts_of(b) if re.match(_SKIPS, s.text())]
    return "\n".join(marks)


def _method(call: SgNode) -> str:
    return text_of(call.field("method"))


def _assertions(body: SgNode) -> Iterator[SgNode]:
    def asserts(call: SgNode) -> bool:
        name, receiver = _method(call), text_of(call.field("receiver"))
        is_expected = name.startswith("should") or re.match(r"(?:is_)?expect", receiver)
        return bool(_ASSERTS.fullmatch(name) or (is_expected and _EXPECTS.fullmatch(name)))

    found = list(filter(asserts, of_kind(body, "call")))
    # The block of an `assert_difference` often holds further assertions.
    return (call for call in found if not any(above in found for above in _callers_of(call)))


def _callers_of(call: SgNode) -> Iterator[SgNode]:
    """Yield the nodes around a call, up to the nearest block."""
    for above in call.ancestors():
        if above.kind() in ("block", "do_block", "method"):
            return
        yield above


def _demand(call: SgNode) -> Demand:
    name, given = _method(call), [each.text() for each in parts_of(call.field("arguments"))]
    subject = re.sub(r"^(?:expect|_|value)\b", "", text_of(call.field("receiver")))
    is_negative = bool(re.match(r"refute|wont|assert_not?_|assert_not$|not_to|\w+_not$", name))
    if _EXPECTS.fullmatch(name):
        matcher = "".join(given[:1])
        if re.fullmatch(r"(?:eql?|be)\W*" + re.escape(subject.strip("()")) + r"\)?", matcher):
            return Demand("nothing", subject)
    elif matcher := re.sub(r"^(?:assert(?:_not?\b|_not?(?=_))?|refute|must|wont)_?", "", name):
        matcher += "".join(given[:1]) if matcher.startswith("raise") else ""
        comes_second = re.match(r"equal|same|match|in_|\w+_of", matcher)
        subject = subject or "".join(given[1:2] if comes_second else given[:1])
        if matcher == "equal" and len(given) > 1 and given[0] == given[1]:
            return Demand("nothing", subject)
    else:
        return Demand(_of_condition("".join(given[:1])), "".join(given[:1]))
    if _NEGATION_IS_WEAK.match(matcher) if is_negative else _WEAK.match(matcher):
        return Demand("weak", subject)
    if _PARTIAL.match(matcher):
        return Demand("partial", subject)
    return Demand("exact" if _EXACT.match(matcher) else "unknown", subject)


def _of_condition(code: str) -> Strength:
    if re.search(r"(?:^|\|\| )true$", code):
        return "nothing"
    if re.search(r" [<>]=? |include\?|_with\?|=~|match\?", code):
        return "partial"
    is_vague = re.search(r"!=|(?:present|any|nil|is_a|kind_of|respond_to)\?", code)
    return "exact" if re.search(r"==|\?", code) and not is_vague else "weak"


def _handlers(root: SgNode) -> Iterator[Handler]:
    for node in of_kind(root, "rescue rescue_modifier call"):
        if node.kind() == "rescue":
            caught, block = text_of(node.field("exceptions")), node.field("body")
            guarded = [each for each in node.prev_all() if each.kind() != "rescue"]
            is_blanket = bool(_ANYTHING.search(caught))
            is_broad = is_blanket or bool(_BROAD.search(caught))
            is_empty = all(each.text() == "nil" for each in parts_of(block))
            outcome = trees.outcome_of(block, _RAISES)
            yield Handler(node, _called_in(guarded), outcome, is_broad, is_blanket and is_empty)
        elif node.kind() == "rescue_modifier":
            *guarded, result = parts_of(node)
            is_dropped = result.text() in ("nil", "false", "true")
            yield Handler(node, _called_in(guarded), "dropped" if is_dropped else None)
        elif (persists := _PERSISTS.fullmatch(_method(node))) and _is_a_step(node):
            # Without its `!`, a record that is not valid only gives false.
            calls = frozenset([f"{text_of(node.field('receiver'))}.{persists[1]}"])
            yield Handler(node, calls, "raised" if persists[2] else "dropped", is_broad=False)


def _is_a_step(call: SgNode) -> bool:
    """Tell whether a call is a statement whose result nothing uses."""
    holder = call.ancestors()[0]
    rest = [each for each in parts_of(holder) if each.kind() not in ("rescue", "ensure", "else")]
    return holder.kind() in ("body_statement", "then", "else", "begin") and call in rest[:-1]


def _called_in(statements: list[SgNode]) -> frozenset[str]:
    names = [_method(call) for each in statements for call in of_kind(each, "call")]
    names += [each.text() for each in statements if each.kind() == "identifier"]
    return frozenset(name.rstrip("?!") for name in names)


SYNTAX = ChangeSyntax(
    _tests,
    _assertions,
    _handlers,
    skip_marks=r"(?m)^(?:x(?:it|specify|example|scenario|describe|context|feature)$"
    r"""|:?(?:skip|pending)(?:$|(?::| =>) (?:true$|["'])))""",
    skip_calls=_SKIPS,
    demand=_demand,
)
