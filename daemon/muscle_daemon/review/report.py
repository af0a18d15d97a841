"""The result of a review."""

from typing import Literal

from pydantic import Field

from muscle_daemon.domain.coverage import Coverage
from muscle_daemon.domain.evaluation import CheckRun
from muscle_daemon.domain.finding import Finding, Level, SeverityCounts
from muscle_daemon.domain.fixing import FixView
from muscle_daemon.domain.record import Record
from muscle_daemon.stages.estimate import Estimate


class ScopeSummary(Record):
    kind: str
    target: str
    base: str | None
    head: str
    files: list[str] | None = Field(description="The files reviewed, in a diff scope.")


class Gate(Record):
    fail_on: Level
    failed: bool


class Suggestion(Record):
    line: int
    end_line: int
    text: str


class ReviewReport(Record):
    session_id: str
    target_path: str
    workflow_name: str = "review"
    execution_mode: Literal["local", "worktree"] = "local"
    status: Literal["complete", "incomplete", "empty", "estimate"]
    scope: ScopeSummary
    issues: list[Finding]
    leads: list[Finding] = Field(
        default=[], description="Unconfirmed matches. They never fail a gate."
    )
    refuted: list[Finding] = Field(default=[], description="Filled only with --show-refuted.")
    estimate: Estimate | None = Field(default=None, description="With --estimate.")
    replacements: dict[str, Suggestion] = Field(
        default={}, description="By finding: its fix as whole lines, if it is close to the finding."
    )
    summary: SeverityCounts
    coverage: Coverage
    fixes: list[FixView] = Field(
        default=[], description="Empty in `review` mode, which edits nothing."
    )
    not_fixed: dict[str, str] = Field(default={}, description="By finding: why no fix was tried.")
    checks: list[CheckRun] = Field(default=[], description="With the fixes that passed.")
    test_runs: int = 0
    plan: str | None = Field(default=None, description="Markdown, in `plan` and `hybrid` mode.")
    plan_file: str | None = None
    fixed: list[str] = Field(default=[], description="Ids of the findings that it saw gone.")
    still_open: list[str] = Field(
        default=[],
        description="Ids of a model's earlier findings in this code, neither repeated nor closed.",
    )
    learned: list[str] = Field(default=[], description="Ids of the checks that those fixes led to.")
    published: list[str] = Field(default=[], description="The files that it wrote or removed.")
    gate: Gate | None
    tokens_used: int
    duration_seconds: float
    stored: bool
    warnings: list[str]
    exit_code: int
