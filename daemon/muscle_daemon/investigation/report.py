"""Define the result of an investigation."""

from typing import Literal

from pydantic import Field

from muscle_daemon.domain.record import Record
from muscle_daemon.workspace.past import FileDiff, PastCommit

Intensity = Literal["minimal", "moderate", "intensive", "exhaustive"]
Confidence = Literal["high", "medium", "low"]
Why = Literal["named", "target", "ci", "message", "definition", "use"]
Verdict = Literal["good", "bad", "skip", "stop"]
Ending = Literal[
    "found",
    "ambiguous",
    "head_passes",
    "good_fails",
    "no_good_commit",
    "cannot_run",
    "flaky",
    "unfinished",
]


class Place(Record):
    """A place is an excerpt of code that the bug's description points to, with secrets masked."""

    file: str
    line: int = Field(description="0 if the file is meant as a whole.")
    why: Why
    term: str | None = Field(description="The name or the words that led here.")
    start: int
    lines: list[str]
    more: int = Field(default=0, description="Lines of the definition or file that were cut.")
    last_change: PastCommit | None = None
    uncommitted: bool = False


class KnownFinding(Record):
    id: str
    file: str
    line: int
    severity: str
    title: str


class Gathered(Record):
    """This is the evidence that was gathered without a model."""

    places: list[Place] = Field(default=[])
    not_found: list[str] = Field(default=[], description="Names and messages that are in no file.")
    findings: list[KnownFinding] = Field(default=[])
    lessons: list[str] = Field(default=[])
    commits: list[PastCommit] = Field(default=[])
    uncommitted: list[FileDiff] = Field(default=[])
    searched: bool = Field(default=True, description="False if the search for words broke off.")
    gaps: list[str] = Field(default=[], description="What was cut, or could not be looked at.")

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(place.file for place in self.places))


class BisectStep(Record):
    commit: str
    verdict: Verdict
    status: int | None = Field(description="Null if the command was stopped.")
    seconds: float
    log: str | None = Field(description="The file with its whole output, masked.")


class Bisection(Record):
    command: str
    ending: Ending
    summary: str
    culprit: PastCommit | None = Field(description="The first bad commit, if `ending` is `found`.")
    diff: list[FileDiff]
    candidates: list[PastCommit] = Field(description="If `ambiguous`, the latest that it may be.")
    steps: list[BisectStep]
    carried: list[str] = Field(description="Files taken from the working tree into the copies.")
    output: str = Field(description="Of the step that stopped the search, else of HEAD.")


class CauseCitation(Record):
    """A citation names lines of a file or a commit, and was verified against the project."""

    file: str | None = None
    line: int | None = None
    end_line: int | None = None
    quote: str | None = None
    commit: str | None = None
    subject: str | None = None


class Cause(Record):
    rank: int
    title: str
    explanation: str
    confidence: Confidence = Field(description="The model's own.")
    citations: list[CauseCitation]
    confirm: str = Field(description="How to confirm it. It is text, and was not run.")


class LookupMade(Record):
    round: int
    call: str
    refusal: str | None


class Ranking(Record):
    """This describes the model's part in an investigation: its state, rounds and lookups."""

    state: Literal["done", "off", "failed"]
    reason: str | None = None
    model: str | None = None
    rounds: int = 0
    hit_bounds: bool = Field(default=False, description="It answered with no lookups left.")
    lookups: list[LookupMade] = Field(default=[])
    dropped_causes: int = 0
    dropped_citations: int = 0


class Investigation(Record):
    session_id: str
    target_path: str
    prompt: str
    intensity: Intensity
    history: bool
    status: Literal["complete", "incomplete"]
    causes: list[Cause]
    ranking: Ranking
    evidence: Gathered
    bisect: Bisection | None
    tokens_used: int
    duration_seconds: float
    warnings: list[str]
    exit_code: int
