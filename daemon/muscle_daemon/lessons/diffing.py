"""Compare two syntax trees, down to the smallest nodes that differ."""

import difflib
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ast_grep_py import SgNode

from muscle_daemon.lessons import syntax
from muscle_daemon.lessons.syntax import form, parts

# Changes in these say nothing about how to write code elsewhere.
_LOCAL = (
    "import",
    "use_declaration",
    "package_",
    "annotation",
    "type_alias",
    "type_arguments",
    "type_parameter",
    "decorator",
    "parameters",
    "parameter_list",
    "interface_",
)
_LARGEST_WRAPPED = 3000


class TreeEdit(NamedTuple):
    """With `inserted`, `old` is the node that gained the child `new`."""

    how: Literal["wrapped", "replaced", "inserted"]
    old: SgNode
    new: SgNode
    path: tuple[tuple[SgNode, SgNode], ...]
    """The pairs of nodes above it, nearest first."""
    inner: SgNode | None = None
    """With `wrapped`, what `old` has become inside `new`."""


Path = tuple[tuple[SgNode, SgNode], ...]


def edits(old: SgNode, new: SgNode, path: Path = ()) -> Iterator[TreeEdit]:
    kind = old.kind()
    if form(old) == form(new) or kind == "type" or any(word in kind for word in _LOCAL):
        return
    if inner := _inside(old, new):
        yield TreeEdit("wrapped", old, new, path, inner)
    elif kind != new.kind() or old.is_leaf() or syntax.is_literal(old) or _other_callee(old, new):
        yield TreeEdit("replaced", old, new, path)
    else:
        yield from _children(old, new, ((old, new), *path))


def _children(old: SgNode, new: SgNode, path: Path) -> Iterator[TreeEdit]:
    ours, theirs = parts(old), parts(new)
    matcher = difflib.SequenceMatcher(
        None, [form(n) for n in ours], [form(n) for n in theirs], False
    )
    for tag, a, b, c, d in matcher.get_opcodes():
        if tag == "equal":
            continue
        gone, come = ours[a:b], theirs[c:d]
        if len(gone) != len(come) or any(
            x.is_named() != y.is_named() for x, y in zip(gone, come, strict=True)
        ):
            pairs = _likeliest(gone, come)
        else:
            pairs = list(zip(gone, come, strict=True))
        for one, other in pairs:
            yield from edits(one, other, path)
        paired = {syntax.span(other) for _, other in pairs}
        yield from (
            TreeEdit("inserted", old, node, path)
            for node in come
            if syntax.span(node) not in paired
        )


def _likeliest(gone: list[SgNode], come: list[SgNode]) -> list[tuple[SgNode, SgNode]]:
    if len(gone) * len(come) > 100:
        return []
    pairs, free = [], list(come)
    for node in gone:
        scored = [(_likeness(node, other), index) for index, other in enumerate(free)]
        score, index = max(scored, default=(0, 0))
        if score > 0.6:
            pairs.append((node, free.pop(index)))
    return pairs


def _likeness(one: SgNode, other: SgNode) -> float:
    ours, theirs = form(one), form(other)
    if one.kind() != other.kind():
        return 0.7 if one.is_named() and ours in theirs else 0
    return difflib.SequenceMatcher(None, ours[:400], theirs[:400]).ratio()


def _inside(old: SgNode, new: SgNode) -> SgNode | None:
    ours, theirs = form(old), form(new)
    if (
        not old.is_named()
        or len(ours) > _LARGEST_WRAPPED
        or old.kind().endswith(("block", "list", "arguments", "module", "program", "file"))
    ):
        return None
    inside = list(syntax.below(new, 4))[1:] if len(theirs) < 2 * _LARGEST_WRAPPED else []
    if exact := next((n for n in inside if n.kind() == old.kind() and form(n) == ours), None):
        # A statement whose own expression was wrapped holds no copy of itself, so this is real.
        return exact
    # A call that was both adjusted and given a fallback, as in `get(a, None) or b`.
    call = syntax.as_call(old)
    if call and new.kind() in syntax.BINARY and (first := syntax.as_call(inside[0])):
        return inside[0] if form(first.name) == form(call.name) else None
    return None


def _other_callee(old: SgNode, new: SgNode) -> bool:
    ours, theirs = syntax.as_call(old), syntax.as_call(new)
    if not ours or not theirs or "{" in ours.name.text():  # A function called where it is defined.
        return False
    return form(ours.name) != form(theirs.name)
