"""Turn a tool's edits, given by line and column, into a replacement of whole lines."""

from collections.abc import Iterable, Sequence

from muscle_daemon.domain.evaluation import Replacement
from muscle_daemon.domain.finding import Fix
from muscle_daemon.system.masking import MASK, mask

_MOST_LINES = 80


def as_fix(lines: Sequence[str], edits: Sequence[Replacement]) -> Fix | None:
    if not edits:
        return None
    first = min(edit.line for edit in edits)
    # An edit that ends at the start of a line has not touched that line.
    last = max(max(edit.line, edit.end_line - (edit.end_column == 1)) for edit in edits)
    if first < 1 or first > len(lines) or last - first > _MOST_LINES:
        return None
    rows = [line + "\n" for line in lines[first - 1 : last]]

    def offset(line: int, column: int) -> int:
        return sum(map(len, rows[: line - first])) + column - 1

    old = new = "".join(rows)
    for edit in sorted(edits, reverse=True):
        start, end = offset(edit.line, edit.column), offset(edit.end_line, edit.end_column)
        new = new[:start] + edit.text.replace("\r\n", "\n") + new[end:]
    if new.endswith("\n"):  # The file's last line may have no newline.
        old, new = old[:-1], new[:-1]
    return Fix(old=old, new=new) if old != new and old.strip() else None


def holds_no_secret(fix: Fix, masked_text: str, secrets: Iterable[str]) -> bool:
    sides = (fix.old, fix.new)
    return fix.old in masked_text and all(MASK not in s and mask(s, secrets) == s for s in sides)
