"""Tell a new conversation of the Lane that it may continue, and remind a writer of its own."""

from collections.abc import Sequence

import anyio
from sqlalchemy import Connection

from muscle_daemon.agents.hooks import conversations, messages
from muscle_daemon.agents.hooks.lane_guard import open_lanes, own_lanes
from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.fixes.comparison import shown_names
from muscle_daemon.lanes import bookmarks, brief, directives, records, requests, shared, situation
from muscle_daemon.lanes.lane import Lane
from muscle_daemon.publishing import escaping
from muscle_daemon.workspace.manifest import Manifest

_FULL_PERCENT = 80
_LATEST = 5
_NAMED = 8
_QUOTED = 15
_QUOTED_BYTES = 1500
_WORKSPACE_SECONDS = 0.4


async def introduce(call: HookCall) -> str:
    """Say what a conversation should know of Lanes at its start, or as soon after as it listens."""
    call.conversation.lanes_untold = not call.heard
    if not call.heard:
        return ""
    await shared.follow(call.request)
    if own := await own_lanes(call):
        return await _reminder(call, own[:3])
    if not (lanes := await open_lanes(call)):
        return ""
    actor, workspace = situation.actor_of(call.request, call.event.session), None
    # A teammate's Lane is offered only on its own branch.
    here = [each for each in lanes if each.checkout == actor.checkout and each.from_file != "team"]
    with anyio.move_on_after(_WORKSPACE_SECONDS):
        workspace = await situation.workspace_of(call.request)
    reasons = await call.request.database.read(_reasons, lanes, actor.checkout, workspace)
    ranked = sorted(lanes, key=lambda each: (reasons[each.id][0], each.active_at), reverse=True)
    rank, why = reasons[ranked[0].id]
    chosen = here[0] if len(here) == 1 and (ranked[0] is here[0] or not why) else None
    if not chosen and why and [reasons[each.id][0] for each in ranked].count(rank) == 1:
        chosen = ranked[0]
    lines = await _offer(call, chosen, workspace, why if len(lanes) > 1 else "") if chosen else []
    if others := [lane for lane in ranked if lane is not chosen]:
        opening = "Other open Lanes" if chosen else "Open Lanes"
        lines.append(f"{opening}; `muscle lane resume ROLE LANE` takes one up:")
        lines += await call.request.database.read(_names, others, reasons, actor.checkout)
    return messages.labelled(lines)


async def at_prompt(call: HookCall) -> str:
    """Tell the agent, once, to save its Lane and carry on when its context is nearly full."""
    for lane in await own_lanes(call):
        key, told = digest("full", lane.id)[:12], call.conversation.lessons
        if lane.context and (lane.context.percent or 0) >= _FULL_PERCENT and key not in told:
            told.append(key)
            text = f"Your context is {lane.context.percent}% full. "
            text += f"Save Lane {lane.label} before it is compacted, then carry on."
            return messages.labelled([text])
    return ""


_Reasons = dict[str, tuple[tuple[bool, bool, int], str]]


def _reasons(
    connection: Connection, lanes: Sequence[Lane], checkout: str, workspace: Manifest | None
) -> _Reasons:
    """Rank each Lane by how well it fits this branch and these files, and say why it does."""
    found, dirty = {}, [shown_path(path) for path in (workspace.files if workspace else [])][:2000]
    for lane in lanes:
        is_here, words = lane.checkout == checkout, []
        # A Lane of the first release has its branch only in the checkpoint.
        branch = lane.branch or records.checkpoint_of(connection, lane).value("branch")
        if on_branch := bool(workspace and workspace.branch and workspace.branch == branch):
            words.append(f"it was last worked on in this branch, {escaping.code(branch, 60)}")
        edited = records.edited(connection, lane) if is_here and dirty else set()
        files = [p for p in dirty if is_here and (p in edited or (lane.scopes and lane.covers(p)))]
        if files:
            words.append(f"its files have changes: {escaping.code(shown_names(files), 120)}")
        is_ours = is_here and lane.from_file != "team"
        found[lane.id] = (on_branch, is_ours, len(files)), " and ".join(words)
    return found


def _names(
    connection: Connection, lanes: Sequence[Lane], reasons: _Reasons, checkout: str
) -> list[str]:
    lines = []
    for lane in lanes[:_NAMED]:
        facts = [_text(lane, records.objective_of(connection, lane), 80), reasons[lane.id][1]]
        if lane.checkout != checkout:
            facts.append(f"in {escaping.code(lane.checkout, 100)}")
        lines.append(f"- {lane.label} ({lane.state}): {'; '.join(filter(None, facts))}")
    return lines + ([f"- and {len(lanes) - _NAMED:,} more"] if len(lanes) > _NAMED else [])


async def _offer(call: HookCall, lane: Lane, workspace: Manifest | None, why: str) -> list[str]:
    request, label = call.request, lane.label
    actor = situation.actor_of(request, call.event.session)
    opening = f"Lane {label} ({lane.state}) is unfinished work"
    opening += f" that fits here: {why}." if why else " in this checkout."
    if workspace and lane.branch and workspace.branch != lane.branch:
        opening += f" It was last worked on in another branch, {escaping.code(lane.branch, 60)}."
    writer = await request.database.read(conversations.load, conversations.id_of(lane.writer or ""))
    if writer and not writer.ended and not actor.finds_idle(lane):
        opening += " Its writer was active lately, and may still be."
    step = f"read `muscle lane resume {label}` and claim it"
    if workspace:
        token = await situation.token_for(request, lane, actor, workspace)
        step = (
            f'call the tool `lane_claim {{"role": "{lane.role}", "lane": "{lane.name}", '
            f'"token": "{token}"}}`, or run `muscle lane claim {label} --token {token}`. '
            "That takes it over, and gives the whole brief"
        )
    opening += f" If the user asks to continue it, {step}. Otherwise leave it alone."
    kept = brief.abridged(await request.database.read(records.checkpoint_of, lane))
    lines = [opening, f"- Objective: {_text(lane, kept.objective, 250)}", *await _said(call, lane)]
    if kept.next_action:
        lines.append(f"- Next action, as saved: {_text(lane, kept.next_action, 250)}")
    return lines


async def _said(call: HookCall, lane: Lane, room: int = _QUOTED_BYTES) -> list[str]:
    """Quote the user's requests since the last save, and the agent's answer and to-do list."""
    request = call.request
    await bookmarks.catch_up(request, lane.id)
    lane = await request.database.read(records.find, lane.role, lane.name)
    said, lines = await situation.conversation_of(request, lane), []
    quotes = said.requests[-_QUOTED:]
    whole = [" ".join(quote.text.split()) for quote in quotes]
    # The hosts' limit is in bytes, of which some scripts need three for each character.
    width = max(len("".join(whole).encode()) / max(len("".join(whole)), 1), 1)
    texts = requests.fitted(whole, int(room / width))
    for quote, text in zip(quotes, texts, strict=True):
        name = quote.id if quote.delivered else f"{quote.id}, which the agent never got"
        lines.append(f'  {name}: "{escaping.own_line(text, room)}"')
    if said.last_answer and not escaping.takes_over(said.last_answer):
        when = "" if said.answered else ", from before the last request"
        lines.append(
            f"- The agent's last answer{when}: {escaping.line(said.last_answer, room // 8)}"
        )
    if todos := [each for each in said.todos if not escaping.takes_over(each)]:
        lines.append(f"- Its open to-do list: {escaping.line('; '.join(todos), room // 6)}")
    call.unrecorded += lines
    if quotes:
        opening = "The user said this after the last save, which it overrules"
        if said.outdated:
            opening = "The user said this here. Another clone has saved since; if they differ, ask"
        if left_out := max(sum(place.gap is None for place in lane.requests) - _QUOTED, 0):
            opening += f". {left_out:,} earlier requests are left out"
        if left_out or said.cut or texts != whole:
            opening += f"; read them all with `muscle lane requests {lane.label}`"
        lines.insert(0, f"- {opening}:")
    if said.earlier:
        lines.append(f"- Its saves may lack earlier requests: `muscle lane requests {lane.label}`.")
    # A host writes a prompt to its transcript only after the prompt's hook.
    is_too_early = call.event.moment == "prompt" and lane.is_written_by(call.event.session)
    if said.missing and not is_too_early:
        lines.append(f"- {escaping.own_line(said.missing, 600)}")
    return lines


def _text(lane: Lane, text: str, limit: int) -> str:
    return escaping.quoted(text, limit) if lane.from_file else escaping.own_line(text, limit)


async def _reminder(call: HookCall, lanes: Sequence[Lane]) -> str:
    lines, database = [], call.request.database
    for lane in lanes:
        # Every Lane of one writer has had the same requests.
        said = await _said(call, lane, _QUOTED_BYTES * 2 // 3) if lane is lanes[0] else []
        objective, *rest = await database.read(_rows, lane, 300 // len(lanes))
        opening = f"You write Lane {lane.label}. `muscle lane resume {lane.label}` has the rest."
        lines += [opening, objective, *said, *rest]
    return messages.labelled(lines)


def _rows(connection: Connection, lane: Lane, room: int) -> list[str]:
    kept = brief.abridged(records.checkpoint_of(connection, lane))
    unsaved = brief.unsaved(connection, lane)
    told = [d for d in directives.of_lane(connection, lane) if not directives.is_untold(d, lane)]
    rows = {
        "Objective": [kept.objective or "none"],
        "Next action": [kept.next_action],
        "Decisions": kept.decisions[-_LATEST:],
        "Open issues": kept.open_issues[-_LATEST:],
        "Directives": [f"{each.id}: {each.text}" for each in told[-2:]],
        "Edited since the last save": [", ".join(unsaved.files)],
        "Checks since": [
            f"{c.command} ({c.outcome}{', stale' if c.stale else ''})" for c in unsaved.checks[-2:]
        ],
    }
    return [
        f"- {name}: "
        + "; ".join(escaping.own_line(item, room // min(len(items), 2)) for item in items)
        for name, items in rows.items()
        if any(items)
    ]
