"""Build patterns for fixes that wrap a value in a call, a fallback or an `await`."""

import re
from typing import Any

from ast_grep_py import SgNode

from muscle_daemon.lessons import shapes, syntax
from muscle_daemon.lessons.diffing import TreeEdit
from muscle_daemon.lessons.lesson import MESSAGES, Lesson, other_arguments
from muscle_daemon.lessons.shapes import Holes, PatternLevel
from muscle_daemon.lessons.syntax import as_call, as_member, named, normal_form, span

_HANDED_ON = re.compile("argument|array|list|return|tuple|arrow|lambda|generator|pair")
_CONSTANT = r"^([a-z]?[\"'][^{}]*[\"']|[\d.]+|None|null|nil|[Tt]rue|[Ff]alse)$"
_AWAITS = ("await", "await_expression")


def wrapper_added(edit: TreeEdit, language: str) -> Lesson | None:
    old, new, inner = edit.old, edit.new, edit.inner
    assert inner
    call, wrapper = as_call(old), as_call(new)
    if new.kind() in _AWAITS and call:
        return Lesson("await added", old, new, _await_levels(old, new, language))
    has_operator = call and new.kind() in syntax.BINARY
    fallback = has_operator and re.match(r"(or|\|\||\?\?)$", syntax.parts(new)[1].text())
    if not (wrapper or fallback or new.kind() == "try_expression") or syntax.is_literal(old):
        return None
    is_subscript = old.kind().startswith(("subscript", "index_"))
    if not (call or as_member(old) or syntax.is_variable(old) or is_subscript):
        return None
    if wrapper and MESSAGES.match(wrapper.name.text()):
        return None
    others = [n for n in (wrapper.arguments if wrapper else named(new)) if span(n) != span(inner)]
    holes = (inner, *(n for n in others if not span(n)[0] <= span(inner)[0] < span(n)[1]))
    around = shapes.pattern(new, shapes.text_of(new, holes, named=False), language)
    wrapped = {"inside": {"stopBy": "end"} | around}
    ladder = []
    is_receiver = wrapper and wrapper.receiver and span(wrapper.receiver) == span(inner)
    if call or (as_member(old) and not is_receiver):
        parent = old.parent()
        same_context = [{"inside": {"kind": parent.kind()}}] if parent else []
        # Under a `for`, even a common name may do, as long as the match is in the same context.
        field = as_member(call.receiver) if call and call.receiver else None
        in_loop = parent and "for" in parent.kind()
        loose = [holes for holes in (shapes.receivers(old)[0], field) if in_loop and holes]
        options = shapes.distinct([*loose, *shapes.generalisations(old)]) if call else [()]
        for option in options:
            tests: list[dict[str, Any]] = [{"not": wrapped}]
            if option in loose or not call:
                tests += same_context
            tests += _already_adjusted(old, inner, language)
            level = shapes.pattern_level(old, new, option, language, *tests)
            fixed = shapes.pattern(old, level.shown, language) | wrapped
            ladder.append(level._replace(fixed=fixed, words=shapes.words_of(old, option)))
    sinks, site = _sink_levels(edit, around, language)
    if sinks and not (call and ladder):
        return Lesson("wrapper added", site, new, sinks)
    return Lesson("wrapper added", old, new, ladder + sinks[-1:])


def _already_adjusted(old: SgNode, inner: SgNode, language: str) -> list[dict[str, Any]]:
    """Exclude calls that already have the new argument, if the fix changed an argument too."""
    before, after = as_call(old), as_call(inner)
    if not before or not after or normal_form(old) == normal_form(inner):
        return []
    pairs = zip(before.arguments, after.arguments, strict=False)
    same = tuple(b for a, b in pairs if normal_form(a) == normal_form(b))
    return [{"not": shapes.pattern(inner, shapes.text_of(inner, same, named=False), language)}]


def _await_levels(old: SgNode, new: SgNode, language: str) -> list[PatternLevel]:
    call = as_call(old)
    assert call
    awaited = {"inside": {"kind": new.kind()}}
    parent = old.parent()
    kinds = {"expression_statement", parent.kind() if parent else "expression_statement"}
    place = {"inside": {"any": [{"kind": k} for k in sorted(kinds)]}}
    # A promise that is returned, or handed to something else, is usually awaited there.
    general = not _HANDED_ON.match(parent.kind() if parent else "")
    levels = []
    for holes in shapes.receivers(old):
        text = shapes.any_arguments(old, holes)
        if not holes or (general and shapes.is_distinctive(call.name.text())):
            found = shapes.pattern(old, text, language)
            levels.append(PatternLevel(found | place, found | awaited, [call.name.text()], text))
    return levels


def _sink_levels(
    edit: TreeEdit, wrapper: dict[str, Any], language: str
) -> tuple[list[PatternLevel], SgNode]:
    """Build patterns for where the wrapped value goes: into the same function, or into a field."""
    sinks = ((a, b) for a, b in edit.path[:3] if as_call(a) or a.kind() in syntax.ASSIGNMENTS)
    top = next(sinks, None)
    if top is None or len(top[0].text()) > 200:
        return [], edit.old
    old, new = top
    options: list[Holes] = []
    if call := as_call(old):
        if MESSAGES.match(call.name.text()):
            return [], edit.old
        rest = other_arguments(old, edit.old)
        anything = [(*r, *rest, edit.old) for r in shapes.receivers(old)]
        options = [holes for holes in anything if shapes.has_distinctive_name(old, holes)]
        options += [(*holes, *rest) for holes in shapes.receivers(old)[-1:]]
    elif (target := as_member(_first_target(named(old)[0]))) and shapes.is_distinctive(
        edit.old.text()
    ):
        options = [(target[1],)]
    levels = []
    for holes in shapes.distinct([*options, ()]):
        unwrapped = {"not": {"has": {"stopBy": "end"} | wrapper}}
        level = shapes.pattern_level(old, new, holes, language, unwrapped)
        spans = [span(hole) for hole in holes]
        if span(edit.old) in spans:  # A constant needs no wrapper.
            name = f"${chr(ord('A') + spans.index(span(edit.old)))}"
            constant = {"stopBy": "end", "all": [{"pattern": name}, {"regex": _CONSTANT}]}
            level.rule["all"].append({"not": {"has": constant}})
        levels.append(level)
    return levels, old


def _first_target(node: SgNode) -> SgNode:
    return named(node)[0] if node.kind() == "expression_list" else node
