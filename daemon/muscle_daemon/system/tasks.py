"""Run work side by side, and run identical work once."""

import contextlib
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeVar

import anyio

T = TypeVar("T")


async def gather(calls: Iterable[Callable[[], Awaitable[T]]]) -> list[T]:
    """The first failure cancels the rest and is raised as itself, not inside a group."""
    results: dict[int, T] = {}
    failures: list[Exception] = []

    async def one(index: int, call: Callable[[], Awaitable[T]]) -> None:
        try:
            results[index] = await call()
        except Exception as error:
            failures.append(error)
            group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        for index, call in enumerate(calls):
            group.start_soon(one, index, call)
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(results))]


class Flights:
    """A lock for each piece of work. Whoever waited on one then finds the result in the cache."""

    def __init__(self) -> None:
        self._locks: weakref.WeakValueDictionary[str, _Flight] = weakref.WeakValueDictionary()

    @contextlib.asynccontextmanager
    async def alone(self, key: str) -> AsyncIterator[None]:
        flight = self._locks.setdefault(key, _Flight())
        async with flight.lock:
            yield


class _Flight:
    def __init__(self) -> None:
        self.lock = anyio.Lock(fast_acquire=True)
