"""Scan a few files quickly for hooks and editors, running no project code and no model."""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from muscle_client.wire.project import is_within
from muscle_daemon.domain import globs
from muscle_daemon.domain.finding import Finding, identify, rank
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import shown_path
from muscle_daemon.lessons import places, stage
from muscle_daemon.memory import recall
from muscle_daemon.memory.tracking import SeenFinding
from muscle_daemon.memory.update import Update
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import static
from muscle_daemon.stages.context import StageResult, reading_context
from muscle_daemon.store.cache import Cache
from muscle_daemon.system.settings import Settings
from muscle_daemon.system.tasks import gather
from muscle_daemon.workspace import skipping
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.scope import Scope
from muscle_daemon.workspace.snapshot import Snapshot


def path_in_scope(request: Request, settings: Settings, path: str) -> str | None:
    """Return a path relative to the checkout's root, or None if a review would skip the file."""
    root, real = request.project.checkout, os.path.realpath(path)
    relative, excluded = real[len(root) + 1 :], globs.compiled(*settings.review.exclude)
    skipped = skipping.by_name(relative, "", None) or excluded.match(relative)
    own = is_within(real, root) and not {".git", ".muscle"} & set(relative.split("/"))
    return relative if own and relative and not skipped else None


async def are_ignored(request: Request, paths: set[str]) -> bool:
    return bool(request.project.git_dir) and await ignored_among(request, paths) == paths


async def ignored_among(request: Request, paths: set[str]) -> set[str]:
    if not request.project.git_dir or not paths:
        return set()
    git = request.git.using(GIT_LITERAL_PATHSPECS="0")
    listed = await git.attempt("check-ignore", "-z", "--stdin", stdin="\0".join(paths).encode())
    return {shown_path(path) for path in os.fsdecode(listed.stdout).split("\0")[:-1]}


async def found_in(
    request: Request,
    settings: Settings,
    sources: Sequence[Source],
    *,
    keep: bool,
    judged: bool = True,
) -> list[Finding]:
    """Run the analyzers and triggers. Set `keep` to cache results, if the text is on disk.

    Without `judged`, stored verdicts are not applied, which spares parsing the files once more.
    """
    services = request.services
    cache = Cache(services.database, writable=keep, later=services.background.start)
    context = replace(reading_context(request), cache=cache)
    triggers = await stage.load(request, borrowed=False)

    async def matches() -> StageResult:
        outcome = await stage.review(triggers, sources, context)
        if judged:
            await places.with_stored_verdicts(
                request, outcome, triggers.runnables, sources, context
            )
        return outcome

    stages: list[Callable[[], Awaitable[StageResult]]] = [lambda: static.review(sources, context)]
    if triggers.runnables:
        stages.append(matches)
    outcomes = await gather(stages) if sources else []
    return [finding for outcome in outcomes for finding in worth_telling(outcome, settings)]


def worth_telling(outcome: StageResult, settings: Settings) -> list[Finding]:
    """Leave out what the settings hide, and the leads that ask no question, which are guesses."""
    return [
        finding
        for finding in outcome.findings
        if rank(finding.severity) <= rank(settings.review.severity)
        and finding.rule not in settings.review.disabled_rules
        and (finding.state != "lead" or finding.question)
    ]


async def recalled(
    request: Request,
    settings: Settings,
    findings: Sequence[Finding],
    sources: Sequence[Source],
    history: History | None = None,
) -> recall.Recall:
    """Match findings with the ledger, dropping dismissed ones and marking regressions."""
    by_path, context = {s.path: s for s in sources}, reading_context(request)
    reported = [SeenFinding(f, by_path[f.file], "reported") for f in identify(findings)]
    seen = recall.Observation(Scope("file", ""), Snapshot(list(sources)), {}, reported)
    return await recall.recall(request, seen, context, settings, Update(), history)
