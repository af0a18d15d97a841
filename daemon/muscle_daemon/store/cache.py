"""Cache results in the database, keyed by a digest of all their inputs."""

import logging
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from muscle_client.wire.errors import MuscleError
from muscle_daemon.store import cache_rows, tables
from muscle_daemon.store.database import Database

BackgroundTask = Callable[[], Awaitable[object]]

_LOG = logging.getLogger(__name__)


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
        if not keys or self._database.is_blank:
            return {}
        return await self._database.read(cache_rows.load, keys)

    async def get_again(self, name: str, keys: set[str]) -> dict[str, Any]:
        """Fetch like `get`, but keep the result in memory for the next call with the same keys."""
        if self._database.is_blank:
            return {}
        key = keys, self._database.stamp(tables.cache)
        return dict(await self._database.remember(name, key, lambda: self.get(keys)))

    async def put(self, kind: str, values: Mapping[str, Any]) -> None:
        """Store values in the cache. A failure is only logged, as the results are still usable."""
        if not self._writable or not values:
            return
        now = time.time()
        rows = [{"key": k, "kind": kind, "created_at": now, "value": v} for k, v in values.items()]

        async def write() -> None:
            try:
                await self._database.write(cache_rows.save, rows)
            except MuscleError as error:
                _LOG.warning("Results were not cached: %s", error.message)

        if self._later:
            self._later(write)
        else:
            await write()
