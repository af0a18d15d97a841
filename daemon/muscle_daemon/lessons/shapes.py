"""Patterns for a piece of code, from the most general that still says something to the exact."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ast_grep_py import SgNode

from muscle_daemon.lessons import syntax
from muscle_daemon.lessons.syntax import as_call, as_member, form, span

Holes = tuple[SgNode, ...]
"""The parts of a node that may be anything."""

# Names that all code uses. One of these alone does not say what a call is for.
_COMMON = frozenset(
    "get set add put pop push append extend insert remove delete update join split format len str "  # noqa: SIM905
    "int list dict tuple bool float range type isinstance getattr setattr hasattr super iter next "
    "keys values items map filter find index count copy clone read write close open run call send "
    "encode decode strip lower upper replace startswith endswith new make string tostring "
    "to_string unwrap into from some ok err size length name value data self this cls min max "
    "sorted load match __init__ apply slice concat equals contains sprintf then".split()
)
_BUILT_IN = frozenset(
    {"list", "tuple", "set", "str", "int", "float", "abs", "sorted", "String", "Number"}
)


class PatternLevel(NamedTuple):
    rule: dict[str, Any]
    fixed: dict[str, Any] | None
    """Matches comparable code that already has the fixed form."""
    words: list[str]
    """Any file that the rule or the fixed form can match holds all of these."""
    shown: str
    fix: str | None = None


def is_telling(name: str) -> bool:
    return len(name) > 2 and name.lower() not in _COMMON


def is_constant(node: SgNode) -> bool:
    return (
        syntax.is_literal(node) or re.fullmatch(r"(\w+(\.|::))?[A-Z]\w+", node.text()) is not None
    )


def loosened(node: SgNode) -> list[Holes]:
    """Ways to generalise an expression that keep a telling name in it. The last is exact."""
    if call := as_call(node):
        variables = tuple(a for a in map(value_of, call.arguments) if not is_constant(a))
        literals = tuple(map(value_of, call.arguments[1:]))
        everything = tuple(map(value_of, call.arguments))
        options = [r + a for r in receivers(node) for a in (everything, variables, literals)]
    else:
        options = receivers(node)
    return distinct([*(holes for holes in options if says_something(node, holes)), ()])


def receivers(node: SgNode) -> list[Holes]:
    """`a.b.f` as `$A.f`, `$A.b.f` and itself."""
    call, member = as_call(node), as_member(node)
    owner = call.receiver if call else member[0] if member else None
    if owner is None:
        return [()]
    inner = as_call(owner)
    further = (
        [(*holes, *inner.arguments) for holes in receivers(owner)] if inner else receivers(owner)
    )
    # `json.loads` and `pickle.loads` are different things, whereas `a.close` and `b.close` are not.
    return [()] if _is_module(owner) else [(owner,), *further]


def says_something(node: SgNode, holes: Holes) -> bool:
    return any(is_telling(word) for word in _words(node, holes))


def value_of(argument: SgNode) -> SgNode:
    return (
        (argument.field("value") or argument) if argument.kind() == "keyword_argument" else argument
    )


def distinct(options: Iterable[Holes]) -> list[Holes]:
    return list({tuple(sorted(map(span, holes))): holes for holes in options}.values())


def text_of(node: SgNode, holes: Holes, *, named: bool = True) -> str:
    return _substitute(
        node, [(hole, _name(index) if named else "$_") for index, hole in enumerate(holes)]
    )


def pattern(node: SgNode, text: str, language: str) -> dict[str, Any]:
    frame = syntax.GRAMMARS[language].frame
    return {"pattern": {"context": frame.format(text), "selector": node.kind()} if frame else text}


def any_arguments(node: SgNode, holes: Holes) -> str:
    call = as_call(node)
    assert call
    return _substitute(node, [*((hole, "$_") for hole in holes), (call.brackets, "($$$)")])


def rung(
    old: SgNode, new: SgNode, holes: Holes, language: str, *tests: dict[str, Any]
) -> PatternLevel:
    """`old` with holes, and as its fixed form `new` with the same ones."""
    text, carried = text_of(old, holes), _carried(new, holes)
    after = _substitute(new, carried)
    rule = pattern(old, text, language) | ({"all": list(tests)} if tests else {})
    words = [word for word in _words(old, holes) if word in after]
    # A hole that is used twice may have matched something else by chance, such as a module.
    whole = len({name for _, name in carried}) == len(carried) == len(holes)
    fix = after if whole and _needs_nothing_new(old, new) else None
    return PatternLevel(rule, pattern(new, after, language), words or [""], text, fix)


def words_of(node: SgNode, holes: Holes) -> list[str]:
    return _words(node, holes) or [""]


def _words(node: SgNode, holes: Holes) -> list[str]:
    return re.findall(r"[A-Za-z_]\w+", _substitute(node, [(hole, " ") for hole in holes]))


def _name(index: int) -> str:
    return f"${chr(ord('A') + index % 26)}{index // 26 or ''}"


def _substitute(node: SgNode, replacements: Sequence[tuple[SgNode, str]]) -> str:
    text, start = node.text(), span(node)[0]
    pieces, position = [], 0
    comments = [
        (n, "") for each in syntax.below(node) for n in each.children() if "comment" in n.kind()
    ]
    for part, new in sorted(
        [*replacements, *comments], key=lambda row: (span(row[0])[0], -span(row[0])[1])
    ):
        first, last = (offset - start for offset in span(part))
        if first >= position:
            pieces += [text[position:first], new]
            position = last
    return re.sub(r"\s*\n\s*", " ", "".join(pieces) + text[position:])


def _carried(new: SgNode, holes: Holes) -> list[tuple[SgNode, str]]:
    """Where each hole's code stands in the new node."""
    names = {(hole.kind(), form(hole)): _name(index) for index, hole in enumerate(holes)}
    labels = {span(n) for each in syntax.below(new) if (n := _label(each))}
    inside = itertools.islice(syntax.below(new), 1, None)
    return [
        (n, names[n.kind(), form(n)])
        for n in inside
        if (n.kind(), form(n)) in names and span(n) not in labels
    ]


def _label(node: SgNode) -> SgNode | None:
    """A name that is not a value: a keyword argument's, or a member's."""
    member = as_member(node)
    return (
        node.field("name") if node.kind() == "keyword_argument" else member[1] if member else None
    )


def _needs_nothing_new(old: SgNode, new: SgNode) -> bool:
    """A rewrite is safe only if it names nothing that another file may lack, or not be allowed."""
    labels = {span(label) for node in syntax.below(new) if (label := _label(node))}
    known = {node.text() for node in syntax.below(old)} | _BUILT_IN
    names = [
        n
        for n in syntax.below(new)
        if n.kind() in ("identifier", "type_identifier") and span(n) not in labels
    ]
    return all(name.text() in known for name in names) and not re.search(
        r"\bawait\b|\?$", new.text()
    )


def _is_module(node: SgNode) -> bool:
    if not syntax.is_variable(node):
        return False
    name, root = node.text(), node.get_root().root().text()
    opening = r"import\b|from\b.*\bimport\b|(const|var|let)\b(?=.*require\()|(?=\"[\w./-]+\"$)"
    imported = rf"(?m)^\s*({opening}).*\b{re.escape(name)}\b"
    return name[0].isupper() or re.search(imported, root[:6000]) is not None
