"""Refuse an agent's edits inside another writer's Lane, and keep its own through `/clear`."""

import os
from functools import partial
from typing import NamedTuple

from muscle_client.wire.project import is_within
from muscle_daemon.agents.hooks import conversations, messages
from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.lanes import ownership, records, situation
from muscle_daemon.lanes.lane import Lane
from muscle_daemon.publishing import escaping
from muscle_daemon.store import tables


class Objection(NamedTuple):
    text: str
    refuses: bool


async def open_lanes(call: HookCall) -> list[Lane]:
    database = call.request.database

    async def load() -> list[Lane]:
        return [lane for lane in await database.read(records.every) if lane.state != "closed"]

    return await database.remember("lanes", database.stamp(tables.lanes), load)


async def own_lanes(call: HookCall) -> list[Lane]:
    return [lane for lane in await open_lanes(call) if lane.is_written_by(call.event.session)]


def touched(call: HookCall) -> list[str]:
    """List every path in the checkout that the edit writes, moves or deletes."""
    root = call.request.project.checkout
    named = [path for edit in call.event.edits for path in (edit.path, edit.moved_from) if path]
    inside = (p for p in map(os.path.realpath, named) if is_within(p, root) and p != root)
    return [shown_path(path[len(root) + 1 :]) for path in inside]


async def objection(call: HookCall) -> Objection | None:
    lanes = [lane for lane in await open_lanes(call) if lane.state == "active"]
    if not lanes:
        return None
    session = call.event.session
    actor, found = situation.actor_of(call.request, session), []
    others = [lane for lane in lanes if not lane.is_written_by(session)]
    written = (lane for lane in lanes if lane.is_written_by(session))
    own = [lane for lane in written if lane.checkout == actor.checkout]
    for path in touched(call):
        covering = [lane for lane in own if lane.covers(path)]
        declared = any(lane.scopes for lane in covering)
        for lane in (lane for lane in others if lane.covers(path)):
            here, lost = lane.checkout == actor.checkout, session in lane.superseded
            # Having lost a Lane does not bar a writer from paths that its own Lane covers.
            if (lost and not covering) or (here and lane.scopes and not declared):
                # A replaced writer has not seen its successor's work, even if that one has left.
                is_idle = actor.finds_long_silent(lane) if lost else actor.finds_idle(lane)
                firm = here and not is_idle
                found.append(_objection(lane, path, lost=lost, firm=firm))
    first = max(found, key=lambda each: each.refuses, default=None)
    if first is None or first.refuses:
        return first
    key, told = digest("warned", first.text.partition(". ")[0])[:12], call.conversation.lessons
    if key in told:
        return None
    told.append(key)
    return first


def _objection(lane: Lane, path: str, *, lost: bool, firm: bool) -> Objection:
    writer = escaping.code(lane.writer or "")
    owner = f"is being written by {writer}"
    if lost:
        owner = f"was claimed by {writer}, and is no longer yours"
    outcome = "but that writer is idle or in another checkout, so you may go on with care"
    if firm:
        outcome = "so this edit is refused"
    text = (
        f"Lane {lane.label} {owner}. It covers {escaping.code(path, 200)}, {outcome}. "
        f"To take the Lane over, ask the user, read `muscle lane resume {lane.label}` and claim "
        "it with its token. To work beside it, use a git worktree, or a Lane with another scope."
    )
    return Objection(messages.labelled([text]), firm)


async def follow_clear(call: HookCall) -> None:
    """Move a session's Lanes to the new id that `/clear` gave it.

    The old session is recognised by the host's process id, or else by having only just ended.
    """
    event, services = call.event, call.request.services
    lanes = await open_lanes(call)
    writers = {conversations.id_of(lane.writer): lane.writer for lane in lanes if lane.writer}
    if not writers:
        return
    await services.background.finished(0.3)
    followed = {conversations.id_of(alias) for lane in lanes for alias in lane.aliases}
    linked = [
        earlier.id
        for earlier in await services.database.read(conversations.every)
        if earlier.host == event.host and not earlier.ended and earlier.id != call.conversation.id
        if (earlier.process == event.process if event.process else earlier.was_just_cleared())
        if earlier.id not in followed
    ]
    # If two sessions were cleared at once, only the process id can tell them apart.
    if event.process or len(linked) == 1:
        for writer in filter(None, map(writers.get, linked)):
            await services.database.write(partial(ownership.follow, old=writer, new=event.session))
