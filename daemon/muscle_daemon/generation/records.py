"""Define the stored form of a `run` session and its iterations.

All their text has secrets masked, and their paths are relative to the session's output folder.
"""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from muscle_daemon.domain.evaluation import CheckRun, Counts
from muscle_daemon.domain.record import Record

Strategy = Literal["generate", "repair", "diagnose", "rewrite"]
Status = Literal[
    "running",
    "success",
    "no_progress",
    "max_iterations",
    "budget_exceeded",
    "timeout",
    "unverified",
    "model_failed",
    "aborted",
    "interrupted",
    "error",
]
FaultKind = Literal["compile", "lint", "test", "warning", "no_verdict", "unchecked", "reply"]

GAVE_UP = ("no_progress", "max_iterations", "budget_exceeded", "timeout", "unverified")


class RunProblem(Record):
    """An obstacle is one problem that keeps the session's files from being accepted."""

    kind: FaultKind
    message: str
    tool: str | None = Field(default=None, description="Null if it is muscle's own objection.")
    file: str = ""
    line: int = 0
    rule: str | None = None
    test: str | None = None

    @property
    def in_code(self) -> bool:
        """Tell whether a check found a defect in the code, rather than failing to judge it."""
        return self.kind in ("compile", "lint", "test", "warning")

    @property
    def text(self) -> str:
        place = self.test or (f"{self.file}:{self.line}" if self.file and self.line else self.file)
        text = f"{place}: {self.message}" if place else self.message
        return with_source(text, self.tool, self.rule)


class IterationVerdict(Record):
    checks: list[CheckRun]
    problems: list[RunProblem] = Field(description="The first of them.")
    problem_count: int
    fingerprint: str = Field(description="The same for the same problems, whatever their lines.")
    tests_ran: bool
    tests: Counts | None
    tests_lost: bool
    unread: list[str] = Field(description="Code of the session that no known tool reads.")


class WrittenFile(Record):
    path: str
    before: str | None
    """`before` and `after` are digests of the file's bytes, or None if the file is absent."""
    after: str | None
    backed_up: bool = False
    """This is true if the change replaces the user's own version, which is kept as a backup."""
    note: str = ""


class Refusal(Record):
    path: str
    reason: str


class Iteration(Record):
    id: str
    created_at: str
    session_id: str
    number: int
    strategy: Strategy
    tokens: int
    seconds: float
    changes: list[WrittenFile]
    refused: list[Refusal]
    broke_off: bool
    """This is true if the model's reply ended early, so that files may be missing."""
    remedies: list[str]
    """These are the ids of the remedies that were in the iteration's prompt."""
    written: bool = False
    """This becomes true once `changes` are on disk. Until then they are only planned."""
    verdict: IterationVerdict | None = None


class RunSession(Record):
    id: str
    created_at: str
    task: str
    language: str | None
    output: str
    """The output folder's path is relative to the checkout, or absolute if it lies outside."""
    folder: str
    """This folder holds the session's backups and exports. Its path has the form of `output`."""
    model: str
    max_iterations: int
    timeout_seconds: float
    budget_mode: Literal["unlimited", "auto", "fixed"]
    budget: int | None
    status: Status = "running"
    reason: str = ""
    iterations: int = 0
    tokens: int = 0
    tokens_estimated: bool = False
    seconds: float = 0
    renewed_at_iteration: int = 0
    """When a session that gave up is resumed, its iteration and time limits restart from here."""
    renewed_at_seconds: float = 0
    verdict: IterationVerdict | None = None
    """This is the latest verdict, which may predate the first iteration or come from a resume."""
    tests_seen: dict[str, int] = Field(default_factory=dict)
    git_commit: str | None = None
    git_pushed_to: str | None = None
    git_problem: str | None = None


def with_source(text: str, tool: str | None, rule: str | None) -> str:
    source = " ".join(filter(None, (tool, rule)))
    return f"{text} [{source}]" if source else text


def owned(iterations: Iterable[Iteration]) -> dict[str, WrittenFile]:
    """Map each file that the session wrote and has not deleted to its changes, merged into one."""
    files: dict[str, WrittenFile] = {}
    for change in (c for iteration in iterations if iteration.written for c in iteration.changes):
        first = files.pop(change.path, change)
        if change.after is not None:
            files[change.path] = first.model_copy(update={"after": change.after})
    return files
