"""Take a review's steps with lessons: judge matches, look for a fix's copies, and learn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from muscle_daemon.domain.fix_messages import says_fix
from muscle_daemon.domain.text import one_line
from muscle_daemon.lessons import (
    completeness,
    mining,
    places,
    queue,
    stage,
    studying,
    teaching,
    writing,
)
from muscle_daemon.lessons.completeness import Copies
from muscle_daemon.review import purpose

if TYPE_CHECKING:
    from muscle_daemon.domain.finding import Finding
    from muscle_daemon.domain.source import Source
    from muscle_daemon.models.session import ModelSession
    from muscle_daemon.review.options import ReviewOptions
    from muscle_daemon.runtime.request import Request
    from muscle_daemon.stages.context import StageContext, StageResult
    from muscle_daemon.system.settings import Settings

# A review is for its findings. `learn` works off a longer queue, and tries what keeps failing.
_MOST_LESSONS = 3
_MOST_FAILURES = 2


async def matches(
    request: Request,
    options: ReviewOptions,
    triggers: stage.LoadedTriggers,
    sources: Sequence[Source],
    context: StageContext,
    session: ModelSession | None,
) -> StageResult:
    outcome, scope = await stage.review(triggers, sources, context), options.scope
    if session and any(f.state == "lead" and f.question for f in outcome.findings):
        revision = (scope.commit or "") if scope.kind in ("commit", "staged") else None
        async with studying.judge(
            request, options.settings, session, context, revision, store=options.store
        ) as judge:
            await judge.settle(outcome, triggers.runnables, sources)
        options.warnings.extend(dict.fromkeys(judge.warnings))
    else:
        await places.with_stored_verdicts(request, outcome, triggers.runnables, sources, context)
    return outcome


async def copies(
    request: Request,
    options: ReviewOptions,
    sources: Sequence[Source],
    matched: Sequence[Finding],
    context: StageContext,
    session: ModelSession | None,
) -> Copies:
    """Find the near copies that a change left out, except those that a lesson has `matched`."""
    edits = [(s.path, s.before.read(), s.read()) for s in sources if s.before]
    if not edits or (options.automatic and not session):
        return Copies()
    subject = await _subject_of_fix(request, options, [path for path, _, _ in edits])
    if not subject and not session:
        return Copies()
    if not (files := await completeness.files_of(edits, options.settings, context.credentials)):
        return Copies()
    fix = mining.MinedFix(options.scope.commit, subject or "The change under review", files)
    # At `minimal`, an ordinary change costs the finder's request and nothing else.
    judge = session if subject or options.depth.refutes else None
    found = await completeness.copies_left(
        request, options.settings, fix, context, judge, store=options.store
    )
    options.warnings.extend(dict.fromkeys(found.warnings))
    # The review has its own version of a changed file, in which the lines may be others.
    reviewed = {source.path: source.digest for source in sources}
    same = {s.path for s in found.sources if reviewed.get(s.path, s.digest) == s.digest}
    taken = {(f.file, n) for f in matched if f.question for n in range(f.line, f.end_line + 1)}
    found.findings = [f for f in found.findings if f.file in same and (f.file, f.line) not in taken]
    found.sources = [s for s in found.sources if s.path not in reviewed]
    return found


async def _subject_of_fix(request: Request, options: ReviewOptions, paths: Sequence[str]) -> str:
    """Return the words which say that a change is a fix, or nothing if none do."""
    for words in await purpose.headlines(request, options.scope, options.intent):
        if says_fix(words):
            return one_line(request.masked(words), 200)
    if request.database.is_blank:
        return ""
    for fix in await request.database.read(queue.waiting, "uncommitted"):
        if any(file.path in paths for file in fix.files):
            return fix.subject
    return ""


async def learn(
    request: Request,
    settings: Settings,
    context: StageContext,
    session: ModelSession | None,
    warnings: list[str],
) -> list[str]:
    """Learn from the queued fixes that are committed or proven, and return the rules' ids."""
    ids = [rule.id for rule in await teaching.from_queue(request, settings)]
    queued = await request.database.read(queue.waiting, "mined") if session else []
    if session and (waiting := [fix for fix in queued if fix.failures < _MOST_FAILURES]):
        tree = await teaching.present_tree(request, settings)
        study = studying.Study(request, settings, writing.Writer(session, tree.sources, context))
        await study.of_fixes(waiting[:_MOST_LESSONS])
        warnings += dict.fromkeys(study.writer.warnings)
        ids += study.taught
    return ids
