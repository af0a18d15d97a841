"""When the agent wants to stop: the gate, and the work that is queued behind it."""

import os
from collections.abc import Awaitable, Callable
from typing import Any

from muscle_daemon.agents.hooks import edits
from muscle_daemon.agents.hooks.conversations import key_of
from muscle_daemon.agents.hooks.state import HookCall, HookState
from muscle_daemon.domain.finding import Finding, by_severity, rank
from muscle_daemon.domain.memory import OPEN
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest
from muscle_daemon.jobs.job import Job
from muscle_daemon.memory import ledger, matching, recall, transaction
from muscle_daemon.stages import context
from muscle_daemon.workspace import snapshot
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.scope import Scope

Submit = Callable[[str, dict[str, Any]], Awaitable[Job]]
"""Queues an operation by name."""


async def change_of(call: HookCall) -> tuple[str | None, list[Source]]:
    """HEAD, and the files that differ from it."""
    request = call.request
    if not request.project.git_dir:
        return None, []
    head = (await History.of(request.project, request.git)).head
    return head, await _differing(call, head)


async def _differing(call: HookCall, base: str | None) -> list[Source]:
    request, services = call.request, call.request.services
    scope, scratch = Scope("changed", "", base), services.address.scratch
    files = await snapshot.take(
        request.project, request.git, scope, call.settings.review, services.files, scratch
    )
    return files.sources + files.renamed


async def _with_its_commits(
    call: HookCall, head: str | None, changed: list[Source]
) -> list[Source]:
    """Commits that were made during the session count, and those that a pull brought do not."""
    git, since, started = call.request.git, call.conversation.head, call.conversation.started
    if not (head and since and started) or head == since:
        return changed
    if not await (await History.of(call.request.project, git)).includes(since):
        return changed
    own = ("--first-parent", "--no-merges", f"--max-age={int(started)}", f"{since}..{head}", "--")
    paths = set(await git.fields("log", "-z", "--format=", "--name-only", "--no-renames", *own))
    committed = [source for source in await _differing(call, since) if source.path in paths]
    return committed + [source for source in changed if source.path not in paths]


async def unresolved(call: HookCall, head: str | None, changed: list[Source]) -> list[Finding]:
    """New findings in its work that the agent has not been stopped for. They are stored."""
    request, conversation, database = (call.request, call.conversation, call.request.database)
    changed = await _with_its_commits(call, head, changed)
    ours = [source for source in changed if _is_the_agent_s(call, source)]
    # What it has written outside git is known only from its edits.
    others = set(conversation.told) - {source.path for source in ours}
    sources = ours + [
        s
        for p in sorted(others)
        if conversation.told[p] and (s := context.open_source(request, p, call.settings))
    ]
    present = await edits.found_in(call, sources)
    suspects = [source for source in ours if any(f.file == source.path for f in present)]
    pasts = {source.path: source.before.read() if source.before else "" for source in suspects}
    fresh = await edits.brought(call, present, suspects, pasts)
    fresh += [
        f for f in present if f not in fresh and key_of(f) in conversation.told.get(f.file, ())
    ]
    floor = rank("low" if call.settings.hooks.gate == "block-all" else "high")
    fresh = [
        f
        for f in fresh
        if rank(f.severity) <= floor and f.state != "lead" and key_of(f) not in conversation.gated
    ]
    found: list[Finding] = []
    if fresh:
        async with transaction.begin(request):
            memory = await edits.recalled(call, fresh, sources)
            await database.write(recall.store, memory, call.settings)
        found = [
            f for f in memory.findings if f.new or key_of(f) in conversation.told.get(f.file, ())
        ]
    by_path = {source.path: source for source in ours}
    # What a model found in the background counts while its code is still there.
    for entry in await database.read(lambda connection: ledger.in_files(connection, list(by_path))):
        live = matching.is_opinion(entry) and entry.new and entry.state in OPEN
        if live and rank(entry.severity) <= floor and entry.quote in by_path[entry.file].read():
            found += [entry] * (key_of(entry) not in conversation.gated)
    conversation.gated += map(key_of, found)
    return sorted(found, key=by_severity)


async def queue_work(
    call: HookCall, submit: Submit, change: tuple[str | None, list[Source]] | None
) -> None:
    conversation, turn = call.conversation, call.turn
    head, sources = change or await change_of(call)
    if not call.request.project.git_dir:
        opened = (
            context.open_source(call.request, path, call.settings) for path in conversation.told
        )
        sources = [source for source in opened if source]
    since = conversation.head if conversation.head != head else None
    version = digest(head, [(source.path, source.digest) for source in sources])
    if version != conversation.settled and (sources or since):
        conversation.settled, conversation.head = version, head
        call.request.services.state(HookState).finished_turns[conversation.id] = dict(
            turn.originals
        )
        base = {"since": since} if since else {}
        await submit(
            "learn.automatic", {"conversation": conversation.id, "fixing": turn.about_a_fix, **base}
        )
        if call.settings.hooks.auto_review:
            scope = (
                {"base": since}
                if since
                else {"changed": True}
                if call.request.project.git_dir
                else {}
            )
            await submit("review", {"shadow": True, "automatic": True, **scope})
        await call.save()
    turn.originals = {}


def _is_the_agent_s(call: HookCall, source: Source) -> bool:
    """Work that was already there when the session began is not the agent's to answer for."""
    started = call.conversation.started
    if source.path in call.conversation.told:
        return True
    # Nor is what another session is still there to answer for.
    others = (other for other, _ in call.request.services.state(HookState).conversations.values())
    if any(other.told.get(source.path) and not other.ended for other in others):
        return False
    if started is None:
        return True
    try:
        return (
            os.path.getmtime(os.path.join(call.request.project.checkout, source.path))
            >= started - 0.05
        )
    except OSError:
        return False
