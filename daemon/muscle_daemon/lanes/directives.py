"""Store directives: messages to a role, which its Lanes' briefs show until they are done."""

import re
from typing import Literal

from sqlalchemy import Connection, func, select

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import now, one_line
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


def send(connection: Connection, to: str, sender: str, text: str, by: audit.Actor) -> Directive:
    number = (connection.scalar(select(func.count()).select_from(directives)) or 0) + 1
    directive = Directive(id=f"S{number:03}", created_at=now(), to=to, sender=sender, text=text)
    rows.save(connection, directives, [(directive, {})])
    event = audit.event("directive_sent", directive.id, f"From {sender} to {to}", by)
    audit.record(connection, [event])
    return directive


def listed(connection: Connection, to: str | None, *, done_too: bool) -> list[Directive]:
    """List the directives for one role, or for all roles if `to` is None, oldest first."""
    query = select(directives).order_by(func.length(directives.c.id), directives.c.id)
    query = query if done_too else query.where(directives.c.state != "done")
    return [each for each in rows.load(connection, Directive, query) if to in (None, each.to)]


def receive(connection: Connection, role: str, lane: str) -> None:
    for directive in listed(connection, role, done_too=False):
        if directive.state == "pending":
            directive.state, directive.received_by = "received", lane
            rows.save(connection, directives, [(directive, {})])


def finish(
    connection: Connection, directive_id: str, outcome: str | None, by: audit.Actor
) -> Directive:
    number = re.fullmatch(r"(?i)s?(\d{1,9})", directive_id.strip())
    query = select(directives).where(directives.c.id == (f"S{int(number[1]):03}" if number else ""))
    if not (found := rows.load(connection, Directive, query)):
        message = f"There is no directive {one_line(directive_id, 40)}."
        raise MuscleError("DIRECTIVE_NOT_FOUND", message, "`muscle directives list` shows them.")
    found[0].state, found[0].outcome = "done", outcome or found[0].outcome
    rows.save(connection, directives, [(found[0], {})])
    audit.record(connection, [audit.event("directive_done", found[0].id, outcome or "Done.", by)])
    return found[0]
