"""Make a git worktree, with a branch of its own, for a new Lane."""

import os
from dataclasses import replace

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_client.wire.project import locate
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.runtime.request import Request


async def add(request: Request, role: str, name: str) -> tuple[Request, list[str]]:
    """Make a worktree beside the main checkout. Return the request as made there, and warnings."""
    project, git = request.project, request.git
    if not project.git_dir or not await git.line("rev-parse", "--verify", "--quiet", "HEAD"):
        message = "A worktree needs a git repository that has a commit."
        raise MuscleError("NOT_A_REPOSITORY", message, "Commit first, or leave out --worktree.")
    branch = role if name == "default" else f"{role}-{name.lower()}"
    path = f"{project.home.removesuffix('.git').rstrip('/')}-{branch}"
    hint = (
        "Choose another name for the Lane. Or make a worktree with `git worktree add`, "
        "and run this command there without --worktree."
    )
    if os.path.lexists(path):
        raise MuscleError("WORKTREE_FAILED", f"{shown_path(path)} exists.", hint, EXIT_REFUSED)
    # Creating a Lane runs no project code, which a post-checkout hook is.
    options = "-c", f"core.hooksPath={os.devnull}"
    done = await git.attempt(*options, "worktree", "add", "--quiet", "-b", branch, path)
    if done.status:
        message = f"git made no worktree: {one_line(done.complaint, 300)}"
        raise MuscleError("WORKTREE_FAILED", message, hint, EXIT_REFUSED)
    is_dirty = await git.run("status", "--porcelain", "--untracked-files=no")
    warnings = (
        ["The changes that are not committed here are not in the worktree."] if is_dirty else []
    )
    return replace(request, project=locate(path)), warnings
