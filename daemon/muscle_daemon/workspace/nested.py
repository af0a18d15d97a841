"""Say what a review leaves out inside submodules and nested repositories, and how to review it."""

import os
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.text import one_line
from muscle_daemon.workspace.git import Git
from muscle_daemon.workspace.listing import NESTED, SUBMODULE
from muscle_daemon.workspace.scope import Scope

_MOST_NAMED = 10
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")


class Repository(NamedTuple):
    path: str
    kind: str
    old: str | None = None
    """This is the commit that the scope's base has for it."""
    new: str | None = None
    edits: Sequence[str] = ()
    """These files in it have uncommitted changes that belong to the scope."""


async def warnings(git: Git, scope: Scope, skipped: Sequence[Gap]) -> list[str]:
    """Name each repository inside the scope whose files the review has not read."""
    kinds = among(skipped)
    if scope.kind == "staged":
        kinds |= dict.fromkeys(await _with_staged_edits(git, scope), SUBMODULE)
    if not scope.is_diff:  # A submodule that was never checked out has no files to leave out.
        kinds = {path: kind for path, kind in kinds.items() if is_checked_out(git, path)}
    found = [await describe(git, scope, *each) for each in [*kinds.items()][:_MOST_NAMED]]
    lines = [warning(git, scope, repository) for repository in found]
    if (more := len(kinds) - len(found)) > 0:
        lines.append(f"What is inside {more:,} more such repositories was not reviewed either.")
    return lines


def among(skipped: Sequence[Gap]) -> dict[str, str]:
    """Map the paths of the repositories that a snapshot has skipped to their kinds."""
    inner = (gap for gap in skipped if gap.reason in (SUBMODULE, NESTED))
    return {gap.file.rstrip("/"): gap.reason for gap in inner}


def is_checked_out(git: Git, path: str) -> bool:
    return os.path.exists(os.path.join(git.root, path, ".git"))


async def describe(git: Git, scope: Scope, path: str, kind: str) -> Repository:
    if not scope.is_diff:
        return Repository(path, kind)
    old = await _commit(git, f"{scope.base}:{path}") if scope.base else None
    if scope.commit:
        return Repository(path, kind, old, await _commit(git, f"{scope.commit}:{path}"))
    inside, is_staged = git.inside(path), scope.kind == "staged"
    if is_staged or not is_checked_out(git, path):
        new = await _commit(git, f":0:{path}")
    else:
        new = await _commit(inside, "HEAD")
    edits = await _edits(inside, only_staged=is_staged) if is_checked_out(git, path) else []
    return Repository(path, kind, old, new, edits)


def warning(git: Git, scope: Scope, repository: Repository) -> str:
    path, kind, old, new, edits = repository
    target = shlex.quote(one_line(f"./{path}" if path.startswith("-") else path, 400))
    name, command = f"{kind} {target}", f"muscle review --target {target}"
    if old and new and old != new:
        move = f"The {name} moved from {old[:12]} to {new[:12]}"
        advice = f"With the latter checked out in it, run `{command} --base {old[:12]}`"
        return f"{move}, and what that changed was not reviewed. {advice}."
    if edits and (old or kind == NESTED):
        option = "--staged" if scope.kind == "staged" else "--changed"
        return f"What changed inside the {name} was not reviewed. Run `{command} {option}`."
    first = "" if is_checked_out(git, path) else "`git submodule update --init`, then "
    return f"What is inside the {name} was not reviewed. Run {first}`{command}`."


async def _with_staged_edits(git: Git, scope: Scope) -> list[str]:
    """List the submodules with something in their own index, which the outer one does not show."""
    if not os.path.isfile(os.path.join(git.root, ".gitmodules")):
        return []
    query = ("config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    rows = os.fsdecode((await git.attempt(*query)).stdout).split("\0")[:-1]
    # The file is the repository's own, and may name any path.
    named = {row.partition("\n")[2] for row in rows}
    paths = [path for path in named if path and scope.holds(path) and is_checked_out(git, path)]
    if not paths:
        return []
    options = ("--name-only", "-z", "--ignore-submodules=untracked")
    differing = os.fsdecode((await git.attempt("diff-files", *options, "--", *paths)).stdout)
    dirty = sorted(named.intersection(differing.split("\0")[:-1]))
    return [path for path in dirty if await _edits(git.inside(path), only_staged=True)]


async def _edits(git: Git, *, only_staged: bool) -> list[str]:
    rows = os.fsdecode((await git.attempt(*_STATUS)).stdout).split("\0")[:-1]
    return [row[3:] for row in rows if not only_staged or row[0] not in " ?"]


async def _commit(git: Git, name: str) -> str | None:
    done = await git.attempt("rev-parse", "--quiet", "--verify", name)
    return None if done.status else done.stdout.decode().strip()
