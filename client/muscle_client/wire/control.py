"""Look at a project's daemon, or stop it, without ever starting one."""

import contextlib
import os
import signal
import time
from typing import Any

from muscle_client.wire import attempts, other_users
from muscle_client.wire.address import Address, address_of, is_locked, new_socket, secure_folder
from muscle_client.wire.connection import Connection, ConnectionLostError, try_connect
from muscle_client.wire.errors import EXIT_DAEMON, MuscleError
from muscle_client.wire.files import read_or_empty
from muscle_client.wire.project import Project

_READY_TIMEOUT = 10.0
_STARTING_TIMEOUT = 120.0


def connect(address: Address) -> Connection | None:
    new_socket().close()  # In a sandbox, say so before touching the runtime folder.
    folder = os.path.dirname(address.socket)
    # A request carries the caller's keys, so the folder is checked before every connection.
    if os.path.lexists(folder):
        secure_folder(folder)
    return try_connect(address.socket)


def greet(
    connection: Connection, address: Address, patience: float = _READY_TIMEOUT
) -> dict[str, Any]:
    """Fetch the daemon's status. A daemon that is still starting or migrating gets more time."""
    connection.send("daemon.status", {})
    started = ready_since = time.monotonic()
    while True:
        with contextlib.suppress(TimeoutError):
            return connection.receive(0.5)
        now = time.monotonic()
        if address.recorded_pid() is None:
            ready_since = now
        if now - ready_since > patience or now - started > _STARTING_TIMEOUT:
            raise unresponsive()


def unresponsive() -> MuscleError:
    message = "The project's daemon is running but does not answer."
    hint = "Run `muscle daemon restart --force`."
    return MuscleError("DAEMON_UNRESPONSIVE", message, hint, EXIT_DAEMON)


def observe(project: Project) -> dict[str, Any]:
    status: dict[str, Any] = {"running": False, "pid": None, "socket": None, "version": None}
    if not project.has_database():
        return status | {"initialized": False}
    address = address_of(project.state)
    status |= {"socket": address.socket, "log": project.log, "initialized": True}
    if connection := connect(address):
        with contextlib.closing(connection), contextlib.suppress(ConnectionLostError, MuscleError):
            return status | greet(connection, address, patience=3)
    if is_locked(project.state):
        pid, problem = address.recorded_pid(), other_users.refusal(project) or unresponsive()
        return status | {"running": True, "pid": pid, "problem": problem.as_dict()}
    if failure := attempts.last_failure(address, project.state):
        return status | {"problem": failure[0].as_dict()}
    return status


def stop(project: Project, *, force: bool = False, if_idle: bool = False) -> dict[str, Any]:
    """Stop the daemon and wait until it has released the project's lock."""
    if not project.has_database() or not is_locked(project.state):
        return {"stopped": False, "interrupted_jobs": []}
    if refusal := other_users.refusal(project):
        raise refusal
    address = address_of(project.state)
    answer: dict[str, Any] = {"stopped": True, "interrupted_jobs": []}
    pid = None
    try:
        if connection := connect(address):
            with contextlib.closing(connection), contextlib.suppress(ConnectionLostError):
                pid = greet(connection, address, patience=3)["pid"]
                answer = connection.call("daemon.stop", {"if_idle": if_idle}, _READY_TIMEOUT)
        if answer["stopped"]:
            _wait_for_exit(project, address, pid or address.recorded_pid())
    except (MuscleError, TimeoutError) as error:
        stuck = ["DAEMON_UNRESPONSIVE"]
        if force:
            stuck.append("TOO_MANY_CONNECTIONS")
        if isinstance(error, MuscleError) and error.code not in stuck:
            raise
        # The lock holder wrote this id, and the file is removed before each launch.
        pid = address.recorded_pid()
        if not force or pid is None:
            raise unresponsive() from error
        with contextlib.suppress(ProcessLookupError):
            if is_locked(project.state):
                os.kill(pid, signal.SIGKILL)
        _wait_for_exit(project, address, pid)
    return answer


def read_log(project: Project, lines: int) -> dict[str, Any]:
    text = read_or_empty(project.log + ".1") + read_or_empty(project.log)
    if project.has_database():
        text += read_or_empty(address_of(project.state).stderr_file)
    return {"log": project.log, "lines": text.splitlines()[-lines:] if lines > 0 else []}


def _wait_for_exit(project: Project, address: Address, pid: int | None) -> None:
    deadline = time.monotonic() + _READY_TIMEOUT
    # Another client may start the next daemon before we see the lock free.
    while is_locked(project.state) and address.recorded_pid() in (pid, None):
        if time.monotonic() > deadline:
            raise unresponsive()
        time.sleep(0.01)
