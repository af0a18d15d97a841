"""Remember for a day which files each `foresight` task was about, to report overlaps."""

import time

from sqlalchemy import Connection, delete

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import timestamp
from muscle_daemon.store import rows
from muscle_daemon.store.tables import preflights

_KEPT = 20
_SECONDS = 86_400


class Preflight(Record):
    id: str
    created_at: str
    task: str
    files: list[str]


def save(connection: Connection, preflight: Preflight) -> None:
    connection.execute(delete(preflights).where(preflights.c.created_at < _cutoff()))
    rows.save(connection, preflights, [(preflight, {})])
    rows.keep_newest(connection, preflights, _KEPT)


def overlapping(connection: Connection, own: Preflight) -> list[Preflight]:
    """Return the other recent tasks that share files with `own`, each with just those files."""
    query = rows.newest(preflights).where(preflights.c.created_at >= _cutoff())
    others = [each for each in rows.load(connection, Preflight, query) if each.id != own.id]
    for other in others:
        other.files = [path for path in other.files if path in own.files]
    return [other for other in others if other.files]


def _cutoff() -> str:
    return timestamp(time.time() - _SECONDS)
