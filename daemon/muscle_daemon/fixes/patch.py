"""Replacements of whole lines, and how several of them fit into one text."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest


class PatchError(Exception):
    """Its text says why a replacement does not fit."""


class FileChange(NamedTuple):
    """A side is None where the file does not exist."""

    path: str
    before: str | None
    after: str | None


class Edit(Record):
    file: str
    at: int
    """How many lines come before it in the text that it was made for."""
    old: list[str]
    new: list[str]
    around: tuple[str, str]
    """Digests of the lines above and below, which may hold a secret."""

    @property
    def end(self) -> int:
        return self.at + len(self.old)


def replaced(text: str, old: str, new: str, near: tuple[int, int] | None) -> str:
    """Of several places that hold `old`, only one among the lines `near` will do."""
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


def differences(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int, int]]:
    """Ranges of the old and the new lines. Like ends are cut off first, as difflib is slow."""
    most, head, tail = min(len(old), len(new)), 0, 0
    while head < most and old[head] == new[head]:
        head += 1
    while tail < most - head and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    for tag, *bounds in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            a, b, c, d = (head + int(bound) for bound in bounds)
            yield a, b, c, d


def changed_lines(before: str, after: str) -> list[int]:
    """In the new text, from 1. A deletion counts as the line that took its place in the block."""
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
    """All are for this text, and none overlaps another."""
    lines = text.split("\n")
    for edit in sorted(edits, key=lambda edit: -edit.at):
        if lines[edit.at : edit.end] != edit.old:
            raise PatchError("the code that it replaces is not in its place")
        lines[edit.at : edit.end] = edit.new
    return "\n".join(lines)


def inverse(edits: Iterable[Edit]) -> list[Edit]:
    """What takes these edits of one file back, once they are all applied."""
    undoing, shift = [], 0
    for edit in sorted(edits, key=lambda edit: edit.at):
        turned = {"at": edit.at + shift, "old": edit.new, "new": edit.old}
        undoing.append(edit.model_copy(update=turned))
        shift += len(edit.new) - len(edit.old)
    return undoing


def relocated(text: str, edit: Edit) -> Edit:
    """For a text that has changed since: the one place with its lines and their neighbours."""
    lines, size = text.split("\n"), len(edit.old)
    places = [at for at in range(len(lines) - size + 1) if lines[at : at + size] == edit.old]
    if len(places) > 1 or not size:
        places = [at for at in places if _around(lines, at, at + size) == edit.around]
    if len(places) != 1:
        raise PatchError(f"the lines that it changes in {edit.file} are no longer to be found")
    return edit.model_copy(update={"at": places[0]})


def unified(path: str, before: str, after: str) -> str:
    sides = (
        [line + "\n" for line in text.removesuffix("\n").split("\n")] for text in (before, after)
    )
    return "".join(difflib.unified_diff(next(sides), next(sides), f"a/{path}", f"b/{path}"))


def _around(lines: Sequence[str], first: int, end: int) -> tuple[str, str]:
    return digest(lines[max(0, first - 1) : first])[:8], digest(lines[end : end + 1])[:8]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
