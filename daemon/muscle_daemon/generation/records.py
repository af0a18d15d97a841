"""A session and its iterations, as they are stored. All their text is masked.

Paths count from the session's output folder.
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


class Obstacle(Record):
    """One thing that stands between the files and success."""

    kind: FaultKind
    message: str
    tool: str | None = Field(default=None, description="Null if it is muscle's own objection.")
    file: str = ""
    line: int = 0
    rule: str | None = None
    test: str | None = None

    @property
    def in_code(self) -> bool:
        """Whether the code was found wanting, as opposed to not judged."""
        return self.kind in ("compile", "lint", "test", "warning")

    @property
    def text(self) -> str:
        place = self.test or self.file + f":{self.line}" * bool(self.file and self.line)
        source = " ".join(filter(None, (self.tool, self.rule)))
        return f"{place}: " * bool(place) + self.message + f" [{source}]" * bool(source)


class IterationVerdict(Record):
    checks: list[CheckRun]
    problems: list[Obstacle] = Field(description="The first of them.")
    problem_count: int
    fingerprint: str = Field(description="The same for the same problems, whatever their lines.")
    tests_ran: bool
    tests: Counts | None
    tests_lost: bool
    unread: list[str] = Field(description="Code of the session that no known tool reads.")


class WrittenFile(Record):
    path: str
    before: str | None
    """The digest of the file's bytes, or None if there is no file."""
    after: str | None
    backed_up: bool = False
    """Whether it replaces the user's own version."""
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
    """Whether the reply ended early, so that files may be missing."""
    remedies: list[str]
    """Those that were in its prompt."""
    written: bool = False
    """Until then, `changes` are only planned."""
    verdict: IterationVerdict | None = None


class RunSession(Record):
    id: str
    created_at: str
    task: str
    language: str | None
    output: str
    """From the checkout's root, or absolute if it lies outside."""
    folder: str
    """Where its backups and exports are, named likewise."""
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
    """The limits on iterations and time count from the last resumption after giving up."""
    renewed_at_seconds: float = 0
    verdict: IterationVerdict | None = None
    """The latest, which may be from before the first iteration, or from a resumption."""
    tests_seen: dict[str, int] = Field(default_factory=dict)
    git_commit: str | None = None
    git_pushed_to: str | None = None
    git_problem: str | None = None


def owned(iterations: Iterable[Iteration]) -> dict[str, WrittenFile]:
    """Each file that the session left behind, with all its changes rolled into one."""
    files: dict[str, WrittenFile] = {}
    for change in (c for iteration in iterations if iteration.written for c in iteration.changes):
        first = files.pop(change.path, change)
        if change.after is not None:
            files[change.path] = first.model_copy(update={"after": change.after})
    return files
