"""Start the daemon, run its periodic upkeep, and shut it down."""

import contextlib
import functools
import gc
import logging
import os
import signal
import socket
import time
from dataclasses import dataclass
from typing import Any

import anyio
from anyio.abc import TaskGroup

from muscle_client.wire.address import Address
from muscle_client.wire.errors import EXIT_DAEMON, MuscleError, write_error
from muscle_client.wire.files import remove_if_present, write_atomically
from muscle_client.wire.project import DATABASE_NAME, Project, locate, log_path
from muscle_client.wire.version import VERSION
from muscle_daemon.agents.hooks import briefing
from muscle_daemon.domain.caller import Caller
from muscle_daemon.fixes import recovery
from muscle_daemon.generation import sessions
from muscle_daemon.jobs.runner import Runner
from muscle_daemon.lanes import marker
from muscle_daemon.project import cleanup
from muscle_daemon.runtime import index, online_backup
from muscle_daemon.runtime.services import Services, explain
from muscle_daemon.server import dispatch
from muscle_daemon.server.callbacks import CALLBACKS
from muscle_daemon.server.listener import Listener
from muscle_daemon.server.rpc import Dispatcher
from muscle_daemon.store import schema
from muscle_daemon.store.database import Database
from muscle_daemon.system import configuration, watchdog
from muscle_daemon.system.logs import start_log
from muscle_daemon.system.memory import release_memory
from muscle_daemon.system.scratch import remove_tree
from muscle_daemon.system.settings import FIELDS
from muscle_daemon.system.tasks import BackgroundTasks

_LOG = logging.getLogger(__name__)
_TICK_SECONDS = 1
_GRACE_SECONDS = 3
_TIDY_EVERY_SECONDS = 3600
_TIDY_AFTER_QUIET_SECONDS = 60
_TIDY_SECONDS = 2
_REREAD_SETTINGS_SECONDS = 60


@dataclass(frozen=True)
class Launch:
    """The paths and file descriptors passed in by the client that started the daemon."""

    checkout: str
    state: str
    address: Address
    lock: int
    listener: int
    lifeline: int | None
    """A private daemon's pipe from its client, which closes when the client exits."""


def run(launch: Launch) -> None:
    path = os.path.join(launch.state, DATABASE_NAME)
    start_log(log_path(launch.state))
    watchdog.start_watchdog()
    try:
        if launch.lifeline is None:
            schema.bring_up_to_date(path)
        else:
            write_atomically(path, b"")
        with contextlib.closing(Database(path, throwaway=launch.lifeline is not None)) as database:
            anyio.run(_Daemon(launch, database).serve)
    except MuscleError as error:
        _LOG.error("Could not start: %s", error.message)
        raise


class _Daemon:
    _services: Services
    _listener: Listener

    def __init__(self, launch: Launch, database: Database) -> None:
        self._launch = launch
        self._database = database
        self._inodes = self._read_inodes()
        self._stopping = False
        self._last_request = time.monotonic()
        self._released_at = 0.0
        self._tidy_at = time.monotonic()
        self._home_env: dict[str, str] = {}
        self._idle_limit, self._limit_read_at = 0.0, 0.0

    async def serve(self) -> None:
        launch, address, database = self._launch, self._launch.address, self._database
        self._stop_signal = anyio.Event()
        tasks = anyio.create_task_group()
        runner, background = Runner(database, tasks, self._explain), BackgroundTasks(tasks)
        private, log = launch.lifeline is not None, log_path(launch.state)
        project = self._project()
        self._services = Services(
            project, private, address, log, database, runner, self._stop, background, CALLBACKS
        )
        if not private:
            await runner.recover()
            await recovery.recover(self._services)
            await _recover_sessions(self._services)
            briefing.withdraw_brief(self._services)
        self._record_start()
        async with tasks:
            methods = {name: functools.partial(self._call, name) for name in index.modules()}
            answer = Dispatcher(methods, self._explain).answer
            bound = socket.socket(fileno=launch.listener)
            self._listener = Listener(bound, address.socket, answer, tasks)
            tasks.start_soon(self._await_signal)
            tasks.start_soon(self._monitor if launch.lifeline is None else self._await_client)
            await self._stop_signal.wait()
            await self._shut_down(tasks)

    def _project(self) -> Project:
        started_from = locate(self._launch.checkout)
        main = locate(started_from.home)
        # A bare repository has no main checkout.
        same_kind = bool(main.git_dir) == bool(started_from.git_dir)
        return main if main.state == started_from.state and same_kind else started_from

    def _record_start(self) -> None:
        address = self._launch.address
        remove_tree(address.scratch)
        try:
            write_atomically(address.pid_file, b"%d\n" % os.getpid())
            remove_if_present(address.attempt_file)
        except OSError as error:
            raise write_error(error, address.pid_file, EXIT_DAEMON) from error
        gc.freeze()  # Libraries are never freed, so later collections need not walk them.
        _LOG.info("muscle %s started as process %d", VERSION, os.getpid())

    async def _call(self, name: str, /, *by_position: Any, **params: Any) -> dict[str, Any]:
        self._stop_if_moved()
        if self._stopping:
            message = "The daemon is stopping."
            raise MuscleError("DAEMON_STOPPING", message, "Connect again.", EXIT_DAEMON)
        if by_position:
            hint = "Send an object, not an array."
            raise MuscleError("INVALID_PARAMS", "Params go by name.", hint)
        try:
            result = await dispatch.call(self._services, name, params)
        finally:
            if name not in dispatch.PASSIVE_METHODS:
                self._last_request = time.monotonic()
        if env := (params.get("caller") or {}).get("env"):
            self._home_env = {key: env[key] for key in ("HOME", "MUSCLE_HOME") if key in env}
        return result

    def _explain(self, error: Exception) -> MuscleError:
        if not isinstance(error, MuscleError) and self._launch.lifeline is not None:
            # A private daemon's folder is deleted when it exits. This file keeps it, for the log.
            with contextlib.suppress(OSError):
                write_atomically(self._launch.address.attempt_file, b"{}")
        return explain(error, log_path(self._launch.state))

    async def _stop(self, if_idle: bool) -> list[str] | None:
        runner = self._services.runner
        if if_idle and (runner.is_busy() or self._active_requests() > 1):
            return None
        self._begin_stop("asked to")
        return [job.id for job in runner.active() if job.state == "running"]

    def _begin_stop(self, why: str) -> None:
        if not self._stopping:
            _LOG.info("Stopping: %s", why)
            self._stopping = self._services.ending = True
            # Remove the socket before answering, so that no client takes this for a live daemon.
            self._listener.withdraw()
            self._stop_signal.set()

    async def _shut_down(self, tasks: TaskGroup) -> None:
        await self._services.background.finished(_GRACE_SECONDS)
        await self._services.runner.shut_down()
        with anyio.move_on_after(_GRACE_SECONDS):
            if not self._services.private:  # Let clients that have just connected be answered.
                await anyio.sleep(0.01)
            while self._listener.in_flight:
                await anyio.sleep(0.01)
        await self._services.background.finished(_GRACE_SECONDS)
        if not self._services.private and self._read_inodes() == self._inodes:
            await briefing.save_brief(self._services)
            with contextlib.suppress(MuscleError):
                await marker.refresh(self._services)
            with anyio.move_on_after(_TIDY_SECONDS):
                await cleanup.tidy(self._services, rows=self._database.written)
        if self._database.written and not self._services.private:
            await online_backup.update_safety_copy(self._services)
        tasks.cancel_scope.cancel()

    async def _monitor(self) -> None:
        while True:
            await dispatch.replay_saved_events(self._services)
            await anyio.sleep(_TICK_SECONDS)
            self._stop_if_moved()
            if self._stopping:
                return
            await self._release_memory_after_jobs()
            await self._tidy_when_due()
            if self._stopping:
                return
            if self._is_idle() and not self._listener.withdraw():
                self._begin_stop("idle")
            elif not self._listener.is_reachable():
                try:
                    self._listener.rebind()
                    write_atomically(self._launch.address.pid_file, b"%d\n" % os.getpid())
                except (MuscleError, OSError) as error:
                    self._begin_stop(f"its socket is gone: {error}")

    async def _release_memory_after_jobs(self) -> None:
        runner = self._services.runner
        if self._released_at < runner.last_active < time.monotonic() - 1 and not runner.active():
            self._released_at = time.monotonic()
            await self._database.shrink()
            release_memory()

    async def _tidy_when_due(self) -> None:
        """Clean up old data at a quiet moment, or an hour late if the daemon is never quiet."""
        now, runner = time.monotonic(), self._services.runner
        quiet = now - max(self._last_request, runner.last_active) > _TIDY_AFTER_QUIET_SECONDS
        if now > self._tidy_at + (0 if quiet else _TIDY_EVERY_SECONDS):
            with anyio.move_on_after(_TIDY_SECONDS) as limit:
                await cleanup.tidy(self._services, rows=self._database.written)
            rest = _TIDY_AFTER_QUIET_SECONDS if limit.cancelled_caught else _TIDY_EVERY_SECONDS
            self._tidy_at = now + rest

    def _is_idle(self) -> bool:
        runner = self._services.runner
        if runner.is_busy() or self._active_requests() or self._listener.has_newcomers():
            return False
        now, active_at = time.monotonic(), max(self._last_request, runner.last_active)
        # Reading the settings at every tick would be most of what an idle daemon does.
        stale = self._limit_read_at <= max(active_at, now - _REREAD_SETTINGS_SECONDS)
        if stale or now - active_at > self._idle_limit:
            self._idle_limit, self._limit_read_at = self._read_idle_limit(), now
        return now - active_at > self._idle_limit

    def _read_idle_limit(self) -> float:
        project = self._services.project
        try:
            caller = Caller(project.checkout, project.checkout, self._home_env)
            return configuration.load(project, caller).settings.daemon.idle_seconds
        except MuscleError:
            return float(FIELDS["daemon.idle_seconds"].default)

    def _active_requests(self) -> int:
        return self._listener.in_flight - self._services.followers

    def _stop_if_moved(self) -> None:
        # SQLite would go on committing to a file that nobody can open again.
        if self._read_inodes() != self._inodes:
            self._begin_stop("the project or its database was moved or deleted")

    def _read_inodes(self) -> list[tuple[int, int]] | None:
        paths = (self._launch.state, os.path.join(self._launch.state, DATABASE_NAME))
        try:
            return [(status.st_dev, status.st_ino) for status in map(os.stat, paths)]
        except OSError:
            return None

    async def _await_signal(self) -> None:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
            async for number in signals:
                self._begin_stop(number.name)

    async def _await_client(self) -> None:
        assert self._launch.lifeline is not None
        await anyio.wait_readable(self._launch.lifeline)
        self._begin_stop("its client has ended")


async def _recover_sessions(services: Services) -> None:
    with contextlib.suppress(MuscleError):  # The first request reports a broken database.
        if await services.database.read(sessions.running):
            from muscle_daemon.generation import checkpoints  # Only a crash leaves one running.

            await checkpoints.recover(services)
