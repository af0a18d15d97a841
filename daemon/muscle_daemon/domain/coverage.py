"""Define the records that say which files a review covered and which it left out."""

from typing import Literal

from pydantic import Field

from muscle_daemon.domain.record import Record

Stage = Literal["scope", "static", "semantic", "refute", "linters", "changes"]


class Gap(Record):
    """A gap is a file that a review stage left out. A gap at `scope` applies to every stage."""

    file: str
    reason: str
    stage: Stage = "scope"
    files: int = Field(default=1, description="More than 1 when `file` names a whole folder.")


class Tally(Record):
    """A tally counts one review stage's files by outcome. For `refute`, it counts findings."""

    done: int = 0
    cached: int = 0
    skipped: int = 0
    failed: int = 0


class Fallback(Record):
    """A fallback records that one model failed, and which model answered in its place."""

    stage: str
    model: str
    to: str
    reason: str


class Coverage(Record):
    files: int
    lines: int
    semantic: Literal["on", "off"]
    semantic_reason: str | None = Field(description="Why the semantic stage is off.")
    model: str | None
    skipped: list[Gap]
    failed: list[Gap]
    stages: dict[str, Tally]
    without_rules: dict[str, int] = Field(
        description="Files by language that the static stage checked for secrets only."
    )
    dropped_findings: int = Field(description="Claims of the model that match no code it was sent.")
    outside_change: int = Field(
        description="Findings left out because the change did not touch them."
    )
    below_severity: int
    suppressed: int = Field(description="Findings silenced by a comment or by settings.")
    dismissed: int = Field(default=0, description="Findings left out as dismissed earlier.")
    quieted: int = Field(default=0, description="Findings of a kind that keeps being dismissed.")
    known: int = Field(default=0, description="Findings left out by --new-only.")
    analyzer_runs: int
    model_requests: int
    intensity: str = "minimal"
    models: list[str] = Field(default=[], description="Those whose answers it rests on.")
    fallbacks: list[Fallback] = Field(default=[])
    refuted: int = Field(default=0, description="Findings that a second opinion rejected.")
    unconfirmed: int = Field(default=0, description="Findings shown without a second opinion.")
    merged: int = Field(default=0, description="Findings folded into another pass's.")
    lookups: int = Field(default=0, description="Calls of the read-only tools in this run.")
