"""Handle the Stop hook: find the new findings that block the agent, and queue follow-up jobs."""

from collections.abc import Awaitable, Callable
from typing import Any

from muscle_daemon.agents.hooks import after_turn, authorship, change_watch, edits
from muscle_daemon.agents.hooks.conversations import key_of
from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.domain.finding import Finding, by_severity, rank
from muscle_daemon.domain.memory import OPEN
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest
from muscle_daemon.jobs.job import Job
from muscle_daemon.memory import matching, recall, transaction, views
from muscle_daemon.stages import context
from muscle_daemon.workspace import snapshot
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.scope import Scope

Submit = Callable[[str, dict[str, Any]], Awaitable[Job]]
"""A function that queues a job, given the operation's name and params."""


async def change_of(call: HookCall) -> tuple[str | None, list[Source]]:
    """Return the commit at HEAD, and the files that differ from it."""
    request = call.request
    if not request.project.git_dir:
        return None, []
    head = (await History.of(request.project, request.git)).head
    return head, await _differing(call, await authorship.scope_of_work(request, head))


async def _differing(call: HookCall, scope: Scope) -> list[Source]:
    project, git, services = call.request.project, call.request.git, call.request.services
    scratch = services.address.scratch
    files = await snapshot.take(project, git, scope, call.settings.review, services.files, scratch)
    return files.sources + files.renamed


async def _with_commits(call: HookCall, head: str | None, changed: list[Source]) -> list[Source]:
    """Add what the agent has committed since its last Stop."""
    since, started = call.conversation.head, call.conversation.started
    if head == since:
        return changed
    scope = await authorship.scope_of_work(call.request, head, since, started)
    return changed if scope.base == head else await _differing(call, scope)


async def unresolved(call: HookCall, head: str | None, changed: list[Source]) -> list[Finding]:
    """Store and return the agent's new findings that have not blocked it before."""
    request, conversation, database = call.request, call.conversation, call.request.database
    changed = await _with_commits(call, head, changed)
    own_files = [source for source in changed if authorship.changed_by_agent(call, source)]
    # Files that git does not show as changed are known only from the agent's edit hooks.
    told = conversation.told
    others = sorted(set(told) - {source.path for source in own_files})
    opened = (context.open_source(request, path, call.settings) for path in others if told[path])
    sources = own_files + [source for source in opened if source]
    present = await edits.found_in(call, sources)
    suspects = [source for source in own_files if any(f.file == source.path for f in present)]
    pasts = {source.path: source.before.read() if source.before else "" for source in suspects}
    fresh = await edits.introduced_findings(call, present, suspects, pasts)
    fresh += [f for f in present if f not in fresh and key_of(f) in told.get(f.file, ())]

    def blocks(finding: Finding) -> bool:
        return _is_severe(call, finding) and key_of(finding) not in conversation.gated

    fresh = [finding for finding in fresh if finding.state != "lead" and blocks(finding)]
    found: list[Finding] = []
    if fresh:
        async with transaction.begin(request):
            memory = await edits.recalled(call, fresh, sources)
            await database.write(recall.store, memory, call.settings)
        found = [f for f in memory.findings if f.new or key_of(f) in told.get(f.file, ())]
    by_path = {source.path: source for source in own_files}
    # A finding from a background model review counts while its quoted code is still there.
    for entry in await views.in_files(request, list(by_path)):
        live = matching.is_from_model_or_agent(entry) and entry.new and entry.state in OPEN
        if live and blocks(entry) and entry.quote in by_path[entry.file].read():
            found.append(entry)
    conversation.gated += map(key_of, found)
    return sorted(found, key=by_severity)


async def about_the_change(call: HookCall, checked: change_watch.Checked) -> list[Finding]:
    """Store and return the findings about the change that block, and have not done so before."""
    gated = call.conversation.gated
    fresh = [
        f for f in checked.findings if _is_severe(call, f) and change_watch.key_of(f) not in gated
    ]
    if not fresh:
        return []
    async with transaction.begin(call.request):
        memory = await edits.recalled(call, fresh, checked.sources)
        await call.request.database.write(recall.store, memory, call.settings)
    gated += map(change_watch.key_of, memory.findings)
    return memory.findings


async def still_there(call: HookCall) -> list[Finding]:
    """Return the analyzers' findings that the agent was told of, and has left as they were."""
    told = call.conversation.told
    opened = (context.open_source(call.request, path, call.settings) for path in told if told[path])
    sources = [source for source in opened if source]
    present = [
        finding
        for finding in await edits.found_in(call, sources)
        if key_of(finding) in told[finding.file] and rank(finding.severity) <= rank("medium")
    ]
    found = (await edits.recalled(call, present, sources)).findings if present else []
    return [finding for finding in found if finding.state != "lead"]


def _is_severe(call: HookCall, finding: Finding) -> bool:
    floor = "low" if call.settings.hooks.gate == "block-all" else "high"
    return rank(finding.severity) <= rank(floor)


async def queue_work(
    call: HookCall, submit: Submit, change: tuple[str | None, list[Source]] | None
) -> None:
    request, conversation, turn = call.request, call.conversation, call.turn
    originals, fixing, turn.originals = turn.originals, turn.about_a_fix, {}
    head, sources = change or await change_of(call)
    if not request.project.git_dir:
        opened = (context.open_source(request, path, call.settings) for path in conversation.told)
        sources = [source for source in opened if source]
    since = conversation.head if conversation.head != head else None
    version = digest(head, [(source.path, source.digest) for source in sources])
    if version != conversation.settled and (sources or since):
        conversation.settled, conversation.head = version, head
        # This cannot wait for the job, by which time the files may hold the next turn's edits.
        await after_turn.note_edits(request, call.settings, sources, originals, fixing=fixing)
        params: dict[str, Any] = {"conversation": conversation.id, "fixing": fixing}
        turn_start = {"since": since, "started": conversation.started} if since else {}
        await submit("learn.automatic", params | turn_start)
        if call.settings.hooks.auto_review:
            scope: dict[str, Any] = {}
            own = await authorship.scope_of_work(request, head, since, conversation.started)
            if own.base != head:
                scope["base"] = own.base
            elif request.project.git_dir:
                scope["changed"] = True
            await submit("review", {"shadow": True, "automatic": True, **scope})
        await call.save()
