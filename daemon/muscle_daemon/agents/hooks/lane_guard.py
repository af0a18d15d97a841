"""Keep an agent's edits out of a Lane that is not its own, and remind it of those that are."""

import os
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from muscle_client.wire.project import is_within
from muscle_daemon.agents.hooks import conversations, messages
from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.lanes import brief, directives, ownership, records, situation
from muscle_daemon.lanes.lane import Lane
from muscle_daemon.publishing import escaping
from muscle_daemon.store import tables

_FULL_PERCENT = 80
_LATEST = 5
_NAMED = 8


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
    """Every path in the checkout that the edit writes, moves or deletes."""
    root = call.request.project.checkout
    named = (
        os.path.realpath(p) for edit in call.event.edits for p in (edit.path, edit.moved_from) if p
    )
    return [
        shown_path(path[len(root) + 1 :])
        for path in named
        if is_within(path, root) and path != root
    ]


async def objection(call: HookCall) -> Objection | None:
    lanes, session = (
        [lane for lane in await open_lanes(call) if lane.state == "active"],
        call.event.session,
    )
    if not lanes:
        return None
    actor, found = situation.actor_of(call.request, session), []
    ours = [
        lane for lane in lanes if lane.is_written_by(session) and lane.checkout == actor.checkout
    ]
    for path in touched(call):
        declared = any(lane.scopes and lane.covers(path) for lane in ours)
        for lane in (
            lane for lane in lanes if not lane.is_written_by(session) and lane.covers(path)
        ):
            here, lost = lane.checkout == actor.checkout, session in lane.superseded
            # With a Lane of its own, a former writer is no longer working on that one.
            if (lost and not any(own.covers(path) for own in ours)) or (
                here and lane.scopes and not declared
            ):
                found.append(
                    _objection(lane, path, lost=lost, firm=here and not actor.finds_idle(lane))
                )
    first = max(found, key=lambda each: each.refuses, default=None)
    if first is None or first.refuses:
        return first
    key, told = digest("warned", first.text.partition(". ")[0])[:12], call.conversation.lessons
    if key in told:
        return None
    told.append(key)
    return first


def _objection(lane: Lane, path: str, *, lost: bool, firm: bool) -> Objection:
    owner = f"Lane {lane.label}" + (
        f" was claimed by {escaping.code(lane.writer or '')}, and is no longer yours"
        if lost
        else f" is being written by {escaping.code(lane.writer or '')}"
    )
    verdict = (
        "so this edit is refused"
        if firm
        else "but that writer is idle or in another checkout, so you may go on with care"
    )
    way = (
        f"To take the Lane over, ask the user, read `muscle lane resume {lane.label}` and claim "
        "it with its token. To work beside it, use a git worktree, or a Lane with another scope."
    )
    return Objection(
        messages.labelled([f"{owner}. It covers {escaping.code(path, 200)}, {verdict}. {way}"]),
        firm,
    )


async def follow_clear(call: HookCall) -> None:
    """`/clear` gives a session a new id. The host's process, or the end before, links the two."""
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
    # Of two sessions cleared at once, nothing but the process tells which one this was.
    if event.process or len(linked) == 1:
        for writer in filter(None, map(writers.get, linked)):
            await services.database.write(partial(ownership.follow, old=writer, new=event.session))


async def at_start(call: HookCall) -> str:
    lanes, ours = await open_lanes(call), await own_lanes(call)
    if ours:
        return await call.request.database.read(lambda c: _reminder(c, ours[:3]))
    latest = sorted(lanes, key=lambda lane: (lane.state != "active", -lane.active_at))[:_NAMED]
    names = ", ".join(f"{lane.label} ({lane.state})" for lane in latest)
    names += f" and {len(lanes) - _NAMED:,} more" * (len(lanes) > _NAMED)
    return (
        messages.labelled([f"Open Lanes: {names}. `muscle lane resume ROLE LANE` takes one up."])
        if lanes
        else ""
    )


async def at_prompt(call: HookCall) -> str:
    """A full context is a reason to save, and to do nothing else."""
    for lane in await own_lanes(call):
        key, told = digest("full", lane.id)[:12], call.conversation.lessons
        if lane.context and (lane.context.percent or 0) >= _FULL_PERCENT and key not in told:
            told.append(key)
            words = f"Your context is {lane.context.percent}% full. "
            words += f"Save Lane {lane.label} before it is compacted, then carry on."
            return messages.labelled([words])
    return ""


def _reminder(connection: Connection, lanes: Sequence[Lane]) -> str:
    lines, room = [], 300 // len(lanes)
    for lane in lanes:
        kept, unsaved = (
            brief.abridged(records.checkpoint_of(connection, lane)),
            brief.unsaved(connection, lane),
        )
        rows = {
            "Objective": [kept.objective],
            "Next action": [kept.next_action],
            "Decisions": kept.decisions[-_LATEST:],
            "Open issues": kept.open_issues[-_LATEST:],
            "Directives": [
                f"{d.id}: {d.text}"
                for d in directives.listed(connection, lane.role, done_too=False)[-2:]
            ],
            "Edited since the last save": [", ".join(unsaved.files)],
            "Checks since": [
                f"{c.command} ({c.outcome}{', stale' * c.stale})" for c in unsaved.checks[-2:]
            ],
        }
        lines.append(
            f"You write Lane {lane.label}. `muscle lane resume {lane.label}` has the rest."
        )
        lines += [
            f"- {name}: "
            + "; ".join(escaping.own_line(item, room // min(len(items), 2)) for item in items)
            for name, items in rows.items()
            if any(items)
        ]
    return messages.labelled(lines)
