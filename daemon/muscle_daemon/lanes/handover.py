"""Create, claim, release, rescope, reopen and continue Lanes, each in a single transaction."""

import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_daemon.domain.text import now, one_line
from muscle_daemon.lanes import (
    bookmarks,
    brief,
    checkpoint,
    deltas,
    directives,
    overlaps,
    ownership,
    records,
    situation,
)
from muscle_daemon.lanes.brief import LaneBrief
from muscle_daemon.lanes.checkpoint import LIMIT, Checkpoint
from muscle_daemon.lanes.deltas import Delta
from muscle_daemon.lanes.lane import Bookmark, Lane, SourceGap, id_of
from muscle_daemon.lanes.ownership import Actor
from muscle_daemon.lanes.situation import Situation
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import audit
from muscle_daemon.workspace.manifest import Manifest

_CARRIED_BYTES = 16 * 1024


class ChangedLane(brief.LaneSummary):
    warnings: list[str]
    new_worktree: bool = Field(default=False, description="Whether its checkout was just made.")


async def create(
    request: Request,
    actor: Actor,
    role: str,
    name: str,
    scopes: list[str],
    delta: Delta,
    *,
    is_elsewhere: bool = False,
) -> ChangedLane:
    """Start a Lane. `is_elsewhere` means that its creator is not working in its checkout yet."""
    database, workspace = request.memory(), await situation.workspace_of(request)
    first = checkpoint.blank(os.path.basename(request.project.home), role, name)
    first.change(delta.additions(first))
    opening = [] if is_elsewhere else await bookmarks.opening(request, actor.writer)

    def change(connection: Connection) -> ChangedLane:
        lane = new_lane(connection, actor, role, name, scopes)
        warnings = ownership.take(connection, lane, actor)
        lane.first_head, lane.bookmarks = workspace.head, opening
        _first_version(connection, lane, first, actor, workspace, "Created.", sources=delta.sources)
        return changed(connection, lane, actor, "created", warnings)

    return await database.write(change)


async def resume(request: Request, actor: Actor, role: str, name: str, *, claim: bool) -> LaneBrief:
    seen = await situation.look(request, role, name)
    if not claim:
        found = await request.memory().read(situation.brief_of, seen, actor)
        return await _completed(request, found, seen.lane)
    opening = await bookmarks.opening(
        request, actor.writer, since=bookmarks.listening_since(seen.lane)
    )

    def change(connection: Connection) -> LaneBrief:
        lane = records.find(connection, role, name)
        if lane.state != "released" and (refusal := ownership.refusal(lane, actor.writer)):
            raise refusal
        return _claim(connection, lane, seen, actor, opening)

    return await _completed(request, await request.memory().write(change), seen.lane)


async def claim(request: Request, actor: Actor, role: str, name: str, token: str) -> LaneBrief:
    seen = await situation.look(request, role, name)
    opening = await bookmarks.opening(
        request, actor.writer, since=bookmarks.listening_since(seen.lane)
    )

    def change(connection: Connection) -> LaneBrief:
        lane = records.find(connection, role, name)
        if lane.state == "closed":
            raise ownership.closed(lane)
        if token.strip() != seen.token(lane, actor):
            message = f"Lane {lane.label} or its workspace has changed since that token was given."
            hint = f"Run `muscle lane resume {lane.label}` again, and read what has changed."
            raise MuscleError("STALE_REVIEW", message, hint, EXIT_REFUSED)
        return _claim(connection, lane, seen, actor, opening, spends_token=True)

    return await _completed(request, await request.memory().write(change), seen.lane)


async def _completed(request: Request, found: LaneBrief, lane: Lane) -> LaneBrief:
    """Add to a brief what is not in the database: the transcript's words, and other worktrees."""
    found.conversation = await situation.conversation_of(request, lane)
    found.overlaps = (await overlaps.find(request)).get(lane.id, [])
    return found


def _claim(
    connection: Connection,
    lane: Lane,
    seen: Situation,
    actor: Actor,
    opening: list[Bookmark],
    *,
    spends_token: bool = False,
) -> LaneBrief:
    summary = f"Claimed from {lane.writer}." if lane.writer else "Claimed."
    moves = not lane.is_written_by(actor.writer) or lane.checkout != actor.checkout
    if not lane.is_written_by(actor.writer):
        bookmarks.begin(lane, opening)
    warnings = ownership.take(connection, lane, actor)
    if moves or spends_token:
        restamp(connection, lane, actor, seen.workspace, summary)
        changed(connection, lane, actor, "claimed", [])
    records.save(connection, lane)
    directives.receive(connection, lane.role, lane.label)
    result = situation.brief_of(connection, seen, actor)
    result.claimed, result.warnings = True, result.warnings + warnings
    return result


async def release(request: Request, actor: Actor, role: str, name: str) -> ChangedLane:
    await bookmarks.catch_up(request, id_of(role, name))

    def change(connection: Connection) -> ChangedLane:
        lane = records.find(connection, role, name)
        if refusal := ownership.refusal_to_end(lane, actor.writer):
            raise refusal
        unsaved = brief.unsaved(connection, lane).file_count
        ownership.let_go(lane)
        lane.state = "released"
        content = records.checkpoint_of(connection, lane)
        records.add_version(connection, lane, content, actor.writer, "Released.")
        warnings = [f"{unsaved:,} files were edited after the last save."] if unsaved else []
        return changed(connection, lane, actor, "released", warnings)

    return await request.memory().write(change)


async def rescope(
    request: Request, actor: Actor, role: str, name: str, edit: Callable[[Lane], list[str]]
) -> ChangedLane:
    """Give a Lane the scopes that `edit` returns for it."""

    def change(connection: Connection) -> ChangedLane:
        lane = records.find(connection, role, name)
        if lane.state != "released" and (refusal := ownership.refusal(lane, actor.writer)):
            raise refusal
        if (scopes := edit(lane)) == lane.scopes:
            summary = brief.summary(lane, idle=False)
            return ChangedLane(**dict(summary), warnings=["That was its scope already."])
        lane.scopes, there = scopes, replace(actor, checkout=lane.checkout)
        warnings = ownership.require_no_overlap(connection, lane, there) if lane.writer else []
        content = records.checkpoint_of(connection, lane)
        words = one_line(", ".join(scopes), 1000) or "none"
        records.add_version(connection, lane, content, actor.writer, f"Scope: {words}.")
        return changed(connection, lane, actor, "rescoped", warnings)

    return await request.memory().write(change)


async def reopen(
    request: Request, actor: Actor, role: str, name: str, reason: str | None
) -> ChangedLane:
    database, workspace = request.memory(), await situation.workspace_of(request)
    closed_at = bookmarks.listening_since(await database.read(records.find, role, name))
    opening = await bookmarks.opening(request, actor.writer, since=closed_at)

    def change(connection: Connection) -> ChangedLane:
        lane = records.find(connection, role, name)
        if lane.state != "closed":
            message = f"Lane {lane.label} is {lane.state}, not closed."
            raise MuscleError("LANE_OPEN", message, f"Use `muscle lane resume {lane.label}`.")
        warnings = ownership.take(connection, lane, actor)
        bookmarks.begin(lane, opening)
        summary = f"Reopened: {reason}" if reason else "Reopened."
        restamp(connection, lane, actor, workspace, summary)
        return changed(connection, lane, actor, "reopened", warnings)

    return await database.write(change)


async def continue_in(
    request: Request, actor: Actor, role: str, name: str, successor: str | None
) -> ChangedLane:
    """Close a Lane with its content intact, and start a successor with the parts still needed."""
    database, workspace = request.memory(), await situation.workspace_of(request)
    await bookmarks.catch_up(request, id_of(role, name))

    def change(connection: Connection) -> ChangedLane:
        old = records.find(connection, role, name)
        if refusal := ownership.refusal(old, actor.writer):
            raise refusal
        previous = records.checkpoint_of(connection, old)
        new_name = successor or _next_name(connection, old)
        lane = new_lane(connection, actor, old.role, new_name, old.scopes)
        first = checkpoint.blank(os.path.basename(request.project.home), lane.role, lane.name)
        keys = ("objective", "decisions", "next_action", "required_reads")
        items = {key: previous.items(key) for key in keys}
        items["open_issues"] = deltas.open_issues(previous)
        carried = {key: _latest_that_fit(each) for key, each in items.items()}
        first.change(carried)
        warnings = [
            f"Not all of {checkpoint.HEADINGS[key]} fits; Lane {old.label} has the rest."
            for key in items
            if carried[key] != items[key]
        ]
        pointer = f"Continues {old.label}; `muscle lane show {old.label}` has all before."
        first.change({"completed": [pointer]})
        lane.state, lane.writer = "active", old.writer
        lane.aliases, lane.superseded = old.aliases, old.superseded
        lane.predecessor, old.successor, old.state = old.label, lane.label, "closed"
        ownership.let_go(old)
        records.add_version(connection, old, previous, actor.writer, f"Continued in {lane.label}.")
        _first_version(connection, lane, first, actor, workspace, f"Continues {old.label}.")
        _inherit_evidence(connection, old, lane)
        return changed(connection, lane, actor, "continued", warnings)

    return await database.write(change)


def _inherit_evidence(connection: Connection, old: Lane, lane: Lane) -> None:
    """Copy unsaved work, stale evidence and source gaps, because continuing is not a save."""
    lane.saved_head, lane.context = old.saved_head, old.context
    lane.claims = [claim.model_copy(update={"version": lane.version}) for claim in old.claims]
    if old.gaps:
        lane.gaps = [SourceGap(version=lane.version, requests=old.unsourced or 0)]
    lane.requests = [p.model_copy(update={"gap": p.gap and lane.version}) for p in old.requests]
    lane.bookmarks, lane.requests_seen = old.bookmarks, old.requests_seen
    lane.listening_since, lane.first_head = old.listening_since, old.first_head
    directives.forward(connection, old, lane)
    records.save(connection, lane)
    records.set_manifest(connection, lane, records.manifest_of(connection, old))
    records.copy_journal(connection, old, lane)


def restamp(
    connection: Connection, lane: Lane, actor: Actor, workspace: Manifest, summary: str
) -> int:
    present = records.checkpoint_of(connection, lane)
    ownership.stamp(present, lane, actor, workspace.head, workspace.branch)
    return records.add_version(connection, lane, present, actor.writer, summary)


def mark_saved(connection: Connection, lane: Lane, workspace: Manifest, event: int) -> None:
    """Make the current workspace the baseline that drift and unsaved work are measured from."""
    lane.saved_at, lane.saved_head, lane.saved_event = now(), workspace.head, event
    lane.active_at = time.time()
    bookmarks.after_save(lane)
    records.save(connection, lane)
    records.set_manifest(connection, lane, workspace.packed())


def changed(
    connection: Connection, lane: Lane, actor: Actor, what: str, warnings: list[str]
) -> ChangedLane:
    by: audit.Actor = "agent" if actor.platform else "user"
    audit.record(connection, [audit.event(f"lane_{what}", lane.id, f"By {actor.writer}", by)])
    return ChangedLane(**dict(brief.summary(lane, idle=False)), warnings=warnings)


def require_new(connection: Connection, role: str, name: str) -> None:
    if other := records.get(connection, id_of(role, name)):
        hint = f"Take it up with `muscle lane resume {other.label}`, or choose another name."
        raise MuscleError("LANE_EXISTS", f"Lane {other.label} exists, and is {other.state}.", hint)


def new_lane(connection: Connection, actor: Actor, role: str, name: str, scopes: list[str]) -> Lane:
    require_new(connection, role, name)
    return Lane(
        id=id_of(role, name),
        created_at=now(),
        state="released",
        role=role,
        name=name,
        checkout=actor.checkout,
        scopes=scopes,
        active_at=time.time(),
    )


def _first_version(
    connection: Connection,
    lane: Lane,
    first: Checkpoint,
    actor: Actor,
    workspace: Manifest,
    summary: str,
    sources: Sequence[str] = (),
) -> None:
    ownership.stamp(first, lane, actor, workspace.head, workspace.branch)
    require_size(checkpoint.size(checkpoint.render(first)), "The checkpoint")
    require_size(sum(checkpoint.size(note) + 3 for note in sources), "The source notes")
    event = records.add_version(
        connection, lane, first, actor.writer, summary, sources=list(sources)
    )
    mark_saved(connection, lane, workspace, event)


def require_size(size: int, what: str) -> None:
    if size > LIMIT:
        message = f"{what} would have {size:,} bytes, and the limit is {LIMIT:,}."
        hint = "Move the details into files, and name those."
        raise MuscleError("TOO_LARGE", f"{message} Nothing was stored.", hint)


def _next_name(connection: Connection, lane: Lane) -> str:
    stem = re.sub(r"-\d+$", "", lane.name)[:27]
    names = (f"{stem}-{number}" for number in range(2, 10_000))
    return next(name for name in names if not records.get(connection, id_of(lane.role, name)))


def _latest_that_fit(items: Sequence[str]) -> list[str]:
    kept, room = list[str](), _CARRIED_BYTES
    for item in reversed(items):
        if (room := room - checkpoint.size(item)) < 0:
            kept.append(f"{len(items) - len(kept):,} earlier items are in the Lane before.")
            break
        kept.append(item)
    return kept[::-1]
