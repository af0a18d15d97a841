"""Build the read-only views of Lanes: the list, one Lane in full, its history and its export."""

from typing import Any

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.lanes import brief, checkpoint, records, situation
from muscle_daemon.lanes.brief import LaneSummary, ReceiptStatus
from muscle_daemon.lanes.lane import LaneEvent
from muscle_daemon.lanes.ownership import Actor
from muscle_daemon.runtime.request import Request


class ListedLane(LaneSummary):
    objective: str


class Lanes(Record):
    lanes: list[ListedLane]
    warnings: list[str]


def list_lanes(connection: Connection, actor: Actor, role: str | None) -> Lanes:
    every = records.every(connection)
    found = [lane for lane in every if role in (None, lane.role)]
    roles = one_line(", ".join(sorted({lane.role for lane in every})), 500)
    warnings = [f"The roles that have Lanes are: {roles}."] if every and not found else []
    rows = []
    for lane in sorted(found, key=lambda lane: lane.state == "closed"):
        objective = " ".join(records.checkpoint_of(connection, lane).items("objective"))
        summary = brief.summary(lane, idle=actor.finds_idle(lane))
        rows.append(ListedLane(**dict(summary), objective=one_line(objective[:1000], 200)))
    return Lanes(lanes=rows, warnings=warnings)


class ShownLane(LaneSummary):
    checkpoint: dict[str, list[str]] = Field(description="Every item of every section.")
    receipt: ReceiptStatus | None
    attempt: LaneEvent | None


async def show(
    request: Request, role: str, name: str, version: int | None, attempt: int | None
) -> ShownLane:
    database, actor = request.memory(), situation.actor_of(request, None)
    lane = await database.read(records.find, role, name)
    content = await database.read(records.checkpoint_of, lane, version)
    refused, receipt = None, None
    if attempt:
        events = await database.read(records.events, lane, ["refused"])
        if not (refused := next((each for each in events if each.number == attempt), None)):
            message = f"Lane {lane.label} has no attempt {attempt}."
            raise MuscleError("ATTEMPT_NOT_FOUND", message, "`muscle lane history` lists them.")
    summary = brief.summary(lane, idle=actor.finds_idle(lane))
    summary.version = version or lane.version
    sections = {key: content.items(key) for key in checkpoint.HEADINGS}
    if lane.receipt:
        receipt = situation.standing(await situation.look(request, lane.role, lane.name))
    return ShownLane(**dict(summary), checkpoint=sections, receipt=receipt, attempt=refused)


class LaneHistory(Record):
    versions: list[dict[str, Any]] = Field(description="Each with its writer and source notes.")
    attempts: list[LaneEvent] = Field(description="Saves that were refused, with their content.")
    journal: list[LaneEvent]


def history(connection: Connection, role: str, name: str, limit: int, journal: bool) -> LaneHistory:
    lane = records.find(connection, role, name)

    def latest(*kinds: str) -> list[LaneEvent]:
        return records.events(connection, lane, kinds, limit=limit)[::-1]

    versions = [
        each.model_dump(include={"at", "writer", "summary"})
        | {k: each.details[k] for k in ("version", "sources", "receipt") if k in each.details}
        for each in latest("version")
    ]
    entries = latest(*records.JOURNAL) if journal else []
    return LaneHistory(versions=versions, attempts=latest("refused"), journal=entries)


def export(connection: Connection, role: str, name: str, version: int | None) -> str:
    lane = records.find(connection, role, name)
    saved = records.checkpoint_of(connection, lane, version)
    return checkpoint.render(checkpoint.for_export(saved))
