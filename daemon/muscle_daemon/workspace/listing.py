"""List the paths in a review's scope, as git sees them."""

import contextlib
import os
import shutil
from collections.abc import AsyncIterator
from typing import NamedTuple

import anyio

from muscle_client.wire.project import STATE_NAME, Project
from muscle_daemon.domain import globs
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.workspace import raw_diff
from muscle_daemon.workspace.git import Git, git_failed, nul_separated
from muscle_daemon.workspace.raw_diff import Difference
from muscle_daemon.workspace.scope import Scope

SUBMODULE, NESTED = "submodule", "nested repository"

_MODES = {"120000": "symbolic link", raw_diff.SUBMODULE: SUBMODULE}
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


class ListedPath(NamedTuple):
    path: str
    blob: str | None = None
    """This git blob holds the file's content. With None, the content is read from the disk."""
    old_path: str | None = None
    old_blob: str | None = None
    skip: str | None = None
    problem: str | None = None
    old_text: bytes | None = None
    """After a merge, this stands in for an `old_blob` that the repository does not have."""


async def list_entries(project: Project, git: Git, scope: Scope, scratch: str) -> list[ListedPath]:
    if scope.kind == "file":
        return [ListedPath(scope.target)]
    list_paths = _list_changes if scope.is_diff else _list_folder
    entries = await list_paths(project, git, scope, scratch)
    unique = {entry.path: entry for entry in entries if STATE_NAME not in entry.path.split("/")}
    return [unique[path] for path in sorted(unique) if scope.holds(path.rstrip("/"))]


async def ignored_paths(project: Project, git: Git, scratch: str) -> list[str]:
    """List the paths that git ignores. A wholly ignored folder is listed without its files."""
    if project.git_dir is None and git.program is None:
        return []
    async with as_repository(project, git, scratch) as git:
        listed = await git.fields(*_UNTRACKED, "--ignored", "--directory")
    found = {path.rstrip("/") for path in listed}
    return sorted(path for path in found if found.isdisjoint(globs.folders_above(path)))


async def marked_paths(git: Git, paths: list[str]) -> dict[str, str]:
    """Map paths to "generated" or "vendored" as `.gitattributes` says, or to "" if it says no."""
    command = ("check-attr", "-z", "--stdin", "linguist-generated", "linguist-vendored")
    fields = await git.fields(*command, stdin=nul_separated(paths)) if paths else []
    marks: dict[str, str] = {}
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if value in ("set", "true"):
            marks[path] = name.removeprefix("linguist-")
        elif value in ("unset", "false"):
            marks.setdefault(path, "")
    return marks


async def _list_folder(project: Project, git: Git, scope: Scope, scratch: str) -> list[ListedPath]:
    if project.git_dir is None and git.program is None:
        return await anyio.to_thread.run_sync(_walk, project.checkout, scope.target)
    async with as_repository(project, git, scratch) as git:
        entries = await _ls_files(git, "--cached", "--", scope.target or ".")
        if not entries and scope.target:
            ask = git.using(GIT_LITERAL_PATHSPECS="0")
            if await ask.line("check-ignore", "--", f"./{scope.target}"):
                return [ListedPath(scope.target + "/", skip="ignored by git")]
    return entries


@contextlib.asynccontextmanager
async def as_repository(project: Project, git: Git, scratch: str) -> AsyncIterator[Git]:
    if project.git_dir:
        yield git
        return
    # An empty repository elsewhere lets git apply this folder's ignore files.
    async with scratch_folder(scratch) as empty:
        await git.run("init", "--quiet", "--bare", "--template=", empty)
        yield git.using(GIT_DIR=empty, GIT_WORK_TREE=project.checkout)


async def _ls_files(git: Git, *arguments: str) -> list[ListedPath]:
    done = await git.attempt(*_UNTRACKED, *arguments)
    if done.status:
        raise git_failed(done.complaint)
    entries = [
        ListedPath(path, skip=NESTED if path.endswith("/") else None)
        for path in os.fsdecode(done.stdout).split("\0")[:-1]
    ]
    # git only warns of a folder that it may not open.
    for line in os.fsdecode(done.stderr).splitlines():
        if line.startswith("warning: could not open directory '"):
            path, _, cause = line.partition("'")[2].rpartition("': ")
            entries.append(ListedPath(path, problem=f"cannot be read: {cause}"))
    return entries


def _walk(root: str, target: str) -> list[ListedPath]:
    entries = []

    def note(error: OSError) -> None:
        path = os.path.relpath(error.filename, root)
        entries.append(ListedPath(path + "/", problem=f"cannot be read: {error.strerror}"))

    for folder, folders, names in os.walk(os.path.join(root, target), onerror=note):
        folders[:] = [name for name in folders if name != ".git"]
        entries += [ListedPath(os.path.relpath(os.path.join(folder, name), root)) for name in names]
    return entries


async def _list_changes(project: Project, git: Git, scope: Scope, scratch: str) -> list[ListedPath]:
    base = scope.base or await raw_diff.empty_tree(git)
    if scope.commit or scope.kind == "staged":
        other = scope.commit or "--cached"
        changes = await raw_diff.between(git, base, other)
        if not scope.merged:
            return [*map(_entry, changes)]
        async with scratch_folder(scratch) as folder:
            return await _unmerged(_apart(project, git, folder), folder, scope, changes, other)
    assert project.git_dir
    untracked = await _ls_files(git)
    async with scratch_folder(scratch) as folder:
        # `git diff` rewrites the index to note files that were only touched, so it gets a copy.
        index = git.env.get("GIT_INDEX_FILE") or os.path.join(project.git_dir, "index")
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(index, os.path.join(folder, "index"))
        git = git.using(GIT_INDEX_FILE=os.path.join(folder, "index"))
        changes, apart = await raw_diff.between(git, base), _apart(project, git, folder)
        new = [entry.path for entry in untracked if not entry.skip and not entry.problem]
        if new and (scope.merged or any(change.status == "D" for change in changes)):
            # A file moved without `git mv` is still a move, and its old findings are not new.
            add = ("add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
            done = await apart.attempt(
                "-c", f"core.hooksPath={folder}", *add, stdin=nul_separated(new)
            )
            if not done.status:
                changes = await raw_diff.between(apart, base)
                untracked = [entry for entry in untracked if entry.skip or entry.problem]
        entries = [*map(_entry, changes)]
        if scope.merged:
            entries = await _unmerged(apart, folder, scope, changes)
    return untracked + [entry._replace(blob=None) for entry in entries]


def _apart(project: Project, git: Git, folder: str) -> Git:
    """Return a Git that reads the repository's objects, but writes new ones to a folder."""
    objects = f"{project.common_dir}/objects"
    quoted = '"' + objects.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return git.using(GIT_OBJECT_DIRECTORY=folder, GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted)


async def _unmerged(
    git: Git, folder: str, scope: Scope, changes: list[Difference], *other: str
) -> list[ListedPath]:
    """List the part of the `changes` that the scope's merges did not bring."""
    from muscle_daemon.workspace.remerge import Remerge

    assert scope.base
    remerge = Remerge(git, folder, scope, changes)
    own = await raw_diff.between(git, await remerge.tree(scope.base), *other)
    # Keeping a file as it was on our side is no edit, whatever the other side did to it.
    paths = {version.path for change in changes for version in (change.old, change.new)}
    return [
        _entry(change)._replace(old_text=remerge.texts.get(change.old.id))
        for change in own
        if change.new.path in paths
    ]


def _entry(change: Difference) -> ListedPath:
    status, old, new = change
    if status == "U":
        return ListedPath(new.path, problem="has an unresolved merge conflict")
    if status == "D":
        return ListedPath(new.path, None, None, old.id if old.is_file else None, "deleted")
    if skip := _MODES.get(new.mode):
        return ListedPath(new.path, skip=skip)
    if old.is_file:
        return ListedPath(new.path, new.id, old.path, old.id)
    return ListedPath(new.path, new.id)
