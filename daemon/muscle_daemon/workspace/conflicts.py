"""Resolve a merge's conflicts as its author did, but with only the lines that the sides had."""

import heapq
import re

from muscle_daemon.domain.differences import differences

MARKER_SIZE = 41
"""Markers this long cannot be taken for a file's own text."""

_CONFLICT = re.compile(
    rf"(?ms)^<{{{MARKER_SIZE}}}[^\n]*\n(.*?)^\|{{{MARKER_SIZE}}}.*?"
    rf"^={{{MARKER_SIZE}}}\n(.*?)^>{{{MARKER_SIZE}}}[^\n]*\n"
)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def resolved_like(conflicted: str, result: str) -> str:
    """Replace each conflict by the side nearest to `result`, and what that keeps of the other.

    What then differs from `result` is what its author wrote. Taking both sides whole would not do:
    the code may not parse, and the side that was turned down would seem to have been deleted.
    """
    parts = [_LINE.findall(part) for part in _CONFLICT.split(conflicted)]
    if len(parts) == 1:
        return conflicted
    agreed, final = [line for part in parts[::3] for line in part], _LINE.findall(result)
    spans = differences(agreed, final)
    free = {n: final[n].strip() for _, _, start, end in spans for n in range(start, end)}
    lines = parts[0]
    for ours, theirs, following in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        lines += _chosen(ours, theirs, free) + following
    return "".join(lines)


def _chosen(ours: list[str], theirs: list[str], free: dict[int, str]) -> list[str]:
    """Resolve one conflict, and take the result's lines that this accounts for out of `free`."""

    def likeness(side: list[str]) -> int:
        return 2 * len(_places(side, free)) - len(side)

    nearest, other = sorted((ours, theirs), key=likeness, reverse=True)
    places, whole, number = _places(nearest, free), [], -1
    for index, line in enumerate(nearest):
        number = places.get(index, number)
        whole.append((number, line))
        free.pop(number, None)
    kept = [(number, other[index]) for index, number in _places(other, free).items()]
    if not any(re.search(r"\w", line) for _, line in kept):
        return nearest
    for number, _ in kept:
        del free[number]
    return [line for _, line in heapq.merge(whole, kept)]


def _places(side: list[str], free: dict[int, str]) -> dict[int, int]:
    """Map the indexes of the lines that a side has in the result to their places there."""
    spans = [*differences([line.strip() for line in side], [*free.values()])]
    dropped = {index for start, end, _, _ in spans for index in range(start, end)}
    foreign = {index for _, _, start, end in spans for index in range(start, end)}
    kept = (index for index in range(len(side)) if index not in dropped)
    numbers = (number for index, number in enumerate(free) if index not in foreign)
    return dict(zip(kept, numbers, strict=True))
