"""The types in which a language describes its tests, handlers and signatures, and tree helpers.

A language's `changes.py` fills them in from syntax trees. Only worker processes import it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from ast_grep_py import SgNode

Outcome = Literal["raised", "logged", "dropped"]
Strength = Literal["nothing", "weak", "partial", "exact", "unknown"]

_LOGS = re.compile(r"(?i)log|print|warn|console\.|debug|trace|^puts\b")
_CONSTANT = r"""(?:None|null|undefined|nil|[Ff]alse|[Tt]rue|-?\d+|""|''|\[\]|\{\}|\(\))"""
_DOES_NOTHING = re.compile(
    rf"(?:pass|\.\.\.|continue|next|return(?: (?!e\b|err)\w+| {_CONSTANT}(?:, {_CONSTANT})*)?"
    rf"|(?:[\w.$@]+ = )?{_CONSTANT});?"
)


class TestCase(NamedTuple):
    name: str
    node: SgNode
    body: SgNode
    marks: str
    """This is the text of what decorates the test, and the classes or suites around it."""


class Handler(NamedTuple):
    """Says what becomes of the errors of some calls."""

    node: SgNode
    calls: frozenset[str]
    outcome: Outcome | None
    """None means that the error is dealt with in some other way."""
    is_broad: bool = True
    may_be_new: bool = False
    """This is true if even new code should not drop errors in this way."""


class Arity(NamedTuple):
    least: int
    most: float
    results: int | None = None


class Demand(NamedTuple):
    """Says how much an assertion demands, and of which expression."""

    strength: Strength
    subject: str


class CallSite(NamedTuple):
    """Describes a call in a language that checks its arguments only as it runs."""

    node: SgNode
    receiver: str
    name: str
    positional: int | None
    """This is None if the arguments cannot be counted, as when a list is spread."""
    keywords: frozenset[str] = frozenset()


class Signature(NamedTuple):
    positional: list[str]
    arity: Arity
    keywords: frozenset[str] | None
    """Lists the names by which arguments may be passed. None stands for any."""
    required: frozenset[str]
    """Lists the parameters that have no default, and may or must be passed by name."""


class ChangeSyntax(NamedTuple):
    tests: Callable[[SgNode], Iterable[TestCase]]
    assertions: Callable[[SgNode], Iterable[SgNode]]
    handlers: Callable[[SgNode], Iterable[Handler]]
    skip_marks: str
    """This matches the marks of a test that is skipped, or may fail, whatever the conditions."""
    skip_calls: str = "(?!)"
    arity: Callable[[SgNode, SgNode], Arity | None] | None = None
    """Given a function and a call, this says how many arguments that call may pass, if known."""
    unchecked_calls_raise: bool = True
    """This is false if a call's error is a result, which is lost unless the caller looks at it."""
    demand: Callable[[SgNode], Demand] | None = None
    """This function reads an assertion. Without it, the assertion's text is read."""


def of_kind(root: SgNode, kinds: str) -> list[SgNode]:
    """List the nodes of these kinds, given with spaces between, in the order of the source."""
    return root.find_all(any=[{"kind": kind} for kind in kinds.split()])


def text_of(node: SgNode | None) -> str:
    return node.text() if node else ""


def first_line(node: SgNode) -> int:
    return node.range().start.line + 1


def last_line(node: SgNode) -> int:
    return node.range().end.line + 1


def parts_of(node: SgNode | None) -> list[SgNode]:
    """List the statements of a block, or the items of a list, without its comments."""
    children = node.children() if node else []
    named = [child for child in children if child.is_named() and "comment" not in child.kind()]
    return parts_of(named[0]) if [each.kind() for each in named] == ["statement_list"] else named


def is_misread(node: SgNode) -> bool:
    """Tell whether the parser met an error in a call, or in a function outside its body."""
    near = (node.parent(), node.prev(), node.next())
    is_cut_short = any(each and each.kind() == "ERROR" for each in near if node.field("arguments"))
    body = node.field("body")
    waiting = [child for child in node.children() if child != body]
    while waiting and not is_cut_short:
        each = waiting.pop()
        # A token that the parser invented to recover from an error has no text.
        if each.kind() == "ERROR" or (each.is_leaf() and not each.text() and _is_a_token(each)):
            return True
        waiting += each.children()
    return is_cut_short


def _is_a_token(node: SgNode) -> bool:
    return not node.is_named() or node.kind().endswith(("identifier", "name"))


def outermost(nodes: Iterable[SgNode]) -> Iterator[SgNode]:
    """Leave out the nodes that are inside an earlier one."""
    end = -1
    for node in nodes:
        if node.range().start.index >= end:
            end = node.range().end.index
            yield node


def called_in(node: SgNode | None) -> frozenset[str]:
    """Return the last name of everything that a piece of code calls."""
    return frozenset(re.findall(r"(\w+)!?\(", text_of(node)))


def outcome_of(block: SgNode | None, raising: str) -> Outcome | None:
    """Tell what a handler does with its error. `raising` matches code that passes it on."""
    statements = [" ".join(each.text().split()) for each in parts_of(block)]
    if any(re.search(raising, text) for text in statements):
        return "raised"
    statements = [re.sub(r"^if [^:]*: (?=pass$)", "", text) for text in statements]
    rest = [text for text in statements if not _DOES_NOTHING.fullmatch(text)]
    if not rest:
        return "dropped"
    return "logged" if all(_LOGS.search(text.partition("(")[0]) for text in rest) else None
