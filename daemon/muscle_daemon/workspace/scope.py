"""Validate what the user asked to have reviewed, and resolve its revisions to exact commits."""

import os
from dataclasses import dataclass, replace
from typing import Literal

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project, is_within
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.workspace import merges
from muscle_daemon.workspace.git import Git
from muscle_daemon.workspace.merges import Side

Kind = Literal["folder", "file", "changed", "staged", "base", "commit"]

SHALLOW_HINT = "This clone is shallow: `git fetch --unshallow` brings the rest of its history."

_MOST_NAMED = 5


@dataclass(frozen=True)
class Scope:
    kind: Kind
    target: str
    """The target is a path relative to the checkout. It is empty for the whole checkout."""
    base: str | None = None
    """The base is the commit to compare with. Before the first commit, a diff scope has none."""
    commit: str | None = None
    merged: tuple[Side, ...] = ()
    """What these sides of merges brought is left out of the change."""

    @property
    def is_diff(self) -> bool:
        return self.kind not in ("folder", "file")

    @property
    def head(self) -> str:
        return self.commit or ("index" if self.kind == "staged" else "working tree")

    def holds(self, path: str) -> bool:
        return not self.target or is_within(path, self.target)


def merge_warnings(scope: Scope) -> list[str]:
    """Say that a merge's other sides were left out, and how to review them."""
    return [
        f"What the merge brought from {tip[:12]} is left out, as it is not part of this change. "
        "To review it, check it out and run "
        + (f"`muscle review --base {fork[:12]}`." if fork else "`muscle review`.")
        for tip, fork in scope.merged[:_MOST_NAMED]
        if tip != fork
    ]


async def uncommitted(project: Project, git: Git, head: str | None, target: str = "") -> Scope:
    """Return the scope of `--changed`, given the commit at HEAD."""
    return Scope("changed", target, head, merged=await merges.under_way(project, git, head))


async def pin(
    project: Project,
    git: Git,
    target: str,
    diff: Kind | None,
    revision: str | None,
    *,
    without_merges: bool = False,
) -> Scope:
    """Resolve an absolute `target` to a Scope. Only `base` and `commit` diffs use `revision`.

    With `without_merges`, a `base` diff leaves out every branch that was merged in since.
    """
    if not is_within(target, project.checkout):
        message = f"{shown_path(target)} is not inside {shown_path(project.checkout)}."
        hint = "Ask the daemon of the project that holds it."
        raise MuscleError("TARGET_OUTSIDE_PROJECT", message, hint)
    relative = target[len(project.checkout) :].lstrip("/")
    if diff is None:
        if not os.path.isdir(target) and not os.path.isfile(target):
            raise _missing(target)
        return Scope("folder" if os.path.isdir(target) else "file", relative)
    if project.git_dir is None:
        message = f"--{diff} needs git, and {shown_path(project.checkout)} is not in a repository."
        hint = "Leave the option out to review the whole folder."
        raise MuscleError("NOT_A_REPOSITORY", message, hint)
    if diff == "commit":
        scope = await _pin_commit(git, relative, revision or "")
    elif diff == "base":
        scope = await _pin_branch(project, git, relative, revision or "", without_merges)
    else:
        scope = await uncommitted(project, git, await _look_up(git, "HEAD"), relative)
        scope = replace(scope, kind=diff)
    # A path that is gone from the disk may still be part of the change.
    if not os.path.exists(target) and not await _known_to_git(git, scope):
        raise _missing(target)
    return scope


async def _pin_commit(git: Git, target: str, revision: str) -> Scope:
    commit = await commit_named(git, revision)
    parents, message = await parents_and_message(git, commit)
    for parent in parents:
        if not await _look_up(git, parent):
            raise MuscleError(
                "BAD_REVISION", f"The parent of {commit[:12]} is missing.", SHALLOW_HINT
            )
    if not parents:
        return Scope("commit", target, None, commit)
    tips = parents[1:] or await merges.squashed(git, message)
    return Scope("commit", target, parents[0], commit, await merges.sides(git, parents[0], tips))


async def _pin_branch(
    project: Project, git: Git, target: str, revision: str, without_merges: bool
) -> Scope:
    head, commit = await _look_up(git, "HEAD"), await commit_named(git, revision)
    if not head or not (fork := await git.line("merge-base", commit, head)):
        hint = (
            SHALLOW_HINT if await is_shallow(git) else "Name a branch that this one started from."
        )
        raise MuscleError("BAD_REVISION", f"`{revision}` shares no history with HEAD.", hint)
    sides: list[Side] = []
    earlier = await merges.in_range(git, fork, head) if fork != head else []
    # A pull request answers for all that it would add. A push adds nothing that a remote has.
    if earlier and (without_merges or await merges.is_last_push(git, commit)):
        for ours, tips in earlier:
            tips = [tip for tip in tips if without_merges or await merges.is_published(git, tip)]
            sides += await merges.sides(git, ours, tips)
    return Scope("base", target, fork, merged=(*sides, *await merges.under_way(project, git, head)))


async def parents_and_message(git: Git, commit: str) -> tuple[list[str], str]:
    """Read a commit's own object, since a shallow clone's last commits claim to have no parent."""
    text = (await git.run("cat-file", "commit", commit)).decode(errors="replace")
    header, _, message = text.partition("\n\n")
    return [line[7:] for line in header.split("\n") if line.startswith("parent ")], message


async def shallow_ends(git: Git, *tips: str) -> set[str]:
    """Return the commits behind these tips whose parents a shallow clone lacks."""
    if not await is_shallow(git):
        return set()
    roots = (await git.run("rev-list", "--max-parents=0", *tips, "--")).decode().split()
    return {root for root in roots if (await parents_and_message(git, root))[0]}


async def commit_named(git: Git, revision: str) -> str:
    if commit := await _look_up(git, revision):
        return commit
    hint = "Check its name, or fetch it." + (f" {SHALLOW_HINT}" if await is_shallow(git) else "")
    raise MuscleError("BAD_REVISION", f"`{one_line(revision, 100)}` is not a commit here.", hint)


async def _look_up(git: Git, revision: str) -> str | None:
    if not revision or revision[0] in "-^" or "\0" in revision:
        return None
    done = await git.attempt("rev-parse", "--quiet", "--verify", revision + "^{commit}")
    if done.status > 1:  # Some bad revisions give the same status as a broken repository.
        await git.run("rev-parse", "--git-dir")
    return None if done.status else done.stdout.decode().strip()


async def is_shallow(git: Git) -> bool:
    return await git.line("rev-parse", "--is-shallow-repository") == "true"


async def _known_to_git(git: Git, scope: Scope) -> bool:
    for commit in filter(None, [scope.commit, scope.base]):
        if await git.run("ls-tree", commit, "--", scope.target):
            return True
    return bool(await git.run("ls-files", "--", scope.target))


def _missing(target: str) -> MuscleError:
    state = "is not a file or a folder" if os.path.exists(target) else "does not exist"
    return MuscleError("TARGET_NOT_FOUND", f"{shown_path(target)} {state}.", "Check --target.")
