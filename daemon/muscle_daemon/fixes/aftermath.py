"""Follow up a change that `verify` did not fail: look for its copies, and learn if it is proven."""

from collections.abc import Sequence
from dataclasses import replace

from muscle_daemon.domain.finding import Finding, identify
from muscle_daemon.domain.text import one_line
from muscle_daemon.fixes.patch import FileChange, unified
from muscle_daemon.lessons import completeness, queue, sources, teaching
from muscle_daemon.lessons.mining import FixedFile, MinedFix
from muscle_daemon.memory import noting, rules
from muscle_daemon.models.session import ModelSession
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import reading_context
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace.history import History

_TEST_CHARACTERS = 20_000


async def siblings(
    request: Request,
    settings: Settings,
    fix: MinedFix,
    session: ModelSession | None,
    warnings: list[str],
    *,
    store: bool,
) -> list[Finding]:
    """Return the near copies of the old code that the fix left out, as findings or leads."""
    secrets = request.secrets(session.endpoint if session else None)
    context = replace(reading_context(request), credentials=secrets)
    copies = await completeness.copies_left(request, settings, fix, context, session, store=store)
    warnings += dict.fromkeys(copies.warnings)
    found = identify(copies.findings)
    return await noting.note(request, found, copies.sources, context, settings, store=store)


async def learn(
    request: Request,
    settings: Settings,
    files: Sequence[FixedFile],
    changes: Sequence[FileChange],
    proven_by: Sequence[str],
) -> list[str]:
    """Queue a proven fix for its lesson, and return the ids of the triggers mined from it."""
    tests = "".join(
        unified(change.path, change.before or "", change.after or "")
        for change in changes
        if sources.is_test_to_show(change.path, settings)
    )
    proof = one_line(", ".join(proven_by), 500)
    story = f"A fix. These tests fail without it: {proof}\n{tests[:_TEST_CHARACTERS]}"
    database, history = request.memory(), await History.of(request.project, request.git)
    queued = sources.of_edits(files, history, proven=True)
    for fix in queued:
        fix.story = request.masked(story)
    known = {rule.id for rule in await database.read(rules.with_checks)}
    await database.write(queue.add, queued)
    taught = await teaching.from_queue(request, settings)
    return [rule.id for rule in taught if rule.id not in known]
