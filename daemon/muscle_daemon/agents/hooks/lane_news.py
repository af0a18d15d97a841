"""Tell a Lane's writer, once each, of directives, edits outside its scope, and overlapping work."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import anyio

from muscle_client.wire.project import STATE_NAME
from muscle_daemon.agents.hooks import lane_guard, messages
from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.fixes.comparison import shown_names
from muscle_daemon.lanes import directives, overlaps, shared
from muscle_daemon.lanes.directives import Directive
from muscle_daemon.lanes.lane import Lane
from muscle_daemon.publishing import escaping
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import tables

_DIRECTIVE_BYTES = 2400
_PATIENCE_SECONDS = 0.6
_POLL_SECONDS = 0.01
_MOST_OVERLAPS = 3


@dataclass
class _Watch:
    found: dict[str, list[overlaps.Overlap]] = field(default_factory=dict)
    is_due: bool = False
    is_running: bool = False


async def new_directives(call: HookCall, lanes: Sequence[Lane]) -> str:
    """Hand over as many new directives as fit. The rest come with the next hook."""
    if not lanes or not call.heard or call.event.agent:
        return ""
    database = call.request.database

    async def load() -> list[Directive]:
        return await database.read(directives.listed, None, done_too=False)

    lines, room = list[str](), _DIRECTIVE_BYTES
    for each in await database.remember("directives", database.stamp(tables.directives), load):
        if not (untold := [lane for lane in lanes if directives.is_untold(each, lane)]):
            continue
        words = escaping.own_line(each.text, 2000).encode()
        if (room := room - len(words) - 200) < 0 and lines:
            break
        text = words[: _DIRECTIVE_BYTES - 200].decode(errors="ignore")
        if len(text.encode()) < len(words):
            text += "… (`muscle directives list` has all of it.)"
        lines.append(
            f"Directive {each.id} from {each.sender} to your Lane {untold[0].label}: {text}"
        )
        lines.append(f"When it is done, run `muscle directives done {each.id}`.")
        for lane in untold:
            await database.write(directives.receive, lane.role, lane.label, [each.id])
    return messages.labelled(lines) if lines else ""


async def displaced(call: HookCall, lanes: Sequence[Lane]) -> str:
    """Tell a writer that its Lane has taken a later version from a file, as after a `git pull`."""
    if not call.heard or call.event.agent:
        return ""
    if lanes and call.event.moment in ("prompt", "command"):
        await shared.follow(call.request)
    lines = [
        f"Lane {lane.label} has a later version from another clone, so it is no longer yours. "
        f"Before you go on, run `muscle lane resume {lane.label} --claim` and read what changed."
        for lane in await lane_guard.open_lanes(call)
        if call.event.session in lane.displaced and _is_news(call, lane.id, lane.version)
    ]
    return messages.labelled(lines) if lines else ""


def out_of_scope(call: HookCall, lanes: Sequence[Lane]) -> str:
    here = [lane for lane in lanes if lane.checkout == shown_path(call.request.project.checkout)]
    paths = [path for path in lane_guard.touched(call) if not path.startswith(f"{STATE_NAME}/")]
    outside = [path for path in paths if not any(lane.covers(path) for lane in here)]
    if not here or not outside or not call.heard:
        return ""
    lane = here[0]
    if not _is_news(call, "scope", [(each.id, each.scopes) for each in here]):
        return ""
    text = (
        f"{escaping.code(outside[0], 200)} is outside the scope of your Lane {lane.label}, which "
        f"is {escaping.code(', '.join(lane.scopes), 300)}. The edit is allowed. If it belongs to "
        f"this work, run `muscle lane scope {lane.label} --add GLOB`."
    )
    return messages.labelled([text])


async def look_for_overlaps(call: HookCall) -> None:
    """Compare the worktrees in the background, since this event may have changed files."""
    watch = call.request.services.state(_Watch)
    if not overlaps.may_exist(await lane_guard.open_lanes(call)):
        watch.found = {}
        return
    watch.is_due = True
    if not watch.is_running:
        watch.is_running = True
        call.request.services.background.start(lambda: _compare(call.request, watch))


async def new_overlaps(call: HookCall, lanes: Sequence[Lane]) -> str:
    if not lanes or not call.heard or call.event.agent:
        return ""
    watch, lines = call.request.services.state(_Watch), list[str]()
    is_waited_for = call.event.moment == "after_edit"
    while (
        is_waited_for and watch.is_running and time.monotonic() < call.started + _PATIENCE_SECONDS
    ):
        await anyio.sleep(_POLL_SECONDS)
    still_open = {lane.label for lane in await lane_guard.open_lanes(call)}
    for lane in lanes:
        for other in (each for each in watch.found.get(lane.id, []) if each.lane in still_open):
            if len(lines) >= _MOST_OVERLAPS:
                break
            if files := [path for path in other.files if _is_news(call, other.lane, path)]:
                lines.append(
                    f"Lane {other.lane}, in {escaping.code(other.checkout, 120)}, has also changed "
                    f"{escaping.code(shown_names(files), 200)}, so merging it with your Lane "
                    f"{lane.label} may conflict. Its objective: "
                    f"{escaping.own_line(other.objective, 200)}"
                )
    if lines:
        lines.append("Tell the user, or that Lane: `muscle directives send ROLE TEXT --lane NAME`.")
    return messages.labelled(lines) if lines else ""


def _is_news(call: HookCall, *what: object) -> bool:
    key, told = digest(*what)[:12], call.conversation.lane_news
    if key in told:
        return False
    told.append(key)
    return True


async def _compare(request: Request, watch: _Watch) -> None:
    try:
        while watch.is_due and not request.services.ending:
            watch.is_due = False
            watch.found = await overlaps.find(request)
    finally:
        watch.is_running = False
