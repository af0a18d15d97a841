"""A record of failed starts, so that commands do not each wait for the same failure."""

import json
import os
import time
from typing import Any

from muscle_client.wire.address import Address
from muscle_client.wire.errors import EXIT_DAEMON, MuscleError
from muscle_client.wire.files import read_or_empty, write_atomically
from muscle_client.wire.project import DATABASE_NAME
from muscle_client.wire.version import VERSION, build_time

_LONGEST_PAUSE = 60
_SILENT_ATTEMPTS = 3


def note_attempt(address: Address, state: str) -> None:
    count = _read(address, state).get("count", 0) + 1
    _write(address, state, {"count": count})


def note_failure(address: Address, state: str, error: MuscleError) -> None:
    count = json.loads(read_or_empty(address.attempt_file) or "{}").get("count", 1)
    _write(address, state, {"count": count, "error": error.as_dict()})


def last_failure(address: Address, state: str) -> tuple[MuscleError, float] | None:
    """Why the last start failed, and the seconds until the next try. Ask when no daemon runs."""
    record = _read(address, state)
    if not record:
        return None
    output = read_or_empty(address.stderr_file).strip()
    # A daemon that died without a word was probably killed, and deserves another go at once.
    if "error" not in record and not output and record["count"] < _SILENT_ATTEMPTS:
        return None
    error = MuscleError.from_dict(record["error"]) if "error" in record else start_failure(address)
    pause = min(2 ** min(record["count"], 10), _LONGEST_PAUSE)
    return error, min(pause, max(0.0, record["at"] + pause - time.time()))


def start_failure(address: Address) -> MuscleError:
    """The error for a daemon that died before it could describe its own failure."""
    lines = read_or_empty(address.stderr_file).strip().splitlines()
    return MuscleError(
        "DAEMON_START_FAILED",
        f"The daemon did not start: {lines[-1] if lines else 'it ended without a message'}.",
        f"Its log is {address.stderr_file}. Reinstall muscle if a module is missing; "
        "`muscle daemon start` tries again at once.",
        EXIT_DAEMON,
    )


def _read(address: Address, state: str) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(read_or_empty(address.attempt_file))
    except ValueError:
        return {}
    return record if record.get("conditions") == _conditions(state) else {}


def _write(address: Address, state: str, record: dict[str, Any]) -> None:
    record |= {"at": time.time(), "conditions": _conditions(state)}
    write_atomically(address.attempt_file, json.dumps(record).encode())


def _conditions(state: str) -> list[object]:
    """What a user changes to mend a start. When any of it moves, the record is forgotten."""
    conditions: list[object] = [state, VERSION, build_time(), os.stat(state).st_mode]
    try:
        status = os.stat(os.path.join(state, DATABASE_NAME))
    except OSError:
        return conditions
    return [*conditions, status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode]
