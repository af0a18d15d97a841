"""Resolve a merge's conflicts as its author did, but with only the lines that the sides had."""

import heapq
import re
from collections import defaultdict, deque

from muscle_daemon.domain.differences import differences

MARKER_SIZE = 41
"""Markers this long cannot be taken for a file's own text."""

_CONFLICT = re.compile(
    rf"(?ms)^<{{{MARKER_SIZE}}}[^\n]*\n(.*?)^={{{MARKER_SIZE}}}\n(.*?)^>{{{MARKER_SIZE}}}[^\n]*\n"
)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

_Places = defaultdict[str, deque[int]]


def resolved_like(conflicted: str, result: str) -> str:
    """Replace each conflict by the side nearest to `result`, and what that keeps of the other.

    What then differs from `result` is what its author wrote. Taking both sides whole would not do:
    the code may not parse, and the side that was turned down would seem to have been deleted.
    """
    parts = [_LINE.findall(part) for part in _CONFLICT.split(conflicted)]
    if len(parts) == 1:
        return conflicted
    agreed, final = [line for part in parts[::3] for line in part], _LINE.findall(result)
    places: _Places = defaultdict(deque)
    for _, _, start, end in differences(agreed, final):
        for number in range(start, end):
            places[final[number].strip()].append(number)
    lines = parts[0]
    for ours, theirs, following in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        lines += _chosen(ours, theirs, places) + following
    return "".join(lines)


def _chosen(ours: list[str], theirs: list[str], places: _Places) -> list[str]:
    def likeness(side: list[str]) -> int:
        return sum(1 if places[line.strip()] else -1 for line in side)

    nearest, other = sorted((ours, theirs), key=likeness, reverse=True)
    whole, number = [], -1
    for line in nearest:
        number = places[line.strip()].popleft() if places[line.strip()] else number
        whole.append((number, line))
    if not any(places[line.strip()] and re.search(r"\w", line) for line in other):
        return nearest
    kept = [(places[line.strip()].popleft(), line) for line in other if places[line.strip()]]
    return [line for _, line in heapq.merge(whole, kept)]
