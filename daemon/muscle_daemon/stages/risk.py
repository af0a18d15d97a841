"""Score files by risk, to decide which to review first when the budget may not cover them all."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.source import Source
from muscle_daemon.languages import is_test

_WEIGHTS = {"CRITICAL": 8, "HIGH": 5, "MEDIUM": 2, "LOW": 1, "INFO": 0}
_SENSITIVE = re.compile(
    r"auth(?!or\b|ors)|login|passw|session|token|secret|crypt|permission|payment|billing|refund"
    r"|migrat|upload|subprocess|\bexec|\beval\b|pickle|\bsql|\bdelete|transaction|\block\b|thread"
)


def of(
    sources: Iterable[Source], known: Iterable[Finding], past: Mapping[str, int]
) -> dict[Source, float]:
    """Score each source. `past` counts each file's bugs. This reads files, so use a thread."""
    flagged: Counter[str] = Counter()
    for finding in known:
        flagged[finding.file] += _WEIGHTS[finding.severity]
    return {s: _score(s, flagged[s.path], past.get(s.path, 0)) for s in sources}


def _score(source: Source, flagged: int, past: int) -> float:
    subjects = len(set(_SENSITIVE.findall(source.read().lower())))
    size = sum(h.added + h.removed for h in source.hunks) if source.before else source.line_count
    score = min(flagged, 16) + 4 * math.log2(1 + past) + min(subjects, 5) + math.log10(1 + size)
    if _SENSITIVE.search(source.path.lower()):
        score += 4
    return score / 4 if is_test(source.path) or source.language.kind != "code" else score
