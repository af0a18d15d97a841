"""Record what happened to memory and who did it. Only the events from hooks are ever pruned."""

from collections.abc import Collection, Iterable
from typing import Any, Literal

from sqlalchemy import Connection, delete, insert, select

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import now
from muscle_daemon.store.tables import audit

_KEPT_PER_KIND = 20_000

Actor = Literal["muscle", "user", "agent", "model"]


class AuditEvent(Record):
    at: str
    action: str
    entity_type: str
    entity_id: str
    actor: Actor
    summary: str
    details: dict[str, Any]


def event(
    action: str, entity_id: object, summary: str, actor: Actor = "muscle", **details: Any
) -> AuditEvent:
    """Build an event. `action` is an entity type and then a verb, as in `rule_promoted`."""
    kind = action.partition("_")[0]
    return AuditEvent(
        at=now(),
        action=action,
        entity_type=kind,
        entity_id=str(entity_id),
        actor=actor,
        summary=summary,
        details=details,
    )


def record(connection: Connection, events: Iterable[AuditEvent]) -> None:
    if rows := [item.model_dump() for item in events]:
        connection.execute(insert(audit), rows)


def prune(connection: Connection, kind: str) -> None:
    of_kind = audit.c.action.between(f"{kind}_", f"{kind}_~")
    old = select(audit.c.id).where(of_kind).order_by(audit.c.id.desc()).offset(_KEPT_PER_KIND)
    connection.execute(delete(audit).where(audit.c.id.in_(old)))


def latest(
    connection: Connection,
    limit: int,
    *,
    action: str | None = None,
    about: Collection[str] | None = None,
    kinds: Collection[str] | None = None,
) -> list[AuditEvent]:
    """Return matching events, newest first. `action` may also be just an entity type."""
    query = select(*(audit.c[name] for name in AuditEvent.model_fields))
    if action is not None:
        query = query.where((audit.c.action == action) | (audit.c.entity_type == action))
    if about is not None:
        query = query.where(audit.c.entity_id.in_(about))
    if kinds is not None:
        query = query.where(audit.c.entity_type.in_(kinds))
    rows = connection.execute(query.order_by(audit.c.id.desc()).limit(limit))
    return [AuditEvent(**row._asdict()) for row in rows]
