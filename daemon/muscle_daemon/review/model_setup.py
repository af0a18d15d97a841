"""Set up the model stage with what the project knows: its files, guidelines and past bugs."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Sequence

import anyio

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import CONFIG_NAME, STATE_NAME
from muscle_daemon.domain import globs
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.source import Source
from muscle_daemon.memory import ledger
from muscle_daemon.models.session import ModelSession
from muscle_daemon.review.options import ReviewOptions
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import guidelines, model_review
from muscle_daemon.stages.briefs import Briefs
from muscle_daemon.stages.context import StageContext
from muscle_daemon.system import settings_file
from muscle_daemon.system.settings import ReviewSettings
from muscle_daemon.workspace import fixes, packages, tree


@contextlib.asynccontextmanager
async def stage(
    request: Request,
    options: ReviewOptions,
    sources: Sequence[Source],
    known: Sequence[Finding],
    session: ModelSession,
    context: StageContext,
    warnings: list[str],
) -> AsyncIterator[model_review.ModelStage]:
    """Yield the model stage for a review. `known` holds the analyzers' and triggers' findings."""
    settings, scope, services = options.settings.review, options.scope, request.services
    place = request.project, request.git, context.scratch, services.files
    async with tree.opened(*place, settings.max_file_bytes, context.credentials) as files:
        # Excluded files must not reach the model through outlines or lookups either.
        excluded = globs.compiled(*settings.exclude)
        files.paths = {path: None for path in files.paths if not excluded.match(path)}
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
        briefs = Briefs(context, files, rules, room, known, background, is_narrow=is_narrow)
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
