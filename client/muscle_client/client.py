"""Call a project's daemon from Python."""

import contextlib
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from muscle_client import catalog
from muscle_client.link import Link
from muscle_client.wire import control
from muscle_client.wire.address import denied, is_locked
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import FIXES_NAME, PENDING_NAME, Project, locate

if TYPE_CHECKING:
    from threading import Event

Progress = Callable[[dict[str, Any]], None]

_POLL_SECONDS = 10
_CANCEL_POLL_SECONDS = 0.25
_TASK_SECONDS = 2
_TIMEOUT_SECONDS = 60
_ALL_TAKEN = (
    "Waiting, as the open tasks have been taken. If one is yours, `muscle tasks list` has its id, "
    "and `muscle tasks show ID` its prompt."
)


class Client:
    """A connection to the daemon of one project, which is started if necessary.

    >>> with Client("path/to/project") as muscle:
    ...     report = muscle.call("review", changed=True)

    The project is the one that contains `target`, or else `cwd`. Paths in requests are relative to
    `cwd`, and `env` (by default this process's) supplies PATH and the model's key. `notify`
    receives notices for the user, such as a restart. Use a client from one thread at a time.

    Turn `may_start` off for calls that nobody asked for, such as a refresh: with the project's
    daemon stopped they then raise `DAEMON_NOT_RUNNING`, and it stays stopped.
    """

    may_start = True

    def __init__(
        self,
        cwd: "str | os.PathLike[str]" = ".",
        *,
        target: str | None = None,
        env: Mapping[str, str] | None = None,
        notify: Callable[[str], None] = lambda _: None,
    ) -> None:
        cwd = working_folder(cwd)
        self.project = locate(cwd, target)
        env = dict(os.environ if env is None else env)
        self._caller = {"cwd": cwd, "checkout": self.project.checkout, "env": env}
        self._notify = notify
        self._seen_notices: set[str] = set()
        self._link = Link(self.project, env, notify, private=False)
        self._private_link = Link(self.project, env, notify, private=True)

    def call(
        self,
        method: str,
        /,
        *,
        on_progress: Progress | None = None,
        cancel: "Event | None" = None,
        **params: Any,
    ) -> dict[str, Any]:
        """Run an operation and return its result, or raise `MuscleError`.

        A job is followed to its end, and `on_progress` gets each of its events.
        KeyboardInterrupt cancels it, and so does setting `cancel` from another thread.
        A job that needs an agent's answers returns early, with the status `waiting`.
        """
        entry = catalog.operation(method)
        link = self._private_link if entry.get("place") == "private" else self._link
        if link is self._private_link and method != "uninstall":  # That restores them by itself.
            restore_killed_fixes(self.project, self._caller, self._notify)
        try:
            return self._call(link, method, params, on_progress, cancel)
        except MuscleError as error:
            if error.code == "SOCKET_DENIED":
                from muscle_client.mcp.access import way_in

                raise denied(way_in(method, params)) from error
            # If the database is unusable, a private daemon can serve calls that store nothing.
            needs_no_database = params.get("no_db") or entry.get("place") == "either"
            if not needs_no_database or error.code not in _STORAGE_FAILURES:
                raise
            return self._call(self._private_link, method, params, on_progress, cancel)
        finally:
            if method in ("init", "uninstall"):  # The project now has another kind of daemon.
                self.close()

    def close(self) -> None:
        """Disconnect. The project's daemon runs on until it is idle; a private daemon ends now."""
        self._link.close()
        self._private_link.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(
        self,
        link: Link,
        method: str,
        params: dict[str, Any],
        on_progress: Progress | None,
        cancel: "Event | None",
    ) -> dict[str, Any]:
        entry = catalog.operation(method)
        if method == "tasks.next" and params.get("timeout") is None:
            return self._next_task(link, params, cancel)
        if not entry.get("job") or params.get("shadow"):
            return self._request(link, method, params)
        job_id = self._request(link, method, params | {"detach": True})["job_id"]
        try:
            return self._follow(link, job_id, on_progress, cancel)
        except KeyboardInterrupt:
            with contextlib.suppress(MuscleError):
                self._request(link, "abort", {"job_id": job_id})
            raise

    def _follow(
        self, link: Link, job_id: str, on_progress: Progress | None, cancel: "Event | None"
    ) -> dict[str, Any]:
        after, timeout = 0, _CANCEL_POLL_SECONDS if cancel else _POLL_SECONDS
        while True:
            if cancel and cancel.is_set():
                aborted = self._request(link, "abort", {"job_id": job_id})
                if aborted["cancelled"]:
                    raise MuscleError.from_dict(aborted["job"]["error"])
            params = {"job_id": job_id, "after": after, "timeout": timeout}
            answer = self._request(link, "job.follow", params)
            for event in answer["events"]:
                after = event["sequence"]
                if on_progress:
                    on_progress(event)
            if answer["error"]:
                raise MuscleError.from_dict(answer["error"])
            if answer["result"] is not None:
                result: dict[str, Any] = answer["result"]
                return result

    def _next_task(
        self, link: Link, params: dict[str, Any], cancel: "Event | None"
    ) -> dict[str, Any]:
        """Wait in short steps, so that no task is leased to a caller that has long gone."""
        while True:
            try:
                answer = self._request(link, "tasks.next", params | {"timeout": _TASK_SECONDS})
            except MuscleError as error:
                if error.code != "DAEMON_STOPPING":
                    raise
                link.close()
                continue
            if not answer["timed_out"] or (cancel and cancel.is_set()):
                return answer
            if answer["tasks"] and _ALL_TAKEN not in self._seen_notices:
                self._seen_notices.add(_ALL_TAKEN)
                self._notify(_ALL_TAKEN)

    def _request(self, link: Link, method: str, params: dict[str, Any]) -> dict[str, Any]:
        # Leases end with their daemon, and only a task's first answer counts.
        is_about_tasks = method.startswith("tasks.")
        answer = link.request(
            method,
            params | {"caller": self._caller},
            repeatable=is_about_tasks or catalog.operation(method).get("effect") == "read",
            timeout=None if params.get("wait") or is_about_tasks else _TIMEOUT_SECONDS,
            may_start=self.may_start,
        )
        for notice in answer.pop("notices", []):
            if notice not in self._seen_notices:  # Some notices repeat in every answer.
                self._seen_notices.add(notice)
                self._notify(notice)
        return answer


def restore_killed_fixes(
    project: Project, caller: Mapping[str, Any], notify: Callable[[str], None]
) -> None:
    """Run the project's daemon for a moment if a killed one left a fix under test in the files."""
    fixes = os.path.join(project.state, FIXES_NAME)
    names = os.listdir(fixes) if os.access(fixes + "/", os.R_OK) else []
    if not any(os.path.isfile(os.path.join(fixes, name, PENDING_NAME)) for name in names):
        return
    if project.has_database() and not is_locked(project.state):
        link = Link(project, caller["env"], notify, private=False)
        with contextlib.suppress(MuscleError), contextlib.closing(link):
            answer = link.request("daemon.status", {"caller": caller}, repeatable=True, timeout=30)
            for notice in answer.get("notices", []):
                notify(notice)
            control.stop(project, force=False)


def working_folder(path: "str | os.PathLike[str]") -> str:
    try:
        path = os.path.realpath(path)
        os.stat(path)
    except OSError as error:
        raise MuscleError(
            "NO_WORKING_DIRECTORY",
            f"The working directory cannot be used: {error.strerror}.",
            "Change to a folder that exists.",
        ) from error
    return path


_STORAGE_FAILURES = frozenset(
    {
        "DATABASE_CORRUPT",
        "DATABASE_FOREIGN",
        "DATABASE_TOO_NEW",
        "DISK_FULL",
        "READ_ONLY",
        "OTHER_USERS_DAEMON",
    }
)
