"""Take fixes that were only being tested out of the user's files, and say what may remain."""

import contextlib
import functools
import glob
import logging
import os
from collections.abc import Callable, Collection, Mapping, Sequence

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.files import read_or_empty
from muscle_client.wire.project import FIXES_NAME, Project, git_environment
from muscle_daemon.domain.text import shown_path
from muscle_daemon.fixes import records
from muscle_daemon.runtime.services import Services
from muscle_daemon.store import audit
from muscle_daemon.workspace import journal
from muscle_daemon.workspace.git import Git

_LOG = logging.getLogger(__name__)
_UNREADABLE = (OSError, ValueError, LookupError)
_MOST_COMMITS = 20
_GIT_ENV = git_environment({"PATH": f"/usr/local/bin:/opt/homebrew/bin:{os.defpath}"})


async def recover(services: Services) -> None:
    """Roll back, at start-up, the edits that a killed daemon wrote and did not commit."""
    parent = os.path.join(services.project.state, FIXES_NAME)
    if services.private or not (folders := list(journal.pending(parent))):
        return
    committed = {r.journal for r in await services.database.read(lambda c: records.latest(c))}
    checkouts = _checkouts(services.project)
    for folder in folders:
        if os.path.basename(folder) in committed:
            journal.keep(folder)
            continue
        with contextlib.suppress(*_UNREADABLE):
            (root, written), since = journal.edits_of(folder, checkouts), os.path.getmtime(folder)
            services.notices += await left_in_git(Git(root, _GIT_ENV), written, since)
        if problems := roll_back(folder, checkouts):
            services.standing_notices |= problems
            notes = list(problems)
        else:
            notes = ["Fixes that were being tested when the daemon ended were taken back."]
            services.notices += notes
        events = [audit.event("fix_rolled_back", os.path.basename(folder), note) for note in notes]
        with contextlib.suppress(MuscleError):
            await services.database.write(audit.record, events)


def roll_back_all(project: Project) -> list[str]:
    """Undo all edits that are under test, and return warnings. No daemon may be running."""
    folders = journal.pending(os.path.join(project.state, FIXES_NAME))
    return [warning for folder in folders for warning in roll_back(folder, _checkouts(project))]


def roll_back(folder: str, checkouts: Sequence[str] = ()) -> dict[str, Callable[[], bool]]:
    """Undo a journal's edits, and return warnings, each with a test of whether it still holds."""
    try:
        root, left = journal.edits_of(folder, checkouts)[0], journal.roll_back(folder, checkouts)
    except _UNREADABLE as error:
        _LOG.warning("%s was not rolled back: %s", folder, error)
        warning = (
            f"Untested edits could not be taken back ({error}). "
            f"The originals are in {shown_path(folder)}."
        )
        return {warning: functools.partial(os.path.exists, folder)}
    warnings = {}
    for path in left:
        backup = journal.backup_in(folder, path)
        warning = (
            f"{path} was edited while a fix was being tested in it. It was left as you saved it, "
            f"and may still hold that fix. The original is {shown_path(backup)}."
        )
        warnings[warning] = _until_saved_again(os.path.join(root, path))
    return warnings


async def left_in_git(git: Git, dropped: Mapping[str, Collection[str]], since: float) -> list[str]:
    """Warn of each file that was committed, stashed or staged while it held a dropped fix.

    `dropped` gives the digests of those versions of each file.
    """
    warnings = []
    with contextlib.suppress(MuscleError):  # The folder may be no repository.
        for path, digests in (pair for pair in dropped.items() if pair[1]):
            recent = "--all", f"--since=@{int(since) - 2}", f"--max-count={_MOST_COMMITS}"
            commits = (await git.run("rev-list", *recent)).decode().split()
            for commit in [*commits, ""]:
                held = await git.attempt("cat-file", "--filters", f"{commit}:{path}")
                if not held.status and journal.digest_of(held.stdout) in digests:
                    where = f"Commit {commit[:10]}" if commit else "The index"
                    warnings.append(
                        f"{where} took {path} while a fix was being tested in it, and that fix was "
                        "not kept. Your file is restored, so stage it again."
                    )
                    break
    return warnings


def _checkouts(project: Project) -> list[str]:
    """List the main checkout and the linked worktrees, wherever they are now."""
    pointers = glob.glob(f"{glob.escape(project.common_dir or os.devnull)}/worktrees/*/gitdir")
    linked = (os.path.join(os.path.dirname(p), read_or_empty(p).strip()) for p in pointers)
    return [project.home, *(os.path.realpath(os.path.dirname(path)) for path in linked)]


def _until_saved_again(path: str) -> Callable[[], bool]:
    def saved_at() -> int | None:
        with contextlib.suppress(OSError):
            return os.stat(path).st_mtime_ns
        return None

    then = saved_at()
    return lambda: then is not None and saved_at() == then
