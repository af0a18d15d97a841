"""Keep a connection open to the right daemon: find it, start it, or replace an outdated one."""

import os
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from muscle_client.wire import attempts, control, other_users
from muscle_client.wire.address import Address, address_of, is_locked
from muscle_client.wire.connection import Connection, ConnectionLostError
from muscle_client.wire.errors import EXIT_DAEMON, MuscleError
from muscle_client.wire.project import Project, tracked_state
from muscle_client.wire.version import VERSION, is_newer_than

if TYPE_CHECKING:
    from muscle_client.wire.launch import PrivateDaemon

_CONNECT_SECONDS = 30
_RESENDS = 5


class Link:
    def __init__(
        self,
        project: Project,
        env: Mapping[str, str],
        notify: Callable[[str], None],
        *,
        private: bool,
        back_off: bool = True,
    ) -> None:
        self._project = project
        self._env = env
        self._notify = notify
        self._private = private
        self._back_off = back_off
        self._connection: Connection | None = None
        self._daemon: PrivateDaemon | None = None

    def request(
        self,
        method: str,
        params: Mapping[str, Any],
        *,
        repeatable: bool,
        timeout: float | None,
        may_start: bool = True,
    ) -> dict[str, Any]:
        """Send a request. It is sent again only if it never arrived, or is `repeatable`."""
        for _ in range(_RESENDS):
            try:
                self._connection = self._connection or self._open(may_start)
                return self._connection.call(method, params, timeout)
            except ConnectionLostError as lost:
                self._disconnect()
                if lost.delivered and not repeatable:
                    break
            except TimeoutError as error:
                self._disconnect()
                raise control.unresponsive() from error
            except KeyboardInterrupt:
                self._disconnect()  # The answer must not be taken for that of the next request.
                raise
        raise MuscleError(
            "DAEMON_LOST",
            f"The daemon ended before it answered `{method}`, which may or may not have happened.",
            f"Check with `muscle status` and try again. The log is {self._project.log}.",
            EXIT_DAEMON,
        )

    def close(self) -> None:
        self._disconnect()
        if self._daemon:
            self._daemon.close()
            self._daemon = None

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _open(self, may_start: bool) -> Connection:
        deadline = time.monotonic() + _CONNECT_SECONDS
        while not self._private and self._project.has_database():
            address = address_of(self._project.state)
            if greeted := _greet(address):
                connection, daemon = greeted
                if not (may_start and self._stop_if_outdated(connection, daemon)):
                    return connection
                connection.close()
            elif tracked_state(self._project, self._env):
                break
            elif not (may_start or is_locked(self._project.state)):
                message, hint = "The project's daemon is not running.", "Run `muscle daemon start`."
                raise MuscleError("DAEMON_NOT_RUNNING", message, hint, EXIT_DAEMON)
            elif not (may_start and self._start()):
                if refusal := other_users.refusal(self._project):
                    raise refusal
                time.sleep(0.02)
            if time.monotonic() > deadline:
                raise control.unresponsive()
        return self._open_private()

    def _start(self) -> bool:
        from muscle_client.wire.launch import start_shared

        started = start_shared(self._project, back_off=self._back_off)
        self._back_off = self._back_off or started
        return started

    def _stop_if_outdated(self, connection: Connection, daemon: Mapping[str, Any]) -> bool:
        if not is_newer_than(daemon["version"], daemon.get("build", 0)):
            return False
        old = daemon["version"] if daemon["version"] != VERSION else "an earlier install"
        try:
            # Use this connection, so that a racing client's new daemon is never the one stopped.
            answer = connection.call("daemon.stop", {"if_idle": True}, _CONNECT_SECONDS)
        except ConnectionLostError:
            return True
        if answer["stopped"]:
            self._notify(f"Restarted the daemon: it ran {old}, and this is {VERSION}.")
            return True
        self._notify(f"The daemon runs {old} and is busy. It will be restarted once idle.")
        return False

    def _open_private(self) -> Connection:
        from muscle_client.wire.launch import private_daemon

        self._daemon = self._daemon or private_daemon(self._project)
        address, state = self._daemon.address, self._daemon.state
        if greeted := _greet(address):
            return greeted[0]
        self.close()
        if os.path.isdir(state) and (failure := attempts.last_failure(address, state)):
            raise failure[0]
        message = "The private daemon for this command ended before its work was done."
        hint = f"Try again. If it left a log, that is under {state}."
        raise MuscleError("DAEMON_LOST", message, hint, EXIT_DAEMON)


def _greet(address: Address) -> tuple[Connection, dict[str, Any]] | None:
    connection = control.connect(address)
    if connection is None:
        return None
    try:
        return connection, control.greet(connection, address)
    except BaseException as error:
        connection.close()
        if isinstance(error, ConnectionLostError):
            return None
        raise
