"""Remember what each host session has been told, so that hooks do not repeat themselves."""

import time
from dataclasses import dataclass, field

from pydantic import Field
from sqlalchemy import Connection, delete, func, select

from muscle_daemon.domain.finding import Finding, identity_key
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, now
from muscle_daemon.store import rows
from muscle_daemon.store.tables import conversations

_KEPT = 200
_CLEARING_SECONDS = 30
_MOST_KEYS = 2000


class TestRun(Record):
    at: float
    outcome: str


class Conversation(Record):
    id: str
    created_at: str = Field(default_factory=now)
    started: float | None = Field(default=None, description="Null if its start was not seen.")
    head: str | None = Field(
        default=None, description="The commit up to which it was learned from."
    )
    first_head: str | None = Field(default=None, description="The commit at its start.")
    heard_until: float = Field(default_factory=time.time, description="For background reviews.")
    briefed: str | None = Field(default=None, description="The digest of its last brief.")
    lessons: list[str] = Field(default=[])
    told: dict[str, list[str]] = Field(default={}, description="By edited file, its findings.")
    changes_told: list[str] = Field(default=[], description="Open findings about its change.")
    last_test: TestRun | None = None
    last_line: str = Field(default="", description="What the user was told at its last Stop.")
    gated: list[str] = Field(default=[])
    unheard: list[str] = Field(default=[], description="Answers that came too late for their hook.")
    settled: str | None = Field(
        default=None, description="The state of the files at its last Stop."
    )
    host: str = ""
    process: str = ""
    ended: bool = Field(default=False, description="For good, and not by `/clear`.")
    cleared_at: float = 0
    lanes_untold: bool = Field(default=False, description="Its start was answered too late.")
    lane_news: list[str] = Field(
        default=[], description="The stray edits and overlaps it knows of."
    )

    def was_just_cleared(self) -> bool:
        return time.time() - self.cleared_at < _CLEARING_SECONDS


@dataclass
class Turn:
    """The state from a prompt to the next Stop. It holds source code, so it is never stored."""

    about_a_fix: bool = False
    originals: dict[str, str] = field(default_factory=dict, repr=False)
    unreviewed: list[str] = field(default_factory=list)
    """These sentences name the submodules and nested repositories whose edits no hook saw."""


def id_of(session: str) -> str:
    return digest(session)[:16]


def key_of(finding: Finding) -> str:
    return digest(finding.file, identity_key(finding), finding.rule and finding.title)[:12]


def load(connection: Connection, conversation_id: str) -> Conversation | None:
    query = select(conversations).where(conversations.c.id == conversation_id)
    return next(iter(rows.load(connection, Conversation, query)), None)


def every(connection: Connection) -> list[Conversation]:
    return rows.load(connection, Conversation, select(conversations))


def last_by_host(connection: Connection) -> dict[str, str]:
    """Return for each host whose hooks have fired here when its latest session began."""
    host = conversations.c.details["host"].as_string()
    query = select(host, func.max(conversations.c.created_at)).where(host != "").group_by(host)
    return {row[0]: row[1] for row in connection.execute(query)}


def save(connection: Connection, conversation: Conversation) -> None:
    conversation.lessons = conversation.lessons[-_MOST_KEYS:]
    conversation.lane_news = conversation.lane_news[-_MOST_KEYS:]
    conversation.gated = conversation.gated[-_MOST_KEYS:]
    rows.save(connection, conversations, [(conversation, {})])


def prune(connection: Connection) -> None:
    old = select(conversations.c.id).order_by(conversations.c.created_at.desc()).offset(_KEPT)
    connection.execute(delete(conversations).where(conversations.c.id.in_(old)))
