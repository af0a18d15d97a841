"""Change the ledger under its lock, so that no two changes work from the same old state."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from muscle_daemon.runtime.request import Request
    from muscle_daemon.store.database import Database

T = TypeVar("T")

LOCK = "ledger"


@contextlib.asynccontextmanager
async def begin(request: Request) -> AsyncIterator[Database]:
    """Hold the ledger's lock for work that reads entries, decides, and only then writes."""
    async with request.services.locks.hold(LOCK):
        yield request.database


async def run(request: Request, change: Callable[[Connection], T]) -> T:
    """Make one change to an initialised project's ledger. Once begun, it cannot be cancelled."""
    request.require_initialised("Memory")
    return await write(request, change)


async def write(request: Request, change: Callable[[Connection], T]) -> T:
    """Make one change like `run`, but also to the throwaway ledger of a private daemon."""
    async with begin(request) as database:
        return await database.write(change)
