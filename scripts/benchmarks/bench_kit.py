"""Provide the throwaway project and the timing helpers that every benchmark suite uses."""

import contextlib
import json
import os
import re
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    limit: float
    detail: str


class Bench:
    """Runs commands in a throwaway project, with a home folder that holds no keys."""

    def __init__(self, folder: Path, rounds: int, name: str = "project") -> None:
        self.folder, self.root, self.rounds = folder, folder / name, rounds
        self.env = {"HOME": str(folder), "PATH": os.environ["PATH"]}
        self.database = self.root / ".muscle/project_memory.db"
        self.root.mkdir()
        self.run("git", "init", "-q")
        self.muscle("init")

    def run(self, *command: str, stdin: bytes = b"") -> bytes:
        return subprocess.run(
            command, cwd=self.root, env=self.env, input=stdin, check=True, capture_output=True
        ).stdout

    def muscle(self, *arguments: str) -> Any:
        return json.loads(
            self.run(str(Path(sys.executable).with_name("muscle")), *arguments, "--json")
        )

    def hook(self, event: str, **fields: object) -> bytes:
        payload = {"hook_event_name": event, "session_id": "s", "cwd": str(self.root), **fields}
        program = str(Path(sys.executable).with_name("muscle-hook"))
        return self.run(program, stdin=json.dumps(payload).encode())

    def peak_memory(self) -> float:
        """Return the daemon's peak resident memory in MB."""
        status = Path(f"/proc/{self.muscle('daemon', 'status')['pid']}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    def sql(self, statement: str) -> None:
        with contextlib.closing(sqlite3.connect(self.database, timeout=30)) as connection:
            connection.executescript(statement)

    def compare(
        self,
        name: str,
        limit: float,
        subject: Callable[[], object],
        baseline: Callable[[], object],
        before: Callable[[], object] = lambda: None,
    ) -> Figure:
        times: tuple[list[float], list[float]] = ([], [])
        for _ in range(self.rounds + 1):
            before()
            for samples, action in zip(times, (subject, baseline), strict=True):
                samples.append(timed(action))
        ours, theirs = (statistics.median(samples[1:]) for samples in times)
        return Figure(
            name, ours / theirs, limit, f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms"
        )


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def idle(bench: Bench, when: str, seconds: int = 20) -> Iterator[Figure]:
    pid = bench.muscle("daemon", "status")["pid"]
    before = cpu_seconds(pid)
    time.sleep(seconds)
    share = (cpu_seconds(pid) - before) / seconds
    yield Figure(f"idle CPU {when}", share * 100, 0.3, f"percent, over {seconds} s")
    resident = int(bench.run("ps", "-o", "rss=", "-p", str(pid)))
    yield Figure(f"idle memory {when}", resident * 1024 / 1e6, 90, "MB")


def cpu_seconds(pid: int) -> float:
    with contextlib.suppress(FileNotFoundError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    minutes, seconds = subprocess.check_output(["ps", "-o", "time=", "-p", str(pid)]).split(b":")
    return int(minutes) * 60 + float(seconds)
