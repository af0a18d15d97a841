"""Score findings and rules, and decide from the evidence what each rule's status is."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, select

from muscle_daemon.analyzers import running
from muscle_daemon.domain import change_rules, globs
from muscle_daemon.domain.finding import SEVERITIES, Severity, rank
from muscle_daemon.domain.memory import UNRESOLVED, Rule, RuleEvidence, RuleStatus
from muscle_daemon.memory import rules
from muscle_daemon.store import audit
from muscle_daemon.store.tables import findings
from muscle_daemon.system.settings import MemorySettings

_WEIGHTS: dict[Severity, int] = {"CRITICAL": 10, "HIGH": 6, "MEDIUM": 3, "LOW": 1, "INFO": 0}
_GIVEN_ORIGINS = ("user", "imported", "team")
_MOST_COUNTED = 5
_ACTIONS = {"active": "promoted", "candidate": "withdrawn", "quiet": "quieted"}


def score(severity: Severity, evidence: RuleEvidence, confirmed: bool) -> tuple[int, list[str]]:
    """Return the score of a finding or a rule, and a description of each part of that score."""
    parts = [
        (f"{severity.lower()} severity", _WEIGHTS[severity]),
        (f"found in {evidence.places} places", 3 * min(max(evidence.places - 1, 0), _MOST_COUNTED)),
        ("came back after a fix", 5 * min(evidence.regressions, _MOST_COUNTED)),
        ("was worth fixing", 2 * min(evidence.fixed, _MOST_COUNTED)),
        ("confirmed by a person", 10 if confirmed else 0),
        (f"{evidence.dismissed} dismissed", -4 * min(evidence.dismissed, _MOST_COUNTED)),
    ]
    return sum(points for _, points in parts), [f"{why} ({n:+})" for why, n in parts if n]


def reconsider(
    connection: Connection, rule_ids: Collection[str], settings: MemorySettings
) -> list[Rule]:
    """Recompute these rules' evidence, score and status, then store and return the rules."""
    updated, events = [], []
    for old in rules.by_id(connection, sorted(rule_ids)):
        rule = _with_evidence(connection, old)
        rule.score, rule.reasons = score(rule.severity, rule.evidence, rule.confirmed)
        if (trigger := rule.check) and trigger.is_written:
            points = 4 + 3 * min(trigger.yes, _MOST_COUNTED)
            rule.score += points
            rule.reasons.append(
                f"a written lesson, with {trigger.yes} of its matches judged real ({points:+})"
            )
        elif trigger:
            extra = [
                (f"the same edit in {trigger.fixes} fixes", 5 if trigger.fixes > 1 else 0),
                ("most like places have the fixed form", 4 if trigger.is_the_norm else 0),
                ("matches few places", max(0, 3 - trigger.violating)),
            ]
            rule.score += sum(points for _, points in extra)
            rule.reasons += [f"{why} ({points:+})" for why, points in extra if points]
        rule.status, why = _status(connection, rule, settings)
        if rule.status != old.status:
            action = f"rule_{_ACTIONS.get(rule.status, rule.status)}"
            events.append(audit.event(action, rule.id, why, score=rule.score, reasons=rule.reasons))
        updated.append(rule)
    rules.save(connection, updated)
    audit.record(connection, events)
    return updated


def _with_evidence(connection: Connection, rule: Rule) -> Rule:
    names = ("state", "rank", "file", "dismissed_by", "regressions", "present")
    deleted = findings.c.details[("change", "file_deleted")].as_boolean().label("deleted")
    undone = findings.c.details[("change", "taken_back")].as_boolean().label("undone")
    query = select(*(findings.c[name] for name in names), deleted, undone)
    found: Sequence[Any] = connection.execute(query.where(findings.c.rule_id == rule.id)).all()
    counted = [row for row in found if row.state not in ("dismissed", "lead", "absent")]
    paths = sorted({row.file for row in counted})
    evidence = RuleEvidence(
        places=len(counted),
        files=len(paths),
        open=sum(row.state in UNRESOLVED for row in found),
        fixed=sum(row.state == "fixed" and not (row.deleted or row.undone) for row in found),
        regressions=sum(row.regressions for row in counted),
        dismissed=sum(row.dismissed_by == "user" for row in found),
        present=sum(row.present for row in counted),
    )
    update: dict[str, Any] = {"evidence": evidence}
    if counted and rule.origin not in _GIVEN_ORIGINS and not rule.check and not rule.shared:
        worst = SEVERITIES[min(row.rank for row in counted)]
        update |= {"severity": worst, "scope": globs.glob_for_paths(paths)}
    return rule.model_copy(update=update)


def _is_linter_backlog(connection: Connection, rule: Rule) -> bool:
    """Tell whether only the project's linters report a rule, and it is style or was never fixed."""
    was_fixed = rule.evidence.fixed or rule.evidence.regressions
    if not rule.kind or (was_fixed and rule.category != "style"):
        return False
    query = select(findings.c.source, findings.c.rule).where(findings.c.rule_id == rule.id)
    found: Sequence[Any] = connection.execute(query.distinct()).all()
    return bool(found) and all(map(running.is_from_a_linter, found))


def _status(connection: Connection, rule: Rule, settings: MemorySettings) -> tuple[RuleStatus, str]:
    evidence, given = (
        rule.evidence,
        rule.origin in _GIVEN_ORIGINS or bool(rule.check or rule.contract),
    )
    if rule.archived_by == "judge":
        return "archived", "Its matches kept being judged harmless."
    if rule.archived_by == "team":
        return "archived", "Its shared file is not in this checkout."
    if rule.archived_by:
        return "archived", f"Clean in {rule.clean_versions} versions of {rule.scope}."
    noisy = evidence.dismissed >= max(settings.quiet_after, 3 * evidence.fixed)
    if noisy and not rule.confirmed and rule.category != "security":
        return "quiet", f"{evidence.dismissed} of its findings were dismissed."
    if rule.confirmed:
        why = "Confirmed."
    elif rule.borrowed:
        return "candidate", "Its check is only borrowed."
    elif rule.origin == change_rules.SOURCE:
        return "candidate", "Every change is checked for it already."
    elif given:
        why = "Admitted as a check." if rule.check else "Imported."
    elif _is_linter_backlog(connection, rule):
        return "candidate", "The project's own compiler or linter says so already."
    elif rule.recurring:
        why = "It came back." if evidence.regressions else f"Found in {evidence.places} places."
    elif evidence.places and rank(rule.severity) <= rank("high"):
        why = f"A {rule.severity.lower()} finding."
    else:
        return "candidate", "Too little stands behind it."
    cited = evidence.present or (rule.citation and rule.citation.present)
    needs_code = rule.citation or (evidence.places and not given and not rule.outlives_code)
    if needs_code and not cited and not rule.shared:
        return "stale", "The code that it cites is gone."
    return "active", why
