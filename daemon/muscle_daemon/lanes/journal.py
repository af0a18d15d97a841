"""Add events to the journal of the Lanes that a session writes."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from muscle_daemon.domain.text import shown_path
from muscle_daemon.lanes import records, situation
from muscle_daemon.lanes.lane import EventKind, Lane
from muscle_daemon.runtime.request import Request

JournalEntry = tuple[str, EventKind, str, dict[str, Any]]
"""One event to add to a journal: the Lane's id, and the event's kind, summary and details."""


async def note_check(request: Request, command: str, outcome: str) -> None:
    """Journal a check that muscle ran itself, since no hook sees a check requested over MCP."""
    writer = situation.actor_of(request, None).writer
    database, here = request.database, shown_path(request.project.checkout)
    active = await database.read(records.every, "active")
    if lanes := [lane for lane in active if lane.is_written_by(writer) and lane.checkout == here]:
        details = {"outcome": outcome}
        entries: list[JournalEntry] = [(lane.id, "check", command, details) for lane in lanes]
        await database.write(lambda connection: store(connection, lanes, writer, entries, {}))


def store(
    connection: Connection,
    lanes: Sequence[Lane],
    writer: str,
    entries: list[JournalEntry],
    changes: dict[str, Any],
) -> None:
    for lane in filter(None, (records.get(connection, each.id) for each in lanes)):
        if lane.is_written_by(writer):
            for _, kind, summary, details in (entry for entry in entries if entry[0] == lane.id):
                records.note(connection, lane, kind, writer, summary, **details)
            records.save(connection, lane.model_copy(update={"active_at": time.time(), **changes}))
