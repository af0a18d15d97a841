"""Validate what the user asked to have reviewed, and resolve its revisions to exact commits."""

import os
from dataclasses import dataclass
from typing import Literal

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project, is_within
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.workspace.git import Git

Kind = Literal["folder", "file", "changed", "staged", "base", "commit"]

SHALLOW_HINT = "This clone is shallow: `git fetch --unshallow` brings the rest of its history."


@dataclass(frozen=True)
class Scope:
    kind: Kind
    target: str
    """The target is a path relative to the checkout. It is empty for the whole checkout."""
    base: str | None = None
    """The base is the commit to compare with. Before the first commit, a diff scope has none."""
    commit: str | None = None

    @property
    def is_diff(self) -> bool:
        return self.kind not in ("folder", "file")

    @property
    def head(self) -> str:
        return self.commit or ("index" if self.kind == "staged" else "working tree")

    def holds(self, path: str) -> bool:
        return not self.target or is_within(path, self.target)


async def pin(
    project: Project, git: Git, target: str, diff: Kind | None, revision: str | None
) -> Scope:
    """Resolve an absolute `target` to a Scope. Only `base` and `commit` diffs use `revision`."""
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
    scope = await _pin_diff(git, relative, diff, revision or "")
    # A path that is gone from the disk may still be part of the change.
    if not os.path.exists(target) and not await _known_to_git(git, scope):
        raise _missing(target)
    return scope


async def _pin_diff(git: Git, target: str, kind: Kind, revision: str) -> Scope:
    if kind == "commit":
        commit = await commit_named(git, revision)
        # Read from the object, since a shallow clone's last commit claims to have no parent.
        header = (await git.run("cat-file", "commit", commit)).split(b"\n")[1].decode("latin-1")
        parent = header.removeprefix("parent ") if header.startswith("parent ") else None
        if parent and not await _look_up(git, parent):
            raise MuscleError(
                "BAD_REVISION", f"The parent of {commit[:12]} is missing.", SHALLOW_HINT
            )
        return Scope(kind, target, parent, commit)
    head = await _look_up(git, "HEAD")
    if kind != "base":
        return Scope(kind, target, head)
    commit = await commit_named(git, revision)
    if not head or not (fork := await git.line("merge-base", commit, head)):
        hint = (
            SHALLOW_HINT if await is_shallow(git) else "Name a branch that this one started from."
        )
        raise MuscleError("BAD_REVISION", f"`{revision}` shares no history with HEAD.", hint)
    return Scope(kind, target, fork)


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
