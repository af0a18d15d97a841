"""Cache results in the database, keyed by a digest of all their inputs."""

import logging
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import timestamp
from muscle_daemon.store.database import Database
from muscle_daemon.store.rows import batches
from muscle_daemon.store.tables import cache

BackgroundTask = Callable[[], Awaitable[object]]

_LOG = logging.getLogger(__name__)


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


class Cache:
    def __init__(
        self,
        database: Database,
        *,
        writable: bool,
        later: Callable[[BackgroundTask], None] | None = None,
    ) -> None:
        """Open the cache. If `later` is given, it runs the writes in the background."""
        self._later = later
        self._database = database
        self._writable = writable

    async def get(self, keys: Collection[str]) -> dict[str, Any]:
        def query(connection: Connection) -> dict[str, Any]:
            columns = select(cache.c.key, cache.c.value)
            wanted = (columns.where(cache.c.key.in_(batch)) for batch in batches(list(keys)))
            return {row[0]: row[1] for each in wanted for row in connection.execute(each)}

        return await self._database.read(query) if keys else {}

    async def get_again(self, name: str, keys: set[str]) -> dict[str, Any]:
        """Fetch like `get`, but keep the result in memory for the next call with the same keys."""
        key = keys, self._database.stamp(cache)
        return dict(await self._database.remember(name, key, lambda: self.get(keys)))

    async def put(self, kind: str, values: Mapping[str, Any]) -> None:
        """Store values in the cache. A failure is only logged, as the results are still usable."""
        if not self._writable or not values:
            return
        now = time.time()
        rows = [{"key": k, "kind": kind, "created_at": now, "value": v} for k, v in values.items()]

        def change(connection: Connection) -> None:
            connection.execute(insert(cache).prefix_with("OR REPLACE"), rows)

        async def write() -> None:
            try:
                await self._database.write(change)
            except MuscleError as error:
                _LOG.warning("Results were not cached: %s", error.message)

        if self._later:
            self._later(write)
        else:
            await write()
