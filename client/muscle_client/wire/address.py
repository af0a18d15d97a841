"""Where a daemon listens, and the lock that says whether one runs."""

import errno
import fcntl
import os
import socket
import stat
from typing import NamedTuple

from muscle_client.wire.errors import EXIT_DAEMON, MuscleError, write_error
from muscle_client.wire.files import read_or_empty, remove_if_present


class Address(NamedTuple):
    """The paths of one daemon's files in the runtime folder, which all start with `stem`."""

    stem: str

    @property
    def socket(self) -> str:
        return self.stem + ".sock"

    @property
    def pid_file(self) -> str:
        """The daemon writes this file once it is ready to answer."""
        return self.stem + ".pid"

    @property
    def attempt_file(self) -> str:
        """This file exists from launch until the daemon is ready, so a failed start leaves it."""
        return self.stem + ".attempt"

    @property
    def stderr_file(self) -> str:
        return self.stem + ".stderr"

    @property
    def scratch(self) -> str:
        return self.stem + ".scratch"

    def recorded_pid(self) -> int | None:
        text = read_or_empty(self.pid_file).strip()
        return int(text) if text.isdigit() else None


def runtime_folder() -> str:
    # Not TMPDIR or XDG_RUNTIME_DIR: coding agents rewrite the first and hide the second.
    return f"/tmp/muscle-{os.geteuid()}"


def address_of(state: str) -> Address:
    """Name a daemon's files by the state folder's inode, which is short however long the path.

    The daemon holds the folder open, so the inode is not reused.
    """
    status = os.stat(state)
    return Address(f"{runtime_folder()}/{status.st_dev:x}-{status.st_ino:x}")


def secure_folder(folder: str) -> None:
    """Make the folder for sockets, and refuse one that another user could reach into."""
    try:
        if not os.path.lexists(folder):
            os.makedirs(folder, 0o700, exist_ok=True)
        status = os.lstat(folder)
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid():
            if stat.S_IMODE(status.st_mode) != 0o700:
                os.chmod(folder, 0o700)
            return
    except OSError as error:
        raise write_error(error, folder, EXIT_DAEMON) from error
    raise MuscleError(
        "UNSAFE_RUNTIME_FOLDER",
        f"{folder} is not a folder that belongs to you, so it cannot hold the daemon's socket.",
        "Have its owner or an administrator remove it.",
        EXIT_DAEMON,
    )


def try_lock(state: str, *, shared: bool = False) -> int | None:
    """Take the project's lock and return its descriptor, or None if it is held.

    The lock is on the state folder itself: a lock file could be deleted while held.
    """
    descriptor = os.open(state, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            return None
        raise
    return descriptor


def is_locked(state: str) -> bool:
    """Tell whether a daemon holds the lock. Unlike a process id, this works in a sandbox too."""
    try:
        descriptor = try_lock(state, shared=True)
    except (FileNotFoundError, NotADirectoryError):
        return False
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


def new_socket() -> socket.socket:
    try:
        return socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    except PermissionError as error:
        raise denied() from error


def require_sockets() -> None:
    """Raise if a sandbox denies Unix sockets. Codex allows creating one, but not using it."""
    with new_socket() as probe:
        if probe.connect_ex(os.devnull) == errno.EPERM:
            raise denied()


def listen(path: str) -> socket.socket:
    """Bind `path`. Only the lock holder may call this, since it removes a stale socket."""
    listener = new_socket()
    try:
        secure_folder(os.path.dirname(path))
        remove_if_present(path)
        listener.bind(path)
        os.chmod(path, 0o600)
        listener.listen(1024)
    except BaseException as error:
        listener.close()
        if isinstance(error, OSError):
            sandboxed = error.errno == errno.EPERM
            raise (denied() if sandboxed else write_error(error, path, EXIT_DAEMON)) from error
        raise
    return listener


def denied(way_in: str = "Use muscle's MCP tools, which hosts run outside it.") -> MuscleError:
    return MuscleError(
        "SOCKET_DENIED",
        "Access to Unix sockets is denied here, as it is inside a coding agent's sandbox.",
        f"{way_in} Or the user can let muscle out of the sandbox: in Claude Code set "
        '`sandbox.excludedCommands: ["muscle *"]`; in Codex add '
        '`prefix_rule(pattern=["muscle"], decision="allow")` to a rules file.',
        EXIT_DAEMON,
    )
