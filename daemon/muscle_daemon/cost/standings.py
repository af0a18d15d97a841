"""Count the ledger's findings by what became of them."""

from sqlalchemy import ColumnElement, Connection, case, func, select

from muscle_daemon.cost.advice import FindingOutcomes
from muscle_daemon.domain.memory import OPEN
from muscle_daemon.store import rows
from muscle_daemon.store.tables import findings, rules

_COUNTS = (
    func.count().filter(findings.c.dismissed_by == "user"),
    func.count().filter(findings.c.state == "fixed"),
    func.count().filter(findings.c.state.in_(OPEN)),
    func.count().filter(findings.c.category == "security"),
)


def by_rule(connection: Connection) -> dict[str, FindingOutcomes]:
    query = select(findings.c.rule, *_COUNTS).where(findings.c.rule.is_not(None))
    counted = connection.execute(query.group_by(findings.c.rule))
    return {rule: FindingOutcomes(*counts) for rule, *counts in counted}


def unchecked_outcomes(connection: Connection) -> FindingOutcomes:
    unchecked = findings.c.details[("second_opinion", "verdict")].as_string().is_(None)
    query = select(*_COUNTS).where(findings.c.source == "model", unchecked)
    return FindingOutcomes(*connection.execute(query).one())


def files_with_open_findings(connection: Connection) -> int:
    query = select(func.count(findings.c.file.distinct())).where(findings.c.state.in_(OPEN))
    return connection.scalar(query) or 0


def trigger_outcomes(connection: Connection, since: str) -> dict[str, int]:
    """Count recent matches of triggers by state. A loan's matches stay leads unless dismissed."""
    recent: ColumnElement[bool] = findings.c.details["first_seen_at"].as_string() >= since
    borrowed = select(rules.c.id).where(
        rules.c.details["borrowed"].as_string().is_not(None),
        rules.c.details["check"].as_string().is_(None),
    )
    was_a_lead = findings.c.rule_id.in_(borrowed) & (findings.c.state != "dismissed")
    state = case((was_a_lead, "lead"), else_=findings.c.state)
    query = select(state, func.count()).where(findings.c.source == "learned", recent)
    return rows.counts_by_key(connection, query.group_by(state))
