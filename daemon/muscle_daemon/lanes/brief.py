"""A Lane's brief: the size-limited summary that its next writer reads before taking over."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import plain, timestamp
from muscle_daemon.lanes import deltas, records
from muscle_daemon.lanes.checkpoint import HEADINGS, Checkpoint, render, size
from muscle_daemon.lanes.directives import Directive
from muscle_daemon.lanes.lane import ContextUsage, Lane, LaneEvent, Receipt, SourceGap, State
from muscle_daemon.lanes.overlaps import Overlap
from muscle_daemon.lanes.requests import Conversation

MOST_FILES = 50

_SECTION_LIMITS = {"objective": 2000, "decisions": 4000, "open_issues": 3000, "next_action": 2000}
_DEFAULT_LIMIT = 1200
_MOST_CHECKS = 8


class LaneSummary(Record):
    role: str
    lane: str
    state: State
    version: int
    writer: str | None
    idle: bool = Field(
        description="Whether its writer has long been silent, so that its scope only warns."
    )
    checkout: str
    scopes: list[str]
    active_at: str
    saved_at: str | None
    predecessor: str | None
    successor: str | None
    branch: str | None = Field(default=None, description="As of its last save or claim.")


class Abridged(Record):
    """A checkpoint that is cut down to the latest items of each section."""

    objective: str
    next_action: str
    completed: list[str]
    decisions: list[str]
    open_issues: list[str] = Field(description="Without those that were resolved.")
    required_reads: list[str]
    artifacts: list[str]
    verification: list[str]
    omitted: dict[str, int] = Field(
        description="By section: items left out or cut. `lane show` has all."
    )
    bytes: int


class Drift(Record):
    """How the checkout has changed since the Lane's last save."""

    known: bool = Field(
        description="False if there is nothing to compare with, as after an import."
    )
    changed: list[str]
    changed_count: int
    outside_scope: int = Field(description="How many of those the Lane's scope does not cover.")
    saved_head: str | None
    head: str | None
    files: int = Field(description="Staged, dirty and untracked files that were read.")
    partial: bool
    unread: dict[str, str] = Field(description="Why each of these could not be read.")


class JournaledCheck(Record):
    at: str
    command: str
    outcome: Literal["passed", "failed", "unverified", "unknown"]
    stale: bool = Field(description="Whether a file was edited after it.")


class Unsaved(Record):
    """What hooks saw the Lane's writer do after its last save."""

    files: list[str]
    file_count: int
    checks: list[JournaledCheck]
    requests: int
    snapshot: str | None = Field(description="The latest one, taken before a compaction.")
    refused_saves: list[int] = Field(description="Attempts that `lane show --attempt` has.")


class StaleEvidence(Record):
    section: str
    text: str
    reason: str


class OpenFinding(Record):
    id: str
    severity: str
    file: str
    line: int
    title: str


class ReceiptStatus(Receipt):
    status: Literal["valid", "stale", "unknown"]
    changed: list[str]


class LaneBrief(LaneSummary):
    conversation: Conversation = Field(default_factory=Conversation)
    checkpoint: Abridged
    drift: Drift
    unsaved: Unsaved
    stale_evidence: list[StaleEvidence]
    source_gaps: list[SourceGap]
    findings: list[OpenFinding]
    directives: list[Directive]
    context: ContextUsage | None = Field(description="The writer's, and null when it is not known.")
    receipt: ReceiptStatus | None
    review_token: str
    claimed: bool = False
    yours: bool
    given_writer: str | None = Field(default=None, description="What `--writer` said.")
    warnings: list[str]
    overlaps: list[Overlap] = Field(default=[])


def summary(lane: Lane, *, idle: bool) -> LaneSummary:
    fields = {name: value for name, value in lane if name in LaneSummary.model_fields}
    fields |= {"lane": lane.name, "active_at": timestamp(lane.active_at)}
    return LaneSummary(**fields, idle=idle and lane.state == "active")


def abridged(checkpoint: Checkpoint) -> Abridged:
    kept, omitted = {}, dict[str, int]()
    for key in HEADINGS:
        items = deltas.open_issues(checkpoint) if key == "open_issues" else checkpoint.items(key)
        # In these three sections the first items matter most, and elsewhere the latest do.
        order = 1 if key in ("objective", "next_action", "required_reads") else -1
        kept[key], whole = _fitting(items[::order], _SECTION_LIMITS.get(key, _DEFAULT_LIMIT))
        kept[key] = kept[key][::order]
        if whole < len(items):
            omitted[key] = len(items) - whole
    texts = {key: "\n".join(kept.pop(key)) for key in ("objective", "next_action")}
    total = size(render(checkpoint))
    return Abridged.model_validate({**kept, **texts, "omitted": omitted, "bytes": total})


def unsaved(connection: Connection, lane: Lane) -> Unsaved:
    def since(*kinds: str, limit: int | None = None) -> list[LaneEvent]:
        return records.events(connection, lane, kinds, after=lane.saved_event, limit=limit)

    edits = since("edit")
    files = list(dict.fromkeys(event.summary for event in edits))
    checks = [
        JournaledCheck(
            at=event.at,
            command=event.summary,
            outcome=event.details["outcome"],
            stale=bool(edits) and edits[0].number > event.number,
        )
        for event in reversed(since("check", limit=_MOST_CHECKS))
    ]
    return Unsaved(
        files=files[:MOST_FILES],
        file_count=len(files),
        checks=checks,
        requests=max(
            records.count(connection, lane, "request", lane.saved_event),
            sum(place.gap is None for place in lane.requests),
        ),
        snapshot=next((f"{e.at}: {e.summary}" for e in since("snapshot", limit=1)), None),
        refused_saves=[event.number for event in since("refused", limit=10)],
    )


def _fitting(items: Sequence[str], room: int) -> tuple[list[str], int]:
    """Return the items that fit in `room` characters, and how many of them were not truncated."""
    kept, whole, longest = [], 0, room // 2 if len(items) > 1 else room
    for item in items:
        if (room := room - min(len(item), longest) - 4) < -4:
            break
        kept.append(plain(item, longest))
        whole += len(item) <= longest
    return kept, whole
