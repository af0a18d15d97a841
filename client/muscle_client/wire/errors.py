"""The exit codes and the error type that the daemon and its clients share."""

import errno
from collections.abc import Mapping
from typing import Any

EXIT_GATE = 1
EXIT_USAGE = 2
EXIT_INCOMPLETE = 3
EXIT_REFUSED = 4
EXIT_DAEMON = 5
EXIT_INTERRUPTED = 130


class MuscleError(Exception):
    """An expected failure, whose `message` names the cause and whose `hint` says what to do."""

    def __init__(self, code: str, message: str, hint: str, exit_code: int = EXIT_USAGE) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.exit_code = exit_code

    def as_dict(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "message": self.message,
            "hint": self.hint,
            "exit_code": self.exit_code,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "MuscleError":
        return cls(
            data.get("code", "INTERNAL"),
            data.get("message", "The daemon gave no reason."),
            data.get("hint", "Run `muscle doctor`."),
            data.get("exit_code", EXIT_DAEMON),
        )


def write_error(error: OSError, path: object, exit_code: int = EXIT_USAGE) -> MuscleError:
    """Turn a failure to write `path` into a `MuscleError` that names the cause."""
    message = f"Cannot write {path}: {error.strerror or error}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return MuscleError("DISK_FULL", message, "Free some space and try again.", exit_code)
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return MuscleError("READ_ONLY", message, "Make it writable and try again.", exit_code)
    return MuscleError("WRITE_FAILED", message, "Check the path and try again.", exit_code)
