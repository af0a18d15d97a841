"""Accept connections on the Unix socket, and pass each line to a callback for its answer."""

import contextlib
import logging
import os
import resource
import socket
import struct
import sys
import time
from collections.abc import AsyncGenerator, Awaitable, Callable

import anyio
from anyio.abc import TaskGroup, UNIXSocketStream

from muscle_client.wire.address import listen
from muscle_client.wire.connection import MAX_REQUEST_BYTES
from muscle_client.wire.files import remove_if_present
from muscle_daemon.server.rpc import refusal, too_many_connections

_LOG = logging.getLogger(__name__)
_PEER_GONE = (
    OSError,
    ValueError,
    anyio.BrokenResourceError,
    anyio.ClosedResourceError,
    anyio.EndOfStream,
)
_SEND_SECONDS = 60
_JUST_CONNECTED_SECONDS = 2
_MOST_CONNECTIONS = 512
_ACCEPTED_AT_ONCE = 16


class Listener:
    def __init__(
        self,
        bound: socket.socket,
        path: str,
        answer: Callable[[bytes], Awaitable[bytes | None]],
        tasks: TaskGroup,
    ) -> None:
        self._path = path
        self._answer = answer
        self._tasks = tasks
        self._connected_at: dict[socket.socket, float] = {}
        self._open: set[anyio.CancelScope] = set()
        self._idle: dict[anyio.CancelScope, None] = {}
        """The open connections with no request in progress, the longest idle first."""
        # Leave half of the file descriptors for the database, subprocesses and files.
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._limit = min(_MOST_CONNECTIONS, files // 2) if files > 0 else _MOST_CONNECTIONS
        self.in_flight = 0
        """The number of lines that have been read but not yet answered."""
        self._start_accepting(bound)

    def has_newcomers(self) -> bool:
        """Tell whether a client has just connected, and so is probably about to send a request."""
        now = time.monotonic()
        return any(now - since < _JUST_CONNECTED_SECONDS for since in self._connected_at.values())

    def is_reachable(self) -> bool:
        try:
            return os.stat(self._path).st_ino == self._inode
        except OSError:
            return False

    def withdraw(self) -> bool:
        """Unlink the socket, accept the queued connections, and tell whether there were any."""
        if self.is_reachable():
            remove_if_present(self._path)
        return self._accept_queued(self._socket)

    def rebind(self) -> None:
        self._accept_queued(self._socket)
        bound = listen(self._path)
        self._accepting.cancel()
        self._start_accepting(bound)

    def _start_accepting(self, bound: socket.socket) -> None:
        bound.setblocking(False)
        self._socket, self._accepting, self._inode = bound, anyio.CancelScope(), 0
        with contextlib.suppress(OSError):
            self._inode = os.stat(self._path).st_ino
        self._tasks.start_soon(self._accept, bound, self._accepting)

    async def _accept(self, bound: socket.socket, scope: anyio.CancelScope) -> None:
        with bound, scope:
            while True:
                await anyio.wait_readable(bound)
                if not self._accept_queued(bound, _ACCEPTED_AT_ONCE):
                    await anyio.sleep(0.05)  # Out of descriptors: wait for some to close.

    def _accept_queued(self, bound: socket.socket, most: int = sys.maxsize) -> bool:
        accepted = False
        with contextlib.suppress(OSError):
            for _ in range(most):
                peer, _ = bound.accept()
                accepted, self._connected_at[peer] = True, time.monotonic()
                self._tasks.start_soon(self._serve, peer)
        return accepted

    async def _serve(self, peer: socket.socket) -> None:
        scope = anyio.CancelScope()
        try:
            if (uid := peer_uid(peer)) != os.geteuid():
                _LOG.warning("Refused a connection from user %s", uid)
                return
            async with await UNIXSocketStream.from_socket(peer) as stream:
                if not self._make_room():
                    with anyio.move_on_after(0.2):  # Hanging up first would lose the answer.
                        await stream.send(too_many_connections(self._limit))
                        await stream.receive()
                    return
                self._open.add(scope)
                self._idle[scope] = None
                with scope:
                    await self._answer_lines(stream, scope)
        except _PEER_GONE:
            pass
        except Exception:
            _LOG.exception("A connection failed")
        finally:
            self._open.discard(scope)
            self._idle.pop(scope, None)
            del self._connected_at[peer]
            peer.close()

    def _make_room(self) -> bool:
        """Tell whether a new connection fits, closing the longest idle one if at the limit."""
        if len(self._open) >= self._limit and self._idle:
            del self._idle[oldest := next(iter(self._idle))]
            self._open.remove(oldest)
            oldest.cancel()
        return len(self._open) < self._limit

    async def _answer_lines(self, stream: UNIXSocketStream, scope: anyio.CancelScope) -> None:
        too_large = refusal("REQUEST_TOO_LARGE", f"A line may hold {MAX_REQUEST_BYTES:,} bytes.")
        async with contextlib.aclosing(_lines(stream)) as lines:
            async for line in lines:
                if scope.cancel_called:
                    return
                del self._idle[scope]
                self.in_flight += 1
                try:
                    if response := too_large if line is None else await self._answer(line):
                        with anyio.fail_after(_SEND_SECONDS):
                            await stream.send(response)
                finally:
                    self.in_flight -= 1
                self._idle[scope] = None


async def _lines(stream: UNIXSocketStream) -> AsyncGenerator[bytes | None, None]:
    """Yield each non-blank line, or None for an over-long line, which is not kept in memory."""
    buffer, overflowed = bytearray(), False
    async for chunk in stream:
        for index, part in enumerate(chunk.split(b"\n")):
            if index:
                if not overflowed and buffer.strip():
                    yield bytes(buffer)
                buffer, overflowed = bytearray(), False
            if not overflowed:
                buffer += part
                if len(buffer) > MAX_REQUEST_BYTES:
                    buffer, overflowed = bytearray(), True
                    yield None
    if buffer.strip():
        yield bytes(buffer)


def peer_uid(peer: socket.socket) -> int:
    if sys.platform == "linux":
        layout, option = "iII", (socket.SOL_SOCKET, socket.SO_PEERCRED)
    else:  # LOCAL_PEERCRED on macOS and the BSDs: a version, then the uid.
        layout, option = "IIh16I", (0, 1)
    uid: int = struct.unpack(layout, peer.getsockopt(*option, struct.calcsize(layout)))[1]
    return uid
