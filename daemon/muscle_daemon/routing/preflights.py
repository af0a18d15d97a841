"""The short-term state of `foresight`: which tasks were lately about which files."""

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
    connection.execute(delete(preflights).where(preflights.c.created_at < _horizon()))
    rows.save(connection, preflights, [(preflight, {})])
    rows.keep_newest(connection, preflights, _KEPT)


def overlapping(connection: Connection, own: Preflight) -> list[Preflight]:
    """Other recent tasks, each with the files that it shares with this one."""
    query = rows.newest(preflights).where(preflights.c.created_at >= _horizon())
    others = [each for each in rows.load(connection, Preflight, query) if each.id != own.id]
    for other in others:
        other.files = [path for path in other.files if path in own.files]
    return [other for other in others if other.files]


def _horizon() -> str:
    return timestamp(time.time() - _SECONDS)
