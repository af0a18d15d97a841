"""Run transactions on the open database, with one writer thread and one reader thread."""

from __future__ import annotations

import asyncio
import functools
import os
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Sized
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import anyio.lowlevel

from muscle_daemon.store import engine, schema, tables

if TYPE_CHECKING:
    from sqlalchemy import Connection, Table

P = ParamSpec("P")
T = TypeVar("T")

_MAX_CACHED_LENGTH = 5000


class Database:
    def __init__(self, path: str, *, throwaway: bool) -> None:
        """Open the file on first use. An empty throwaway file gets its tables then."""
        self._path = path
        self._began_empty = self._lacks_tables = throwaway and not os.path.getsize(path)
        self._opening = threading.Lock()
        self._writer = _ConnectionThread(path, "throwaway" if throwaway else "write", self._open)
        self._reader = _ConnectionThread(path, "read", self._open)
        self.written = False
        self._versions: Counter[str] = Counter()
        self._touched: set[str] = set()
        self._data_version: object = None
        self._cached: dict[str, tuple[object, Any]] = {}

    @property
    def is_blank(self) -> bool:
        """Tell that no query can find anything. Skipping one may save loading SQLAlchemy."""
        return self._began_empty and not self.written

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `change(connection, ...)` in one transaction, which is on the disk when this returns.

        A cancellation waits for the transaction, because its thread cannot be stopped, and the
        caller's locks must stay held until it ends.
        """
        await anyio.lowlevel.checkpoint_if_cancelled()
        self.written = True

        def tracked_change(connection: Connection) -> T:
            # `data_version` changes only when another program has written.
            data_version = connection.exec_driver_sql("PRAGMA data_version").scalar()
            if data_version != self._data_version:
                self._data_version = data_version
                self._touched.update(tables.metadata.tables)
            return change(connection, *args, **kwargs)

        with anyio.CancelScope(shield=True):
            result = await self._writer.run(tracked_change, after=self._count_changes)
        return result  # noqa: RET504 (mypy takes a cancel scope to swallow errors)

    def stamp(self, *tables: Table) -> tuple[int, ...]:
        """Return a version stamp that changes whenever any of these tables may have changed."""
        return tuple(self._versions[table.name] for table in tables)

    async def remember(self, name: str, key: object, make: Callable[[], Awaitable[T]]) -> T:
        """Return the result cached under `name` if its key is unchanged, or else call `make`.

        The key should include a `stamp`. Results are shared, so do not modify them. Long results
        are not cached.
        """
        if (cached := self._cached.pop(name, None)) is None or cached[0] != key:
            cached = key, await make()
        value: T = cached[1]
        if not isinstance(value, Sized) or len(value) <= _MAX_CACHED_LENGTH:
            self._cached[name] = cached
        return value

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._reader.run(lambda connection: query(connection, *args, **kwargs))

    async def shrink(self) -> None:
        """Free the pages that SQLite keeps in memory, which it can read from the file again."""
        for thread in (self._reader, self._writer):
            await thread.shrink()

    def close(self) -> None:
        # The last connection to close folds the log into the database, and a reader cannot.
        self._reader.close()
        self._writer.close()

    def _open(self, role: engine.Role) -> Connection:
        with self._opening:
            if self._lacks_tables:
                schema.add_throwaway_tables(self._path)
                self._lacks_tables = False
        opened = engine.make_engine(self._path, role)
        if role != "read":
            engine.on_change(opened, self._touched.add)
        return opened.connect()

    def _count_changes(self) -> None:
        self._versions.update(self._touched)
        self._touched.clear()


class _ConnectionThread:
    def __init__(
        self, path: str, role: engine.Role, connect: Callable[[engine.Role], Connection]
    ) -> None:
        self._path = path
        self._connect = functools.partial(connect, role)
        self._thread = ThreadPoolExecutor(1, f"database-{role}")
        self._connection: Connection | None = None

    async def run(
        self, work: Callable[[Connection], T], after: Callable[[], None] = lambda: None
    ) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._transact, work, after))

    async def shrink(self) -> None:
        def free_pages() -> None:
            # This goes past SQLAlchemy, whose transaction would wait for other writers.
            if self._connection and (raw := self._connection.connection.driver_connection):
                raw.execute("PRAGMA shrink_memory")

        await asyncio.wrap_future(self._thread.submit(free_pages))

    def close(self) -> None:
        self._thread.submit(self._disconnect)
        self._thread.shutdown()

    def _transact(self, work: Callable[[Connection], T], after: Callable[[], None]) -> T:
        try:
            with engine.explained(self._path):
                self._connection = self._connection or self._connect()
                with self._connection.begin():
                    return work(self._connection)
        finally:
            after()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
