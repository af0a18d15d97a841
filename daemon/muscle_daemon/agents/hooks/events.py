"""Answer hook events, and replay those that hooks saved to disk when no daemon answered."""

import contextlib
import json
import logging
import os
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from muscle_client.wire.decoding import read_text
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.files import remove_if_present
from muscle_client.wire.project import EVENTS_NAME, locate
from muscle_daemon.agents.hooks import (
    briefing,
    change_watch,
    edits,
    lane_briefing,
    lane_guard,
    lane_journal,
    lane_news,
    messages,
    stop_gate,
    test_runs,
)
from muscle_daemon.agents.hooks.state import HookCall, HookState, call_for
from muscle_daemon.agents.hooks.stop_gate import Submit
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.encoding import parse_untrusted_json
from muscle_daemon.domain.finding import by_severity
from muscle_daemon.domain.text import one_line, plain, shown_path
from muscle_daemon.hosts import payloads
from muscle_daemon.lanes import bookmarks
from muscle_daemon.lanes.lane import Lane
from muscle_daemon.lanes.ownership import WriterActivity
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.request import Request
from muscle_daemon.runtime.services import Services, explain
from muscle_daemon.store import state, tables
from muscle_daemon.team import sync
from muscle_daemon.workspace.history import History

_LOG = logging.getLogger(__name__)
_SAYS_FIX = re.compile(r"(?i)\b(fix(e[sd]|ing)?|bugs?|crash\w*|regression|broken|leak\w*)\b")
# Prefixes of the methods that must wait for each kind of background work that a hook starts.
_EVERY_METHOD = ("",)
_JOURNAL_READERS = ("lane.", "overview", "check", "verify")
_JOB_READERS = ("probe", "diagnosis", "abort", "job.", "jobs.", "status", "overview", "doctor")
_ANSWERS_KEPT = 500
_MOST_UNDELIVERED = 5
_GATE_WAS_LATE = (
    "The checks on the change did not finish in time, so the Stop gate has not passed it. "
    "Run `muscle review --changed`."
)
_UNRECORDED = "  (A line from the transcript, which is not stored.)"


async def answer(
    request: Request,
    event_id: str,
    payload: Any,
    submit: Submit,
    *,
    kept: dict[str, Any] | None = None,
) -> str:
    """Return the text for a hook to print, or an empty string.

    An event may arrive twice: by the socket, and as the `kept` record that its hook saved to disk
    after giving up on an answer.
    """
    services, database = request.services, request.database
    event = payloads.read(payload, request.caller.env, request.project.checkout)
    stamp = database.stamp(tables.project_state)
    if not event or services.private:
        return ""
    if not await database.remember("enabled", stamp, lambda: database.read(state.is_enabled)):
        return ""
    try:
        settings = request.configuration().settings
    except MuscleError as error:
        warning = one_line(f"{messages.LABEL} Hooks are off. {error.message} {error.hint}", 600)
        return json.dumps({"systemMessage": warning}) if event.moment == "start" else ""
    if not settings.hooks.enabled:
        return ""
    call = await call_for(request, settings, event, heard=kept is None)
    call.started -= _seconds_on_its_way(event_id)
    answers = services.state(HookState).answers
    async with services.locks.hold(f"conversation {call.conversation.id}"):
        if event_id in answers:
            earlier, answers[event_id] = answers[event_id], ""
            if earlier and not call.heard:
                call.conversation.unheard.append(earlier)
                call.conversation.lanes_untold |= _UNRECORDED in earlier
            return ""
        for old in list(answers)[:-_ANSWERS_KEPT]:
            del answers[old]
        answers[event_id] = ""
        try:
            return await _respond(call, event_id, submit, str((kept or {}).get("said") or ""))
        except Exception as error:  # The hook cannot act on an error, and must not resend.
            _LOG.warning("A %s hook failed: %s", event.name, explain(error, services.log).message)
            return ""
        finally:
            services.background.start(call.save, _EVERY_METHOD)


async def _respond(call: HookCall, event_id: str, submit: Submit, printed: str) -> str:
    event, conversation, services = call.event, call.conversation, call.request.services
    paths = [path for edit in event.edits if (path := edits.inside(call, edit.path))]
    if lanes := await _follow_lanes(call):
        services.state(WriterActivity).heard_from[event.session] = time.time()
        services.background.start(lambda: lane_journal.record(call, lanes), _JOURNAL_READERS)
        if event.moment in ("start", "prompt", "after_edit", "command"):
            await lane_news.look_for_overlaps(call)
    if event.moment == "command":  # These are too many to log: one for each shell command.
        await test_runs.note(call)
        news = await change_watch.news(call)
        return _as_context(call, event_id, messages.joined([await _of_lanes(call, lanes), news]))
    _log_event(call, paths)
    if event.moment in ("compact", "end"):
        return ""
    objection = None
    if event.moment in ("start", "before_edit"):
        await sync.follow(call.request)
    if event.moment == "before_edit" and call.heard:
        objection = await lane_guard.objection(call)
    if objection and objection.refuses:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": objection.text}
        output = {"hookSpecificOutput": {"hookEventName": event.name, **denial}}
        return _reply(call, event_id, objection.text, output, "refused")
    if event.moment in ("prompt", "stop"):
        about_a_fix = _SAYS_FIX.search(event.words[:20_000]) is not None
        call.turn.about_a_fix = about_a_fix or (event.moment == "stop" and call.turn.about_a_fix)
    if event.moment == "stop":
        return await _stop(call, event_id, submit, lanes)
    if event.moment == "start":
        if conversation.started is None:
            # An event's id starts with the time of its hook, in nanoseconds.
            sent_at = event_id.partition("-")[0]
            conversation.started = time.time() if call.heard else int(sent_at) / 1e9
        if printed:
            call.note("said", one_line(printed, 200), text=printed)
        reminder = await lane_briefing.introduce(call)
        text = await briefing.at_start(
            call, reminder, has_the_rest=bool(printed), has_findings=messages.FINDINGS in printed
        )
        # This reads the same files as the brief, which the hook is waiting for.
        services.background.start(lambda: _refresh(call))
    elif event.moment == "prompt":
        text = messages.joined(
            [await lane_briefing.at_prompt(call), await briefing.at_prompt(call)]
        )
    elif event.moment == "before_edit":
        # Guidance is useless for a replayed event, whose edit has already been made.
        text = await briefing.before_edit(call, map(shown_path, paths)) if call.heard else ""
        text = messages.joined([objection.text if objection else "", text])
    else:
        text = await edits.after_edit(call)
    if event.moment in ("prompt", "before_edit"):
        text = messages.joined([text, await change_watch.news(call)])
    text = messages.joined([await _of_lanes(call, lanes), text])
    if call.heard and not event.agent:  # Undelivered answers go to the main agent only.
        text = messages.joined([text, *conversation.unheard[-_MOST_UNDELIVERED:]])
        conversation.unheard = []
    elif text and not call.heard:
        conversation.unheard.append(text)
    return _as_context(call, event_id, text)


async def _of_lanes(call: HookCall, lanes: list[Lane]) -> str:
    """Return the news of Lanes. It goes first in an answer, since it is told only once."""
    is_late = call.conversation.lanes_untold and call.heard and not call.event.agent
    parts = [
        await lane_news.new_directives(call, lanes),
        await lane_news.displaced(call, lanes),
        lane_news.out_of_scope(call, lanes),
        await lane_news.new_overlaps(call, lanes),
        await lane_briefing.introduce(call) if is_late else "",
    ]
    return messages.joined(parts)


def _as_context(call: HookCall, event_id: str, text: str) -> str:
    context = {"hookEventName": call.event.name, "additionalContext": text}
    return _reply(call, event_id, text, {"hookSpecificOutput": context})


async def _follow_lanes(call: HookCall) -> list[Lane]:
    """Track the session's end or `/clear`, and return the Lanes that the session writes."""
    event, conversation = call.event, call.conversation
    conversation.host, conversation.process = event.host, event.process or conversation.process
    conversation.ended = event.moment == "end" and event.source != "clear"
    conversation.cleared_at = time.time() if event.moment == "end" and not conversation.ended else 0
    if event.transcript and not event.agent:
        bookmarks.note_transcript(call.request, event.session, event.transcript)
    if event.moment == "start" and event.source == "clear":
        await lane_guard.follow_clear(call)
    return await lane_guard.own_lanes(call)


def _seconds_on_its_way(event_id: str) -> float:
    """Tell how much of its time a hook had used up when its event got here."""
    sent_at = re.match(r"\d{19}(?=-)", event_id)
    return max(0, time.time() - int(sent_at[0]) / 1e9) if sent_at else 0


async def _stop(call: HookCall, event_id: str, submit: Submit, lanes: list[Lane]) -> str:
    gate, change, found, checked = call.settings.hooks.gate, None, [], None
    is_gated = gate != "disabled" and call.heard and not call.event.continuing
    try:
        change_watch.start(call)
        if is_gated:
            change = await stop_gate.change_of(call)
            found = await stop_gate.unresolved(call, *change)
        left = await stop_gate.still_there(call) if call.heard else []
        patience = change_watch.GATE_SECONDS if is_gated else None
        checked = await change_watch.settled(call, patience) if call.heard else None
        if is_gated and checked:
            found = sorted(found + await stop_gate.about_the_change(call, checked), key=by_severity)
    finally:
        background = call.request.services.background
        background.start(lambda: stop_gate.queue_work(call, submit, change), _JOB_READERS)
    facts = [*call.turn.unreviewed[:3], test_runs.fact(call, checked.edited if checked else [])]
    if is_gated and not checked:
        facts.insert(0, _GATE_WAS_LATE)
    fact = " ".join(filter(None, facts))
    # Only a block reaches an agent that is about to stop.
    text = await lane_news.new_directives(call, lanes)
    if found and gate != "warn":
        call.conversation.changes_told += map(change_watch.key_of, found)
        text = messages.joined([text, messages.gate(found, advice=gate == "block+fix"), fact])
    if text:
        return _reply(call, event_id, text, {"decision": "block", "reason": text}, "blocked")
    left = sorted(left + (checked.findings if checked else []), key=by_severity)
    line, last = messages.still_open(left, fact), call.conversation.last_line
    if call.heard and checked:
        call.conversation.last_line = line
    if not found and line == last:  # A turn that changed nothing brings no reminder.
        return ""
    text = messages.joined([messages.warning(found), fact]) if found else line
    return _reply(call, event_id, text, {"systemMessage": text})


def _reply(
    call: HookCall, event_id: str, text: str, output: dict[str, Any], what: str = "said"
) -> str:
    if not text or not call.heard:
        return ""
    text = "\n".join(_UNRECORDED if line in call.unrecorded else line for line in text.split("\n"))
    call.request.services.state(HookState).answers[event_id] = text
    call.note(what, one_line(text, 200), text=text)
    return json.dumps(output)


def _log_event(call: HookCall, paths: list[str]) -> None:
    event, details = call.event, dict[str, object]()
    if event.moment == "prompt" and call.settings.hooks.log_prompts:
        details["prompt"] = plain(call.request.masked(event.words[:20_000]), 2000)
    about = one_line(", ".join(map(shown_path, paths[:5])) or event.source, 300)
    summary = f"{event.name} from {event.host}"
    call.note(event.moment, f"{summary}: {about}" if about else summary, **details)


async def _refresh(call: HookCall) -> None:
    request = call.request
    if call.conversation.head is None and request.project.git_dir:
        head = (await History.of(request.project, request.git)).head
        call.conversation.head = call.conversation.first_head = head
        await call.save()
    await publish.refresh_pages(request)


def has_saved_events(services: Services) -> bool:
    return not services.private and any(_kept_files(services))


async def replay_saved_events(services: Services, submit_for: Callable[[Request], Submit]) -> None:
    async with services.locks.hold(EVENTS_NAME):
        for path in sorted(_kept_files(services)):
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError, MuscleError):
                record = parse_untrusted_json(read_text(path, regular=True))
                project = locate(record["checkout"])
                if project.state == services.project.state:
                    caller = Caller(project.checkout, project.checkout, dict(record["env"]))
                    request = Request(services, project, caller)
                    event_id, payload = str(record["id"]), record["payload"]
                    await answer(request, event_id, payload, submit_for(request), kept=record)
            await services.background.finished(5)  # Keep the file until the event is stored.
            with contextlib.suppress(OSError):
                remove_if_present(path)


def _kept_files(services: Services) -> Iterator[str]:
    folder = os.path.join(services.project.state, EVENTS_NAME)
    with contextlib.suppress(OSError):
        yield from (f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".json"))
