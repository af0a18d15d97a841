"""Test the hook against a fake daemon. The hook hides failures, so its exit code proves nothing."""

import contextlib
import json
import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio
from anyio.abc import SocketListener
from anyio.streams.buffered import BufferedByteReceiveStream

from muscle_client.wire.address import address_of, try_lock
from muscle_client.wire.connection import MAX_REQUEST_BYTES
from muscle_client.wire.files import remove_if_present
from muscle_client.wire.project import DATABASE_NAME, STATE_NAME
from muscle_daemon.domain.text import one_line
from muscle_daemon.system import process
from muscle_daemon.system.scratch import scratch_folder

_SECONDS = 5


async def problem_with(command: Sequence[str], env: Mapping[str, str], scratch: str) -> str | None:
    """Run the hook in a throwaway project. Return what went wrong, or None if it works."""
    answer = secrets.token_hex(8)
    env = {name: value for name, value in env.items() if name != "MUSCLE_NO_HOOKS"}
    async with scratch_folder(scratch) as folder, contextlib.AsyncExitStack() as stack:
        state = Path(folder, STATE_NAME)
        for path in (state, Path(folder, ".git")):
            path.mkdir()
        (state / DATABASE_NAME).touch()
        Path(folder, ".git", "HEAD").touch()
        lock = try_lock(str(state))  # The lock stops the hook from starting a real daemon here.
        assert lock is not None
        stack.callback(os.close, lock)
        socket = address_of(str(state)).socket
        stack.callback(remove_if_present, socket)
        listener = await stack.enter_async_context(await anyio.create_unix_listener(socket))
        tasks = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        tasks.start_soon(_reply, listener, answer)
        event = json.dumps({"hook_event_name": "Stop", "session_id": "doctor", "cwd": folder})
        try:
            done = await process.run(
                command, cwd=folder, env=env, stdin=event.encode(), timeout=_SECONDS
            )
        except process.ProcessError as error:
            return str(error)
    if done.status:
        return one_line(done.complaint, 300)
    return None if answer.encode() in done.stdout else "it ran, but passed no answer on"


async def _reply(listener: SocketListener, answer: str) -> None:
    """Answer each request alike. At Stop, the hook first asks how long it should wait."""
    reply = {"jsonrpc": "2.0", "id": 1, "result": {"output": answer, "seconds": 0}}
    while True:
        with contextlib.suppress(anyio.IncompleteRead, anyio.BrokenResourceError):
            async with await listener.accept() as stream:
                await BufferedByteReceiveStream(stream).receive_until(b"\n", MAX_REQUEST_BYTES)
                await stream.send(json.dumps(reply).encode() + b"\n")
