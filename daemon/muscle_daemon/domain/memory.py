"""Define what a project remembers: findings over time, the rules drawn from them, and notes."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from muscle_daemon.domain.finding import Finding, Origin, Severity, State
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.rewriting import OPENED as OPENED

RuleStatus = Literal["candidate", "active", "quiet", "stale", "archived"]
NoteCategory = Literal["architecture", "workflow", "gotcha", "dependency", "integration"]

OPEN = ("open", "regressed")
UNRESOLVED = (*OPEN, "lead")

UNINSTRUCTIVE = ("invalid-syntax", "merge-conflict")
"""Findings of these kinds teach nothing, as nobody needs to be told that code should parse."""

WRITTEN = "lesson"
"""This is the `edit` of a trigger that a model or a person wrote, as opposed to a mined one."""

COPY = "copy"
"""This is the `edit` of a trigger that points at the near copies of what one fix changed."""

COPY_PREFIX = "check-copy-"
"""This starts the id of such a trigger."""

_LEAST_VERDICTS = 5
_NEARLY_ALL = 0.9


class Change(Record):
    """A change is the edit or commit that made a finding go away."""

    commit: str | None = Field(default=None, description="Null if it was not yet committed.")
    subject: str | None = None
    before: str | None = None
    after: str | None = None
    file_deleted: bool = False
    since: str | None = Field(default=None, description="The commit at HEAD when it was seen.")
    removes_quote: bool = Field(default=False, description="Whether the quoted code went with it.")
    taken_back: bool = Field(default=False, description="Whether it only undid an edit.")


class Sighting(Record):
    """A sighting is a version of a file in which a finding's state was decided."""

    digest: str
    commit: str | None
    branches: list[str]
    checkout: str | None = Field(default=None, description="Empty for the main one.")
    file: str | None = None
    at: float = 0
    state: State | None = Field(default=None, description="Null if it is the finding's own.")


class Entry(Finding):
    """An entry is a finding in the ledger, with its history across reviews."""

    rule_id: str | None = Field(default=None, description="The kind of mistake that it belongs to.")
    reason: str | None = Field(default=None, description="Why it was dismissed.")
    dismissed_by: Literal["user", "code", "team"] | None = None
    confirmed: bool = Field(default=False, description="Whether it was a lead, and is vouched for.")
    change: Change | None = None
    regressions: int = 0
    present: bool = Field(default=True, description="Whether its code, or its fix, is still there.")
    seen: Sighting
    first_seen_at: str
    last_seen_at: str
    others: list[Sighting] = Field(default=[], description="In other versions and checkouts.")
    shared: str | None = Field(default=None, description="The file that shares its dismissal.")

    @property
    def is_rejected(self) -> bool:
        """Say whether a person has dismissed it, which holds for every version of its code."""
        return self.dismissed_by in ("user", "team")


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
    question: str = Field(default="", description="What a judge must decide about one match.")
    beside: dict[str, Any] = Field(default={}, description="The rule's `utils` and `constraints`.")
    paths: list[str] = Field(default=[], description="Globs of the files that it applies to.")
    good: str = Field(default="", description="An example of the right way.")
    diff: str = Field(default="", description="The part of the fix that a judge is shown.")
    caught_by: str = Field(default="", description="A bundled rule that finds the same mistake.")
    yes: int = Field(default=0, description="Matches that were judged to make the mistake.")
    no: int = Field(default=0, description="Matches that were judged otherwise, or unclear.")

    @property
    def is_written(self) -> bool:
        return self.edit in (WRITTEN, COPY)

    @property
    def fixes(self) -> int:
        return len({origin.commit or (origin.file, origin.line) for origin in self.origins})

    @property
    def is_the_norm(self) -> bool:
        # The places that the fixes themselves changed are no evidence of a convention.
        others = self.conforming - len(self.origins)
        return others >= 2 and self.conforming > 2 * self.violating and not self.local


class Contract(Record):
    """A contract names the one function that a lesson with no trigger is about."""

    file: str
    function: str


class Rule(Record):
    id: str
    text: str
    advice: str | None = None
    category: str
    severity: Severity
    scope: str = Field(description="A glob of the files that it applies to.")
    status: RuleStatus
    origin: str = Field(description="`user`, `team`, `imported`, `model`, `agent`, or an analyzer.")
    kind: str | None = Field(default=None, description="The analyzer's rule, if it comes from one.")
    confirmed: bool = False
    outlives_code: bool = Field(default=False, description="Confirmed after it had gone stale.")
    archived_by: Literal["user", "age", "merge", "judge", "team"] | None = None
    merged_into: str | None = None
    borrowed: str | None = Field(default=None, description="The imported lesson that it is from.")
    citation: Citation | None = None
    check: Trigger | None = None
    contract: Contract | None = None
    from_guidelines: bool = Field(
        default=False, description="If so, the host files say it already."
    )
    evidence: RuleEvidence = RuleEvidence()
    score: int = 0
    reasons: list[str] = Field(default=[], description="The parts of the score, in words.")
    clean_reviews: int = Field(
        default=0, description="Reviews of its scope since it was last seen."
    )
    clean_versions: int = Field(default=0, description="Those of them in which the code was new.")
    versions: list[str] = Field(default=[], description="Digests of its scope at the latest.")
    created_at: str
    shared: list[str] = Field(default=[], description="Its ids in the team's files.")
    shared_as_gating: bool = Field(default=False, description="Whether a file ever made it gate.")

    @property
    def recurring(self) -> bool:
        return self.evidence.places > 1 or self.evidence.regressions > 0

    @property
    def is_own(self) -> bool:
        """Say whether the rule is local, or is a loan that is confirmed and has findings here."""
        return not self.borrowed or (self.confirmed and self.evidence.places > 0)

    @property
    def gating(self) -> bool:
        """Say whether the trigger is exact, so that its matches are findings with no judge."""
        check = self.check
        if check is None or self.confirmed:
            return True
        if check.edit == COPY:
            return False
        judged = check.yes + check.no + self.evidence.dismissed
        return check.yes >= _LEAST_VERDICTS and check.yes >= _NEARLY_ALL * judged

    @property
    def is_retired(self) -> bool:
        """Say whether its trigger no longer runs. One that merely aged out still does."""
        return self.archived_by in ("user", "judge")

    @property
    def publishable(self) -> bool:
        # An analyzer catches its own mistakes at every edit, so nobody needs to be told of them.
        is_an_analyzers = not self.confirmed and (self.check.caught_by if self.check else self.kind)
        return self.is_proven and not (self.from_guidelines or is_an_analyzers or self.is_a_copy)

    @property
    def is_a_copy(self) -> bool:
        """Say whether it only marks the near copies of one fix, and so teaches nothing general."""
        return self.check is not None and self.check.edit == COPY

    @property
    def is_a_guess(self) -> bool:
        """Say whether it is a near copy or an unproven mined pattern, which no prompt is told."""
        is_mined = self.check is not None and not self.check.is_written
        return self.is_a_copy or (is_mined and not self.is_proven)

    @property
    def is_proven(self) -> bool:
        if self.check:
            # A lesson is worth a line in every prompt once its mistake has been made twice.
            recurs = self.check.is_written and (self.check.yes > 0 or self.check.fixes > 1)
            return self.status == "active" and (self.confirmed or recurs)
        instructive = self.kind not in UNINSTRUCTIVE
        proven = self.evidence.fixed > 0 or self.recurring
        return self.status == "active" and (self.confirmed or (proven and instructive))

    @property
    def lesson(self) -> str | None:
        """Return the rule and its advice as a sentence or two, or None if it is not proven."""
        return f"{self.text.rstrip('.')}. {self.advice or ''}".strip() if self.is_proven else None


class Note(Record):
    id: int
    category: NoteCategory
    title: str
    content: str
    scope: str | None
    created_at: str
    updated_at: str
    shared: str | None = Field(default=None, description="The file that shares it with the team.")


class GuidanceLine(NamedTuple):
    """Holds one line of guidance for a prompt, and the rule, note, dismissal or loan behind it."""

    kind: Literal["rule", "note", "dismissal", "borrowed"]
    ref: str
    text: str
