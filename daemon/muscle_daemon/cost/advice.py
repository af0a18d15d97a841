"""Recommend changes to settings from statistics about a project's past reviews."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import Field

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest
from muscle_daemon.store.tallies import Sum
from muscle_daemon.system.settings import Settings

_ENOUGH_BUNDLES = 10
_ENOUGH_OPINIONS = 30
_ENOUGH_DISMISSALS = 3
_ENOUGH_FAILURES = 3
_SMALLEST_BUNDLE = 4000


class FindingOutcomes(NamedTuple):
    """These are the counts of a group of findings by outcome, and of those about security."""

    dismissed: int = 0
    fixed: int = 0
    open: int = 0
    security: int = 0


class UsageFacts(NamedTuple):
    passes: Mapping[str, Sum]
    """This holds the totals of each extra review pass, keyed by its number, starting at 2."""
    refuter: Sum
    rules: Mapping[str, FindingOutcomes]
    undoubted: FindingOutcomes
    """These are the outcomes of the model's findings that had no second opinion."""
    outcomes: Mapping[str, int]
    """This counts the `find` stage's requests by outcome, since the bundle size was last tuned."""


class Recommendation(Record):
    id: str
    key: str
    value: Any = Field(description="For a list, the item to add.")
    summary: str
    evidence: str
    safe: bool = Field(description="Whether, on this record, it would have lost and cost nothing.")


def recommend(facts: UsageFacts, settings: Settings) -> list[Recommendation]:
    sources = (_idle_passes, _second_opinions, _noisy_rules, _large_bundles)
    return [found for source in sources for found in source(facts, settings)]


def _idle_passes(facts: UsageFacts, settings: Settings) -> Iterator[Recommendation]:
    now = settings.review.intensity
    choices = {
        "exhaustive": [("moderate", "345"), ("intensive", "45")],
        "intensive": [("moderate", "3")],
    }
    for lower, numbers in choices.get(now, []):
        sums = [facts.passes.get(number, Sum()) for number in numbers]
        bundles = min(each.times for each in sums)
        if bundles >= _ENOUGH_BUNDLES and not any(each.after for each in sums):
            evidence = (
                f"Over {bundles:,} bundles, the passes from number {numbers[0]} on gave "
                f"{sum(each.before for each in sums):,} findings, and none that stood was new."
            )
            summary = f"Review at {lower}, not {now}"
            yield _proposal("review.intensity", lower, summary, evidence, True)
            return


def _second_opinions(facts: UsageFacts, settings: Settings) -> Iterator[Recommendation]:
    now, (dismissed, fixed, still_open, _) = settings.review.intensity, facts.undoubted
    total = dismissed + fixed + still_open
    if now == "minimal" and dismissed >= _ENOUGH_DISMISSALS + 2 and dismissed >= 0.4 * total:
        evidence = f"{dismissed:,} of the model's {total:,} unchecked findings were dismissed."
        yield _proposal("review.intensity", "moderate", "Get second opinions", evidence, False)
    helped = facts.refuter.after or facts.passes.get("2", Sum()).after
    if now == "moderate" and facts.refuter.before >= _ENOUGH_OPINIONS and not helped:
        evidence = (
            f"None of {facts.refuter.before:,} was a refutation. The second pass, which found "
            "nothing new, and lookups would end too."
        )
        yield _proposal("review.intensity", "minimal", "Drop second opinions", evidence, False)


def _noisy_rules(facts: UsageFacts, settings: Settings) -> Iterator[Recommendation]:
    for rule, (dismissed, fixed, still_open, security) in sorted(facts.rules.items()):
        noisy = dismissed >= max(_ENOUGH_DISMISSALS, 3 * (fixed + still_open))
        if noisy and rule not in settings.review.disabled_rules:
            evidence = f"Dismissed: {dismissed:,}. Fixed: {fixed:,}. Open: {still_open:,}."
            if security:
                evidence += " It is about security."
            safe = not (fixed or still_open or security)
            yield _proposal("review.disabled_rules", rule, f"Switch off {rule}", evidence, safe)


def _large_bundles(facts: UsageFacts, settings: Settings) -> Iterator[Recommendation]:
    wasted = facts.outcomes.get("cut_off", 0) + facts.outcomes.get("too_long", 0)
    total, half = sum(facts.outcomes.values()), settings.review.bundle_bytes // 2
    if wasted >= max(_ENOUGH_FAILURES, total / 5) and half >= _SMALLEST_BUNDLE:
        evidence = (
            f"{wasted:,} of {total:,} requests were too large or cut off, and had to be split."
            " Cached answers would be asked for again."
        )
        yield _proposal("review.bundle_bytes", half, "Halve the size of bundles", evidence, False)


def _proposal(key: str, value: Any, summary: str, evidence: str, safe: bool) -> Recommendation:
    return Recommendation(
        id=digest(key, value)[:8],
        key=key,
        value=value,
        summary=summary,
        evidence=evidence,
        safe=safe,
    )
