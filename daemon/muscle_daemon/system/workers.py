"""Call a function in a process of its own.

Parsers hold Python's interpreter lock, and a user's regular expression may never end. In the
daemon, either would make hooks wait. Arguments and results are pickled, so their classes must be
in modules that are quick to import.
"""

import contextlib
import pickle
import subprocess
from collections.abc import AsyncGenerator, Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Generic, ParamSpec, TypeVar, cast

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from muscle_client.wire.launch import python_command
from muscle_daemon.system import process, worker_main
from muscle_daemon.system.process import Completed, ProcessError

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")


@dataclass(frozen=True)
class Worker(Generic[P, R]):
    """Runs a top-level function in a new process for each call. Failures raise ProcessError."""

    function: Callable[P, R]
    task: str = ""
    """The task names the work in error messages, which start with "<task> failed"."""
    timeout: float = 600

    async def run(self, *args: P.args, **kwargs: P.kwargs) -> R:
        command, env = python_command(worker_main.__name__)
        request = await self._request(args, kwargs)
        done = await process.run(command, cwd="/", env=env, stdin=request, timeout=self.timeout)
        if done.status:
            raise self._failure(done)
        return cast(R, pickle.loads(done.stdout[worker_main.HEADER_BYTES :]))

    async def stream(
        self: "Worker[P, Iterator[T]]", *args: P.args, **kwargs: P.kwargs
    ) -> AsyncGenerator[T, None]:
        """Yield a generator function's results. The pipe pauses it while the caller is busy."""
        command, env = python_command(worker_main.__name__)
        async with process.started(command, cwd="/", env=env, stdin=subprocess.PIPE) as child:
            assert child.stdin and child.stdout and child.stderr
            output = BufferedByteReceiveStream(child.stdout)
            with contextlib.suppress(anyio.IncompleteRead, anyio.BrokenResourceError):
                await child.stdin.send(await self._request(args, kwargs))
                await child.stdin.aclose()
                while True:
                    header = await output.receive_exactly(worker_main.HEADER_BYTES)
                    yield pickle.loads(await output.receive_exactly(int.from_bytes(header, "big")))
            errors = b"".join([chunk async for chunk in child.stderr])
            if status := await child.wait():
                raise self._failure(Completed(status, b"", errors))

    async def _request(self, args: object, kwargs: object) -> bytes:
        call = self.function.__module__, self.function.__name__, args, kwargs
        return await anyio.to_thread.run_sync(pickle.dumps, call)

    def _failure(self, done: Completed) -> ProcessError:
        prefix = f"{self.task} failed: " if self.task else ""
        return ProcessError(prefix + done.complaint)


class NotImported:
    """Stands in for a worker's module, so that the daemon need not load that module's libraries.

    Import the real module under `TYPE_CHECKING`, and calls to its functions are still checked.
    """

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return SimpleNamespace(__module__=self._module, __name__=name)
