"""Compute, apply, invert and combine edits that replace whole lines of a text."""

import difflib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from muscle_daemon.domain.differences import differences as differences
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest


class PatchError(Exception):
    """A replacement does not fit the text, for the reason that the message gives."""


class FileChange(NamedTuple):
    """Holds a file's text before and after a change, with None where the file does not exist."""

    path: str
    before: str | None
    after: str | None


class Edit(Record):
    file: str
    at: int
    """This is the number of lines above the edit in the text that the edit was made for."""
    old: list[str]
    new: list[str]
    around: tuple[str, str]
    """Holds digests of the lines above and below, since the lines may contain a secret."""
    inside: list[str] | None = None
    """Holds digests of the headings that enclose the edit, without the fix and with it.

    It is empty if those do not tell the place from a twin, and None in fixes made by 0.1.0.
    """

    @property
    def end(self) -> int:
        return self.at + len(self.old)


def replaced(text: str, old: str, new: str, near: tuple[int, int] | None) -> str:
    """Replace `old` with `new`. If `old` occurs more than once, the lines `near` say where."""
    starts, at = [], -1
    while old and (at := text.find(old, at + 1)) >= 0:
        starts.append(at)
    if not starts:
        raise PatchError("the code that it replaces is not in the file")
    if len(starts) > 1 and near:
        lines = {start: text.count("\n", 0, start) + 1 for start in starts}
        span = old.rstrip("\n").count("\n")
        starts = [s for s in starts if lines[s] <= near[1] and near[0] <= lines[s] + span][:1]
    if len(starts) != 1:
        raise PatchError("the code that it replaces is in several places")
    return text[: starts[0]] + new + text[starts[0] + len(old) :]


def edits_between(path: str, before: str, after: str) -> list[Edit]:
    old, new = before.split("\n"), after.split("\n")
    edits = []
    for a, b, c, d in differences(old, new):
        inside = [_headings(old, a), _headings(new, c)]
        edit = Edit(
            file=path, at=a, old=old[a:b], new=new[c:d], around=_around(old, a, b), inside=inside
        )
        # With a twin beside it, the place that is left after a later edit may be the twin.
        if len(_places(old, edit.old, edit)) > 1 or len(_places(new, edit.new, edit)) > 1:
            edit.inside = []
        edits.append(edit)
    return edits


def changed_lines(before: str, after: str) -> list[int]:
    """List changed lines of `after`, from 1. A deletion counts as its neighbour in the block."""
    old, new, lines = before.split("\n"), after.split("\n"), list[int]()
    for a, b, c, d in differences(old, new):
        lines += range(c + 1, d + 1)
        gone = next((line for line in old[a:b] if line.strip()), None)
        if gone and not any(line.strip() for line in new[c:d]):
            below = next((n for n in range(d, len(new)) if new[n].strip()), None)
            above = next((n for n in reversed(range(c)) if new[n].strip()), None)
            follows = below is not None and _indent(new[below]) == _indent(gone)
            lines += [n + 1 for n in [below if follows else above] if n is not None]
    return sorted(set(lines))


def changed_columns(before: str, after: str) -> dict[int, tuple[int, int]]:
    """Map each line of `after` that replaces one line to the range of columns that differ."""
    old, new, columns = before.split("\n"), after.split("\n"), {}
    for a, b, c, d in differences(old, new):
        for number, (then, now) in enumerate(zip(old[a:b], new[c:d], strict=False), c + 1):
            if b - a == d - c:
                start = _shared_start(then, now)
                tail = _shared_start(then[start:][::-1], now[start:][::-1])
                columns[number] = start, len(now) - tail
    return columns


def overlap(first: Iterable[Edit], second: Sequence[Edit]) -> bool:
    return any(
        a.file == b.file and (a.at == b.at or (a.at < b.end and b.at < a.end))
        for a in first
        for b in second
    )


def applied(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits to the text that they were all made for. The edits must not overlap."""
    lines = text.split("\n")
    for edit in sorted(edits, key=lambda edit: -edit.at):
        if lines[edit.at : edit.end] != edit.old:
            raise PatchError("the code that it replaces is not in its place")
        lines[edit.at : edit.end] = edit.new
    return "\n".join(lines)


def inverse(edits: Iterable[Edit]) -> list[Edit]:
    """Return the edits that undo these edits to one file, once all of them have been applied."""
    undoing, shift = [], 0
    for edit in sorted(edits, key=lambda edit: edit.at):
        turned = {"at": edit.at + shift, "old": edit.new, "new": edit.old}
        undoing.append(edit.model_copy(update=turned))
        shift += len(edit.new) - len(edit.old)
    return undoing


def relocated(text: str, edit: Edit) -> Edit:
    """Move an edit to the only place in a changed text that has its lines and surroundings."""
    if edit.inside == []:
        raise PatchError(f"the place that it changes in {edit.file} has a twin")
    places = _places(text.split("\n"), edit.old, edit)
    if len(places) != 1:
        raise PatchError(f"its lines in {edit.file}, or the code around them, have changed")
    return edit.model_copy(update={"at": places[0]})


def unified(path: str, before: str, after: str) -> str:
    sides = (text.removesuffix("\n").split("\n") for text in (before, after))
    old, new = ([line + "\n" for line in side] for side in sides)
    return "".join(difflib.unified_diff(old, new, f"a/{path}", f"b/{path}"))


def _shared_start(first: str, second: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def _places(lines: Sequence[str], wanted: Sequence[str], edit: Edit) -> list[int]:
    size = len(wanted)
    return [
        at
        for at in range(len(lines) - size + 1)
        if lines[at : at + size] == wanted and _around(lines, at, at + size) == edit.around
        if edit.inside is None or _headings(lines, at) in edit.inside
    ]


def _headings(lines: Sequence[str], at: int) -> str:
    """Digest the nearest line above a place, and each line above that which is indented less."""
    found: list[str] = []
    depth = None
    for line in filter(str.strip, reversed(lines[:at])):
        if depth is None or _indent(line) < depth:
            found.append(line)
            # A line such as `) -> int:` or `{` ends a heading that starts further up.
            depth = _indent(line) + (line.lstrip()[0] in "){}]")
        if depth == 0:
            break
    return digest(found)[:8]


def _around(lines: Sequence[str], first: int, end: int) -> tuple[str, str]:
    return digest(lines[max(0, first - 1) : first])[:8], digest(lines[end : end + 1])[:8]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
