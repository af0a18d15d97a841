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
    return [
        Edit(file=path, at=a, old=old[a:b], new=new[c:d], around=_around(old, a, b))
        for a, b, c, d in differences(old, new)
    ]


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
    """Move an edit to the only place in a changed text that matches its lines and neighbours."""
    lines, size = text.split("\n"), len(edit.old)
    places = [at for at in range(len(lines) - size + 1) if lines[at : at + size] == edit.old]
    if len(places) > 1 or not size:
        places = [at for at in places if _around(lines, at, at + size) == edit.around]
    if len(places) != 1:
        raise PatchError(f"the lines that it changes in {edit.file} are no longer to be found")
    return edit.model_copy(update={"at": places[0]})


def unified(path: str, before: str, after: str) -> str:
    sides = (text.removesuffix("\n").split("\n") for text in (before, after))
    old, new = ([line + "\n" for line in side] for side in sides)
    return "".join(difflib.unified_diff(old, new, f"a/{path}", f"b/{path}"))


def _around(lines: Sequence[str], first: int, end: int) -> tuple[str, str]:
    return digest(lines[max(0, first - 1) : first])[:8], digest(lines[end : end + 1])[:8]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
