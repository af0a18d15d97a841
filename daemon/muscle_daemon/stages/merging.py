"""Merge the reports of one defect, from several passes or from a model and an analyzer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from muscle_daemon.domain import wording
from muscle_daemon.domain.finding import Finding, rank

_NEAR = 3
_ALIKE_IN_PLACE = 0.2
_ALIKE_ACROSS_PASSES = 0.3
_ALIKE_NEARBY = 0.5


def merge(passes: Sequence[Sequence[Finding]]) -> list[tuple[Finding, int]]:
    """Merge duplicates across passes, and pair each finding with its first pass's number, from 1.

    Two findings of one pass are never merged, because the model that wrote them meant two things.
    A later pass is told not to repeat the earlier ones, so sharing a line is not enough either.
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
        group_of: dict[int, int] = {}
        for _, new, old in sorted(pairs, key=lambda pair: -pair[0]):
            if new not in group_of and old not in group_of.values():
                group_of[new] = old
        for new, finding in enumerate(findings):
            if new in group_of:
                groups[group_of[new]].append(finding)
            else:
                groups.append([finding])
                firsts.append(number)
    return list(zip(map(_folded, groups), firsts, strict=True))


def with_analyzers(
    findings: Sequence[Finding], disabled: Collection[str]
) -> tuple[list[Finding], list[Finding]]:
    """Split findings into those to keep and the model's duplicates of an analyzer's findings.

    The analyzer's finding is kept, because its fix can be detected without a model. It takes the
    higher of the two severities, so that merging weakens no gate.
    """
    kept, duplicates, hits_by_file = dict(enumerate(findings)), [], defaultdict(list)
    for index, finding in enumerate(findings):
        if finding.source not in ("model", "learned") and finding.rule not in disabled:
            hits_by_file[finding.file].append(index)
    pairs = [
        (score, hit_at, model_at)
        for model_at, claim in enumerate(findings)
        if claim.source == "model"
        for hit_at in hits_by_file.get(claim.file, [])
        if (score := _repeats(claim, findings[hit_at]))
    ]
    for _, hit_at, model_at in sorted(pairs, reverse=True):
        if model_at in kept and kept[hit_at] is findings[hit_at]:
            duplicates.append(duplicate := kept.pop(model_at))
            hit, titles = findings[hit_at], [duplicate.title, *duplicate.also_said]
            kept[hit_at] = hit.model_copy(
                update={
                    "severity": min(hit.severity, duplicate.severity, key=rank),
                    "fix": hit.fix or duplicate.fix,
                    "auto_fixable": hit.auto_fixable or duplicate.auto_fixable,
                    "also_said": [title for title in titles if title != hit.title],
                }
            )
    return list(kept.values()), duplicates


def _repeats(claim: Finding, hit: Finding) -> float:
    """Score how far a model's finding repeats an analyzer's. One line may hold two bugs."""
    if claim.line > hit.end_line or hit.line > claim.end_line:
        return 0
    titles = _overlap(claim.title, hit.title)
    hit_terms = wording.terms(f"{hit.title} {hit.description} {hit.suggestion or ''}")
    shared = wording.terms(f"{claim.title} {claim.description}") & hit_terms
    long_terms = sum(len(term) > 3 for term in shared)
    related = claim.category == hit.category and (long_terms > 2 or titles >= _ALIKE_IN_PLACE)
    return titles + long_terms / 10 if related or titles >= _ALIKE_NEARBY else 0


def _likeness(one: Finding, other: Finding) -> float:
    gap = max(one.line - other.end_line, other.line - one.end_line)
    if one.file != other.file or gap > _NEAR:
        return 0
    texts = ((one.title, other.title), (one.description, other.description))
    titles, descriptions = (_overlap(*pair) for pair in texts)
    if gap > 0:
        # An identical title on nearby lines means two defects in similar code.
        return descriptions if titles >= _ALIKE_NEARBY and one.title != other.title else 0
    alike = max(titles, descriptions)
    return 1 + alike if alike >= _ALIKE_ACROSS_PASSES else 0


def _overlap(one: str, other: str) -> float:
    first, second = wording.terms(one), wording.terms(other)
    return len(first & second) / max(1, len(first | second))


def _folded(group: Sequence[Finding]) -> Finding:
    """Keep a group's most severe finding, with the others' titles in case they add something."""
    best = min(group, key=lambda finding: (rank(finding.severity), finding.fix is None))
    titles = {finding.title.lower(): finding.title for finding in group}
    also = [title for key, title in titles.items() if key != best.title.lower()]
    return best.model_copy(update={"passes": len(group), "also_said": also})
