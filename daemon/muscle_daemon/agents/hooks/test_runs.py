"""Note when an agent runs the tests, and say at Stop if that shows nothing about its last edit."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import anyio

from muscle_daemon.agents.hooks import authorship
from muscle_daemon.agents.hooks.conversations import TestRun
from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.domain.source import Source
from muscle_daemon.hosts import commands, transcripts
from muscle_daemon.runtime.request import Request


@dataclass
class _OwnRuns:
    """Holds the last run of `check` or `verify` in each checkout, which no hook may have seen."""

    by_checkout: dict[str, TestRun] = field(default_factory=dict)


async def note(call: HookCall) -> None:
    own = call.settings.checks.test
    check = commands.check_in(
        commands.without_heredocs(call.event.command), {own: "test"} if own else None
    )
    if check and check.purpose == "test" and not call.event.in_background:
        call.conversation.last_test = TestRun(at=time.time(), outcome=await outcome(call, check))


def note_own(request: Request, result: str) -> None:
    run = TestRun(at=time.time(), outcome=result)
    request.services.state(_OwnRuns).by_checkout[request.project.checkout] = run


async def outcome(call: HookCall, check: commands.CheckCommand) -> str:
    event, status = call.event, call.event.status
    if status is None and event.host == "codex":
        look_up = transcripts.exit_code
        status = await anyio.to_thread.run_sync(look_up, event.transcript, event.call_id)
    return commands.outcome(check, status, event.output)


def fact(call: HookCall, edited: Sequence[Source]) -> str:
    """State what is wrong with the conversation's last test run, if it had one."""
    last = call.conversation.last_test
    own = call.request.services.state(_OwnRuns).by_checkout.get(call.request.project.checkout)
    if own and own.at > (last.at if last else call.conversation.started or time.time()):
        last = own
    if last is None:
        return ""
    code = (source for source in edited if source.language.kind == "code")
    is_stale = any(authorship.changed_at(call, source) > last.at for source in code)
    if last.outcome == "failed":
        return "The last test run failed" + (
            ", and predates the last edit to code." if is_stale else "."
        )
    return "The last test run predates the last edit to code." if is_stale else ""
