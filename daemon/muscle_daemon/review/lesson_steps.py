"""Take a review's two steps with lessons: judge their matches, and learn from what was fixed."""

from collections.abc import Sequence

from muscle_daemon.domain.source import Source
from muscle_daemon.lessons import places, queue, stage, studying, teaching
from muscle_daemon.lessons.studying import Study
from muscle_daemon.lessons.writing import Writer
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
        study = Study(request, settings, Writer(session, tree.sources, context))
        await study.of_fixes(waiting[:_MOST_LESSONS])
        warnings += dict.fromkeys(study.writer.warnings)
        ids += study.taught
    return ids
