"""Run `muscle exec`. The command runs in the client, and the daemon only filters its output.

Whatever goes wrong in muscle, the caller gets the whole output and the command's exit status.
"""

import contextlib
import os
import shlex
import signal
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from muscle_client.cli import capture, output
from muscle_client.client import Client
from muscle_client.wire.address import runtime_folder, secure_folder
from muscle_client.wire.errors import MuscleError

_MATCH_SECONDS = 10
_FILTER_SECONDS = 60
_LONGEST_COMMAND = 8000


class _GaveUpError(Exception):
    pass


def run(command: list[str]) -> int:
    line = shlex.join(command).encode(errors="backslashreplace").decode()[:_LONGEST_COMMAND]
    with contextlib.ExitStack() as stack:
        client, has_filter = None, False
        with _best_effort(_MATCH_SECONDS):
            client = stack.enter_context(Client(notify=_warn))
            has_filter = bool(_call(client, "filters.match", command=line)["filter"])
        try:
            # With a stream closed, its number may by now belong to our socket.
            if not (client and has_filter and sys.stdin and sys.stdout and sys.stderr):
                stack.close()
                capture.become(command)
            held = capture.run(command)
        except OSError as error:
            _warn(f"Cannot run {command[0]}: {error.strerror}.")
            return 127 if isinstance(error, FileNotFoundError) else 126
        shown = None
        if held.is_filterable:
            with _best_effort(_FILTER_SECONDS), capture.on_signals(_stop_waiting):
                shown = _shortened(client, line, held)
        held.release(shown)
    return held.end()


def _shortened(client: Client, line: str, held: capture.Held) -> list[bytes] | None:
    secure_folder(runtime_folder())
    with tempfile.TemporaryDirectory(prefix="exec-", dir=runtime_folder()) as folder:
        files = [os.path.join(folder, str(n)) for n in range(len(held.streams))]
        for path, stream in zip(files, held.streams, strict=True):
            with open(path, "wb") as file:
                file.write(stream.data)
        answer = _call(client, "filters.apply", command=line, files=files, status=held.status)
    return None if answer["streams"] is None else [text.encode() for text in answer["streams"]]


def _call(client: Client, method: str, **params: Any) -> dict[str, Any]:
    answer = client.call(method, **params)
    for warning in answer["warnings"]:
        _warn(warning)
    return answer


@contextlib.contextmanager
def _best_effort(seconds: int) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise _GaveUpError(f"The daemon did not answer within {seconds} seconds.")

    earlier = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    except Exception as error:
        cause = error.message if isinstance(error, MuscleError) else str(error)
        _warn(f"The output is not filtered. {cause}")
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, earlier)


def _stop_waiting(number: int) -> None:
    raise _GaveUpError("Filtering was interrupted.")


def _warn(message: str) -> None:
    with contextlib.suppress(OSError):
        output.notify(message)
