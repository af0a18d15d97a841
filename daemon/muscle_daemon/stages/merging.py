"""Fold what several passes, or a model and an analyzer, said of one defect into one finding."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from muscle_daemon.domain import wording
from muscle_daemon.domain.finding import Finding, rank

_NEAR = 3
_ALIKE_IN_PLACE = 0.2
_ALIKE_NEARBY = 0.5


def merge(passes: Sequence[Sequence[Finding]]) -> list[tuple[Finding, int]]:
    """Each with the number of the first pass that had it, from 1.

    Two findings of one pass are never merged: the model that wrote them meant two things.
    """
    groups: list[list[Finding]] = []
    firsts = []
    for number, findings in enumerate(passes, 1):
        pairs = [
            (score, new, old)
            for new, finding in enumerate(findings)
            for old, group in enumerate(groups)
            if (score := max(_likeness(finding, other) for other in group))
        ]
        homes: dict[int, int] = {}
        for _, new, old in sorted(pairs, key=lambda pair: -pair[0]):
            if new not in homes and old not in homes.values():
                homes[new] = old
        for new, finding in enumerate(findings):
            if new in homes:
                groups[homes[new]].append(finding)
            else:
                groups.append([finding])
                firsts.append(number)
    return list(zip(map(_folded, groups), firsts, strict=True))


def with_analyzers(
    findings: Sequence[Finding], disabled: Collection[str]
) -> tuple[list[Finding], list[Finding]]:
    """The findings that stand, and those of the model that only repeat an analyzer's.

    The analyzer's stands, as it can be seen to go with no model. It takes the graver severity, so
    that no gate is the weaker for it.
    """
    kept, echoes, ruled = dict(enumerate(findings)), [], defaultdict(list)
    for index, finding in enumerate(findings):
        if finding.source not in ("model", "learned") and finding.rule not in disabled:
            ruled[finding.file].append(index)
    pairs = [
        (score, own, said)
        for said, opinion in enumerate(findings)
        if opinion.source == "model"
        for own in ruled.get(opinion.file, [])
        if (score := _repeats(opinion, findings[own]))
    ]
    for _, own, said in sorted(pairs, reverse=True):
        if said in kept and kept[own] is findings[own]:
            echoes.append(echo := kept.pop(said))
            hit, titles = findings[own], [echo.title, *echo.also_said]
            kept[own] = hit.model_copy(
                update={
                    "severity": min(hit.severity, echo.severity, key=rank),
                    "fix": hit.fix or echo.fix,
                    "auto_fixable": hit.auto_fixable or echo.auto_fixable,
                    "also_said": [title for title in titles if title != hit.title],
                }
            )
    return list(kept.values()), echoes


def _repeats(opinion: Finding, hit: Finding) -> float:
    """One line may hold two bugs, so the place is not enough."""
    if opinion.line > hit.end_line or hit.line > opinion.end_line:
        return 0
    titles = _overlap(opinion.title, hit.title)
    shared = wording.terms(f"{opinion.title} {opinion.description}") & wording.terms(
        f"{hit.title} {hit.description} {hit.suggestion or ''}"
    )
    telling = sum(len(term) > 3 for term in shared)
    akin = opinion.category == hit.category and (telling > 2 or titles >= _ALIKE_IN_PLACE)
    return titles + telling / 10 if akin or titles >= _ALIKE_NEARBY else 0


def _likeness(one: Finding, other: Finding) -> float:
    gap = max(one.line - other.end_line, other.line - one.end_line)
    if one.file != other.file or gap > _NEAR:
        return 0
    texts = ((one.title, other.title), (one.description, other.description))
    titles, descriptions = (_overlap(*pair) for pair in texts)
    if gap > 0:
        # The same words for like code on two lines are two defects.
        return descriptions if titles >= _ALIKE_NEARBY and one.title != other.title else 0
    alike = max(titles, descriptions)
    shares_a_word = _overlap(*(f"{f.title} {f.description}" for f in (one, other))) > 0
    return (
        1 + alike
        if alike >= _ALIKE_IN_PLACE or (shares_a_word and one.category == other.category)
        else 0
    )


def _overlap(one: str, other: str) -> float:
    first, second = wording.terms(one), wording.terms(other)
    return len(first & second) / max(1, len(first | second))


def _folded(group: Sequence[Finding]) -> Finding:
    """The gravest speaks for all. The others' titles are kept, in case they meant more."""
    best = min(group, key=lambda finding: (rank(finding.severity), finding.fix is None))
    titles = {finding.title.lower(): finding.title for finding in group}
    also = [title for key, title in titles.items() if key != best.title.lower()]
    return best.model_copy(update={"passes": len(group), "also_said": also})
