"""Find the files that a task is about. `route`, `pack` and `foresight` all start here."""

import contextlib
import os
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import is_within, resolve
from muscle_daemon.context_packs import history, likely
from muscle_daemon.domain import globs
from muscle_daemon.domain.memory import Entry
from muscle_daemon.domain.text import one_line, plain, shown_path, without_colours
from muscle_daemon.memory import ledger
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import mask_source
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import clues, listing, skipping, tree
from muscle_daemon.workspace.scope import Scope

LONGEST_TASK = 20_000

_MOST_NAMESAKES = 3
_MOST_RECALLED = 500


@dataclass(frozen=True)
class Located:
    found: likely.Found
    tree: tree.Tree
    scope: str | None
    """From the checkout's root. None if there is none, or it holds nothing."""
    changes: list[history.PastChange]
    findings: list[Entry]
    """In the likely files and the measured ones, less those that were dismissed."""
    passed_over: dict[str, str]
    """Files of the scope that were ruled out by their names, each with the reason."""


def cleaned(text: str, secrets: frozenset[str]) -> str:
    """A user's words, fit to be stored and sent."""
    masked = mask_source(without_colours(text), secrets, code=False).text
    return plain(masked.replace("\r\n", "\n").strip(), LONGEST_TASK)


def scope_of(request: Request, written: str | None) -> str | None:
    """A path or a glob, counted from the checkout's root."""
    if written is None:
        return None
    path, root = resolve(request.caller.cwd, written), request.project.checkout
    if not is_within(path, root):
        message = f"{one_line(shown_path(path), 300)} is not inside {shown_path(root)}."
        raise MuscleError("TARGET_OUTSIDE_PROJECT", message, "Run muscle in that project.")
    return path[len(root) :].lstrip("/") or "."


@contextlib.asynccontextmanager
async def located(
    request: Request,
    task: str,
    scope: str | None,
    settings: Settings,
    secrets: frozenset[str],
    warnings: list[str],
    *,
    scope_may_be_new: bool = False,
) -> AsyncIterator[Located]:
    project, services, limit = request.project, request.services, settings.review.max_file_bytes
    async with tree.opened(
        project, request.git, services.address.scratch, services.files, limit, secrets
    ) as files:
        paths, inside, named, passed_over = await anyio.to_thread.run_sync(
            _sorted_out, files, task, scope, settings.review.exclude
        )
        if scope is not None and not inside and (scope != "." or not scope_may_be_new):
            problem = f"The scope {one_line(shown_path(scope), 200)} {_why_empty(files, scope)}."
            if not scope_may_be_new:
                hint = "Name a file, a folder or a glob in the project."
                raise MuscleError("TARGET_NOT_FOUND", problem, hint)
            warnings.append(f"{problem} The whole project was searched instead.")
        has_history = project.git_dir and request.git.program
        changes = await history.recent(request.git) if has_history else []
        found = await likely.find(
            project.checkout, task, paths, inside or None, named, changes, limit, secrets
        )
        if found.unread:
            warnings.append(f"There was no time to read {found.unread:,} of the project's files.")
        near = list({*found.core[:_MOST_RECALLED], *(each.file for each in found.files)})
        entries = await services.database.read(ledger.in_files, near)
        findings = [entry for entry in entries if entry.state not in ("dismissed", "lead")]
        core = set(found.core)
        found.extent.past_bugs = len(history.fixes_in(changes, core))
        found.extent.past_bugs += sum(entry.file in core for entry in findings)
        yield Located(found, files, scope if inside else None, changes, findings, passed_over)


async def withheld(request: Request, place: Located) -> dict[str, str]:
    """The files of the scope that are never read, each with the reason."""
    if place.scope is None:
        return {}
    whole, scratch = Scope("folder", ""), request.services.address.scratch
    entries = await listing.list_entries(request.project, request.git, whole, scratch)
    holds = _holder(place.tree, place.scope)
    return {
        entry.path: entry.skip or entry.problem or tree.why_withheld(entry.path) or "new"
        for entry in entries
        if entry.path not in place.tree.paths and holds(entry.path)
    }


def _sorted_out(
    files: tree.Tree, task: str, scope: str | None, excluded: list[str]
) -> tuple[list[str], list[str], list[str], dict[str, str]]:
    """The project's own files; those in the scope; those that the task names; the scope's rest."""
    root, holds = files.git.root, _holder(files, scope)
    start = "" if scope in (None, ".") else globs.folder_of(f"{scope}/*")
    is_excluded = globs.compiled(*excluded).match
    paths, passed_over = [], {}
    for path in files.paths:
        reason = skipping.by_name(path, start if holds(path) else "", None)
        reason = "in review.exclude" if is_excluded(path) else reason
        if not reason or path == scope:
            paths.append(path)
        elif holds(path):
            passed_over[path] = reason
    locator = clues.Locator(paths, root, start)
    meant = (locator(mention.path) for mention in clues.mentions(task))
    named = {path for found in meant if len(found) <= _MOST_NAMESAKES for path in found}
    return paths, list(filter(holds, paths)), sorted(named), passed_over


def _holder(files: tree.Tree, scope: str | None) -> Callable[[str], bool]:
    if scope is None or scope == ".":
        return lambda _: scope is not None
    # A real name such as `[id]` is not a glob.
    if re.search(r"[*?\[]", scope) and not os.path.lexists(os.path.join(files.git.root, scope)):
        return lambda path: globs.matches(scope, path)
    return lambda path: is_within(path, scope)


def _why_empty(files: tree.Tree, scope: str) -> str:
    if reason := tree.why_withheld(scope):
        return f"is never read: {reason}"
    if os.path.lexists(os.path.join(files.git.root, scope)):
        return "holds no file that is not ignored, excluded or generated"
    return "matches no file"
