"""Learn from the fixes that an agent made or committed in a turn, without writing tracked files."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import anyio
from pydantic import Field

from muscle_client.wire.errors import MuscleError
from muscle_daemon.agents.hooks import authorship
from muscle_daemon.curation import consolidation
from muscle_daemon.domain.memory import OPEN
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.source import Source
from muscle_daemon.jobs.job import Job
from muscle_daemon.lessons import mining, queue, sources, studying
from muscle_daemon.memory import ledger, matching, rules
from muscle_daemon.models import endpoint, routes
from muscle_daemon.models.agent import is_agent
from muscle_daemon.publishing import publish
from muscle_daemon.review import pipeline
from muscle_daemon.review.options import ReviewOptions
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import context
from muscle_daemon.store import state
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import fixes
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.scope import Scope

_MOST_COMMITS = 50
_RULES_TO_CONSOLIDATE = 12
_DAY = 24 * 3600


class TurnLearning(Record):
    fixed: list[str] = Field(description="Findings that are gone.")
    learned: list[str] = Field(description="The checks that the fixes led to.")
    merged: int = Field(description="Rules that the model found to be one with another.")


async def note_edits(
    request: Request,
    settings: Settings,
    changed: Sequence[Source],
    originals: Mapping[str, str],
    *,
    fixing: bool,
) -> None:
    """Queue a turn's edits if they look like a fix. They teach nothing until committed."""
    changes = await anyio.to_thread.run_sync(_changes, request, settings, changed, originals)
    if changes and (fixing or await _removes_a_finding(request, changes)):
        history = await History.of(request.project, request.git)
        await request.database.write(queue.add, sources.of_edits(changes, history, proven=False))


async def learn_from_turn(
    request: Request,
    job: Job,
    settings: Settings,
    since: str | None,
    *,
    fixing: bool,
    started: float | None = None,
) -> TurnLearning:
    """Queue the fixes that were committed since a commit, and review what the turn changed."""
    project = request.project
    history = await History.of(project, request.git)
    scope = Scope("folder", "")
    if project.git_dir:
        scope = await authorship.scope_of_work(request, history.head, since, started)
    if await history.includes(since):  # The branch may have changed.
        span, secrets = (
            await fixes.commits_in_range(request.git, since, _MOST_COMMITS),
            request.secrets(None),
        )
        # The one commit of a turn that was about a fix is that fix, whatever its message says.
        is_the_fix = fixing and len(span) == 1 and scope.base == since and not scope.merged
        describe = fixes.describe_commits if is_the_fix else fixes.fixes_among
        for commit in await describe(request.git, span):
            if fix := await sources.of_commit(request, commit, settings, secrets):
                queued = studying.as_queued(
                    await sources.with_story(request, fix, settings, secrets)
                )
                await request.database.write(
                    queue.add, [queued.model_copy(update={"state": "ready"})]
                )
    options = ReviewOptions(
        scope=scope if scope.base == history.head else replace(scope, kind="base"),
        settings=settings,
        model=endpoint.NoModel("it ran after an agent's turn", ""),
        severity=settings.review.severity,
        fail_on=None,
        language=None,
        require_model=False,
        new_only=False,
        store=True,
        warnings=[],
        automatic=True,
    )
    report = await pipeline.run(request, options, job)
    merged = await _consolidate(request, job, settings)
    await publish.refresh(request, settings, host_files=False)
    return TurnLearning(fixed=report.fixed, learned=report.learned, merged=merged)


def _changes(
    request: Request, settings: Settings, changed: Sequence[Source], originals: Mapping[str, str]
) -> list[mining.FixedFile]:
    """Return the edits that hooks saw in this turn, or else all uncommitted changes."""
    befores = dict(originals) or {s.path: s.before.read() for s in changed if s.before}
    return [
        sources.masked_file(path, before, source.read(), request.secrets(None))
        for path, before in befores.items()
        # Resolving a conflict mends no bug.
        if before and "\n<<<<<<< " not in f"\n{before}" and sources.is_teachable(path, settings)
        if (source := context.open_source(request, path, settings)) and source.read() != before
    ]


async def _removes_a_finding(request: Request, changes: Sequence[mining.FixedFile]) -> bool:
    by_path = {change.path: change for change in changes}
    entries = await request.memory().read(ledger.in_files, list(by_path))
    return any(
        entry.quote in by_path[entry.file].before and entry.quote not in by_path[entry.file].after
        for entry in entries
        if entry.state in OPEN and matching.is_from_model_or_agent(entry)
    )


async def _consolidate(request: Request, job: Job, settings: Settings) -> int:
    """Have the model merge rules once a day at most, if `auto_review` is on and they pile up."""
    database = request.memory()
    if not settings.hooks.auto_review:
        return 0
    if time.time() - await database.read(state.consolidated_at) < _DAY:
        return 0
    known = await database.read(rules.with_status, ["active", "candidate"], 500)
    unconfirmed = sum(rule.origin in ("model", "agent") and not rule.confirmed for rule in known)
    if unconfirmed < _RULES_TO_CONSOLIDATE:
        return 0
    with contextlib.suppress(MuscleError):
        model = routes.resolve(request.caller, settings.model, "summarise")
        if is_agent(model):  # Nobody is there to answer.
            return 0
        async with request.model_session(model, settings.model, job) as session:
            if session:
                await database.write(lambda c: state.set_consolidated_at(c, time.time()))
                return (await consolidation.run(request, session, settings.memory)).merged
    return 0
