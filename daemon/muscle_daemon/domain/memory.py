"""Define what a project remembers: findings over time, the rules drawn from them, and notes."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from muscle_daemon.domain.finding import Finding, Origin, Severity
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.rewriting import OPENED as OPENED

RuleStatus = Literal["candidate", "active", "quiet", "stale", "archived"]
NoteCategory = Literal["architecture", "workflow", "gotcha", "dependency", "integration"]

OPEN = ("open", "regressed")
UNRESOLVED = (*OPEN, "lead")

UNINSTRUCTIVE = ("invalid-syntax", "merge-conflict")
"""Findings of these kinds teach nothing, as nobody needs to be told that code should parse."""

HOST_FILES = ("CLAUDE.md", "AGENTS.md")
START_MARKER = "<!-- MUSCLE_PUBLISHED_START -->"
END_MARKER = "<!-- MUSCLE_PUBLISHED_END -->"


class Change(Record):
    """A change is the edit or commit that made a finding go away."""

    commit: str | None = Field(default=None, description="Null if it was not yet committed.")
    subject: str | None = None
    before: str | None = None
    after: str | None = None
    file_deleted: bool = False


class Sighting(Record):
    """A sighting is the version of the code in which a finding's state was last decided."""

    digest: str
    commit: str | None
    branches: list[str]


class Entry(Finding):
    """An entry is a finding in the ledger, with its history across reviews."""

    rule_id: str | None = Field(default=None, description="The kind of mistake that it belongs to.")
    reason: str | None = Field(default=None, description="Why it was dismissed.")
    dismissed_by: Literal["user", "code"] | None = None
    confirmed: bool = Field(default=False, description="Whether it was a lead, and is vouched for.")
    change: Change | None = None
    regressions: int = 0
    present: bool = Field(default=True, description="Whether its code, or its fix, is still there.")
    seen: Sighting
    first_seen_at: str
    last_seen_at: str


class Citation(Record):
    file: str
    line: int
    quote: str
    present: bool = True


class RuleEvidence(Record):
    """A rule's evidence counts the findings that belong to the rule."""

    places: int = Field(default=0, description="Distinct findings that were not dismissed.")
    files: int = 0
    open: int = 0
    fixed: int = 0
    regressions: int = 0
    dismissed: int = 0
    present: int = 0


class Trigger(Record):
    """A trigger is a learned rule's ast-grep pattern, which finds the mistake in code."""

    edit: str = Field(description="The kind of edit that the fix was.")
    pattern: str
    rule: dict[str, Any] = Field(description="An ast-grep rule.")
    fix: str | None
    languages: list[str]
    needs: list[str] = Field(description="Words without which a file cannot match.")
    origins: list[Origin]
    conforming: int = Field(description="Like places that had the fixed form when it was learned.")
    violating: int
    local: bool = Field(description="Whether it is too common to watch more than the fixed place.")

    @property
    def fixes(self) -> int:
        return len({origin.commit or (origin.file, origin.line) for origin in self.origins})

    @property
    def is_the_norm(self) -> bool:
        # The places that the fixes themselves changed are no evidence of a convention.
        others = self.conforming - len(self.origins)
        return others >= 2 and self.conforming > 2 * self.violating and not self.local


class Rule(Record):
    id: str
    text: str
    advice: str | None = None
    category: str
    severity: Severity
    scope: str = Field(description="A glob of the files that it applies to.")
    status: RuleStatus
    origin: str = Field(description="`user`, `imported`, `model`, `agent`, or an analyzer.")
    kind: str | None = Field(default=None, description="The analyzer's rule, if it comes from one.")
    confirmed: bool = False
    outlives_code: bool = Field(default=False, description="Confirmed after it had gone stale.")
    archived_by: Literal["user", "age", "merge"] | None = None
    merged_into: str | None = None
    borrowed: str | None = Field(default=None, description="The imported lesson that it is from.")
    citation: Citation | None = None
    check: Trigger | None = None
    evidence: RuleEvidence = RuleEvidence()
    score: int = 0
    reasons: list[str] = Field(default=[], description="The parts of the score, in words.")
    clean_reviews: int = Field(
        default=0, description="Reviews of its scope since it was last seen."
    )
    clean_versions: int = Field(default=0, description="Those of them in which the code was new.")
    versions: list[str] = Field(default=[], description="Digests of its scope at the latest.")
    created_at: str

    @property
    def recurring(self) -> bool:
        return self.evidence.places > 1 or self.evidence.regressions > 0

    @property
    def is_own(self) -> bool:
        """Say whether the rule is local, or is a loan that is confirmed and has findings here."""
        return not self.borrowed or (self.confirmed and self.evidence.places > 0)

    @property
    def gating(self) -> bool:
        """Say whether the trigger's matches count as findings, rather than as unconfirmed leads."""
        check = self.check
        return check is None or self.confirmed or check.fixes > 1 or check.is_the_norm

    @property
    def publishable(self) -> bool:
        if self.check:
            return self.status == "active" and (self.confirmed or self.check.fixes > 1)
        instructive = self.kind not in UNINSTRUCTIVE
        proven = self.evidence.fixed > 0 or self.recurring
        return self.status == "active" and (self.confirmed or (proven and instructive))

    @property
    def lesson(self) -> str | None:
        """Return the rule and its advice as a sentence or two, or None if it is not publishable."""
        return f"{self.text.rstrip('.')}. {self.advice or ''}".strip() if self.publishable else None


class Note(Record):
    id: int
    category: NoteCategory
    title: str
    content: str
    scope: str | None
    created_at: str
    updated_at: str


class GuidanceLine(NamedTuple):
    """Holds one line of guidance for a prompt, and the rule, note, dismissal or loan behind it."""

    kind: Literal["rule", "note", "dismissal", "borrowed"]
    ref: str
    text: str
