"""Shift a tier by how like work went when it was delegated in this project."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from muscle_daemon.context_packs import words
from muscle_daemon.domain.text import one_line
from muscle_daemon.routing.cues import TIERS, Tier
from muscle_daemon.routing.tiers import Judgement, Reason

DAYS = 90
LONGEST_TASK = 500
"""Only the start of a task is stored, so only that is compared."""

_SAME, _ALIKE, _ALIKE_IN_KIND = 0.85, 0.5, 0.3
_FAILURES_TO_RISE, _SUCCESSES_TO_FALL = 2, 3


class Precedent(NamedTuple):
    label: str
    """How a person finds it again, such as `run 1a2b3c4d`."""
    task: str
    kind: str | None
    files: Sequence[str]
    verified: bool
    """Whether it was delegated with verification, as `reasoning` is."""
    succeeded: bool


def shifted(
    judged: Judgement, task: str, files: Collection[str], record: Sequence[Precedent]
) -> Judgement:
    terms = set(words.terms(one_line(task, LONGEST_TASK)))
    like = [(p, weight) for p in record if (weight := _likeness(p, terms, judged.kind, files))]
    if not like:
        return judged
    level = start = TIERS.index(judged.tier)
    while level < 2 and _fails_at(level, like):
        level += 1
    failed = [each for each, _ in like if not each.succeeded]
    passed = [each for each, _ in like if each.succeeded]
    # Sharing a file is reason enough for more care, but not for less.
    close = sum(_overlap(each, terms) >= _ALIKE_IN_KIND for each in passed)
    if not failed and close >= _SUCCESSES_TO_FALL and not judged.irreversible:
        level = max(0, start - 1)
    counts = (("failed", failed), ("succeeded", passed))
    tally = " and ".join(f"{verb} {_times(found)}" for verb, found in counts if found)
    tier: Tier = TIERS[level]
    if level == start:
        reason = Reason(source="record", toward=None, text=f"Like work {tally}: the tier stays.")
        return judged._replace(reasons=[*judged.reasons, reason])
    text = f"Moved {'up' if level > start else 'down'} from {judged.tier}: like work {tally}."
    agreeing = len(failed if level > start else passed)
    return judged._replace(
        tier=tier,
        confidence=round(min(0.95, (agreeing + 1) / (len(like) + 2)), 2),
        reasons=[Reason(source="record", toward=tier, text=text), *judged.reasons],
    )


def _likeness(past: Precedent, terms: set[str], kind: str, files: Collection[str]) -> int:
    """2 for the same task, 1 for a like one, else 0."""
    overlap = _overlap(past, terms)
    if overlap >= _SAME:
        return 2
    if past.kind != kind or kind == "unknown":
        # Documenting a parser is not like debugging it, however many words they share.
        return int(overlap >= _ALIKE and (past.kind is None or "unknown" in (kind, past.kind)))
    return int(overlap >= _ALIKE_IN_KIND or any(path in files for path in past.files))


def _overlap(past: Precedent, terms: set[str]) -> float:
    theirs = set(words.terms(past.task))
    return len(terms & theirs) / max(1, len(terms | theirs))


def _fails_at(level: int, like: Sequence[tuple[Precedent, int]]) -> bool:
    """Failing without verification says nothing of work with it, and the reverse for success."""
    failures = sum(weight for p, weight in like if not p.succeeded and p.verified >= level)
    successes = sum(weight for p, weight in like if p.succeeded and p.verified <= level)
    return failures >= _FAILURES_TO_RISE and failures > successes


def _times(found: Sequence[Precedent]) -> str:
    number = {1: "once", 2: "twice"}.get(len(found), f"{len(found):,} times")
    labels = ", ".join(each.label for each in found[:3]) + ", …" * (len(found) > 3)
    return f"{number} ({one_line(labels, 120)})"
