"""Test a moved or deleted project, a frozen daemon, and a client that never reads."""

import contextlib
import json
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator

from muscle_client.wire.errors import MuscleError
from stress_kit import MUSCLE, PATIENCE, Trial, kill, settles, wait_for

_WRITERS = 4
_MOST_GROWTH_MB = 150


def moved(trial: Trial) -> str:
    trial.set_up()
    old = trial.root
    with _writing(trial) as acknowledged:
        pids = trial.daemons()
        trial.root = old.rename(old.with_name("moved"))
    wait_for("the old daemon to leave", lambda: set(pids).isdisjoint(trial.daemons()))
    trial.require(not old.exists(), "the old folder was made again")
    trial.require(trial.call("status")["project_path"] == str(trial.root), "it has the old path")
    trial.require(trial.call("review")["issues"], "a review finds nothing in the new place")
    trial.require_clean_end()
    trial.require_notes(acknowledged)
    return f"{len(acknowledged)} notes from {_WRITERS} writers moved with it"


def deleted(trial: Trial) -> str:
    trial.set_up()
    with _writing(trial) as acknowledged:
        # As with `rm -rf`, a folder that is written to meanwhile takes another go.
        while trial.root.exists():
            shutil.rmtree(trial.root, ignore_errors=True)
        before = len(acknowledged)
    late = len(acknowledged) - before
    trial.require(late <= _WRITERS, f"{late} notes were acknowledged after the deletion")
    trial.require_nothing_running()
    trial.require(not trial.root.exists(), "the deleted folder was made again")
    return f"deleted under {_WRITERS} writers, after {before} notes"


def frozen(trial: Trial) -> str:
    trial.set_up()
    with trial.client() as client:
        acknowledged = [trial.add_note(client, "before")]
    kill(pid := trial.call("daemon.status")["pid"], signal.SIGSTOP)
    started = time.monotonic()
    trial.hook("UserPromptSubmit", "unheard", prompt="Go on.")
    hook_seconds = time.monotonic() - started
    trial.require(hook_seconds < 5, f"a hook kept its agent waiting {hook_seconds:.0f} seconds")
    refusal = trial.run(MUSCLE, "notes", "list", "--json")
    said = f"a command was told: {refusal.stdout[:200]}"
    trial.require(refusal.returncode == 5 and "DAEMON_UNRESPONSIVE" in refusal.stdout, said)
    restart = trial.run(MUSCLE, "daemon", "restart", "--force")
    trial.require(not restart.returncode, f"it could not be replaced: {restart.stderr}")
    trial.require(pid not in trial.daemons(), "the frozen daemon is still there")
    with trial.client() as client:
        acknowledged.append(trial.add_note(client, "after"))
    trial.require_clean_end()
    trial.require_notes(acknowledged)
    trial.require_all("hook events", ["unheard"], trial.column("SELECT entity_id FROM audit"))
    return f"a hook ended in {hook_seconds:.1f} s, a command was refused, a restart replaced it"


def deaf_client(trial: Trial) -> str:
    trial.set_up()
    with trial.client() as client:
        acknowledged = [trial.add_note(client, f"long {n}", "word " * 20_000) for n in range(5)]
    daemon = trial.call("daemon.status")
    before = _peak_megabytes(daemon["pid"])
    request = {"jsonrpc": "2.0", "id": 1, "method": "notes.list"}
    lines = json.dumps(request).encode() + b"\n", json.dumps([request] * 1000).encode() + b"\n"
    sent = 0
    with contextlib.ExitStack() as sockets:
        for line in lines:
            stream = sockets.enter_context(socket.socket(socket.AF_UNIX))
            stream.connect(daemon["socket"])
            stream.settimeout(0.5)
            with contextlib.suppress(TimeoutError):  # The daemon has stopped reading in its turn.
                while sent < 1 << 30:
                    stream.sendall(line)
                    sent += len(line)
            stream.settimeout(PATIENCE)
            stream.recv(1, socket.MSG_PEEK)
        growth = _peak_megabytes(daemon["pid"]) - before
        trial.require(growth < _MOST_GROWTH_MB, f"the daemon grew by {growth} MB")
        with trial.client() as client:
            acknowledged += [trial.add_note(client, f"meanwhile {n}") for n in range(20)]
        trial.require(trial.daemons() == [daemon["pid"]], "the daemon did not last")
        trial.require_clean_end()
    trial.require_notes(acknowledged)
    return f"it took {sent // 1000} kB of requests and grew by {growth} MB; others were served"


@contextlib.contextmanager
def _writing(trial: Trial) -> Iterator[list[str]]:
    """Add notes from several threads during the block, and afterwards until each is refused."""
    acknowledged: list[str] = []
    over = threading.Event()

    def write(name: int) -> None:
        try:
            with trial.client() as client:
                while not over.is_set():
                    acknowledged.append(trial.add_note(client, f"{name}-{len(acknowledged)}"))
        except MuscleError as error:
            trial.require(error.code != "INTERNAL", f"a writer was told: {error.message}")
        except Exception as error:
            trial.broken.append(f"a writer ended in {error!r}")

    threads = [threading.Thread(target=write, args=[n], daemon=True) for n in range(_WRITERS)]
    wanted = trial.chance.randint(10, 60)
    try:
        for thread in threads:
            thread.start()
        wait_for("the first notes", lambda: len(acknowledged) >= wanted)
        yield acknowledged
        stopped = settles(lambda: not any(thread.is_alive() for thread in threads))
        trial.require(stopped, "writers were never told that the project had gone")
    finally:
        over.set()


def _peak_megabytes(pid: int) -> int:
    with contextlib.suppress(FileNotFoundError), open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) // 1000
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) // 1000
