"""Score findings and rules, and decide from the evidence what each rule's status is."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, select

from muscle_daemon.analyzers import running
from muscle_daemon.domain import globs
from muscle_daemon.domain.finding import SEVERITIES, Severity, rank
from muscle_daemon.domain.memory import UNRESOLVED, Rule, RuleEvidence, RuleStatus
from muscle_daemon.memory import rules
from muscle_daemon.store import audit
from muscle_daemon.store.tables import findings
from muscle_daemon.system.settings import MemorySettings

_WEIGHTS: dict[Severity, int] = {"CRITICAL": 10, "HIGH": 6, "MEDIUM": 3, "LOW": 1, "INFO": 0}
_GIVEN = ("user", "imported")
_MOST_COUNTED = 5
_ACTIONS = {"active": "promoted", "candidate": "withdrawn", "quiet": "quieted"}


def score(severity: Severity, evidence: RuleEvidence, confirmed: bool) -> tuple[int, list[str]]:
    """The total, and each part of it in words."""
    parts = [
        (f"{severity.lower()} severity", _WEIGHTS[severity]),
        (f"found in {evidence.places} places", 3 * min(max(evidence.places - 1, 0), _MOST_COUNTED)),
        ("came back after a fix", 5 * min(evidence.regressions, _MOST_COUNTED)),
        ("was worth fixing", 2 * min(evidence.fixed, _MOST_COUNTED)),
        ("confirmed by a person", 10 * confirmed),
        (f"{evidence.dismissed} dismissed", -4 * min(evidence.dismissed, _MOST_COUNTED)),
    ]
    return sum(points for _, points in parts), [f"{why} ({n:+})" for why, n in parts if n]


def reconsider(
    connection: Connection, rule_ids: Collection[str], settings: MemorySettings
) -> list[Rule]:
    """Bring these rules in line with their findings. Returns them as they now are."""
    judged, events = [], []
    for old in rules.by_id(connection, sorted(rule_ids)):
        rule = _with_evidence(connection, old)
        rule.score, rule.reasons = score(rule.severity, rule.evidence, rule.confirmed)
        if check := rule.check:
            extra = [
                (f"the same edit in {check.fixes} fixes", 5 * (check.fixes > 1)),
                ("most like places have the fixed form", 4 * check.is_the_norm),
                ("matches few places", max(0, 3 - check.violating)),
            ]
            rule.score += sum(points for _, points in extra)
            rule.reasons += [f"{why} ({points:+})" for why, points in extra if points]
        rule.status, why = _status(connection, rule, settings)
        if rule.status != old.status:
            action = _ACTIONS.get(rule.status, rule.status)
            events.append(
                audit.event(f"rule_{action}", rule.id, why, score=rule.score, reasons=rule.reasons)
            )
        judged.append(rule)
    rules.save(connection, judged)
    audit.record(connection, events)
    return judged


def _with_evidence(connection: Connection, rule: Rule) -> Rule:
    names = ("state", "rank", "file", "dismissed_by", "regressions", "present")
    deleted = findings.c.details[("change", "file_deleted")].as_boolean().label("deleted")
    query = select(*(findings.c[name] for name in names), deleted)
    found: Sequence[Any] = connection.execute(query.where(findings.c.rule_id == rule.id)).all()
    standing = [row for row in found if row.state not in ("dismissed", "lead")]
    paths = sorted({row.file for row in standing})
    evidence = RuleEvidence(
        places=len(standing),
        files=len(paths),
        open=sum(row.state in UNRESOLVED for row in found),
        fixed=sum(row.state == "fixed" and not row.deleted for row in found),
        regressions=sum(row.regressions for row in standing),
        dismissed=sum(row.dismissed_by == "user" for row in found),
        present=sum(row.present for row in standing),
    )
    update: dict[str, Any] = {"evidence": evidence}
    if standing and rule.origin not in _GIVEN and not rule.check:
        worst = SEVERITIES[min(row.rank for row in standing)]
        update |= {"severity": worst, "scope": globs.around(paths)}
    return rule.model_copy(update=update)


def _is_left_to_its_tool(connection: Connection, rule: Rule) -> bool:
    """What the project's linter says and nobody mends is a backlog, and no lesson. Nor is style."""
    mended = rule.evidence.fixed or rule.evidence.regressions
    if not rule.kind or (mended and rule.category != "style"):
        return False
    query = select(findings.c.source, findings.c.rule).where(findings.c.rule_id == rule.id)
    found: Sequence[Any] = connection.execute(query.distinct()).all()
    return bool(found) and all(map(running.is_from_a_linter, found))


def _status(connection: Connection, rule: Rule, settings: MemorySettings) -> tuple[RuleStatus, str]:
    evidence, given = rule.evidence, rule.origin in _GIVEN or rule.check is not None
    if rule.archived_by:
        return "archived", f"Clean in {rule.clean_versions} versions of {rule.scope}."
    noisy = evidence.dismissed >= max(settings.quiet_after, 3 * evidence.fixed)
    if noisy and not rule.confirmed and rule.category != "security":
        return "quiet", f"{evidence.dismissed} of its findings were dismissed."
    if rule.confirmed:
        why = "Confirmed."
    elif rule.borrowed:
        return "candidate", "Its check is only borrowed."
    elif given:
        why = "Admitted as a check." if rule.check else "Imported."
    elif _is_left_to_its_tool(connection, rule):
        return "candidate", "The project's own compiler or linter says so already."
    elif rule.recurring:
        why = "It came back." if evidence.regressions else f"Found in {evidence.places} places."
    elif evidence.places and rank(rule.severity) <= rank("high"):
        why = f"A {rule.severity.lower()} finding."
    else:
        return "candidate", "Too little stands behind it."
    cited = evidence.present or (rule.citation and rule.citation.present)
    needs_code = rule.citation or (evidence.places and not given and not rule.outlives_code)
    if needs_code and not cited:
        return "stale", "The code that it cites is gone."
    return "active", why
