"""Set up the model stage with what the project knows: its files, guidelines and past bugs."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Sequence

import anyio

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import CONFIG_NAME, STATE_NAME
from muscle_daemon.domain import globs
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.source import Source
from muscle_daemon.memory import ledger
from muscle_daemon.models.session import ModelSession
from muscle_daemon.review import purpose
from muscle_daemon.review.options import ReviewOptions
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import guidelines, model_review
from muscle_daemon.stages.briefs import Briefs
from muscle_daemon.stages.change_map import Change
from muscle_daemon.stages.context import StageContext
from muscle_daemon.system import settings_file
from muscle_daemon.system.settings import ReviewSettings
from muscle_daemon.workspace import fixes, packages, skipping, tree


@contextlib.asynccontextmanager
async def stage(
    request: Request,
    options: ReviewOptions,
    sources: Sequence[Source],
    known: Sequence[Finding],
    session: ModelSession,
    context: StageContext,
    warnings: list[str],
    skipped: Sequence[Gap] = (),
) -> AsyncIterator[model_review.ModelStage]:
    """Yield the model stage for a review.

    `known` holds the analyzers' and triggers' findings, and `skipped` the files left out of it.
    """
    settings, scope, services = options.settings.review, options.scope, request.services
    place = request.project, request.git, context.scratch, services.files
    async with tree.opened(*place, settings.max_file_bytes, context.credentials) as files:
        if scope.kind in ("commit", "staged"):
            files = await files.at(scope.commit or "")
        # Excluded files must not reach the model through outlines or lookups either.
        files.leave_out(settings.exclude)
        base = scope.base if scope.kind in ("base", "commit") else None
        if base and settings.instructions:
            settings = await _with_instructions_of(request, base, settings)
        rules = await guidelines.load(files, [s.path for s in sources], settings, base)
        background = options.background
        if options.packages is not None:
            text, gaps = await anyio.to_thread.run_sync(
                packages.declarations, request.homes, sources, options.packages
            )
            background = f"{background}\n\n{request.masked(text)}".strip() if text else background
            warnings += gaps
        room, is_narrow = settings.context_bytes, scope.kind != "folder"
        intent = await purpose.stated(request, options.intent, [s.path for s in sources])
        change = await _change(request, options, sources, skipped) if scope.is_diff else None
        briefs = Briefs(
            context,
            files,
            rules,
            room,
            known,
            background,
            is_narrow=is_narrow,
            intent=intent,
            change=change,
        )
        yield model_review.ModelStage(
            session,
            briefs,
            context,
            options.depth,
            bundle_bytes=settings.bundle_bytes,
            named=scope.kind == "file",
            floor=options.floor,
            known=known,
            past_bugs=await _past_bugs(request) if session.budget else {},
        )
        warnings += sorted(briefs.warnings)


async def _change(
    request: Request, options: ReviewOptions, sources: Sequence[Source], skipped: Sequence[Gap]
) -> Change:
    excluded = globs.compiled(*options.settings.review.exclude)
    named = [gap for gap in skipped if not excluded.match(gap.file) and gap.reason != skipping.OURS]
    history = await purpose.history(request, options.scope)
    return Change(sources, named, purpose.origin(options.scope), history)


async def _with_instructions_of(request: Request, base: str, now: ReviewSettings) -> ReviewSettings:
    """Use committed review instructions as they were at the base commit, as with guidelines."""
    key, name = "review.instructions", f"{STATE_NAME}/{CONFIG_NAME}"
    is_the_projects = request.configuration().origins.get(key) == "project"
    if not is_the_projects or not await request.git.fields("ls-files", "-z", "--", name):
        return now
    then, earlier = await request.git.attempt("cat-file", "blob", f"{base}:{name}"), {}
    with contextlib.suppress(MuscleError):
        earlier = settings_file.values_in(decode(then.stdout) or "", name).get(key, {})
    return now.model_copy(update={"instructions": earlier})


async def _past_bugs(request: Request) -> Counter[str]:
    counts = Counter(await request.database.read(ledger.bugs_by_file))
    if request.project.git_dir:
        counts.update(await fixes.lately_fixed(request.git))
    return counts
