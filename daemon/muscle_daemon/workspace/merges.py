"""Find the work of others that a merge brings into a change."""

import os
import re
from typing import NamedTuple

from muscle_client.wire.files import read_or_empty
from muscle_client.wire.project import Project
from muscle_daemon.workspace.git import Git

_ID = r"([0-9a-f]{40}|[0-9a-f]{64})"
SQUASH_SUBJECT = "Squashed commit of the following:"
_MOST_SQUASHED = 1000


class Side(NamedTuple):
    """A side is work that was merged into a change, which does not answer for it."""

    tip: str
    fork: str | None
    """The work is what differs between this commit and the tip. Unrelated histories have none."""


async def under_way(project: Project, git: Git, head: str | None) -> tuple[Side, ...]:
    """Return what an uncommitted merge, squash merge or cherry-pick has brought in."""
    if not project.git_dir or not head:
        return ()
    # These are plain files however refs are stored, and no command prints all that they hold.
    if tips := re.findall(rf"(?m)^{_ID}$", read_or_empty(f"{project.git_dir}/MERGE_HEAD")):
        return await sides(git, head, tips)
    # The pre-merge-commit hook runs before git writes that file, and is told in this way.
    if tips := [found[1] for name in git.env if (found := re.fullmatch(f"GITHEAD_{_ID}", name))]:
        return await sides(git, head, tips)
    if tips := await squashed(git, read_or_empty(f"{project.git_dir}/SQUASH_MSG")):
        return await sides(git, head, tips)
    return await being_picked(project, git, "CHERRY_PICK_HEAD")


def may_be_under_way(project: Project) -> bool:
    """Tell, without starting git, whether it holds a message for some kind of merge."""
    return any(os.path.exists(f"{project.git_dir}/{name}") for name in ("MERGE_MSG", "SQUASH_MSG"))


async def being_picked(project: Project, git: Git, name: str) -> tuple[Side, ...]:
    """Return the commit at which a cherry-pick or rebase has stopped, given the ref for it."""
    if not may_be_under_way(project):
        return ()
    listed = await git.line("rev-list", "--parents", "--no-walk", "--ignore-missing", name, "--")
    ids = (listed or "").split()
    return (Side(ids[0], ids[1]),) if len(ids) == 2 else ()


async def squashed(git: Git, message: str) -> list[str]:
    """Return the tips that the message of a squash merge lists, if git wrote it and has them."""
    if not message.startswith(SQUASH_SUBJECT):
        return []
    listed = re.findall(rf"(?m)^commit {_ID}\b", message)[:_MOST_SQUASHED]
    done = await git.attempt("merge-base", "--independent", *listed) if listed else None
    return done.stdout.decode().split() if done and not done.status else []


async def sides(git: Git, ours: str, tips: list[str]) -> tuple[Side, ...]:
    """Describe the merge of these commits into ours, which an octopus does one after another."""
    return tuple(
        [
            Side(tip, await git.line("merge-base", tip, ours, *tips[:position]))
            for position, tip in enumerate(tips)
        ]
    )


async def in_range(git: Git, base: str, head: str) -> list[tuple[str, list[str]]]:
    """List the merges into a branch since `base`, oldest first, as first and other parents."""
    options = ("--merges", "--first-parent", "--parents", "--reverse")
    rows = (await git.run("rev-list", *options, head, f"^{base}", "--")).decode().splitlines()
    return [(ids[1], ids[2:]) for ids in map(str.split, rows)]


async def is_last_push(git: Git, commit: str) -> bool:
    """Tell whether a remote has the current branch at this commit."""
    if not (branch := await git.line("symbolic-ref", "--quiet", "HEAD")):
        return False
    pattern = f"refs/remotes/*/{branch.removeprefix('refs/heads/')}"
    return bool(await git.line("for-each-ref", f"--points-at={commit}", pattern))


async def is_published(git: Git, commit: str) -> bool:
    return not await git.line("rev-list", "-1", commit, "--not", "--remotes", "--")
