"""Start daemons.

The client takes the lock, binds the socket and hands both to the daemon. So of many racing
clients exactly one starts a process, and the others queue on a socket that already listens.
"""

import contextlib
import os
import site
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

from muscle_client.wire import attempts, other_users
from muscle_client.wire.address import (
    Address,
    address_of,
    listen,
    require_sockets,
    runtime_folder,
    secure_folder,
    try_lock,
)
from muscle_client.wire.errors import EXIT_DAEMON, write_error
from muscle_client.wire.files import remove_if_present
from muscle_client.wire.project import Project

_PRIVATE_PREFIX = "private-"
_ABANDONED_AFTER_SECONDS = 3600


def start_shared(project: Project, *, back_off: bool = True) -> bool:
    """Start the project's daemon. Returns False if another process holds the lock."""
    lock = try_lock(project.state)
    if lock is None:
        return False
    try:
        address = address_of(project.state)
        failure = attempts.last_failure(address, project.state) if back_off else None
        if failure and failure[1] > 0:
            raise failure[0]
        other_users.note_user(project)
        # The daemon forks at once, so that it is nobody's child and this wait is short.
        _spawn(project, project.state, lock, exit_pipe=None).wait()
    finally:
        os.close(lock)
    return True


class PrivateDaemon:
    """A daemon with a throwaway database. It ends with this process, however that ends."""

    def __init__(self, project: Project) -> None:
        require_sockets()  # In a sandbox, say so before leaving anything behind.
        secure_folder(runtime_folder())
        _sweep_abandoned()
        self.state = os.path.join(runtime_folder(), _PRIVATE_PREFIX + os.urandom(5).hex())
        try:
            os.mkdir(self.state, 0o700)
        except OSError as error:
            raise write_error(error, runtime_folder(), EXIT_DAEMON) from error
        self.address = private_address(self.state)
        lock = try_lock(self.state)
        assert lock is not None
        exit_pipe, self._exit_pipe = os.pipe()
        try:
            self._process = _spawn(project, self.state, lock, exit_pipe)
        except BaseException:
            os.close(self._exit_pipe)
            _remove(self.state)
            raise
        finally:
            os.close(lock)
            os.close(exit_pipe)

    def close(self) -> None:
        os.close(self._exit_pipe)
        # Waiting with a timeout would poll, and notice the end up to 50 ms late.
        deadline = threading.Timer(10, self._process.kill)
        deadline.start()
        try:
            self._process.wait()
        finally:
            deadline.cancel()

    def discard(self) -> None:
        """End a daemon that was never asked anything, without waiting for it to start."""
        self._process.kill()
        self.close()
        _remove(self.state)


_ahead: dict[str, PrivateDaemon] = {}


@contextlib.contextmanager
def started_ahead(project: Project) -> Iterator[None]:
    """Start a private daemon for `private_daemon` to hand out. If nobody takes it, end it."""
    _ahead[project.checkout] = PrivateDaemon(project)
    try:
        yield
    finally:
        if unused := _ahead.pop(project.checkout, None):
            unused.discard()


def private_daemon(project: Project) -> PrivateDaemon:
    return _ahead.pop(project.checkout, None) or PrivateDaemon(project)


def private_address(state: str) -> Address:
    return Address(os.path.join(state, "daemon"))


def python_command(module: str) -> tuple[list[str], dict[str, str]]:
    """Return the command and environment that run a muscle module isolated from project code."""
    # glibc would give each thread a heap of its own, and keep them all.
    env = {"PATH": os.defpath, "MALLOC_ARENA_MAX": "1"}
    env["PYDANTIC_DISABLE_PLUGINS"] = "1"  # Looking for them reads every package's metadata.
    # Some interpreters find their own libraries only through this.
    if "LD_LIBRARY_PATH" in os.environ:
        env["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
    isolation = ["-I"]
    if site.ENABLE_USER_SITE and __file__.startswith(site.getusersitepackages()):
        # Isolated mode would hide an install made with `pip install --user`.
        isolation, env["PYTHONUSERBASE"] = [], site.getuserbase()
    return [sys.executable, *isolation, "-X", "utf8", "-m", module], env


def _spawn(
    project: Project, state: str, lock: int, exit_pipe: int | None
) -> "subprocess.Popen[bytes]":
    address = address_of(state) if exit_pipe is None else private_address(state)
    command, env = python_command("muscle_daemon")
    with listen(address.socket) as listener:
        inherited = [lock, listener.fileno(), *([] if exit_pipe is None else [exit_pipe])]
        try:
            remove_if_present(address.pid_file)
            attempts.note_attempt(address, state)
            with open(address.stderr_file, "wb") as stderr:
                return subprocess.Popen(
                    [*command, project.checkout, state, *map(str, inherited)],
                    cwd="/",
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=stderr,
                    pass_fds=inherited,
                    start_new_session=True,
                )
        except OSError as error:
            raise write_error(error, runtime_folder(), EXIT_DAEMON) from error


def _sweep_abandoned() -> None:
    """Remove what private daemons left when they were killed or failed to start."""
    for name in os.listdir(runtime_folder()):
        if not name.startswith(_PRIVATE_PREFIX):
            continue
        folder = os.path.join(runtime_folder(), name)
        with contextlib.suppress(OSError):
            old = time.time() - os.stat(folder).st_mtime > _ABANDONED_AFTER_SECONDS
            if old and (lock := try_lock(folder)) is not None:
                _remove(folder)
                os.close(lock)


def _remove(folder: str) -> None:
    import shutil  # Loading it first would delay every private daemon's start.

    shutil.rmtree(folder, ignore_errors=True)
