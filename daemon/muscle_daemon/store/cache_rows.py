"""Query and change the table that holds cached results."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import timestamp
from muscle_daemon.store.rows import batches
from muscle_daemon.store.tables import cache


class CacheUsage(Record):
    kind: str
    entries: int
    bytes: int
    oldest: str


def cache_usage(connection: Connection) -> list[CacheUsage]:
    sums = func.count(), func.sum(func.length(cache.c.value)), func.min(cache.c.created_at)
    return [
        CacheUsage(kind=kind, entries=entries, bytes=size, oldest=timestamp(oldest))
        for kind, entries, size, oldest in connection.execute(
            select(cache.c.kind, *sums).group_by(cache.c.kind)
        )
    ]


def clear(connection: Connection, until: float | None) -> int:
    query = delete(cache) if until is None else delete(cache).where(cache.c.created_at <= until)
    return connection.execute(query).rowcount


def load(connection: Connection, keys: Collection[str]) -> dict[str, Any]:
    columns = select(cache.c.key, cache.c.value)
    wanted = (columns.where(cache.c.key.in_(batch)) for batch in batches(list(keys)))
    return {row[0]: row[1] for each in wanted for row in connection.execute(each)}


def save(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    connection.execute(insert(cache).prefix_with("OR REPLACE"), rows)
