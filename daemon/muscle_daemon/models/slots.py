"""Limit the number of requests in flight at one provider, across all jobs."""

import asyncio
import contextlib
from collections.abc import AsyncIterator


class Slots:
    def __init__(self) -> None:
        self._taken = 0
        self._foreground_waiting = 0
        self._freed = asyncio.Event()

    @contextlib.asynccontextmanager
    async def hold(self, limit: int, *, background: bool) -> AsyncIterator[None]:
        """Hold a slot. Background work leaves one free, and yields to waiting foreground work."""
        limit = max(1, limit - 1) if background else limit
        self._foreground_waiting += not background
        try:
            while self._taken >= limit or (background and self._foreground_waiting):
                await self._freed.wait()
        finally:
            if not background:
                self._foreground_waiting -= 1
                self._wake()
        self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1
            self._wake()

    def _wake(self) -> None:
        self._freed.set()
        self._freed = asyncio.Event()
