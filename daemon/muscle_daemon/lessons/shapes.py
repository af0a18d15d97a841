"""Build ast-grep patterns for a piece of code, from the most general useful one to the exact."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ast_grep_py import SgNode

from muscle_daemon.lessons import syntax
from muscle_daemon.lessons.syntax import as_call, as_member, normal_form, span

Holes = tuple[SgNode, ...]
"""Holes are the parts of a node that a pattern replaces with wildcards."""

# All code uses these names, so none of them is distinctive enough to identify a call.
_COMMON = frozenset(
    "get set add put pop push append extend insert remove delete update join split format len str "  # noqa: SIM905
    "int list dict tuple bool float range type isinstance getattr setattr hasattr super iter next "
    "keys values items map filter find index count copy clone read write close open run call send "
    "encode decode strip lower upper replace startswith endswith new make string tostring "
    "to_string unwrap into from some ok err size length name value data self this cls min max "
    "sorted load match __init__ apply slice concat equals contains sprintf then".split()
)
_NAMES = ("identifier", "type_identifier", "name", "constant", "instance_variable")
_BUILT_IN = frozenset(
    {"list", "tuple", "set", "str", "int", "float", "abs", "sorted", "String", "Number"}
)


class PatternLevel(NamedTuple):
    rule: dict[str, Any]
    fixed: dict[str, Any] | None
    """This ast-grep rule matches comparable code that already has the fixed form."""
    words: list[str]
    """A file must hold all of these words for `rule` or `fixed` to match in it."""
    shown: str
    fix: str | None = None


def is_distinctive(name: str) -> bool:
    return len(name) > 2 and name.lower() not in _COMMON


def is_constant(node: SgNode) -> bool:
    return syntax.is_literal(node) or bool(re.fullmatch(r"(\w+(\.|::))?[A-Z]\w+", node.text()))


def generalisations(node: SgNode) -> list[Holes]:
    """List the sets of holes that leave a distinctive name in an expression. The last is empty."""
    if call := as_call(node):
        everything = tuple(map(value_of, call.arguments))
        variables = tuple(a for a in everything if not is_constant(a))
        options = [r + a for r in receivers(node) for a in (everything, variables, everything[1:])]
    else:
        options = receivers(node)
    return distinct([*(holes for holes in options if has_distinctive_name(node, holes)), ()])


def receivers(node: SgNode) -> list[Holes]:
    """List the sets of holes that generalise `a.b.f` to `$A.f`, to `$A.b.f` and not at all."""
    owner = syntax.receiver_of(node)
    # Keep a module: `json.loads` and `pickle.loads` differ, whereas `a.close` and `b.close` do not.
    if owner is None or _is_module(owner):
        return [()]
    arguments = inner.arguments if (inner := as_call(owner)) else []
    return [(owner,), *((*holes, *arguments) for holes in receivers(owner))]


def has_distinctive_name(node: SgNode, holes: Holes) -> bool:
    return any(is_distinctive(word) for word in _words(node, holes))


def value_of(argument: SgNode) -> SgNode:
    if argument.kind() == "argument":  # PHP wraps each one.
        return argument.children()[-1]
    value = argument.field("value") if argument.kind() == "keyword_argument" else None
    return value or argument


def distinct(options: Iterable[Holes]) -> list[Holes]:
    return list({tuple(sorted(map(span, holes))): holes for holes in options}.values())


def text_of(node: SgNode, holes: Holes, *, named: bool = True) -> str:
    wildcards = [(hole, _wildcard(index) if named else "$_") for index, hole in enumerate(holes)]
    return _substitute(node, wildcards)


def pattern(node: SgNode, text: str, language: str) -> dict[str, Any]:
    frame = syntax.GRAMMARS[language].frame
    return {"pattern": {"context": frame.format(text), "selector": node.kind()} if frame else text}


def any_arguments(node: SgNode, holes: Holes) -> str:
    call = as_call(node)
    assert call
    return _substitute(node, [*((hole, "$_") for hole in holes), (call.brackets, "($$$)")])


def pattern_level(
    old: SgNode, new: SgNode, holes: Holes, language: str, *tests: dict[str, Any]
) -> PatternLevel:
    """Build the pattern for `old` with these holes. Its fixed form is `new` with the same holes."""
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


def _wildcard(index: int) -> str:
    return f"${chr(ord('A') + index % 26)}{index // 26 or ''}"


def _substitute(node: SgNode, replacements: Sequence[tuple[SgNode, str]]) -> str:
    text, start = node.text(), span(node)[0]
    pieces, position = [], 0
    children = (child for each in syntax.descendants(node) for child in each.children())
    edits = [*replacements, *((child, "") for child in children if "comment" in child.kind())]
    for part, new in sorted(edits, key=lambda row: (span(row[0])[0], -span(row[0])[1])):
        first, last = (offset - start for offset in span(part))
        if first >= position:
            pieces += [text[position:first], new]
            position = last
    return re.sub(r"\s*\n\s*", " ", "".join(pieces) + text[position:])


def _carried(new: SgNode, holes: Holes) -> list[tuple[SgNode, str]]:
    """Find each hole's code in the new node, and pair it with the hole's wildcard."""
    names = {(hole.kind(), normal_form(hole)): _wildcard(index) for index, hole in enumerate(holes)}
    labels = _label_spans(new)
    inside = (
        n for n in itertools.islice(syntax.descendants(new), 1, None) if span(n) not in labels
    )
    return [
        (n, names[n.kind(), normal_form(n)]) for n in inside if (n.kind(), normal_form(n)) in names
    ]


def _label_spans(root: SgNode) -> set[tuple[int, int]]:
    """Return the spans of the names that are not values: keyword arguments' and members' names."""
    spans = set()
    for node in syntax.descendants(root):
        if node.kind() == "keyword_argument" and (name := node.field("name")):
            spans.add(span(name))
        elif member := as_member(node):
            spans.add(span(member[1]))
    return spans


def _needs_nothing_new(old: SgNode, new: SgNode) -> bool:
    """Tell whether a rewrite is safe anywhere: it needs no new name, `await` or `?` operator."""
    labels, known = _label_spans(new), {node.text() for node in syntax.descendants(old)} | _BUILT_IN
    names = (n for n in syntax.descendants(new) if n.kind() in _NAMES)
    all_known = all(name.text() in known for name in names if span(name) not in labels)
    return all_known and not re.search(r"\bawait\b|\?$", new.text())


def _is_module(node: SgNode) -> bool:
    if node.kind() in ("constant", "scope_resolution", "name", "qualified_name"):
        return True  # These name a class in Ruby and PHP.
    if not syntax.is_variable(node):
        return False
    name, root = node.text(), node.get_root().root().text()
    opening = r"import\b|from\b.*\bimport\b|(const|var|let)\b(?=.*require\()|(?=\"[\w./-]+\"$)"
    imported = rf"(?m)^\s*({opening}).*\b{re.escape(name)}\b"
    return name[0].isupper() or re.search(imported, root[:6000]) is not None
