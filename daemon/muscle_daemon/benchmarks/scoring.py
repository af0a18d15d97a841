"""Score a strategy by matching its findings with the known bugs, by location alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from muscle_daemon.benchmarks.cases import Bug, Case
from muscle_daemon.benchmarks.results import FoundShare, Score, ScoredPlace
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.text import one_line, squeeze

MARGIN = 1
LONGEST = 8
"""Only this many lines of a finding count, or quoting a whole file would always match a bug."""


@dataclass
class Attempt:
    """An attempt is one strategy's run on one case. Its lists hold buggy code first, then clean."""

    case: Case
    findings: list[Sequence[Finding]] = field(default_factory=list)
    leads: list[Sequence[Finding]] = field(default_factory=list)
    tokens: int = 0
    requests: int = 0
    seconds: float = 0
    models: set[str] = field(default_factory=set)


def score(strategy: str, attempts: Sequence[Attempt]) -> Score:
    kinds: dict[str, FoundShare] = {}
    missed, alarms, true_leads, false_leads = [], [], 0, 0
    for attempt in attempts:
        name, bugs = attempt.case.id, attempt.case.bugs
        found, wrong = _match(bugs, attempt.findings)
        found_by_leads, wrong_leads = _match(bugs, attempt.leads)
        true_leads += len(found_by_leads - found)
        false_leads += len(wrong_leads)
        alarms += [ScoredPlace(case=name, file=f.file, line=f.line, text=f.title) for f in wrong]
        for index, bug in enumerate(bugs):
            share, span = kinds.setdefault(bug.kind, FoundShare()), bug.span
            share.bugs, share.found = share.bugs + 1, share.found + (index in found)
            if index not in found:
                file = one_line(span.file, 300)
                missed.append(ScoredPlace(case=name, file=file, line=span.first, text=bug.what))
    total = sum(share.bugs for share in kinds.values())
    counted = all(attempt.tokens or not attempt.requests for attempt in attempts)
    return Score(
        strategy=strategy,
        found=total - len(missed),
        bugs=total,
        recall=round(1 - len(missed) / total, 4) if total else None,
        false_positives=len(alarms),
        true_leads=true_leads,
        false_leads=false_leads,
        tokens=sum(attempt.tokens for attempt in attempts) if counted else None,
        requests=sum(attempt.requests for attempt in attempts),
        seconds=round(sum(attempt.seconds for attempt in attempts), 2),
        by_kind=dict(sorted(kinds.items())),
        models=sorted({model for attempt in attempts for model in attempt.models}),
        missed=missed,
        false_alarms=alarms,
    )


def _match(
    bugs: Sequence[Bug], reviews: Sequence[Sequence[Finding]]
) -> tuple[set[int], list[Finding]]:
    """Return the indexes of the bugs that were found, and the false positives."""
    buggy, *clean = reviews
    near = [[i for i, bug in enumerate(bugs) if _is_at(finding, bug)] for finding in buggy]
    credited: dict[int, int] = {}

    def credit(finding: int, tried: set[int]) -> bool:
        """Match a finding to one bug, moving earlier matches so that order does not matter."""
        for bug in (bug for bug in near[finding] if bug not in tried):
            tried.add(bug)
            if bug not in credited or credit(credited[bug], tried):
                credited[bug] = finding
                return True
        return False

    for finding in range(len(buggy)):
        credit(finding, set())
    wrong = [finding for finding, bugs_there in zip(buggy, near, strict=True) if not bugs_there]
    return set(credited), _distinct([wrong, *clean])


def _is_at(finding: Finding, bug: Bug) -> bool:
    last = min(finding.end_line, finding.line + LONGEST - 1)
    file, first, end = bug.span
    return finding.file == file and finding.line - MARGIN <= end and first <= last + MARGIN


def _distinct(reviews: Sequence[Sequence[Finding]]) -> list[Finding]:
    """Keep one finding a line, counting code in both the buggy and clean version only once."""
    places: dict[tuple[str, str, int], Finding] = {}  # Keyed by text, since lines may move.
    for findings in reviews:
        seen: Counter[tuple[str, str]] = Counter()
        for _, finding in sorted({(f.file, f.line): f for f in findings}.items()):
            key = finding.file, squeeze(finding.quote.partition("\n")[0])
            places.setdefault((*key, seen[key]), finding)
            seen[key] += 1
    return list(places.values())
