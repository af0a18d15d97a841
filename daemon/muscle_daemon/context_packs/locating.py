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

_MAX_FILES_PER_MENTION = 3
_MAX_LEDGER_FILES = 500


@dataclass(frozen=True)
class Located:
    found: likely.Found
    tree: tree.Tree
    scope: str | None
    """The scope, relative to the checkout. It is None if none was given or it holds no files."""
    changes: list[history.PastChange]
    findings: list[Entry]
    """The findings in the likely and the measured files, except leads and dismissed findings."""
    passed_over: dict[str, str]
    """The reason why each file of the scope that was ruled out by its name was skipped."""


def cleaned(text: str, secrets: frozenset[str]) -> str:
    """Mask the secrets in a user's text and limit its length, so it can be stored and sent."""
    masked = mask_source(without_colours(text), secrets, code=False).text
    return plain(masked.replace("\r\n", "\n").strip(), LONGEST_TASK)


def scope_of(request: Request, written: str | None) -> str | None:
    """Resolve a path or glob as the user wrote it, making it relative to the checkout."""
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
            _classify_files, files, task, scope, settings.review.exclude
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
        near = list({*found.core[:_MAX_LEDGER_FILES], *(each.file for each in found.files)})
        entries = await services.database.read(ledger.in_files, near)
        findings = [
            entry for entry in entries if entry.state not in ("dismissed", "lead", "absent")
        ]
        core = set(found.core)
        found.extent.past_bugs = len(history.fixes_in(changes, core))
        found.extent.past_bugs += sum(entry.file in core for entry in findings)
        yield Located(found, files, scope if inside else None, changes, findings, passed_over)


async def withheld(request: Request, place: Located) -> dict[str, str]:
    """Map each file of the scope that is never read to the reason why."""
    if place.scope is None:
        return {}
    whole, scratch = Scope("folder", ""), request.services.address.scratch
    entries = await listing.list_entries(request.project, request.git, whole, scratch)
    in_scope = _scope_matcher(place.tree, place.scope)
    return {
        entry.path: entry.skip or entry.problem or tree.why_withheld(entry.path) or "new"
        for entry in entries
        if entry.path not in place.tree.paths and in_scope(entry.path)
    }


def _classify_files(
    files: tree.Tree, task: str, scope: str | None, excluded: list[str]
) -> tuple[list[str], list[str], list[str], dict[str, str]]:
    """List the files to search, those in scope, those the task names, and the scope's skips."""
    root, in_scope = files.git.root, _scope_matcher(files, scope)
    start = "" if scope in (None, ".") else globs.folder_of(f"{scope}/*")
    is_excluded = globs.compiled(*excluded).match
    paths, passed_over = [], {}
    for path in files.paths:
        reason = skipping.by_name(path, start if in_scope(path) else "", None)
        reason = "in review.exclude" if is_excluded(path) else reason
        if not reason or path == scope:
            paths.append(path)
        elif in_scope(path):
            passed_over[path] = reason
    locator = clues.Locator(paths, root, start)
    matches = (locator(mention.path) for mention in clues.mentions(task))
    named = {path for found in matches if len(found) <= _MAX_FILES_PER_MENTION for path in found}
    return paths, list(filter(in_scope, paths)), sorted(named), passed_over


def _scope_matcher(files: tree.Tree, scope: str | None) -> Callable[[str], bool]:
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
