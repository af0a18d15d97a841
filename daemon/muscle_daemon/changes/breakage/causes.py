"""Trace broken places back to the edits that broke them, and report each edit once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from muscle_daemon.changes import text
from muscle_daemon.changes.task import Hit, Place
from muscle_daemon.changes.versions import Change, Edit
from muscle_daemon.symbols.facts import Definition

_MOST_LISTED = 12


class Cause(NamedTuple):
    path: str
    line: int
    title: str
    removed: tuple[int, int] | None = None


class Break(NamedTuple):
    rule: str
    path: str
    line: int
    problem: str
    cause: Cause | None = None
    """Without a cause, the broken line itself is the mistake."""
    is_lead: bool = False


def removal(edit: Edit, name: str, first: int, last: int) -> Cause:
    title = f"{text.span(name)} is gone, but is still used"
    return Cause(edit.path, edit.new_line(first), title, (first, last))


def removal_of(edit: Edit, gone: Definition) -> Cause:
    return removal(edit, full_name(gone), gone.first, gone.first)


def removal_of_file(edit: Edit) -> Cause:
    verb = "deleted" if edit.is_deleted else "moved"
    return Cause(edit.path, 1, f"{text.span(edit.old.path)} was {verb}, but is still imported")


def new_signature(edit: Edit, definition: Definition) -> Cause:
    title = f"{text.span(full_name(definition))} no longer fits its callers"
    return Cause(edit.path, definition.first, title)


def full_name(definition: Definition) -> str:
    return f"{definition.owner}.{definition.name}".lstrip(".")


def members(definitions: Iterable[Definition]) -> dict[tuple[str, str], Definition]:
    """Index by owner and name the definitions that other code can use."""
    usable = (d for d in definitions if d.name and not d.local_to and d.owner != "?")
    return {(each.owner, each.name): each for each in reversed(list(usable))}


def removed_by(edit: Edit) -> list[Definition]:
    now = members(edit.new.facts.definitions)
    return [each for key, each in members(edit.old.facts.definitions).items() if key not in now]


def hits(change: Change, breaks: Iterable[Break]) -> Iterator[Hit]:
    groups = defaultdict(list)
    for each in sorted(set(breaks), key=lambda each: each[:4]):
        if change.is_own(each.path):
            # Several unknown arguments of one function are one mistake.
            mistake = each.path, re.sub(r"^Argument `\w+`", "", each.problem)
            groups[each.rule, each.cause or mistake, each.is_lead].append(each)
    for (rule, _, is_lead), group in groups.items():
        first, places = group[0], list(dict.fromkeys(Place(e.path, e.line) for e in group))
        if cause := first.cause:
            why = f"It breaks {_listed(places)}. {first.problem}."
            yield Hit(
                rule, cause.path, cause.line, cause.title, why, cause.removed, places, is_lead
            )
        else:
            why = "It fails when this code is compiled or run."
            why += f" So does {_listed(places[1:])}." if places[1:] else ""
            yield Hit(rule, first.path, first.line, first.problem, why, None, places, is_lead)


def _listed(places: Iterable[Place]) -> str:
    return text.listed((f"{path}:{line}" for path, line in places), _MOST_LISTED)
