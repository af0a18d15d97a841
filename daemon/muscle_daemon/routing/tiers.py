"""Weigh a task's words and its measured files into a tier."""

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

SURE = 0.7
"""Below this confidence, a model is asked."""

_EACH_FURTHER_CUE = 0.6
_SURE_WITHOUT_A_CUE = 0.9
_SCOPE_WEIGHT = 1.5
_IN_A_CHORE = 0.3
_BARE_VERBS = ("edit", "substitute", "feature", "refactor")
"""These are as large as their object: "change" a label, or every service."""
_MOST_CONFIDENT = 0.95
_MANY_FILES, _MANY_FOLDERS, _MANY_LINES, _MANY_USERS, _MANY_BUGS = 25, 4, 10_000, 15, 5


class Reason(Record):
    source: Literal["task", "scope", "record", "model"]
    toward: Tier | None = Field(description="Null if it favours no tier.")
    text: str


class Judgement(NamedTuple):
    tier: Tier
    confidence: float
    kind: str
    """The kind of work, by which like tasks are found."""
    irreversible: bool
    reasons: list[Reason]


class _Weighed(NamedTuple):
    tier: Tier
    weight: float
    text: str


class Worded(NamedTuple):
    said: reading.TaskReading
    cues: list[tuple[reading.MatchedCue, float]]
    """With their weights, the heaviest first."""
    scores: list[float]
    features: list[str]


def worded(task: str) -> Worded:
    said = reading.read(task)
    cues = sorted(_weighted(said.heard), key=lambda pair: -pair[1])
    by_tier = ([weight for heard, weight in cues if heard.cue.tier == tier] for tier in TIERS)
    scores = [sum(w * _EACH_FURTHER_CUE**rank for rank, w in enumerate(own)) for own in by_tier]
    heard = {f"{h.cue.role} {h.cue.name}" for h, weight in cues if weight >= h.cue.weight}
    return Worded(said, cues, scores, ["always", *sorted(heard), *said.features])


def judge(task: str, extent: Extent | None = None) -> Judgement:
    said, cues, from_cues, features = worded(task)
    scores = dict(zip(TIERS, leanings.fitted().scores(from_cues, features), strict=True))
    by_words = max(TIERS, key=scores.__getitem__)
    kinds = (h.cue.name for h, _ in cues if h.cue.tier == by_words and h.cue.role != "manner")
    kind = next(kinds, "unknown")
    measured = list(_from_files(extent, by_words, kind, said.sweeping)) if extent else []
    for each in measured:
        scores[each.tier] += _SCOPE_WEIGHT * each.weight
    tier = max(TIERS, key=scores.__getitem__)
    confidence = 1 / sum(math.exp(score - scores[tier]) for score in scores.values())
    if kind == "unknown" and confidence < _SURE_WITHOUT_A_CUE:
        confidence = min(confidence, SURE - 0.05)
    reasons = [
        Reason(source="task", toward=h.cue.tier, text=f"{h.cue.reason} ({_quoted(h.phrase)}).")
        for h, weight in cues
        if weight >= 0.8
    ]
    if all(reason.toward != by_words for reason in reasons):
        reasons.append(_from_leanings(task, said.features, by_words))
    reasons += [
        Reason(
            source="task", toward=None, text=f"Not counted, as it is ruled out: {_quoted(text)}."
        )
        for text in said.ruled_out[:2]
    ]
    reasons += [Reason(source="scope", toward=each.tier, text=each.text) for each in measured]
    reasons.sort(key=lambda reason: reason.toward != tier)
    irreversible = any(h.cue.name == "irreversible" and w >= h.cue.weight for h, w in cues)
    return Judgement(tier, round(min(confidence, _MOST_CONFIDENT), 2), kind, irreversible, reasons)


def _from_leanings(task: str, features: list[str], tier: Tier) -> Reason:
    weights, at = leanings.fitted().weights, TIERS.index(tier)
    spelled = words.spellings(task)
    leaning = [f for f in features if f in spelled and f in weights and weights[f][at] >= 0.1]
    if strongest := sorted(leaning, key=lambda feature: -weights[feature][at])[:3]:
        listed = ", ".join(_quoted(spelled[feature]) for feature in strongest)
        return Reason(source="task", toward=tier, text=f"Its words lean this way ({listed}).")
    return Reason(source="task", toward=None, text="The task does not say what kind of work it is.")


def _weighted(heard: list[reading.MatchedCue]) -> Iterator[tuple[reading.MatchedCue, float]]:
    """A typo in the sharding guide is still a typo, and a task is as hard as its hardest part."""
    has_symptom = any(each.cue.name == "bug" and each.cue.weight > 1.5 for each in heard)
    # In "the formatter crashes", formatting is where the trouble is, and not the work.
    heard = [h for h in heard if h.ordered or not has_symptom or h.cue.tier != "mechanical"]
    work = [each for each in heard if each.cue.role == "work"]
    lead = min(work, key=lambda each: (each.position, -each.cue.weight), default=None)
    clerical = [each.cue for each in work if each.cue.tier == "mechanical" and each.cue.weight >= 3]
    hardest = max((TIERS.index(each.cue.tier) for each in work if each.cue.weight > 3), default=0)
    is_chore = bool(clerical) and hardest == 0
    leads_deeper = lead is not None and lead.cue.tier != "mechanical"
    is_far_reaching = any(each.cue.name in ("system", "breadth") for each in heard) and not is_chore
    has_depth = any(each.cue.tier != "mechanical" and each.cue.weight > 1 for each in heard)
    for each in heard:
        if each.cue.name == "plain" and has_depth:
            continue
        cue, weight = each.cue, each.cue.weight
        weight *= 1.3 if each.times > 1 and cue.role == "subject" else 1
        if cue.name == "irreversible" and not is_chore:
            weight *= 2
        elif cue.tier != "mechanical" and is_chore and each is not lead:
            weight *= _IN_A_CHORE if cue.role == "subject" else 0.7
        elif TIERS.index(cue.tier) < hardest or (cue.name in ("tests", "docs") and leads_deeper):
            weight *= 0.5
        elif cue.name in _BARE_VERBS and is_far_reaching:
            weight *= 0.4
        elif cue.tier == "architectural" and cue.role == "subject" and lead and hardest < 2:
            # Where a bug or a setting lives does not make it a question of design.
            weight *= 0.5 if lead.cue.name in ("bug", "performance", "review", "tests") else 1
        yield each, weight


def _from_files(extent: Extent, tier: Tier, kind: str, sweeping: bool) -> Iterator[_Weighed]:
    if extent.basis == "none" or not extent.files:
        return
    trust = 0.4 if extent.basis == "guessed" else 1
    above = TIERS[min(TIERS.index(tier) + 1, 2)]
    size = f"{_some(extent.files, 'file')} in {_some(extent.folders, 'folder')}"
    size += f", {_some(extent.lines, 'line')}"
    is_wide = extent.files >= _MANY_FILES and extent.folders >= _MANY_FOLDERS
    reshapes = kind in ("refactor", "migration", "restructure", "unknown")
    changes_code = kind not in ("docs", "tests", "tidy", "review")
    if is_wide or extent.lines >= _MANY_LINES:
        # For most work, a wide scope is only where to look. These kinds change all of it.
        whole = reshapes or (sweeping and changes_code)
        weight = min(4.5, 1.2 * math.log2(max(2, extent.files / 4))) if whole else 0.5
        yield _Weighed(above, trust * weight, f"The scope is wide: {size}.")
    elif extent.basis != "guessed" and extent.files <= 2 and extent.lines <= 600:
        below: Tier = "mechanical" if tier == "mechanical" else "reasoning"
        yield _Weighed(below, 1 if tier == "architectural" else 0.5, f"The scope is small: {size}.")
    if not changes_code:
        return
    users = max(extent.used_by, extent.name_uses) if reshapes else extent.name_uses
    if users >= _MANY_USERS:
        weight = min(3.5, 1.5 * math.log2(2 * users / _MANY_USERS))
        toward = above if reshapes else "reasoning"
        yield _Weighed(toward, trust * weight, f"It is widely used, by {users:,} files.")
    elif extent.used_by >= _MANY_USERS:
        yield _Weighed("reasoning", trust * 0.6, f"{extent.used_by:,} other files import it.")
    if tier == "architectural":
        return
    if not is_wide and extent.past_bugs >= _MANY_BUGS * extent.files**0.5:
        yield _Weighed("reasoning", trust * 0.8, f"It has had {extent.past_bugs:,} bugs or fixes.")
    if extent.source_files and not extent.tested:
        yield _Weighed("reasoning", trust * 0.6, "No test was found that would catch a mistake.")


def _quoted(phrase: str) -> str:
    for placeholder in ("FILE", "NAME", "QUOTE", "ERROR"):
        phrase = phrase.replace(placeholder, "…")
    return f'"{one_line(phrase.replace("UNCHANGED", "no change of behaviour"), 60)}"'


def _some(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
