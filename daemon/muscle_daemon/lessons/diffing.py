"""Compare two syntax trees, down to the smallest nodes that differ."""

import difflib
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ast_grep_py import SgNode

from muscle_daemon.lessons import syntax
from muscle_daemon.lessons.syntax import normal_form, parts

# Changes in these kinds of node say nothing about how to write code elsewhere.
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
    """One difference between two trees. If it is `inserted`, `old` gained the child `new`."""

    how: Literal["wrapped", "replaced", "inserted"]
    old: SgNode
    new: SgNode
    path: tuple[tuple[SgNode, SgNode], ...]
    """These are the (old, new) pairs of ancestors of the edit, nearest first."""
    inner: SgNode | None = None
    """If the edit is `wrapped`, this is the node inside `new` that `old` has become."""


Path = tuple[tuple[SgNode, SgNode], ...]


def edits(old: SgNode, new: SgNode, path: Path = ()) -> Iterator[TreeEdit]:
    kind = old.kind()
    if (
        normal_form(old) == normal_form(new)
        or kind == "type"
        or any(word in kind for word in _LOCAL)
    ):
        return
    if inner := _inside(old, new):
        yield TreeEdit("wrapped", old, new, path, inner)
    elif kind != new.kind() or old.is_leaf() or syntax.is_literal(old) or _other_callee(old, new):
        yield TreeEdit("replaced", old, new, path)
    else:
        yield from _children(old, new, ((old, new), *path))


def _children(old: SgNode, new: SgNode, path: Path) -> Iterator[TreeEdit]:
    before, after = parts(old), parts(new)
    matcher = difflib.SequenceMatcher(
        None, list(map(normal_form, before)), list(map(normal_form, after)), False
    )
    for tag, a, b, c, d in matcher.get_opcodes():
        if tag == "equal":
            continue
        removed, added = before[a:b], after[c:d]
        if [n.is_named() for n in removed] == [n.is_named() for n in added]:
            pairs = list(zip(removed, added, strict=True))
        else:
            pairs = _pair_by_likeness(removed, added)
        for one, other in pairs:
            yield from edits(one, other, path)
        paired = {syntax.span(other) for _, other in pairs}
        for node in added:
            if syntax.span(node) not in paired:
                yield TreeEdit("inserted", old, node, path)


def _pair_by_likeness(removed: list[SgNode], added: list[SgNode]) -> list[tuple[SgNode, SgNode]]:
    if len(removed) * len(added) > 100:
        return []
    pairs, free = [], list(added)
    for node in removed:
        scored = [(_likeness(node, other), index) for index, other in enumerate(free)]
        score, index = max(scored, default=(0, 0))
        if score > 0.6:
            pairs.append((node, free.pop(index)))
    return pairs


def _likeness(one: SgNode, other: SgNode) -> float:
    before, after = normal_form(one), normal_form(other)
    if one.kind() != other.kind():
        return 0.7 if one.is_named() and before in after else 0
    return difflib.SequenceMatcher(None, before[:400], after[:400]).ratio()


def _inside(old: SgNode, new: SgNode) -> SgNode | None:
    """Return the node inside `new` that `old` has become, if the edit wrapped `old`."""
    before, after = normal_form(old), normal_form(new)
    is_container = old.kind().endswith(("block", "list", "arguments", "module", "program", "file"))
    # PHP has a node around each argument, and it is the expression inside that gets wrapped.
    if (
        is_container
        or old.kind() == "argument"
        or not old.is_named()
        or len(before) > _LARGEST_WRAPPED
    ):
        return None
    inside = list(syntax.descendants(new, 4))[1:] if len(after) < 2 * _LARGEST_WRAPPED else []
    if exact := next(
        (n for n in inside if n.kind() == old.kind() and normal_form(n) == before), None
    ):
        # A statement whose own expression was wrapped holds no copy of itself, so cannot match.
        return exact
    # A call may have been both adjusted and given a fallback, as in `get(a, None) or b`.
    call = syntax.as_call(old)
    if call and new.kind() in syntax.BINARY and (first := syntax.as_call(inside[0])):
        return inside[0] if normal_form(first.name) == normal_form(call.name) else None
    return None


def _other_callee(old: SgNode, new: SgNode) -> bool:
    before, after = syntax.as_call(old), syntax.as_call(new)
    # A brace in the name means that the function is called where it is defined.
    if not before or not after or "{" in before.name.text():
        return False
    return normal_form(before.name) != normal_form(after.name)
