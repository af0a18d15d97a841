"""Run async work concurrently or in the background, and avoid doing identical work twice."""

import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, TypeVar

import anyio
from anyio.abc import TaskGroup

from muscle_client.wire.errors import MuscleError

T = TypeVar("T")
U = TypeVar("U")

_LOG = logging.getLogger(__name__)


async def gather(calls: Iterable[Callable[[], Awaitable[T]]]) -> list[T]:
    """Run calls concurrently. The first failure cancels the rest, and is raised unwrapped."""
    results: dict[int, T] = {}
    failures: list[Exception] = []

    async def run_one(index: int, call: Callable[[], Awaitable[T]]) -> None:
        try:
            results[index] = await call()
        except Exception as error:
            failures.append(error)
            group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        for index, call in enumerate(calls):
            group.start_soon(run_one, index, call)
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(results))]


async def both(
    first: Callable[[], Awaitable[T]], second: Callable[[], Awaitable[U]]
) -> tuple[T, U]:
    """Run two calls as `gather` does, keeping the type of each result."""
    results: list[Any] = await gather([first, second])
    return results[0], results[1]


class KeyedLocks:
    """Holds one lock for each piece of work, so that duplicates wait and then use its result."""

    def __init__(self) -> None:
        self._locks: dict[str, HeldLock] = {}

    @contextlib.asynccontextmanager
    async def hold(self, key: str) -> AsyncIterator["HeldLock"]:
        held = self._locks.setdefault(key, HeldLock())
        # Holders are counted, as the garbage collector could keep a lock and its result for long.
        held.holders += 1
        try:
            async with held.lock:
                yield held
        finally:
            held.holders -= 1
            if not held.holders:
                del self._locks[key]


class HeldLock:
    def __init__(self) -> None:
        self.lock = anyio.Lock(fast_acquire=True)
        self.holders = 0
        self.result: Any = None
        """The holder leaves its result here, and it is dropped when the last waiter leaves."""


class BackgroundTasks:
    """Runs work that continues after a reply is sent. Nobody awaits it, so failures are logged."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._readers: list[tuple[str, ...]] = []

    @property
    def pending(self) -> int:
        return len(self._readers)

    def start(self, work: Callable[[], Awaitable[object]], read_by: tuple[str, ...] = ()) -> None:
        """Start background work. `read_by` has prefixes of the methods that read its results."""
        self._readers.append(read_by)
        self._tasks.start_soon(self._run, work, read_by)

    async def finished(self, patience: float, needed_by: str | None = None) -> None:
        """Wait up to `patience` seconds for all work, or only for what one method reads."""
        with anyio.move_on_after(patience):
            while any(needed_by is None or needed_by.startswith(each) for each in self._readers):
                await anyio.sleep(0.005)

    async def _run(self, work: Callable[[], Awaitable[object]], read_by: tuple[str, ...]) -> None:
        try:
            await work()
        except MuscleError as error:
            _LOG.warning("Work after a hook failed: %s", error.message)
        except Exception:
            _LOG.exception("Work after a hook failed")
        finally:
            self._readers.remove(read_by)
