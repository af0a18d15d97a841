"""Describe the part of a fix that a lesson comes from, for people and for the judge."""

import difflib

from muscle_daemon.domain.differences import differences
from muscle_daemon.domain.finding import Origin
from muscle_daemon.domain.text import one_line, plain, split_lines
from muscle_daemon.lessons.mining import FixedFile, MinedFix

Edit = tuple[int, int, int, int]
"""An edit is the start and end of the old lines, then of the new ones, counted from 0."""

_EXCERPT_LINES = 8
_DIFF_CONTEXT = 5
_DIFF_LINES = 60


def edits_in(file: FixedFile) -> list[Edit]:
    return list(differences(split_lines(file.before), split_lines(file.after)))


def near(fix: MinedFix, path: str, line: int) -> Origin:
    """Describe the edit of a fix that is nearest to a line of the old code."""
    file = next(file for file in fix.files if file.path == path)
    nearest = min(edits_in(file), key=lambda e: max(e[0] + 1 - line, line - e[1]), default=None)
    return at(fix, file, nearest)


def at(fix: MinedFix, file: FixedFile, edit: Edit | None) -> Origin:
    """Describe one edit of a fix, or with None, the file's first."""
    a, b, c, d = edit or next(iter(edits_in(file)), (0, 0, 0, 0))
    before, after = (
        "\n".join(plain(line, 400) for line in split_lines(text)[start:end][:_EXCERPT_LINES])
        for text, start, end in ((file.before, a, b), (file.after, c, d))
    )
    return Origin(
        commit=fix.commit,
        subject=one_line(fix.subject, 200),
        file=file.path,
        line=a + 1,
        before=before.strip(),
        after=after.strip(),
        neighbours=[],
        proven=fix.proven,
    )


def diff_around(fix: MinedFix, origin: Origin) -> str:
    """Return the diff of the origin's file, or as much of it as fits around the origin."""
    file = next(file for file in fix.files if file.path == origin.file)
    sides = split_lines(file.before), split_lines(file.after)
    rows, middle, line = list[str](), 0, 0
    for row in [*difflib.unified_diff(*sides, n=_DIFF_CONTEXT, lineterm="")][2:]:
        if row.startswith("@@"):
            line = int(row.split()[1].partition(",")[0].lstrip("-")) - 1
        elif not row.startswith("+"):
            line += 1
        if line < origin.line:
            middle = len(rows)
        rows.append(plain(row, 200))
    first = max(0, min(middle - _DIFF_LINES // 3, len(rows) - _DIFF_LINES))
    return "\n".join(rows[first : first + _DIFF_LINES])
