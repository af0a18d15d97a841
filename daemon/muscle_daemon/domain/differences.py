"""Compare two lists of lines."""

import difflib
from collections.abc import Iterator, Sequence


def differences(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int, int]]:
    """Yield the old and the new line range of each part where two lists of lines differ."""
    # The common start and end are cut off first, because difflib is slow.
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
