"""Store routing decisions, and the reports of how the work then went."""

from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, select

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import now, one_line
from muscle_daemon.routing.cues import Tier
from muscle_daemon.store import rows
from muscle_daemon.store.tables import routes

Outcome = Literal["success", "failure", "escalated"]
Doer = Literal["delegate", "host"]
Recommendation = Literal["m27", "m27_with_verify", "escalate_to_host"]

RECOMMENDED: dict[Tier, Recommendation] = {
    "mechanical": "m27",
    "reasoning": "m27_with_verify",
    "architectural": "escalate_to_host",
}
KEPT = 1000


class Decision(Record):
    id: str
    created_at: str
    task: str = Field(description="Its start, masked.")
    kind: str
    files: list[str]
    tier: Tier
    recommended: Recommendation
    confidence: float
    source: Literal["offline", "model"]
    from_cache: bool
    tokens_used: int
    outcome: Outcome | None = None
    done_by: Doer | None = None
    note: str | None = None
    reported_at: str | None = None


def save(connection: Connection, decision: Decision) -> None:
    rows.save(connection, routes, [(decision, {})])
    rows.keep_newest(connection, routes, KEPT)


def latest(connection: Connection, limit: int, *, reported_only: bool = False) -> list[Decision]:
    query = rows.newest(routes).limit(limit)
    if reported_only:
        query = query.where(routes.c.details["outcome"].as_string().is_not(None))
    return rows.load(connection, Decision, query)


def report(
    connection: Connection, decision_id: str, outcome: Outcome, by: Doer | None, note: str | None
) -> Decision:
    """Record the outcome of a routed task, replacing any earlier report."""
    wanted = one_line(decision_id, 40).lower()
    found = rows.load(connection, Decision, select(routes).where(routes.c.id == wanted))
    if not found:
        message = f"There is no routing decision {wanted}."
        raise MuscleError("ROUTE_NOT_FOUND", message, "`muscle route list` shows them.")
    decision = found[0]
    stayed = decision.tier == "architectural" and outcome != "escalated"
    decision.done_by = by or ("host" if stayed else "delegate")
    decision.outcome, decision.note, decision.reported_at = outcome, note, now()
    save(connection, decision)
    return decision
