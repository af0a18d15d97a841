"""Express a finding's fix as whole lines, which is the form that code hosts' suggestions take."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.fixes import patch
from muscle_daemon.review.report import Suggestion

if TYPE_CHECKING:
    from muscle_daemon.domain.finding import Finding


def replacements(findings: Iterable[Finding], sources: Sequence[Source]) -> dict[str, Suggestion]:
    by_path, found = {source.path: source for source in sources}, {}
    for finding in (finding for finding in findings if finding.fix and not finding.cell):
        with contextlib.suppress(patch.PatchError, UnreadableError):
            if lines := _as_lines(finding, by_path[finding.file].read()):
                found[finding.id] = lines
    return found


def _as_lines(finding: Finding, text: str) -> Suggestion | None:
    assert finding.fix and finding.frame
    fixed = patch.replaced(text, finding.fix.old, finding.fix.new, (finding.line, finding.end_line))
    old, new = text.split("\n"), fixed.split("\n")
    if not (edits := list(patch.differences(old, new))):
        return None
    (a, _, c, _), (_, b, _, d) = edits[0], edits[-1]
    if a == b or c == d:  # Neither side may be empty, so both take in a neighbouring line.
        a, b, c, d = (a - 1, b, c - 1, d) if a else (a, b + 1, c, d + 1)
    # The frame is masked, so a line that equals its copy in the frame holds no secret.
    shown = dict(enumerate(finding.frame.lines, finding.frame.start - 1))
    if b > len(old) or any(shown.get(index) != old[index] for index in range(a, b)):
        return None
    return Suggestion(line=a + 1, end_line=b, text="\n".join(new[c:d]))
