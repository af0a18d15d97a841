"""Run many clients at once while their daemon is killed again and again."""

import contextlib
import json
import random
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import stress_team
from muscle_client import Client
from muscle_client.wire.errors import MuscleError
from stress_kit import EXCUSES, FILES, MUSCLE, PATIENCE, RIGHT, WRONG, Trial, kill, wait_for

_MIX = {"note": 30, "save": 25, "hook": 25, "review": 12, "queue": 5, "fix": 3}
_MIX |= stress_team.MIX
_PUBLISHED = {"CLAUDE.md", "AGENTS.md", ".claude/", ".agents/"}
_WRITTEN = (".muscle/rules/", ".muscle/team/", stress_team.FOLDER)
_CLAIM = {"file": "prices.py", "line": 2, "quote": WRONG, "severity": "high", "title": "Inverted"}
_FINDING = _CLAIM | {"category": "correctness", "fix": {"old": WRONG, "new": RIGHT}}


class _Model(BaseHTTPRequestHandler):
    """Acts as a model that always reports the same bug and offers its fix."""

    def do_POST(self) -> None:
        with contextlib.suppress(OSError):  # Its client is being killed.
            self.rfile.read(int(self.headers["content-length"] or 0))
            text = json.dumps({"findings": [_FINDING], "edits": [], "tests": []})
            body = json.dumps({"choices": [{"message": {"content": text}}]}).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


class _Crowd:
    def __init__(self, trial: Trial, model: dict[str, str]) -> None:
        self.trial, self.model = trial, model
        self.over = threading.Event()
        self.done: list[tuple[str, str]] = []
        """This lists each acknowledged request as its kind and the name or id to look it up by."""
        self.refusals: list[str] = []
        self.team = stress_team.Team(trial, self.over)

    def of_kind(self, kind: str) -> list[str]:
        return [name for each, name in self.done if each == kind]

    def work(self, number: int) -> None:
        chance, turn = random.Random(f"{self.trial.seed} {number}"), 0
        with self.trial.client() as client:
            while not self.over.wait(chance.random() * self.trial.clients / 64):
                kind, turn = chance.choices(list(_MIX), list(_MIX.values()))[0], turn + 1
                try:
                    name = self.act(client, kind, f"c{number}", f"c{number}-{turn}.", chance)
                    self.done.append((kind, name))
                except MuscleError as error:
                    self.refusals.append(error.code)
                    said = f"a {kind} met {error.code}: {error.message}"
                    self.trial.require(error.code in EXCUSES, said)
                except Exception as error:
                    self.trial.broken.append(f"a {kind} ended in {error!r}")

    def act(self, client: Client, kind: str, me: str, mark: str, chance: random.Random) -> str:
        trial, file = self.trial, chance.choice(list(FILES))
        if kind in stress_team.MIX:
            return self.team.act(client, kind, mark)
        if kind == "note":
            return trial.add_note(client, mark, "word " * chance.randrange(200))
        if kind == "save":
            client.call("lane.save", role="build", lane=me, writer=me, completed=[mark])
            return mark
        if kind == "hook":
            event = chance.choice(["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"])
            given = {"file_path": str(trial.root / file), "content": FILES[file]}
            trial.hook(event, me, prompt="Go on.", tool_name="Write", tool_input=given)
            return mark
        if kind == "queue":
            return str(client.call("review", target=file, shadow=True)["job_id"])
        if kind == "review":
            report = client.call("review", target=file)
            found = len(report["issues"]) == (file != "prices.py")
        else:
            with trial.client(**self.model) as asking:
                options = {"mode": "auto-fix", "execution": "worktree"}
                report = asking.call("review", target="prices.py", **options)  # type: ignore[arg-type]
            found = len(report["issues"]) == 1
        trial.require(found and report["stored"], f"a {kind} went wrong: {report['warnings']}")
        return str(report["session_id"])


def kills(trial: Trial) -> str:
    trial.set_up()
    # Slow enough for a kill to find a worktree in use, and a child that would stay for good.
    trial.call("settings.set", key="checks.test", value="sleep 600 & sleep 0.2")
    trial.commit()
    with trial.client() as client:
        for me in (f"c{number}" for number in range(trial.clients)):
            client.call("lane.create", role="build", lane=me, writer=me, objective="Go on.")
    # Only the latest ended jobs are kept, so a trigger takes down each that was ever committed.
    trial.column("CREATE TABLE jobs_ever (id)")
    trial.column(
        "CREATE TRIGGER jobs_ever AFTER INSERT ON jobs "
        "BEGIN INSERT INTO jobs_ever VALUES (new.id); END"
    )
    with _model() as model:
        crowd = _Crowd(trial, model)
        crowd.team.set_up(f"c{number}" for number in range(trial.clients))
        trial.commit()
        _hang_a_tool(trial)
        threads = [
            threading.Thread(target=crowd.work, args=[number], daemon=True)
            for number in range(trial.clients)
        ]
        try:
            for thread in threads:
                thread.start()
            early = sum(_kill_once(trial, crowd) for _ in range(trial.kills))
        finally:
            crowd.over.set()
            deadline = time.monotonic() + PATIENCE
            for thread in threads:
                thread.join(max(0, deadline - time.monotonic()))
        trial.require(not any(thread.is_alive() for thread in threads), "a client hung")
        _audit(trial, crowd)
    done, refused = Counter(kind for kind, _ in crowd.done), Counter(crowd.refusals)
    team = crowd.team
    done |= {"answer": len(team.answers), "verdict": len(team.verdicts)}
    return (
        f"{trial.clients} clients, {trial.kills} kills ({early} during a start); acknowledged: "
        f"{_listed(done)}; told to try again: {_listed(refused)}"
    )


def _hang_a_tool(trial: Trial) -> None:
    """Leave a job waiting for a git that never answers, for the first kill to orphan."""
    tool, sign = trial.folder / "bin/git", trial.folder / "hanging"
    tool.parent.mkdir()
    tool.write_text(
        f'#!/bin/sh\ncase "$*" in *--others*) : >"{sign}"; sleep 600;; esac\n'
        f'exec "{shutil.which("git")}" "$@"\n'
    )
    tool.chmod(0o755)
    with trial.client(PATH=f"{tool.parent}:{trial.env['PATH']}") as client:
        client.call("review", shadow=True)
    wait_for("the hanging tool to start", sign.exists)


def _kill_once(trial: Trial, crowd: _Crowd) -> bool:
    """Kill the daemon once, and return whether the kill was aimed at its start-up."""
    early, pause = trial.chance.random() < 0.1, trial.chance.random()
    wanted = trial.chance.randint(1, trial.clients)

    def answered() -> int:
        return sum(kind != "hook" for kind, _ in crowd.done)  # A hook ends well with no daemon.

    wait_for("a new daemon", trial.daemons)
    if early:
        time.sleep(pause / 2)
    else:
        wanted += answered()
        wait_for("the new daemon to do some work", lambda: answered() >= wanted)
        time.sleep(pause / 10)
    hit: set[int] = set()

    def strike() -> set[int]:
        hit.update(pid for pid in trial.daemons() if kill(pid))
        return hit

    wait_for("a daemon to kill", strike)
    wait_for("the killed daemon to go", lambda: hit.isdisjoint(trial.daemons()))
    crowd.team.require_whole_files()
    return early


def _audit(trial: Trial, crowd: _Crowd) -> None:
    def busy() -> bool:
        crowd.team.finish_jobs()
        jobs = trial.call("probe")["jobs"]
        return any(job["state"] in ("queued", "running") for job in jobs)

    started = trial.run(MUSCLE, "daemon", "start")  # This does not wait out a failed start.
    trial.require(not started.returncode, f"it did not start again: {started.stderr}")
    wait_for("the queue to empty", lambda: not busy())
    with trial.client() as client:  # With the killing over, nothing has an excuse.
        for kind in _MIX:
            crowd.done.append((kind, crowd.act(client, kind, "c0", "last.", trial.chance)))
    wait_for("the queue to empty", lambda: not busy())
    crowd.team.audit({kind: crowd.of_kind(kind) for kind in _MIX})
    trial.require_clean_end()
    trial.require_notes(crowd.of_kind("note"))
    completed = "SELECT json_extract(checkpoint, '$.sections.completed.text') FROM lane_contents"
    saved = " ".join(filter(None, trial.column(completed))).split()
    trial.require_all("saves", crowd.of_kind("save"), saved)
    marks = [word for word in saved if word != "-"]
    trial.require(len(set(marks)) == len(marks), "a save was applied twice")
    reviews = crowd.of_kind("review") + crowd.of_kind("fix")
    trial.require_all("reviews", reviews, trial.column("SELECT id FROM review_runs"))
    trial.require_all("jobs", crowd.of_kind("queue"), trial.column("SELECT id FROM jobs_ever"))
    stuck = trial.column("SELECT id FROM jobs WHERE state IN ('queued', 'running')")
    trial.require(not stuck, f"jobs never ended: {stuck[:3]}")
    unread = list((trial.root / ".muscle/events").glob("*"))
    trial.require(not unread, f"{len(unread)} hook events were never read")
    strays = trial.git("status", "--porcelain").splitlines()
    strays = [line for line in strays if line.removeprefix("?? ") not in _PUBLISHED]
    strays = [line for line in strays if not line[3:].startswith(_WRITTEN)]
    trial.require(not strays, f"stray files: {strays[:3]}")


@contextlib.contextmanager
def _model() -> Iterator[dict[str, str]]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}/v1"
            yield {"MUSCLE_PROVIDER": "openai", "MUSCLE_BASE_URL": address, "MUSCLE_MODEL": "test"}
        finally:
            server.shutdown()


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common()) or "none"
