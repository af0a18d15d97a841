"""Count the ledger's findings by day and by file."""

import itertools
from collections import Counter

from pydantic import Field
from sqlalchemy import Connection, func, select

from muscle_daemon.domain.memory import OPEN
from muscle_daemon.domain.record import Record
from muscle_daemon.store.tables import audit, findings

_STATE_AFTER = {
    "finding_found": "open",
    "finding_reopened": "open",
    "finding_confirmed": "open",
    "finding_regressed": "open",
    "finding_fixed": "fixed",
    "finding_dismissed": "dismissed",
    "finding_absent": "absent",
    "finding_withdrawn": "fixed",
}


class Day(Record):
    day: str
    open: int = Field(description="At the end of that day (UTC), as are the fixed ones.")
    fixed: int


class Hotspot(Record):
    file: str
    findings: int
    open: int
    fixed: int
    returns: int = Field(description="How often a fixed one came back.")


def by_day(connection: Connection) -> list[Day]:
    """Count open and fixed findings on each day with a change, leaving out current leads."""
    events = (
        select(func.substr(audit.c.at, 1, 10), audit.c.entity_id, audit.c.action)
        .join(findings, findings.c.id == audit.c.entity_id)
        .where(audit.c.action.in_(_STATE_AFTER), findings.c.state != "lead")
        .order_by(audit.c.at, audit.c.id)
    )
    states: dict[str, str] = {}
    totals, days = Counter[str | None](), []
    for day, rows in itertools.groupby(connection.execute(events), lambda row: row[0]):
        for _, finding, action in rows:
            totals[states.get(finding)] -= 1
            states[finding] = _STATE_AFTER[action]
            totals[states[finding]] += 1
        days.append(Day(day=day, open=totals["open"], fixed=totals["fixed"]))
    return days


def hotspots(connection: Connection, limit: int) -> list[Hotspot]:
    """List the files that have had more than one finding, or the same finding again."""
    total, returns = func.count(), func.sum(findings.c.regressions)
    by_state = (func.count().filter(findings.c.state.in_(states)) for states in (OPEN, ["fixed"]))
    query = (
        select(findings.c.file, total, *by_state, returns)
        .where(findings.c.state.in_((*OPEN, "fixed")))
        .group_by(findings.c.file)
        .having(total + returns > 1)
        .order_by(returns.desc(), total.desc(), findings.c.file)
    )
    names, rows = Hotspot.model_fields, connection.execute(query.limit(limit))
    return [Hotspot.model_validate(dict(zip(names, row, strict=True))) for row in rows]
