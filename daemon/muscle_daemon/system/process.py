"""Run subprocesses, each in a process group of its own that is killed afterwards."""

import contextlib
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, NamedTuple

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream, Process

from muscle_daemon.system import watchdog
from muscle_daemon.system.programs import find_program as find_program

_STRAGGLER_SECONDS = 2


class ProcessError(Exception):
    """A program could not start, ran out of time, or failed."""


class TimedOutError(ProcessError):
    pass


class Completed(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def complaint(self) -> str:
        """Return the line of the error output that most likely names the cause of a failure."""
        lines = [line for line in self.stderr.decode(errors="replace").splitlines() if line.strip()]
        causes = [line for line in lines if line.startswith("╰▻")]  # This is ast-grep's marker.
        errors = [line for line in lines if line.lower().startswith(("fatal", "error"))]
        return (causes[-1:] or errors or lines[-1:] or [f"exit status {self.status}"])[0].strip()


async def run(
    command: Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str],
    stdin: bytes = b"",
    timeout: float = 600,
) -> Completed:
    """Run a program and collect its output. Its whole process group is always killed afterwards."""
    name, stdout, stderr = os.path.basename(command[0]), bytearray(), bytearray()
    source = subprocess.PIPE if stdin else subprocess.DEVNULL
    async with started(command, cwd=cwd, env=env, stdin=source) as process:
        with anyio.move_on_after(timeout):
            async with anyio.create_task_group() as pipes:
                pipes.start_soon(_collect, process.stdout, stdout)
                pipes.start_soon(_collect, process.stderr, stderr)
                pipes.start_soon(_feed, process.stdin, stdin)
                await process.wait()
                # A child left in the background would hold the pipes open.
                _kill_group(process.pid)
                pipes.cancel_scope.deadline = anyio.current_time() + _STRAGGLER_SECONDS
        if process.returncode is None:
            raise TimedOutError(f"{name} did not finish within {timeout:g} seconds")
        return Completed(process.returncode, bytes(stdout), bytes(stderr))


@contextlib.asynccontextmanager
async def started(
    command: Sequence[str], *, cwd: str, env: Mapping[str, str], **streams: Any
) -> AsyncIterator[Process]:
    """Start a program in a process group of its own, and kill the group when the block ends."""
    try:
        # Shielded, or a cancellation could land between the fork and the `finally` below.
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                command, cwd=cwd, env=env, start_new_session=True, **streams
            )
    except (OSError, ValueError) as error:
        raise ProcessError(f"{os.path.basename(command[0])} could not start: {error}") from error
    try:
        watchdog.watch(process.pid)
        yield process
    finally:
        _kill_group(process.pid)
        watchdog.forget(process.pid)
        with anyio.move_on_after(_STRAGGLER_SECONDS, shield=True):
            await process.aclose()


def _kill_group(leader: int) -> None:
    # macOS answers "not permitted" for a group of zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


async def _collect(stream: ByteReceiveStream | None, into: bytearray) -> None:
    assert stream is not None
    async for chunk in stream:
        into += chunk


async def _feed(stream: ByteSendStream | None, data: bytes) -> None:
    if stream is not None:
        with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
            await stream.send(data)
            await stream.aclose()
