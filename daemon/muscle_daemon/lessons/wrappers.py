"""Checks for fixes that put something around a value: a call, a fallback or an `await`."""

import re
from typing import Any

from ast_grep_py import SgNode

from muscle_daemon.lessons import shapes, syntax
from muscle_daemon.lessons.diffing import TreeEdit
from muscle_daemon.lessons.lesson import MESSAGES, Lesson, other_arguments
from muscle_daemon.lessons.shapes import Holes, PatternLevel
from muscle_daemon.lessons.syntax import as_call, as_member, form, named, span

_HANDED_ON = re.compile("argument|array|list|return|tuple|arrow|lambda|generator|pair")
_AWAITS = ("await", "await_expression")


def wrapper_added(edit: TreeEdit, language: str) -> Lesson | None:
    old, new, inner = edit.old, edit.new, edit.inner
    assert inner
    call, wrapper = as_call(old), as_call(new)
    if new.kind() in _AWAITS and call:
        return Lesson("await added", old, new, _await_rungs(old, new, language))
    fallback = (
        new.kind() in syntax.BINARY
        and call
        and re.match(r"(or|\|\||\?\?)$", syntax.parts(new)[1].text())
    )
    if not (wrapper or fallback or new.kind() == "try_expression") or syntax.is_literal(old):
        return None
    if not (
        call
        or as_member(old)
        or syntax.is_variable(old)
        or old.kind().startswith(("subscript", "index_"))
    ):
        return None
    if wrapper and MESSAGES.match(wrapper.name.text()):
        return None
    others = [n for n in (wrapper.arguments if wrapper else named(new)) if span(n) != span(inner)]
    holes = (inner, *(n for n in others if not span(n)[0] <= span(inner)[0] < span(n)[1]))
    around = shapes.pattern(new, shapes.text_of(new, holes, named=False), language)
    wrapped = {"inside": {"stopBy": "end"} | around}
    ladder = []
    if call or (
        as_member(old)
        and not (wrapper and wrapper.receiver and span(wrapper.receiver) == span(inner))
    ):
        role = _role(old)
        # A plain name may do, as long as the code stands in the same kind of place.
        field = as_member(call.receiver) if call and call.receiver else None
        loose = [
            holes for holes in (shapes.receivers(old)[0], field) if "for" in str(role) and holes
        ]
        for option in shapes.distinct([*loose, *shapes.loosened(old)]) if call else [()]:
            tests = [{"not": wrapped}, *role * (option in loose or not call)]
            tests += _already_adjusted(old, inner, language)
            step = shapes.rung(old, new, option, language, *tests)
            plain = shapes.pattern(old, step.shown, language)
            ladder.append(step._replace(fixed=plain | wrapped, words=shapes.words_of(old, option)))
    sinks, site = _sink_rungs(edit, around, language)
    if call and ladder:
        return Lesson("wrapper added", old, new, ladder + sinks[-1:])
    return (
        Lesson("wrapper added", site, new, sinks)
        if sinks
        else Lesson("wrapper added", old, new, ladder)
    )


def _already_adjusted(old: SgNode, inner: SgNode, language: str) -> list[dict[str, Any]]:
    """If the wrapped call had an argument changed too, calls with the new one are in order."""
    ours, theirs = as_call(old), as_call(inner)
    if not ours or not theirs or form(old) == form(inner):
        return []
    same = tuple(
        b for a, b in zip(ours.arguments, theirs.arguments, strict=False) if form(a) == form(b)
    )
    return [{"not": shapes.pattern(inner, shapes.text_of(inner, same, named=False), language)}]


def _role(node: SgNode) -> list[dict[str, Any]]:
    parent = node.parent()
    return [{"inside": {"kind": parent.kind()}}] if parent else []


def _await_rungs(old: SgNode, new: SgNode, language: str) -> list[PatternLevel]:
    call = as_call(old)
    assert call
    awaited = {"inside": {"kind": new.kind()}}
    parent = old.parent()
    kinds = {"expression_statement", parent.kind() if parent else "expression_statement"}
    place = {"inside": {"any": [{"kind": k} for k in sorted(kinds)]}}
    # A promise that is returned, or handed to something else, is usually awaited there.
    general = not _HANDED_ON.match(parent.kind() if parent else "")
    rungs = []
    for holes in shapes.receivers(old):
        text = shapes.any_arguments(old, holes)
        if not holes or (general and shapes.is_telling(call.name.text())):
            found = shapes.pattern(old, text, language)
            rungs.append(PatternLevel(found | place, found | awaited, [call.name.text()], text))
    return rungs


def _sink_rungs(
    edit: TreeEdit, wrapper: dict[str, Any], language: str
) -> tuple[list[PatternLevel], SgNode]:
    """By where the value goes: into the same function, or into a field."""
    top = next(
        ((a, b) for a, b in edit.path[:3] if as_call(a) or a.kind() in syntax.ASSIGNMENTS), None
    )
    if top is None or len(top[0].text()) > 200:
        return [], edit.old
    old, new = top
    options: list[Holes] = []
    if call := as_call(old):
        if MESSAGES.match(call.name.text()):
            return [], edit.old
        rest = other_arguments(old, edit.old)
        anything = [(*r, *rest, edit.old) for r in shapes.receivers(old)]
        options = [holes for holes in anything if shapes.says_something(old, holes)]
        options += [(*holes, *rest) for holes in shapes.receivers(old)[-1:]]
    elif (target := as_member(next(syntax.below(_only(named(old)[0]))))) and shapes.is_telling(
        edit.old.text()
    ):
        options = [(target[1],)]
    rungs = []
    for holes in shapes.distinct([*options, ()]):
        tests: list[dict[str, Any]] = [{"not": {"has": {"stopBy": "end"} | wrapper}}]
        step = shapes.rung(old, new, holes, language, *tests)
        if any(span(hole) == span(edit.old) for hole in holes):  # A constant needs no wrapper.
            position = [span(hole) for hole in holes].index(span(edit.old))
            constant = {
                "regex": r"^([a-z]?[\"'][^{}]*[\"']|[\d.]+|None|null|nil|[Tt]rue|[Ff]alse)$"
            }
            name = f"${chr(ord('A') + position)}"
            step.rule["all"].append(
                {"not": {"has": {"stopBy": "end", "all": [{"pattern": name}, constant]}}}
            )
        rungs.append(step)
    return rungs, old


def _only(node: SgNode) -> SgNode:
    return named(node)[0] if node.kind() == "expression_list" else node
