"""Answer tasks, teach lessons and share files during the kills, and check that none is lost."""

import contextlib
import json
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from muscle_client import Client
from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.text import digest
from muscle_daemon.lanes import portable
from stress_kit import EXCUSES, Trial

MIX = {"agent review": 6, "lesson": 2, "lead": 2, "rule": 3, "dismissal": 3}
FOLDER = "work/"
"""Each request gets a file of its own here, so that no cached reply answers for it."""


@dataclass
class Team:
    """Acts as an agent and a teammate, and remembers what the daemon has acknowledged."""

    trial: Trial
    over: threading.Event
    jobs: dict[str, str] = field(default_factory=dict)
    """This maps each agent's job that has yet to be seen to its end to its file's name."""
    answers: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    verdicts: list[str] = field(default_factory=list)
    lessons: list[str] = field(default_factory=list)

    def set_up(self, lanes: Iterable[str]) -> None:
        self.trial.call("settings.set", key="team.enabled", value="true")
        for lane in lanes:
            self.trial.call("lane.share", role="build", lane=lane)
        for folder in (FOLDER, ".muscle/rules"):
            (self.trial.root / folder).mkdir(exist_ok=True)
        # Tasks go with their jobs, so a trigger takes down each answer that was ever committed.
        self.trial.column("CREATE TABLE answers_ever (id)")
        self.trial.column(
            "CREATE TRIGGER answers_ever AFTER UPDATE ON tasks WHEN new.answered > old.answered "
            "BEGIN INSERT INTO answers_ever VALUES (new.id); END"
        )

    def act(self, client: Client, kind: str, mark: str) -> str:
        name = f"{kind.split()[0]}_{mark.rstrip('.').replace('-', '_')}"
        file = f"{FOLDER}{name}.py"
        (self.trial.root / file).write_text(f"def main(order):\n    return send_{name}(order)\n")
        if kind == "rule":
            client.call("rules.add", text=f"Orders go through {name} once", scope=file)
        elif kind == "dismissal":
            added = client.call("findings.add", content=json.dumps({"findings": [_claim(name)]}))
            client.call("findings.dismiss", id=added["findings"][0]["id"], reason=name)
        elif kind == "lesson":
            rule = client.call("rules.add", lesson=json.dumps(_lesson(name)))["id"]
            self.lessons.append(name)
            client.call("rules.judge", id=rule, at=f"{file}:2", verdict="yes", reason=name)
            self.verdicts.append(name)
        elif kind == "lead":
            self._pull_lesson(name)
            self._review(client, name, "moderate")  # A minimal review asks no judge.
        else:
            self._review(client, name, "minimal")
        return name

    def _pull_lesson(self, name: str) -> None:
        """Add a teammate's lesson, as a pull would. Nobody has confirmed it, so it is judged."""
        lesson = _lesson(name)
        rule = {"id": f"check-{digest(name)[:10]}", "language": "python", "severity": "hint"}
        about = {"muscle": {"lead": True, "question": "Is the order unchecked?"}}
        words = {"message": lesson["mistake"], "rule": lesson["trigger"], "metadata": about}
        text = json.dumps(rule | words)
        (draft := self.trial.folder / name).write_text(text)
        draft.rename(self.trial.root / f".muscle/rules/{name}-{digest(text)[:6]}.yml")

    def _review(self, client: Client, name: str, intensity: str) -> None:
        file = f"{FOLDER}{name}.py"
        job = client.call("review", target=file, provider="agent", intensity=intensity)["job_id"]
        self.jobs[job] = name
        while job in self.jobs and not self.over.is_set():
            try:
                self._serve(client, job)
            except MuscleError as error:  # An agent that is told to ask again does so.
                if error.code not in EXCUSES:
                    raise
                self.over.wait(0.2)

    def _serve(self, client: Client, job: str) -> None:
        """Answer a job's tasks until it has ended."""
        name = self.jobs[job]
        while task := client.call("tasks.next", job_id=job)["task"]:
            self.trial.require(task["id"] not in self.answers, "an answered task was asked again")
            said = [{"place": p["id"], "verdict": "yes", "reason": name} for p in task["places"]]
            claims = [] if name.startswith("lead") else [_claim(name)]
            reply = {"verdicts": said} if said else {"findings": claims}
            if client.call("tasks.answer", id=task["id"], answer=json.dumps(reply))["accepted"]:
                self.answers.append(task["id"])
                self.verdicts.extend(name for _ in said)
                self.findings.extend(name for _ in claims)
        [ended] = client.call("probe", job_id=job)["jobs"]
        self.trial.require(ended["state"] == "succeeded", f"an agent's job was {ended['state']}")
        del self.jobs[job]

    def finish_jobs(self) -> None:
        """Serve the jobs that are left, and cancel those whose start no client heard of."""
        with self.trial.client() as client:
            for job in list(self.jobs):
                self._serve(client, job)
            for job in {task["job_id"] for task in client.call("tasks.list")["tasks"]}:
                client.call("abort", job_id=job)

    def require_whole_files(self) -> None:
        """Require that each shared file is whole. Most are named after their content."""
        for path in self.trial.root.glob(".muscle/team/lanes/*.md"):
            try:
                portable.parse(path.read_text())
            except MuscleError as error:
                self.trial.broken.append(f"{path.name} is half-written: {error.message}")
        for pattern in ("team/*/*.toml", "rules/*.yml"):
            for name, text in self._files(pattern).items():
                is_whole = digest(text).startswith(name.rpartition("-")[2])
                self.trial.require(is_whole, f"the shared file {name} is half-written")

    def audit(self, done: dict[str, list[str]]) -> None:
        """Require that what was acknowledged is there once, in the database and in the files."""
        column, once = self.trial.column, self._require_once
        self.require_whole_files()
        once("answers", self.answers, column("SELECT id FROM answers_ever"))
        titles = column("SELECT title FROM findings WHERE source != 'learned'")
        once("findings", self.findings, _words(titles))
        reasons = column("SELECT json_extract(details, '$.reason') FROM verdicts")
        once("verdicts", self.verdicts, reasons)
        listed = self.trial.call("rules.list", limit=100_000)
        texts = [rule["text"] for rule in listed["rules"] if rule["confirmed"]]
        once("rules and lessons", self.lessons + done["rule"], _words(texts))
        dismissed = "SELECT reason FROM findings WHERE state = 'dismissed'"
        once("dismissals", done["dismissal"], column(dismissed))
        once("notes", done["note"], column("SELECT title FROM notes WHERE NOT absent"))
        self.trial.require(not listed["warnings"], f"files were not used: {listed['warnings'][:1]}")
        for kind, names, pattern in (
            ("lessons", self.lessons, "rules/*.yml"),
            ("rules", done["rule"], "team/rules/*.toml"),
            ("notes", done["note"], "team/notes/*.toml"),
            ("dismissals", done["dismissal"], "team/dismissals/*.toml"),
            ("saves", done["save"], "team/lanes/*.md"),
        ):
            once(f"{kind} in shared files", names, _words(self._files(pattern).values()))

    def _require_once(self, kind: str, acknowledged: list[str], stored: list[str]) -> None:
        self.trial.require(acknowledged, f"no {kind} were acknowledged, so none was checked")
        self.trial.require_all(kind, acknowledged, stored)
        counts = Counter(stored)
        twice = sorted(name for name in set(acknowledged) if counts[name] > 1)
        self.trial.require(not twice, f"{len(twice)} {kind} are there twice, such as {twice[:3]}")

    def _files(self, pattern: str) -> dict[str, str]:
        texts = {}
        for path in self.trial.root.glob(f".muscle/{pattern}"):
            with contextlib.suppress(FileNotFoundError):
                texts[path.stem] = path.read_text()
        return texts


def _words(texts: Iterable[str]) -> list[str]:
    """List each word once for each text that has it."""
    return [word for text in texts for word in {each.strip("\"'") for each in text.split()}]


def _claim(name: str) -> dict[str, object]:
    # A kind of finding that is often dismissed goes quiet, unless it is about security.
    kind = {"severity": "low", "category": "security", "description": "Anyone can send it."}
    place = {"file": f"{FOLDER}{name}.py", "line": 1, "quote": "def main(order):"}
    return {**place, **kind, "title": f"No check of the sender in {name}"}


def _lesson(name: str) -> dict[str, object]:
    return {
        "mistake": f"An order goes to {name} unchecked",
        "language": "python",
        "trigger": {"pattern": f"send_{name}($ORDER)"},
        "paths": [f"{FOLDER}{name}.py"],
        "bad": f"send_{name}(order)",
    }
