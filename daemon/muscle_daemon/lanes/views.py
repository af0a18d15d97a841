"""Build the read-only views of Lanes: the list, one Lane in full, its history and its export."""

from typing import Any

import anyio
from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.fixes.comparison import shown_names
from muscle_daemon.lanes import (
    bookmarks,
    brief,
    checkpoint,
    exchange,
    overlaps,
    portable,
    records,
    requests,
    shared,
    situation,
)
from muscle_daemon.lanes.brief import LaneSummary, ReceiptStatus
from muscle_daemon.lanes.lane import LaneEvent, id_of
from muscle_daemon.lanes.overlaps import Overlap
from muscle_daemon.lanes.ownership import Actor
from muscle_daemon.lanes.requests import Quote
from muscle_daemon.runtime.request import Request


class ListedLane(LaneSummary):
    objective: str
    overlaps: list[Overlap] = Field(default=[])
    shared: bool = Field(default=False, description="Whether this checkout has a file for it.")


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
        summary = brief.summary(lane, idle=actor.finds_idle(lane))
        rows.append(ListedLane(**dict(summary), objective=records.objective_of(connection, lane)))
    return Lanes(lanes=rows, warnings=warnings)


async def with_overlaps(request: Request, listed: Lanes) -> Lanes:
    found = await overlaps.find(request)
    for row in listed.lanes:
        row.overlaps = found.get(id_of(row.role, row.lane), [])
        row.shared = shared.is_shared(request, row.role, row.lane)
    return listed


class LaneRequests(Record):
    requests: list[Quote]
    warnings: list[str]


async def open_requests(request: Request, role: str, name: str, limit: int) -> LaneRequests:
    database = request.memory()
    await bookmarks.catch_up(request, id_of(role, name))
    lane = await database.read(records.find, role, name)
    prompts = await database.read(records.count, lane, "request", lane.saved_event)
    places = lane.requests[-limit:]
    quotes = await anyio.to_thread.run_sync(requests.quotes, places, request.masked)
    left_out = len(lane.requests) - len(places)
    warnings = [requests.why_missing(lane, places, quotes, prompts - left_out)]
    if left_out:
        warnings.append(f"{left_out:,} earlier requests are left out. Raise --limit.")
    return LaneRequests(requests=quotes, warnings=list(filter(None, warnings)))


class ShownLane(LaneSummary):
    checkpoint: dict[str, list[str]] = Field(description="Every item of every section.")
    receipt: ReceiptStatus | None
    attempt: LaneEvent | None
    overlaps: list[Overlap] = Field(default=[])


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
    others = (await overlaps.find(request)).get(lane.id, [])
    return ShownLane(
        **dict(summary), checkpoint=sections, receipt=receipt, attempt=refused, overlaps=others
    )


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
    return portable.render(exchange.as_portable(connection, lane, version))


async def left_behind(request: Request, role: str, name: str) -> list[str]:
    """Warn of what a Lane's file does not carry to another clone."""
    seen, warnings = await situation.look(request, role, name), []
    lane = seen.lane
    if number := (await request.database.read(brief.unsaved, lane)).requests:
        warnings.append(
            f"The file lacks {number:,} of the user's requests, made since the last save. "
            f"See `muscle lane requests {lane.label}`, and save them with --source."
        )
    dirty = [shown_path(path) for path in seen.workspace.files if lane.covers(path)]
    if dirty and request.project.git_dir and lane.checkout == shown_path(request.project.checkout):
        warnings.append(f"Another clone lacks what is not committed: {shown_names(dirty)}.")
    return warnings
