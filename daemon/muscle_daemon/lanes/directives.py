"""Store directives: messages to a role or to one Lane, which briefs show until they are done."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, func, select

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import now, one_line
from muscle_daemon.lanes.lane import Lane
from muscle_daemon.store import audit, rows
from muscle_daemon.store.tables import directives


class Directive(Record):
    id: str
    created_at: str
    state: Literal["pending", "received", "done"] = "pending"
    to: str
    sender: str
    text: str
    received_by: str | None = None
    outcome: str | None = None
    lane: str | None = Field(default=None, description="The one Lane of that role that it is for.")
    delivered: list[str] = Field(default=[], description="The Lanes whose writer has been told.")

    def is_for(self, lane: Lane) -> bool:
        return self.to == lane.role and (self.lane or lane.name).lower() == lane.name.lower()


def send(
    connection: Connection,
    to: str,
    sender: str,
    text: str,
    by: audit.Actor,
    lane: str | None = None,
    delivered: Sequence[str] = (),
) -> Directive:
    number = (connection.scalar(select(func.count()).select_from(directives)) or 0) + 1
    directive = Directive(id=f"S{number:03}", created_at=now(), to=to, sender=sender, text=text)
    directive.lane, directive.delivered = lane, list(delivered)
    save(connection, directive)
    event = audit.event("directive_sent", directive.id, f"From {sender} to {to}", by)
    audit.record(connection, [event])
    return directive


def save(connection: Connection, directive: Directive) -> None:
    rows.save(connection, directives, [(directive, {})])


def listed(connection: Connection, to: str | None, *, done_too: bool) -> list[Directive]:
    """List the directives for one role, or for all roles if `to` is None, oldest first."""
    query = select(directives).order_by(func.length(directives.c.id), directives.c.id)
    query = query if done_too else query.where(directives.c.state != "done")
    return [each for each in rows.load(connection, Directive, query) if to in (None, each.to)]


def of_lane(connection: Connection, lane: Lane) -> list[Directive]:
    """List the directives to a Lane or to its whole role that are not done, oldest first."""
    return [each for each in listed(connection, lane.role, done_too=False) if each.is_for(lane)]


def receive(connection: Connection, role: str, lane: str, ids: Collection[str] = ()) -> None:
    """Note that the writer of the Lane with this label has been told these directives, or all."""
    for directive in listed(connection, role, done_too=False):
        is_its = lane.lower() == f"{role} {directive.lane}".lower() or not directive.lane
        if is_its and lane not in directive.delivered and (directive.id in ids or not ids):
            directive.state, directive.received_by = "received", directive.received_by or lane
            directive.delivered.append(lane)
            save(connection, directive)


def is_untold(directive: Directive, lane: Lane) -> bool:
    return directive.is_for(lane) and lane.label not in (
        *directive.delivered,
        directive.received_by,
    )


def forward(connection: Connection, old: Lane, successor: Lane) -> None:
    """Have a successor take over the directives of the Lane that it continues."""
    for directive in of_lane(connection, old):
        if not is_untold(directive, old):
            directive.delivered.append(successor.label)
        directive.lane = directive.lane and successor.name
        save(connection, directive)


def finish(
    connection: Connection, directive_id: str, outcome: str | None, by: audit.Actor
) -> Directive:
    number = re.fullmatch(r"(?i)s?(\d{1,9})", directive_id.strip())
    query = select(directives).where(directives.c.id == (f"S{int(number[1]):03}" if number else ""))
    if not (found := rows.load(connection, Directive, query)):
        message = f"There is no directive {one_line(directive_id, 40)}."
        raise MuscleError("DIRECTIVE_NOT_FOUND", message, "`muscle directives list` shows them.")
    found[0].state, found[0].outcome = "done", outcome or found[0].outcome
    save(connection, found[0])
    audit.record(connection, [audit.event("directive_done", found[0].id, outcome or "Done.", by)])
    return found[0]
