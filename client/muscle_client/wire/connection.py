"""A JSON-RPC connection to a daemon, which carries one JSON value on each line."""

import json
import socket
import time
from collections.abc import Mapping
from typing import Any

from muscle_client.wire.address import denied, new_socket
from muscle_client.wire.errors import EXIT_DAEMON, MuscleError

MAX_REQUEST_BYTES = 4 * 1024 * 1024
_QUEUE_SECONDS = 5


class ConnectionLostError(Exception):
    """The daemon went away. If the request was not `delivered`, sending it again is safe."""

    def __init__(self, delivered: bool) -> None:
        super().__init__("the connection to the daemon was lost")
        self.delivered = delivered


class Connection:
    def __init__(self, stream: socket.socket) -> None:
        self._stream = stream
        self._received = bytearray()
        self._last_id = 0

    def call(self, method: str, params: Mapping[str, Any], timeout: float | None) -> dict[str, Any]:
        self.send(method, params)
        return self.receive(timeout)

    def send(self, method: str, params: Mapping[str, Any]) -> None:
        self._last_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        self._stream.settimeout(30)
        try:
            self._stream.sendall(json.dumps(request).encode() + b"\n")
        except PermissionError as error:
            raise denied() from error
        except ConnectionError as error:
            raise ConnectionLostError(delivered=False) from error

    def receive(self, timeout: float | None) -> dict[str, Any]:
        """Wait for the result of the last request. After a TimeoutError, it may be called again."""
        self._stream.settimeout(timeout)
        while not self._received.endswith(b"\n"):
            try:
                data = self._stream.recv(1 << 20)
            except ConnectionError as error:
                # A Unix socket is reset only when its peer closes with our bytes unread.
                raise ConnectionLostError(delivered=False) from error
            if not data:
                raise ConnectionLostError(delivered=True)
            self._received += data
        response = json.loads(self._received)
        self._received.clear()
        if "error" not in response:
            result: dict[str, Any] = response["result"]
            return result
        failure = MuscleError.from_dict(response["error"].get("data") or {})
        if failure.code == "DAEMON_STOPPING":
            raise ConnectionLostError(delivered=False)
        raise failure

    def close(self) -> None:
        self._stream.close()


def try_connect(path: str) -> Connection | None:
    """Connect to the socket at `path`, or return None if nothing accepts the connection now."""
    stream = new_socket()
    try:
        dial(stream, path, _QUEUE_SECONDS)
    except OSError as error:
        stream.close()
        if isinstance(error, PermissionError):
            raise denied() from error
        if isinstance(error, FileNotFoundError | ConnectionError | BlockingIOError | TimeoutError):
            return None
        message = f"Cannot connect to {path}: {error.strerror}."
        hint = "Run `muscle doctor`."
        raise MuscleError("DAEMON_UNREACHABLE", message, hint, EXIT_DAEMON) from error
    return Connection(stream)


def dial(stream: socket.socket, path: str, seconds: float) -> None:
    """Connect, retrying while the listen queue is full, which fails at once if a timeout is set."""
    deadline = time.monotonic() + seconds
    stream.settimeout(seconds)
    while True:
        try:
            return stream.connect(path)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)
