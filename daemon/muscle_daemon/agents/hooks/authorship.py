"""Tell which changes in a checkout are one agent's own work."""

import os

from muscle_daemon.agents.hooks.state import HookCall, HookState
from muscle_daemon.domain.source import Source
from muscle_daemon.workspace.history import History


async def base_of_work(call: HookCall) -> str | None:
    """Return the commit at the conversation's start, or HEAD if others' commits came in since."""
    since = call.conversation.first_head
    git, started = call.request.git, call.conversation.started
    history = await History.of(call.request.project, git)
    if not started or since == history.head or not await history.includes(since):
        return history.head
    rows = await git.run("log", "--no-show-signature", "--format=%at %P", f"{since}..HEAD", "--")
    commits = [row.split() for row in rows.decode().splitlines()]
    are_own = all(len(row) == 2 and int(row[0]) >= int(started) for row in commits)
    return since if are_own else history.head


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
    while not os.path.exists(path):
        path = os.path.dirname(path)
    try:
        return os.path.getmtime(path)
    except OSError:
        return 0
