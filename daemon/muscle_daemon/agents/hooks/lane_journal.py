"""Journal what a Lane's writer does between saves, so that a crash loses almost nothing."""

from collections.abc import Sequence

import anyio

from muscle_daemon.agents.hooks import lane_guard, test_runs
from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.domain.text import now, one_line, shown_path
from muscle_daemon.fixes.comparison import shown_names
from muscle_daemon.hosts import commands, transcripts
from muscle_daemon.lanes import bookmarks, situation
from muscle_daemon.lanes.journal import JournalEntry, store
from muscle_daemon.lanes.lane import ContextUsage, Lane
from muscle_daemon.runtime.request import Request

_CATCH_UP_BYTES = 256 * 1024


async def record(call: HookCall, lanes: Sequence[Lane]) -> None:
    """Add a hook's event to the journals of `lanes`, which are those that the session writes."""
    event, entries = call.event, list[JournalEntry]()
    checkout = shown_path(call.request.project.checkout)
    here = [lane for lane in lanes if lane.checkout == checkout]
    if event.moment == "after_edit":
        paths = lane_guard.touched(call)
        entries = [
            (lane.id, "edit", path, {})
            for lane in here
            for path in paths
            if lane.covers(path) or len(here) == 1
        ]
    elif event.moment == "prompt":
        entries = [(lane.id, "request", "A request from the user.", {}) for lane in here]
    elif event.moment == "command" and (check := commands.check_in(event.command)):
        details = {"outcome": await test_runs.outcome(call, check)}
        command = one_line(call.request.masked(event.command[:2000]), 200)
        entries = [(lane.id, "check", command, details) for lane in here]
    elif event.moment == "compact":
        entries = [await _snapshot(call.request, lane) for lane in lanes]
    changes: dict[str, object] = {}
    if any(lane.writer_left != call.conversation.ended for lane in lanes):
        changes["writer_left"] = call.conversation.ended
    if event.moment in ("stop", "compact"):
        changes["context"] = await _context(call) if event.moment == "stop" else None
    if entries or changes:
        await call.request.database.write(store, lanes, event.session, entries, changes)
    for lane in lanes:  # Less than this is left for whoever asks for the brief.
        await bookmarks.catch_up(call.request, lane.id, least_bytes=_CATCH_UP_BYTES)


async def _snapshot(request: Request, lane: Lane) -> JournalEntry:
    seen = await situation.look(request, lane.role, lane.name)
    changed = [shown_path(path) for path in seen.in_scope]
    what = shown_names(changed) if changed else "nothing"
    summary = f"Before a compaction, {what} had changed since the last save."
    details = {"changed": changed[:500], "head": seen.workspace.head, "version": lane.version}
    return lane.id, "snapshot", summary, details


async def _context(call: HookCall) -> ContextUsage | None:
    found = await anyio.to_thread.run_sync(transcripts.context_tokens, call.event.transcript)
    if not found:
        return None
    tokens, window = found[0], found[1] or call.event.window
    percent = 100 * tokens // window if window else None
    return ContextUsage(tokens=tokens, window=window, percent=percent, at=now())
