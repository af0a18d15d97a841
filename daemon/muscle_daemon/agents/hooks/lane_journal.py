"""Note what a Lane's writer does between saves, so that a crash loses almost nothing."""

import time
from collections.abc import Sequence
from typing import Any

import anyio
from sqlalchemy import Connection

from muscle_daemon.agents.hooks import lane_guard
from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.domain.text import now, one_line, shown_path
from muscle_daemon.fixes.comparison import some
from muscle_daemon.hosts import commands, transcripts
from muscle_daemon.lanes import records, situation
from muscle_daemon.lanes.lane import ContextUsage, EventKind, Lane
from muscle_daemon.runtime.request import Request

Entry = tuple[str, EventKind, str, dict[str, Any]]
"""A Lane's id, and an event for it."""


async def record(call: HookCall, lanes: Sequence[Lane]) -> None:
    """`lanes` are those that the session writes."""
    event, entries = call.event, list[Entry]()
    if event.moment == "after_edit":
        paths = lane_guard.touched(call)
        entries = [
            (lane.id, "edit", path, {})
            for lane in lanes
            for path in paths
            if lane.covers(path) or len(lanes) == 1
        ]
    elif event.moment == "prompt":
        entries = [(lane.id, "request", "A request from the user.", {}) for lane in lanes]
    elif event.moment == "command" and (check := commands.check_in(event.command)):
        details = {"outcome": await _outcome(call, check)}
        entries = [
            (lane.id, "check", one_line(call.request.masked(event.command[:2000]), 200), details)
            for lane in lanes
        ]
    elif event.moment == "compact":
        entries = [await _snapshot(call.request, lane) for lane in lanes]
    changes = {}
    if event.moment in ("stop", "compact"):
        changes["context"] = await _context(call) if event.moment == "stop" else None
    if entries or changes:
        database = call.request.services.database
        await database.write(lambda c: _store(c, lanes, event.session, entries, changes))


async def note_check(request: Request, command: str, outcome: str) -> None:
    """For muscle's own checks, which also come by MCP, where no hook sees them."""
    writer = situation.actor_of(request, None).writer
    database, here = request.services.database, shown_path(request.project.checkout)
    active = await database.read(lambda connection: records.every(connection, "active"))
    if lanes := [lane for lane in active if lane.is_written_by(writer) and lane.checkout == here]:
        entries: list[Entry] = [(lane.id, "check", command, {"outcome": outcome}) for lane in lanes]
        await database.write(lambda connection: _store(connection, lanes, writer, entries, {}))


def _store(
    connection: Connection,
    lanes: Sequence[Lane],
    writer: str,
    entries: list[Entry],
    changes: dict[str, Any],
) -> None:
    for lane in filter(None, (records.get(connection, each.id) for each in lanes)):
        if lane.is_written_by(writer):
            for _, kind, summary, details in (entry for entry in entries if entry[0] == lane.id):
                records.note(connection, lane, kind, writer, summary, **details)
            records.save(connection, lane.model_copy(update={"active_at": time.time(), **changes}))


async def _outcome(call: HookCall, check: commands.CheckCommand) -> str:
    event = call.event
    status = event.status
    if status is None and event.host == "codex":
        status = await anyio.to_thread.run_sync(
            transcripts.exit_code, event.transcript, event.call_id
        )
    return commands.outcome(check, status)


async def _snapshot(request: Request, lane: Lane) -> Entry:
    seen = await situation.look(request, lane.role, lane.name)
    changed = [shown_path(path) for path in seen.in_scope]
    words = (
        f"{some(changed)} had changed since the last save"
        if changed
        else "nothing had changed since the last save"
    )
    details = {"changed": changed[:500], "head": seen.workspace.head, "version": lane.version}
    return lane.id, "snapshot", f"Before a compaction, {words}.", details


async def _context(call: HookCall) -> ContextUsage | None:
    if not (
        found := await anyio.to_thread.run_sync(transcripts.context_tokens, call.event.transcript)
    ):
        return None
    tokens, window = found[0], found[1] or call.event.window
    return ContextUsage(
        tokens=tokens, window=window, percent=100 * tokens // window if window else None, at=now()
    )
