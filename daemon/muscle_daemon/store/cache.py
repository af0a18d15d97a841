"""Results by the digest of everything that went into them."""

import logging
import time
from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from muscle_client.wire.errors import MuscleError
from muscle_daemon.store.database import Database
from muscle_daemon.store.tables import cache

_LOG = logging.getLogger(__name__)
_BATCH = 500
_KEEP_SECONDS = 30 * 86400


class Cache:
    def __init__(self, database: Database, *, writable: bool) -> None:
        self._database = database
        self._writable = writable

    async def get(self, keys: Collection[str]) -> dict[str, Any]:
        def query(connection: Connection) -> dict[str, Any]:
            wanted, found = list(keys), {}
            for start in range(0, len(wanted), _BATCH):
                batch = cache.c.key.in_(wanted[start : start + _BATCH])
                for key, value in connection.execute(
                    select(cache.c.key, cache.c.value).where(batch)
                ):
                    found[key] = value
            return found

        return await self._database.read(query) if keys else {}

    async def put(self, kind: str, values: Mapping[str, Any]) -> None:
        """A result that cannot be kept is still a result, so a failure here is only logged."""
        if not self._writable or not values:
            return
        now = time.time()
        rows = [{"key": k, "kind": kind, "created_at": now, "value": v} for k, v in values.items()]

        def change(connection: Connection) -> None:
            connection.execute(delete(cache).where(cache.c.created_at < now - _KEEP_SECONDS))
            connection.execute(insert(cache).prefix_with("OR REPLACE"), rows)

        try:
            await self._database.write(change)
        except MuscleError as error:
            _LOG.warning("Results were not cached: %s", error.message)
