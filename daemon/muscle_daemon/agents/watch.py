"""Review on save. File events are only hints: a review is queued when content has changed."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_daemon.agents.hooks.stop_gate import Submit
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.domain.record import Record
from muscle_daemon.jobs.job import Job
from muscle_daemon.review import pipeline
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import listing, skipping
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.scope import Scope, uncommitted

_QUIET_MS = 300
_LONGEST_BURST_MS = 3000
_UNFOLLOWED_SECONDS = 30
_MOST_NEW_FOLDERS = 500


class Watched(Record):
    reviews: int


@dataclass
class _Watch:
    request: Request
    job: Job
    scope: Scope
    settings: Settings
    submit: Submit
    version: str | None = None
    reviews: list[str] = field(default_factory=list)
    shown: set[str] = field(default_factory=set)
    empty: set[str] = field(default_factory=set)
    """The newly created folders, which git does not list until they hold a file."""


async def run(
    request: Request, job: Job, scope: Scope, settings: Settings, submit: Submit
) -> Watched:
    """Review each change until no client follows the job, as when its terminal was closed."""
    import watchfiles

    watch = _Watch(request, job, scope, settings, submit)
    watch.version, failure = await _version(watch), None
    async with anyio.create_task_group() as reporters:
        try:
            while not job.is_deserted(_UNFOLLOWED_SECONDS):
                folders, first = await _folders(watch), True
                # Recursive watching would enter ignored folders and follow links.
                changes = watchfiles.awatch(
                    *folders,
                    recursive=False,
                    watch_filter=None,
                    force_polling=False,
                    step=_QUIET_MS,
                    debounce=_LONGEST_BURST_MS,
                    rust_timeout=500,
                    yield_on_timeout=True,
                    ignore_permission_denied=True,
                )
                with contextlib.suppress(FileNotFoundError):  # A listed folder was deleted.
                    async with contextlib.aclosing(changes):
                        async for batch in changes:
                            paths = [path for _, path in batch if not _is_internal(path)]
                            # The first pass picks up changes made while nothing was watching.
                            if paths or first:
                                if first and not job.events[-1].news:
                                    job.tell({"watching": len(folders)})
                                first = False
                                await _note_folders(watch, paths)
                                if queued := await _review_if_changed(watch):
                                    reporters.start_soon(_report, watch, queued)
                                if await _folders(watch) != folders:
                                    break
                            if job.is_deserted(_UNFOLLOWED_SECONDS):
                                break
        except OSError as error:
            hint = "Raise fs.inotify.max_user_watches, or narrow --target."
            failure = MuscleError("WATCH_FAILED", f"The folders cannot be watched: {error}.", hint)
        except MuscleError as error:
            failure = error
        reporters.cancel_scope.cancel()
    if failure:
        raise failure
    return Watched(reviews=len(watch.reviews))


def _is_internal(path: str) -> bool:
    return os.path.basename(path) in (".git", ".muscle")


async def _folders(watch: _Watch) -> list[str]:
    request, target = watch.request, watch.scope.target
    scratch = request.services.address.scratch
    entries = await listing.list_entries(request.project, request.git, watch.scope, scratch)
    own = (e.path for e in entries if not e.skip and not skipping.by_name(e.path, target, None))
    above = (folder for path in own for folder in folders_above(path))
    listed = {folder for folder in above if len(folder) >= len(target)}
    root = request.project.checkout
    listed = listed or {target if watch.scope.kind == "folder" else os.path.dirname(target)}
    paths = {os.path.normpath(os.path.join(root, folder)) for folder in listed} | watch.empty
    return sorted(path for path in paths if os.path.isdir(path) and os.path.realpath(path) == path)


async def _note_folders(watch: _Watch, paths: Iterable[str]) -> None:
    request, root = watch.request, watch.request.project.checkout
    if not (new := [path for path in paths if os.path.isdir(path) and not os.path.islink(path)]):
        return
    scratch = request.services.address.scratch
    ignored = set(await listing.ignored_paths(request.project, request.git, scratch))
    while new and len(watch.empty) < _MOST_NEW_FOLDERS:
        path = os.path.relpath(folder := new.pop(), root)
        if path in ignored or _is_internal(folder) or skipping.by_name(path + "/", "", None):
            continue
        watch.empty.add(folder)
        with contextlib.suppress(OSError), os.scandir(folder) as inside:
            new += [entry.path for entry in inside if entry.is_dir(follow_symlinks=False)]


async def _version(watch: _Watch) -> str:
    request, scope = watch.request, watch.scope
    if request.project.git_dir:
        history = await History.of(request.project, request.git)
        scope = await uncommitted(request.project, request.git, history.head, scope.target)
    return await pipeline.version(request, scope, watch.settings, None)


async def _review_if_changed(watch: _Watch) -> Job | None:
    if (version := await _version(watch)) == watch.version:
        return None
    watch.version, project = version, watch.request.project
    target = os.path.join(project.checkout, watch.scope.target)
    params = {"target": target, "changed": bool(project.git_dir)}
    queued = await watch.submit("review", params | {"shadow": True, "automatic": True})
    if queued.id in watch.reviews:
        return None
    watch.reviews.append(queued.id)
    return queued


async def _report(watch: _Watch, queued: Job) -> None:
    await watch.request.services.runner.wait(queued)
    if queued.result:
        ids = {each["id"] for each in queued.result["issues"] + queued.result["leads"]}
        watch.job.tell({"review": queued.result, "shown": sorted(ids & watch.shown)})
        watch.shown = ids
    elif queued.state == "failed":
        watch.job.tell({"error": queued.error})
