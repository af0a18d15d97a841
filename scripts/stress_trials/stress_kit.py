"""Provide the throwaway project and the assertions that every stress scenario uses."""

import contextlib
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from muscle_client import Client
from muscle_client.wire import control
from muscle_client.wire.address import Address, address_of
from muscle_client.wire.project import locate

MUSCLE = str(Path(sys.executable).with_name("muscle"))
PATIENCE = 120
"""A wait fails after this many seconds. Only a hang takes so long, even on a busy machine."""

EXCUSES = {
    "DAEMON_LOST",
    "JOB_INTERRUPTED",
    "DAEMON_START_FAILED",  # Killed as it started, three times running.
    "DAEMON_UNRESPONSIVE",  # Not up again within a client's patience.
    "CHECKOUT_BUSY",
}
"""A client may get these errors while daemons are being killed. Any other fails the scenario."""

WRONG, RIGHT = "return price * percent // 100", "return price * (100 - percent) // 100"
FILES = {
    "prices.py": f"def discounted(price, percent):\n    {WRONG}\n",
    **{f"part{n}.py": f"def total{n}(prices):\n    return sum(prcies)\n" for n in range(8)},
}


class CannotRunError(Exception):
    """A scenario is skipped, because this machine lacks something that the scenario needs."""


class Process(NamedTuple):
    pid: int
    command: str


@dataclass
class Trial:
    """Holds one scenario's project and home, both in `folder`, and the failures found there."""

    folder: Path
    seed: int
    chance: random.Random
    clients: int
    kills: int
    broken: list[str] = field(default_factory=list)
    addresses: list[Address] = field(default_factory=list)
    _held: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.root = self.folder / "project"
        self.env = {
            "HOME": str(self.folder / "home"),
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            **{name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
        }

    def set_up(self) -> None:
        self.root.mkdir()
        (self.folder / "home").mkdir()
        for name, text in FILES.items():
            (self.root / name).write_text(text)
        self.git("init", "-q")
        self.run(MUSCLE, "init").check_returncode()
        # Held open, or the address of a deleted project could become that of someone else's.
        self._held.append(os.open(self.root / ".muscle", os.O_RDONLY))
        self.addresses.append(address_of(str(self.root / ".muscle")))

    def commit(self) -> None:
        self.git("add", "-A")
        self.git("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-qm.")

    def require(self, held: object, otherwise: str) -> None:
        if not held:
            self.broken.append(otherwise)

    def client(self, **env: str) -> Client:
        return Client(self.root, env=self.env | env)

    def call(self, method: str, /, **params: Any) -> dict[str, Any]:
        with self.client() as client:
            return client.call(method, **params)

    def run(self, *command: str, stdin: str = "") -> "subprocess.CompletedProcess[str]":
        try:
            return subprocess.run(
                command,
                cwd=self.root,
                env=self.env,
                input=stdin,
                text=True,
                capture_output=True,
                timeout=PATIENCE,
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"`{' '.join(command)}` hung") from None

    def git(self, *arguments: str) -> str:
        done = self.run("git", *arguments)
        done.check_returncode()
        return done.stdout

    def hook(self, event: str, session: str, **fields: object) -> None:
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(self.root)}
        done = self.run(MUSCLE + "-hook", stdin=json.dumps(payload | fields))
        said = f"a {event} hook exited {done.returncode}: {done.stderr[-200:]}"
        self.require((done.returncode, done.stderr) == (0, ""), said)
        try:
            json.loads(done.stdout or "{}")
        except ValueError:
            self.broken.append(f"a {event} hook printed what is not JSON: {done.stdout[:200]}")

    def add_note(self, client: Client, title: str, content: str = "") -> str:
        client.call("notes.add", category="gotcha", title=title, content=content)
        return title

    def column(self, query: str) -> list[Any]:
        path = self.root / ".muscle/project_memory.db"
        with contextlib.closing(sqlite3.connect(path, timeout=30)) as connection:
            return [row[0] for row in connection.execute(query)]

    def processes(self) -> list[Process]:
        """List only the processes that name, or run in, the trial's folder or its scratch space."""
        places = [str(self.folder), *(address.scratch for address in self.addresses)]
        listing = subprocess.check_output(["ps", "-eww", "-o", "pid=,stat=,args="], cwd="/")
        found = []
        for line in os.fsdecode(listing).splitlines():
            pid, state, command = [*line.split(None, 2), "", ""][:3]
            where = command
            with contextlib.suppress(OSError):
                where += " " + os.readlink(f"/proc/{pid}/cwd")
            in_trial = any(place in where for place in places)
            if state[:1] != "Z" and in_trial and int(pid) != os.getpid():
                found.append(Process(int(pid), command))
        return found

    def daemons(self) -> list[int]:
        return [each.pid for each in self.processes() if " -m muscle_daemon " in each.command]

    def require_notes(self, acknowledged: Iterable[str]) -> None:
        stored = self.column("SELECT title FROM notes")
        self.require_all("notes", acknowledged, stored)
        self.require(len(set(stored)) == len(stored), "a note was stored twice")

    def require_all(self, kind: str, acknowledged: Iterable[str], stored: Iterable[str]) -> None:
        lost = sorted(set(acknowledged).difference(stored))
        self.require(not lost, f"{len(lost)} acknowledged {kind} were lost, such as {lost[:3]}")

    def require_clean_end(self) -> None:
        """Stop the daemon, and require a sound database and no leftover processes or files."""
        # Hooks that met no daemon leave a child to start one, which may come after the stop.
        settles(lambda: not any("muscle-hook" in each.command for each in self.processes()))
        for draft in self._drafts():  # They are cleared after an hour, which we cannot wait for.
            with contextlib.suppress(FileNotFoundError):
                os.utime(draft, (0, 0))
        control.stop(locate(str(self.root)))
        self.require_nothing_running()
        try:
            faults = self.column("PRAGMA integrity_check") + self.column("PRAGMA foreign_key_check")
        except sqlite3.DatabaseError as error:
            faults = [str(error)]
        self.require(faults == ["ok"], f"the database is damaged: {faults[:3]}")
        worktrees = self.git("worktree", "list").splitlines()
        self.require(len(worktrees) == 1, f"worktrees were left: {worktrees[1:]}")
        drafts = [path.name for path in self._drafts()]
        self.require(not drafts, f"half-written files were left: {drafts[:3]}")
        changed = [name for name, text in FILES.items() if (self.root / name).read_text() != text]
        self.require(not changed, f"the user's files changed: {changed}")
        log = (self.root / ".muscle/logs/daemon.log").read_text()
        self.require("Traceback" not in log, "the log tells of a bug: " + _last_bug(log))

    def _drafts(self) -> list[Path]:
        return [path for shape in ("*.tmp", "*.new*") for path in self.root.rglob(shape)]

    def require_nothing_running(self) -> None:
        settles(lambda: not self.processes(), 10)
        self.broken += [f"a process was left: {each.command[:100]}" for each in self.processes()]
        left = [address.scratch for address in self.addresses if os.path.exists(address.scratch)]
        self.require(not left, f"scratch copies were left in {left}")

    def close(self) -> None:
        for each in self.processes():
            kill(each.pid)
        for address in self.addresses:
            shutil.rmtree(address.scratch, ignore_errors=True)
            for path in (address.socket, address.pid_file, address.attempt_file):
                Path(path).unlink(missing_ok=True)
            Path(address.stderr_file).unlink(missing_ok=True)
        for descriptor in self._held:
            os.close(descriptor)


def kill(pid: int, number: int = signal.SIGKILL) -> bool:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)
        return True
    return False


def settles(condition: Callable[[], object], seconds: float = PATIENCE) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def wait_for(what: str, condition: Callable[[], object]) -> None:
    if not settles(condition):
        raise TimeoutError(f"waited {PATIENCE} seconds for {what}")


def _last_bug(log: str) -> str:
    lines = log.rpartition("Traceback")[2].splitlines()[1:]
    end = next((n for n, line in enumerate(lines) if not line.startswith(" ")), len(lines) - 1)
    return " / ".join(line.strip() for line in lines[max(0, end - 3) : end + 1])[:400]
