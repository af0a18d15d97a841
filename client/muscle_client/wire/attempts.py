"""Record a daemon's failed starts, so that commands do not each wait for the same failure."""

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
    """Return the last start's error and the seconds until a retry. Call it when no daemon runs."""
    record = _read(address, state)
    if not record:
        return None
    output = read_or_empty(address.stderr_file).strip()
    # A daemon that died with no output was probably killed, so it is retried at once.
    if "error" not in record and not output and record["count"] < _SILENT_ATTEMPTS:
        return None
    error = MuscleError.from_dict(record["error"]) if "error" in record else start_failure(address)
    pause = min(2 ** min(record["count"], 10), _LONGEST_PAUSE)
    return error, min(pause, max(0.0, record["at"] + pause - time.time()))


def start_failure(address: Address) -> MuscleError:
    """Build the error for a daemon that died before it could describe its own failure."""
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
    """List what a user might change to fix a failed start. Any change voids the failure record."""
    conditions: list[object] = [state, VERSION, build_time(), os.stat(state).st_mode]
    try:
        status = os.stat(os.path.join(state, DATABASE_NAME))
    except OSError:
        return conditions
    return [*conditions, status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode]
