"""Format code for a model's prompt, and define the schema of a finding in its reply."""

from collections.abc import Iterable
from typing import NamedTuple

from muscle_daemon.domain.finding import CATEGORIES, SEVERITIES
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import plain, split_lines
from muscle_daemon.models import schemas
from muscle_daemon.stages.context import StageContext
from muscle_daemon.stages.pieces import Piece, deletions
from muscle_daemon.system.masking import MASK
from muscle_daemon.system.secrets import is_secret_file

_TIGHT = 2


class View(NamedTuple):
    """Holds a file's lines as a model may see them, with secrets masked."""

    lines: list[str]
    old_lines: list[str]
    secrets: frozenset[str]


def view_of(source: Source, context: StageContext) -> View:
    now = context.masked(source)
    if is_secret_file(source.path):
        return View([MASK] * source.line_count, [], now.values)
    if source.before is None:
        return View(split_lines(now.text), [], now.values)
    # A secret that either version gives away is hidden in both.
    then = context.masked(source.before, now.values)
    now = context.masked(source, then.values) if then.values != now.values else now
    old = [MASK] * source.before.line_count if is_secret_file(source.before.path) else None
    return View(split_lines(now.text), old or split_lines(then.text), now.values)


def heading(path: str) -> str:
    return plain(path, 4096).replace("\n", "\\n")


def section(title: str, body: str) -> str:
    return f"### {title}\n{body}" if body else ""


def joined(sections: Iterable[str]) -> str:
    return "\n\n".join(filter(None, sections))


def code(piece: Piece, view: View, *, in_a_diff: bool = False, tight: bool = False) -> str:
    """Number a piece's lines and mark its changes.

    `in_a_diff` marks all of a new file as added. `tight` keeps only the lines beside a change.
    """
    source, first, last = piece[:3]
    rows = [f"### FILE {heading(source.path)}"]
    if tight and source.hunks:
        rows.append(f"(only the changes, in a file of {source.line_count} lines)")
    elif (first, last) != (1, source.line_count):
        rows.append(f"(lines {first} to {last} of {source.line_count})")
    deleted = deletions(source, first, last)
    gone = {at: view.old_lines[old - 1 : old - 1 + count] for at, old, count in deleted}
    added = {hunk.start + offset for hunk in source.hunks for offset in range(hunk.added)}
    if in_a_diff and source.before is None:
        added = set(range(first, last + 1))
    near = {at + step for at in (*added, *gone) for step in range(-_TIGHT, _TIGHT + 1)}
    for number in range(first, last + 2):
        rows += [f"-|{line}" for line in gone.get(number, [])]
        if number <= last and (number in near or not (tight and near)):
            rows.append(f"{number}{'+' if number in added else ''}|{view.lines[number - 1]}")
    return "\n".join(rows)


_FIELDS = {
    "file": schemas.text(400),
    "line": {"type": "integer"},
    "quote": schemas.text(400),
    "severity": {"type": "string", "enum": [name.lower() for name in SEVERITIES]},
    "category": {"type": "string", "enum": list(CATEGORIES)},
    "title": schemas.text(160),
    "description": schemas.text(800),
    "fix": schemas.record({"old": schemas.text(1000), "new": schemas.text(1000)}),
}
FINDING = schemas.record(_FIELDS, "fix")
