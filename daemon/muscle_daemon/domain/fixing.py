"""Define a fix, and the verdict that the project's checks give on it."""

from typing import Literal

from pydantic import Field

from muscle_daemon.domain.record import Record

Verification = Literal["passed", "failed", "unverified"]
FixState = Literal["applied", "waiting", "rejected", "undone"]


class RegressionTest(Record):
    file: str
    content: str


class Verdict(Record):
    verification: Verification = "passed"
    reason: str | None = Field(default=None, description="Why it did not pass.")
    proven: bool = Field(
        default=False,
        description="Whether a test runs it, fails twice without it and passes twice with it.",
    )
    proven_by: list[str] = Field(default=[], description="Those tests.")
    regression_test: RegressionTest | None = Field(
        default=None, description="If the model wrote it."
    )
    notes: list[str] = Field(default=[])
    mended: list[str] | None = Field(
        default=None, description="The findings that are shown to be gone, and so are closed."
    )

    def fail(self, reason: str) -> None:
        if self.verification != "failed":
            self.verification, self.reason = "failed", reason
            self.proven, self.proven_by = False, []

    def doubt(self, reason: str) -> None:
        if self.verification == "passed":
            self.verification, self.reason = "unverified", reason

    def prove(self, tests: set[str]) -> None:
        if tests:
            self.proven, self.proven_by = True, sorted({*self.proven_by, *tests})[:20]


class FixView(Verdict):
    id: str
    finding: str
    applied: bool
    state: FixState
    title: str
    file: str
    line: int
    origin: str = Field(description="`model`, `learned`, or the tool whose rewrite it is.")
    diff: str = Field(description="For reading: secrets in it are masked.")
    learned: list[str] = Field(default=[], description="The checks that it taught.")
    job_id: str
    created_at: str
