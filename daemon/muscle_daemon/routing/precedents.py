"""Raise or lower a task's tier by how similar delegated work went in this project."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from muscle_daemon.context_packs import words
from muscle_daemon.domain.text import one_line
from muscle_daemon.routing.cues import TIERS, Tier
from muscle_daemon.routing.tiers import Judgement, Reason

DAYS = 90
LONGEST_TASK = 500
"""The number of a task's characters that are stored, and so compared."""

_SAME, _ALIKE, _ALIKE_IN_KIND = 0.85, 0.5, 0.3
_FAILURES_TO_RISE, _SUCCESSES_TO_FALL = 2, 3


class Precedent(NamedTuple):
    label: str
    """The name by which a person can look this work up, such as `run 1a2b3c4d`."""
    task: str
    kind: str | None
    files: Sequence[str]
    verified: bool
    """Whether the work was delegated with verification, as the `reasoning` tier is."""
    succeeded: bool


def shifted(
    judged: Judgement, task: str, files: Collection[str], record: Sequence[Precedent]
) -> Judgement:
    terms = set(words.terms(one_line(task, LONGEST_TASK)))
    similar = [(p, score) for p in record if (score := _likeness(p, terms, judged.kind, files))]
    if not similar:
        return judged
    level = start = TIERS.index(judged.tier)
    while level < 2 and _fails_at(level, similar):
        level += 1
    failed = [each for each, _ in similar if not each.succeeded]
    passed = [each for each, _ in similar if each.succeeded]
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
        confidence=round(min(0.95, (agreeing + 1) / (len(similar) + 2)), 2),
        reasons=[Reason(source="record", toward=tier, text=text), *judged.reasons],
    )


def _likeness(past: Precedent, terms: set[str], kind: str, files: Collection[str]) -> int:
    """Rate a past task as 2 if it is the same task, 1 if it is similar, and otherwise 0."""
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


def _fails_at(level: int, similar: Sequence[tuple[Precedent, int]]) -> bool:
    """Tell whether similar work mostly fails at this tier's level.

    A failure without verification says nothing about verified work, and the reverse for success.
    """
    failures = sum(weight for p, weight in similar if not p.succeeded and p.verified >= level)
    successes = sum(weight for p, weight in similar if p.succeeded and p.verified <= level)
    return failures >= _FAILURES_TO_RISE and failures > successes


def _times(found: Sequence[Precedent]) -> str:
    number = {1: "once", 2: "twice"}.get(len(found), f"{len(found):,} times")
    labels = ", ".join(each.label for each in found[:3]) + (", …" if len(found) > 3 else "")
    return f"{number} ({one_line(labels, 120)})"
