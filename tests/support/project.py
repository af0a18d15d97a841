"""A temporary project, driven as a user drives it: through the installed command."""

import contextlib
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from muscle_client import Client
from muscle_client.wire import control
from muscle_client.wire.address import address_of
from muscle_client.wire.connection import dial
from muscle_client.wire.project import locate
from tests.support import forked

MUSCLE = str(Path(sys.executable).with_name("muscle"))
_PASSED_ON = ["LD_LIBRARY_PATH", "RUSTUP_HOME", "GIT_DEFAULT_REF_FORMAT"]
BUG = "def total(prices):\n    return sum(prcies)\n"
CLEAN = "def total(prices):\n    return sum(prices)\n"


class Project:
    def __init__(self, root, home, program=MUSCLE):
        self.root, self.home, self.program = Path(root), Path(home), program
        self.root.mkdir(parents=True, exist_ok=True)
        self.env = {
            "HOME": str(home),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
            **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        }

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def hide_hosts(self):
        """Take the real Claude Code and Codex off the PATH, so that `init` offers neither."""
        folders = self.env["PATH"].split(":")
        has_host = {f for f in folders for name in ("claude", "codex") if Path(f, name).exists()}
        self.env["PATH"] = ":".join(folder for folder in folders if folder not in has_host)

    def git(self, *arguments):
        command = ["git", "-c", "init.defaultBranch=main", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def shell(self, line):
        done = subprocess.run(line, shell=True, cwd=self.root, env=self.env, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return done.stdout.decode().strip()

    def commit(self, files=None):
        for name, content in (files or {}).items():
            self.write(name, content)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "change")
        return self.git("rev-parse", "HEAD")

    def spawn(self, *arguments, env=None, cwd=None, **options):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            [self.program, *map(str, arguments)],
            cwd=cwd or self.root,
            env=self.env | (env or {}),
            text=True,
            **streams | options,
        )

    def run(self, *arguments, status=0, stdin=None, **options):
        # A cold test gets a new interpreter, and so does one that changes how it would start.
        if self.program == MUSCLE or set(options) - {"cwd"}:
            with self.spawn(*arguments, stdin=subprocess.PIPE, **options) as process:
                stdout, stderr = process.communicate(stdin, timeout=120)
            ended = process.returncode
        else:
            python, cwd = str(Path(self.program).with_name("python")), options.get("cwd")
            words = [*map(str, arguments)]
            ended, stdout, stderr = forked.run(
                python, words, self.env, str(cwd or self.root), stdin, timeout=120
            )
        assert "Traceback" not in stderr, stderr
        assert ended == status, stdout + stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def confirm_rules(self, **options):
        """Review, and vouch for the analyzers' rules, which are published only then."""
        self.review()
        listed = self.json("rules", "list")["rules"]
        return [self.json("rules", "confirm", rule["id"], **options) for rule in listed]

    def review(self, *arguments, **options):
        return self.json("review", *arguments, **options)

    def error(self, *arguments, status=2, **options):
        error = self.json(*arguments, status=status, **options)["error"]
        assert error["message"] and error["hint"]
        return error

    def configure(self, text):
        self.write(".muscle/config.yaml", text)

    def client(self, **options):
        return Client(self.root, env=self.env, **options)

    @property
    def database(self):
        return self.root / ".muscle/project_memory.db"

    def query(self, sql):
        with (
            contextlib.closing(sqlite3.connect(self.database, timeout=30)) as connection,
            connection,
        ):
            return connection.execute(sql).fetchall()

    def undo_the_tenth_migration(self):
        for event in ("insert", "update", "delete"):
            self.query(f"DROP TRIGGER findings_versions_{event}")
        for column in ("shared", "absent"):
            self.query(f"ALTER TABLE notes DROP COLUMN {column}")
        self.query("DROP TABLE finding_versions")
        self.query("DELETE FROM finding_counts WHERE state = 'absent'")

    @property
    def address(self):
        return address_of(locate(str(self.root)).state)

    def daemon(self):
        return control.observe(locate(str(self.root)))

    def kill_daemon(self, pid=None):
        os.kill(pid := pid or self.daemon()["pid"], signal.SIGKILL)
        until(lambda: not is_alive(pid))

    def stop(self):
        if self.root.exists():
            control.stop(locate(str(self.root)), force=True)

    def exchange(self, data):
        """Send raw bytes to the daemon, and return every line that it answers, parsed."""
        with socket.socket(socket.AF_UNIX) as stream:
            dial(stream, self.address.socket, 60)
            stream.sendall(data if isinstance(data, bytes) else json.dumps(data).encode() + b"\n")
            stream.shutdown(socket.SHUT_WR)
            with stream.makefile("rb") as lines:
                return [json.loads(line) for line in lines]

    def rpc(self, method, **params):
        return self.exchange({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})[0]


def places(report):
    return sorted((finding["file"], finding["line"]) for finding in report["issues"])


def reasons(report, kind="skipped"):
    return {gap["file"]: gap["reason"] for gap in report["coverage"][kind]}


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def tree(folder):
    """Every file under a folder, with its bytes."""
    return {
        str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()
    }
