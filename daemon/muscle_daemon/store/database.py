"""The open database: one writer and one reader, each on a thread of its own."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sqlalchemy import Connection

from muscle_daemon.store.engine import Role, explained, make_engine

T = TypeVar("T")


class Database:
    def __init__(self, path: str, *, throwaway: bool) -> None:
        self._writer = _Worker(path, "throwaway" if throwaway else "write")
        self._reader = _Worker(path, "read")
        self.written = False

    async def write(self, change: Callable[[Connection], T]) -> T:
        """Run `change` in one transaction, which is on the disk when this returns."""
        self.written = True
        return await self._writer.run(change)

    async def read(self, query: Callable[[Connection], T]) -> T:
        return await self._reader.run(query)

    def close(self) -> None:
        # The last connection to close folds the log into the database, and a reader cannot.
        self._reader.close()
        self._writer.close()


class _Worker:
    def __init__(self, path: str, role: Role) -> None:
        self._path = path
        self._engine = make_engine(path, role)
        self._thread = ThreadPoolExecutor(1, f"database-{role}")
        self._connection: Connection | None = None

    async def run(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._transact, work))

    def close(self) -> None:
        self._thread.submit(self._disconnect)
        self._thread.shutdown()

    def _transact(self, work: Callable[[Connection], T]) -> T:
        with explained(self._path):
            self._connection = self._connection or self._engine.connect()
            with self._connection.begin():
                return work(self._connection)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
