"""Store the work that muscle gave up on, for a person or a stronger agent to take over."""

from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, select

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, now, one_line
from muscle_daemon.store import audit, rows
from muscle_daemon.store.tables import escalations

Kind = Literal["fix", "run"]


class Escalation(Record):
    id: str
    created_at: str
    state: Literal["open", "resolved"] = "open"
    kind: Kind
    ref: str = Field(description="The finding, or the session.")
    subject: str
    reason: str
    resolution: str | None = None


def escalate(connection: Connection, kind: Kind, ref: str, subject: str, reason: str) -> None:
    """Record an escalation, replacing any for the same work. The texts must be masked already."""
    entry = Escalation(
        id=_id(kind, ref),
        created_at=now(),
        kind=kind,
        ref=ref,
        subject=one_line(subject, 200),
        reason=one_line(reason, 600),
    )
    rows.save(connection, escalations, [(entry, {})])
    audit.record(connection, [audit.event("escalation_raised", entry.id, entry.subject, ref=ref)])


def settle(connection: Connection, kind: Kind, ref: str, how: str) -> None:
    """Resolve the escalation for a finding or a session, since its work has been done after all."""
    query = select(escalations).where(escalations.c.id == _id(kind, ref))
    for entry in rows.load(connection, Escalation, query):
        _close(connection, entry, how, "muscle")


def resolve(connection: Connection, escalation_id: str, note: str) -> Escalation:
    wanted = one_line(escalation_id, 40)
    found = rows.load(connection, Escalation, select(escalations).where(escalations.c.id == wanted))
    if not found:
        message = f"There is no escalation {wanted}."
        raise MuscleError("ESCALATION_NOT_FOUND", message, "`muscle escalation list` shows them.")
    return _close(connection, found[0], note, "user")


def latest(connection: Connection, limit: int, *, resolved_too: bool) -> list[Escalation]:
    query = select(escalations).order_by(escalations.c.created_at.desc()).limit(limit)
    query = query if resolved_too else query.where(escalations.c.state == "open")
    return rows.load(connection, Escalation, query)


def _close(connection: Connection, entry: Escalation, how: str, actor: audit.Actor) -> Escalation:
    if entry.state == "open":
        entry.state, entry.resolution = "resolved", how
        rows.save(connection, escalations, [(entry, {})])
        audit.record(connection, [audit.event("escalation_resolved", entry.id, how, actor)])
    return entry


def _id(kind: Kind, ref: str) -> str:
    return digest(kind, ref)[:8]
