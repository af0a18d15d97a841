"""Define loans, which are rules borrowed from other projects, and the evidence about them."""

from typing import Literal

from pydantic import Field

from muscle_daemon.domain.finding import Severity
from muscle_daemon.domain.memory import Trigger
from muscle_daemon.domain.record import Record

Mode = Literal["snapshot", "attach"]
LoanState = Literal["provisional", "validated", "doubted", "promoted", "archived", "withdrawn"]

IN_USE: tuple[LoanState, ...] = ("validated", "provisional")
UNDECIDED: tuple[LoanState, ...] = (*IN_USE, "doubted")
"""A loan's evidence sets these states. Its other states come from an explicit decision."""


class Fingerprint(Record):
    languages: dict[str, float] = Field(description="Each one's share of the files of code.")
    frameworks: list[str]
    dependencies: list[str]
    layout: list[str]


class Offer(Record):
    """An offer holds the only parts of a rule that are shared with another project."""

    text: str
    advice: str | None
    category: str
    severity: Severity
    scope: str
    kind: str | None = Field(description="The check's or the analyzer's name for it.")
    check: Trigger | None


class Support(Record):
    """Support counts the evidence in this project for and against a borrowed rule."""

    found: int = Field(default=0, description="Distinct findings that stand, and are not fixed.")
    fixed: int = 0
    dismissed: int = 0
    leads: int = Field(default=0, description="A check's own hits, which prove nothing yet.")
    vote: Literal["accept", "reject"] | None = None

    @property
    def points(self) -> int:
        return self.found + 2 * self.fixed + (self.vote == "accept")

    @property
    def state(self) -> LoanState:
        if self.vote == "reject" or self.dismissed > max(self.points, 1):
            return "doubted"
        return "validated" if self.points >= max(2, 2 * self.dismissed + 1) else "provisional"

    def __str__(self) -> str:
        counts = {"found": self.found, "fixed": self.fixed, "dismissed": self.dismissed}
        parts = [f"{number} {what}" for what, number in counts.items() if number]
        if self.vote:
            parts.append(f"{self.vote}ed")
        return ", ".join(parts) or "no evidence"


class Loan(Offer):
    """A loan is a rule borrowed from another project, with its state in this project."""

    id: str
    state: LoanState = "provisional"
    link_id: str = Field(description="The link that first brought it.")
    lenders: dict[str, str] = Field(description="By link, the rule that it is in that project.")
    support: Support = Support()
    rule_ids: list[str] = Field(default=[], description="Rules here for the same mistake.")
    promoted_rule_id: str | None = None
    created_at: str


class Link(Record):
    id: str
    project_path: str
    mode: Mode
    marks: list[str] = Field(description="They tell the source from a later project in its place.")
    version: str = Field(description="A digest of the source's rules when they were last read.")
    left_out: dict[str, int] = Field(description="Rules that did not cross, by the reason.")
    created_at: str
    synced_at: str
