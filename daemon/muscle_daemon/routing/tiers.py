"""Choose a task's tier by weighing its words and the measurements of its files."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import Field

from muscle_daemon.context_packs import words
from muscle_daemon.context_packs.likely import Extent
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.routing import leanings, reading
from muscle_daemon.routing.cues import TIERS, Tier

SURE_CONFIDENCE = 0.7
"""The confidence below which a model is asked for its opinion."""

_CUE_DECAY = 0.6
_SURE_WITHOUT_A_CUE = 0.9
_SCOPE_WEIGHT = 1.5
_CHORE_SUBJECT_WEIGHT = 0.3
_BARE_VERBS = ("edit", "substitute", "feature", "refactor")
"""Verbs that say little about a task's size: one can "change" a label, or every service."""
_MAX_CONFIDENCE = 0.95
_MANY_FILES, _MANY_FOLDERS, _MANY_LINES, _MANY_USERS, _MANY_BUGS = 25, 4, 10_000, 15, 5


class Reason(Record):
    source: Literal["task", "scope", "record", "model"]
    toward: Tier | None = Field(description="Null if it favours no tier.")
    text: str


class Judgement(NamedTuple):
    tier: Tier
    confidence: float
    kind: str
    """The kind of work, which is used to find similar past tasks."""
    irreversible: bool
    reasons: list[Reason]


class _Signal(NamedTuple):
    tier: Tier
    weight: float
    text: str


class WordScores(NamedTuple):
    said: reading.TaskReading
    cues: list[tuple[reading.MatchedCue, float]]
    """The matched cues with their weights, heaviest first."""
    scores: list[float]
    features: list[str]


def score_words(task: str) -> WordScores:
    parsed = reading.read(task)
    cues = sorted(_weighted(parsed.heard), key=lambda pair: -pair[1])
    by_tier = ([weight for match, weight in cues if match.cue.tier == tier] for tier in TIERS)
    scores = [sum(w * _CUE_DECAY**rank for rank, w in enumerate(own)) for own in by_tier]
    strong = {f"{m.cue.role} {m.cue.name}" for m, weight in cues if weight >= m.cue.weight}
    return WordScores(parsed, cues, scores, ["always", *sorted(strong), *parsed.features])


def judge(task: str, extent: Extent | None = None) -> Judgement:
    parsed, cues, from_cues, features = score_words(task)
    scores = dict(zip(TIERS, leanings.fitted().scores(from_cues, features), strict=True))
    by_words = max(TIERS, key=scores.__getitem__)
    kinds = (m.cue.name for m, _ in cues if m.cue.tier == by_words and m.cue.role != "manner")
    kind = next(kinds, "unknown")
    measured = list(_from_files(extent, by_words, kind, parsed.sweeping)) if extent else []
    for each in measured:
        scores[each.tier] += _SCOPE_WEIGHT * each.weight
    tier = max(TIERS, key=scores.__getitem__)
    confidence = 1 / sum(math.exp(score - scores[tier]) for score in scores.values())
    if kind == "unknown" and confidence < _SURE_WITHOUT_A_CUE:
        confidence = min(confidence, SURE_CONFIDENCE - 0.05)
    reasons = [
        Reason(source="task", toward=m.cue.tier, text=f"{m.cue.reason} ({_quoted(m.phrase)}).")
        for m, weight in cues
        if weight >= 0.8
    ]
    if all(reason.toward != by_words for reason in reasons):
        reasons.append(_from_leanings(task, parsed.features, by_words))
    for phrase in parsed.ruled_out[:2]:
        text = f"Not counted, as it is ruled out: {_quoted(phrase)}."
        reasons.append(Reason(source="task", toward=None, text=text))
    reasons += [Reason(source="scope", toward=each.tier, text=each.text) for each in measured]
    reasons.sort(key=lambda reason: reason.toward != tier)
    irreversible = any(m.cue.name == "irreversible" and w >= m.cue.weight for m, w in cues)
    return Judgement(tier, round(min(confidence, _MAX_CONFIDENCE), 2), kind, irreversible, reasons)


def _from_leanings(task: str, features: list[str], tier: Tier) -> Reason:
    weights, at = leanings.fitted().weights, TIERS.index(tier)
    spelled = words.spellings(task)
    leaning = [f for f in features if f in spelled and f in weights and weights[f][at] >= 0.1]
    if strongest := sorted(leaning, key=lambda feature: -weights[feature][at])[:3]:
        listed = ", ".join(_quoted(spelled[feature]) for feature in strongest)
        return Reason(source="task", toward=tier, text=f"Its words lean this way ({listed}).")
    return Reason(source="task", toward=None, text="The task does not say what kind of work it is.")


def _weighted(found: list[reading.MatchedCue]) -> Iterator[tuple[reading.MatchedCue, float]]:
    """Weight each cue in its context, so that a task is as hard as its hardest part.

    A subject counts for little in a chore: a typo in the sharding guide is still a typo.
    """
    has_symptom = any(each.cue.name == "bug" and each.cue.weight > 1.5 for each in found)
    # In "the formatter crashes", formatting is where the trouble is, and not the work.
    found = [m for m in found if m.ordered or not has_symptom or m.cue.tier != "mechanical"]
    work = [each for each in found if each.cue.role == "work"]
    lead = min(work, key=lambda each: (each.position, -each.cue.weight), default=None)
    hardest = max((TIERS.index(each.cue.tier) for each in work if each.cue.weight > 3), default=0)
    is_chore = hardest == 0 and any(m.cue.tier == "mechanical" and m.cue.weight >= 3 for m in work)
    leads_deeper = lead is not None and lead.cue.tier != "mechanical"
    is_far_reaching = any(each.cue.name in ("system", "breadth") for each in found) and not is_chore
    has_depth = any(each.cue.tier != "mechanical" and each.cue.weight > 1 for each in found)
    for each in found:
        if each.cue.name == "plain" and has_depth:
            continue
        cue, weight = each.cue, each.cue.weight
        weight *= 1.3 if each.times > 1 and cue.role == "subject" else 1
        if cue.name == "irreversible" and not is_chore:
            weight *= 2
        elif cue.tier != "mechanical" and is_chore and each is not lead:
            weight *= _CHORE_SUBJECT_WEIGHT if cue.role == "subject" else 0.7
        elif TIERS.index(cue.tier) < hardest or (cue.name in ("tests", "docs") and leads_deeper):
            weight *= 0.5
        elif cue.name in _BARE_VERBS and is_far_reaching:
            weight *= 0.4
        elif cue.tier == "architectural" and cue.role == "subject" and lead and hardest < 2:
            # Where a bug or a setting lives does not make it a question of design.
            weight *= 0.5 if lead.cue.name in ("bug", "performance", "review", "tests") else 1
        yield each, weight


def _from_files(extent: Extent, tier: Tier, kind: str, sweeping: bool) -> Iterator[_Signal]:
    if extent.basis == "none" or not extent.files:
        return
    trust = 0.4 if extent.basis == "guessed" else 1
    above = TIERS[min(TIERS.index(tier) + 1, 2)]
    size = f"{_counted(extent.files, 'file')} in {_counted(extent.folders, 'folder')}"
    size += f", {_counted(extent.lines, 'line')}"
    is_wide = extent.files >= _MANY_FILES and extent.folders >= _MANY_FOLDERS
    reshapes = kind in ("refactor", "migration", "restructure", "unknown")
    changes_code = kind not in ("docs", "tests", "tidy", "review")
    if is_wide or extent.lines >= _MANY_LINES:
        # For most work, a wide scope is only where to look. These kinds change all of it.
        whole = reshapes or (sweeping and changes_code)
        weight = min(4.5, 1.2 * math.log2(max(2, extent.files / 4))) if whole else 0.5
        yield _Signal(above, trust * weight, f"The scope is wide: {size}.")
    elif extent.basis != "guessed" and extent.files <= 2 and extent.lines <= 600:
        below: Tier = "mechanical" if tier == "mechanical" else "reasoning"
        weight = 1 if tier == "architectural" else 0.5
        yield _Signal(below, weight, f"The scope is small: {size}.")
    if not changes_code:
        return
    users = max(extent.used_by, extent.name_uses) if reshapes else extent.name_uses
    if users >= _MANY_USERS:
        weight = min(3.5, 1.5 * math.log2(2 * users / _MANY_USERS))
        toward = above if reshapes else "reasoning"
        yield _Signal(toward, trust * weight, f"It is widely used, by {users:,} files.")
    elif extent.used_by >= _MANY_USERS:
        yield _Signal("reasoning", trust * 0.6, f"{extent.used_by:,} other files import it.")
    if tier == "architectural":
        return
    if not is_wide and extent.past_bugs >= _MANY_BUGS * extent.files**0.5:
        yield _Signal("reasoning", trust * 0.8, f"It has had {extent.past_bugs:,} bugs or fixes.")
    if extent.source_files and not extent.tested:
        yield _Signal("reasoning", trust * 0.6, "No test was found that would catch a mistake.")


def _quoted(phrase: str) -> str:
    for placeholder in ("FILE", "NAME", "QUOTE", "ERROR"):
        phrase = phrase.replace(placeholder, "…")
    return f'"{one_line(phrase.replace("UNCHANGED", "no change of behaviour"), 60)}"'


def _counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
