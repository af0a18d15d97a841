"""Tell which changes in a checkout are one agent's own work."""

import contextlib
import os
from collections.abc import Sequence

from muscle_daemon.agents.hooks.state import HookCall, HookState
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.source import Source
from muscle_daemon.runtime.request import Request
from muscle_daemon.workspace import merges, nested, own_commits
from muscle_daemon.workspace.scope import Scope


async def scope_of_work(
    request: Request, head: str | None, since: str | None = None, started: float | None = None
) -> Scope:
    """Return the uncommitted work, and what was committed here since a commit and a time.

    What a merge, a pull or a rebase brought is left out. What was written to resolve it is not.
    """
    project, git, base = request.project, request.git, head
    merged = await merges.under_way(project, git, head)
    merged = merged or await merges.being_picked(project, git, "REBASE_HEAD")
    if head and since and started and head != since:
        base, earlier = await own_commits.since(git, since, head, started)
        merged = earlier + merged
    return Scope("changed", "", base, merged=merged)


async def unreviewed_repositories(
    call: HookCall, scope: Scope, skipped: Sequence[Gap]
) -> list[str]:
    """Name the submodules and nested repositories that changed in this session, unseen by hooks."""
    git, conversation, lines = call.request.git, call.conversation, []
    started = (conversation.started or 0) - 0.05
    for path, kind in nested.among(skipped).items():
        repository = await nested.describe(git, scope, path, kind)
        unseen = (f"{path}/{name}" for name in repository.edits)
        times = [_written_at(f"{git.root}/{f}") for f in unseen if f not in conversation.told]
        if repository.old != repository.new and nested.is_checked_out(git, path):
            times.append(await own_commits.last_move(git.inside(path)))
        if any(time >= started for time in times):
            lines.append(nested.warning(git, scope, repository))
    return lines


def changed_by_agent(call: HookCall, source: Source) -> bool:
    """Tell whether this agent changed a file. Changes from before its session do not count."""
    started = call.conversation.started
    if source.path in call.conversation.told:
        return True
    # Leave a file to another live session that has been told of findings in it.
    others = (other for other, _ in call.request.services.state(HookState).conversations.values())
    if any(other.told.get(source.path) and not other.ended for other in others):
        return False
    if started is None:
        return True
    return changed_at(call, source) >= started - 0.05


def changed_at(call: HookCall, source: Source) -> float:
    """Return when a file was last written. For one that is deleted or moved, ask its folder."""
    path = os.path.join(call.request.project.checkout, source.path)
    if source.before and source.before.path != source.path and not source.hunks:
        path = os.path.dirname(path)
    return _written_at(path)


def _written_at(path: str) -> float:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    with contextlib.suppress(OSError):
        return os.path.getmtime(path)
    return 0
