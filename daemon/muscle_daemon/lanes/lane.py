"""A Lane as it is stored: who may write it, which files it owns, and how it was closed."""

from typing import Any, Literal

from pydantic import Field

from muscle_daemon.domain.evaluation import CheckRun
from muscle_daemon.domain.record import Record
from muscle_daemon.lanes import scopes

State = Literal["active", "released", "closed"]
EventKind = Literal["version", "refused", "edit", "check", "request", "snapshot"]


class LaneEvidence(Record):
    """A verification, artifact or required read that a save gave as evidence."""

    section: Literal["verification", "artifacts", "required_reads"]
    text: str
    version: int
    file: str | None = Field(default=None, description="The file that it names, with its content.")
    content: str | None = None
    outdated_by: list[str] = Field(default=[], description="Files that have changed since.")


class SourceGap(Record):
    version: int = Field(description="A save that no source note ties to a request.")
    requests: int = Field(description="The prompts that its writer had been given since the last.")


class Bookmark(Record):
    """How far a writer's transcript has been read. The numbers are offsets of rows in the file."""

    session: str
    path: str
    read: int = 0
    since: str = Field(default="", description="Rows from before this time are not the Lane's.")
    answer: int | None = None
    todos: int | None = None


class RequestPlace(Record):
    """Where a transcript has a request that no source note accounts for. Its words stay there."""

    number: int = 0
    path: str
    offset: int
    at: str
    gap: int | None = Field(default=None, description="The save that followed it, if one has.")
    is_queued: bool = Field(default=False, description="The agent has not been given it yet.")

    @property
    def id(self) -> str:
        return f"R{self.number}"


class ContextUsage(Record):
    tokens: int
    window: int | None
    percent: int | None
    at: str


class Receipt(Record):
    """What was true when a Lane was closed: its commit, and the results of the checks."""

    id: str
    closed_at: str
    writer: str
    scopes: list[str]
    head: str | None
    checks_status: Literal["passed", "failed", "incomplete", "not run"]
    checks: list[CheckRun]
    unverified: list[str]
    reopen_conditions: list[str]


class Lane(Record):
    id: str
    created_at: str
    state: State
    role: str
    name: str
    version: int = 0
    writer: str | None = None
    aliases: list[str] = Field(default=[], description="The writer's ids from before a `/clear`.")
    superseded: list[str] = Field(default=[])
    checkout: str
    scopes: list[str] = Field(default=[])
    active_at: float
    writer_left: bool = Field(default=False, description="Its writer's session has ended.")
    saved_at: str | None = None
    saved_head: str | None = None
    saved_event: int = Field(default=0, description="What is journaled after this is not saved.")
    claims: list[LaneEvidence] = Field(default=[])
    gaps: list[SourceGap] = Field(default=[])
    context: ContextUsage | None = None
    receipt: Receipt | None = None
    predecessor: str | None = None
    successor: str | None = None
    branch: str | None = None
    first_head: str | None = Field(default=None, description="The commit that its work began on.")
    bookmarks: list[Bookmark] = Field(default=[])
    listening_since: str = Field(default="", description="The time of the last save or claim.")
    requests: list[RequestPlace] = Field(default=[])
    requests_seen: int = 0
    revisions: list[str] = Field(default=[], description="A digest of each content that it had.")
    from_file: Literal["import", "team"] | None = Field(
        default=None, description="Where its text came from, until someone here claims it."
    )
    imported_save: str = Field(default="", description="When another clone saved it, if last.")
    displaced: list[str] = Field(default=[], description="The writer that lost it to a file.")

    @property
    def label(self) -> str:
        return f"{self.role} {self.name}"

    @property
    def unsourced(self) -> int | None:
        """Count the requests in its source gaps, or return None if it has no gap."""
        return sum(gap.requests for gap in self.gaps) if self.gaps else None

    def is_written_by(self, writer: str) -> bool:
        return self.state == "active" and writer in (self.writer, *self.aliases)

    def listens_to(self, session: str) -> bool:
        """Tell whether what the user says in a session is about this Lane."""
        return self.is_written_by(session) or session in self.displaced

    def covers(self, path: str) -> bool:
        """Tell whether a path is in the Lane's scope. With no scope, every path is."""
        return not self.scopes or scopes.covers(self.scopes, path)


class LaneEvent(Record):
    number: int = 0
    kind: EventKind
    at: str
    writer: str | None
    summary: str
    details: dict[str, Any] = Field(default={})


def id_of(role: str, name: str) -> str:
    return f"{role}/{name}".lower()
