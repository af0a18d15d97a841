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
from muscle_daemon.workspace.git import Git, git_failed, nul_separated
from muscle_daemon.workspace.scope import Scope

_MODES = {"120000": "symbolic link", "160000": "submodule"}
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


class ListedPath(NamedTuple):
    path: str
    blob: str | None = None
    """This git blob holds the file's content. With None, the content is read from the disk."""
    old_path: str | None = None
    old_blob: str | None = None
    skip: str | None = None
    problem: str | None = None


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
        ListedPath(path, skip="nested repository" if path.endswith("/") else None)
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
    base = scope.base or await git.line("hash-object", "-t", "tree", os.devnull)
    assert base and project.git_dir and project.common_dir
    if scope.commit:
        return await _diff(git, base, scope.commit)
    if scope.kind == "staged":
        return await _diff(git, "--cached", base)
    untracked = await _ls_files(git)
    async with scratch_folder(scratch) as folder:
        # `git diff` rewrites the index to note files that were only touched, so it gets a copy.
        index = git.env.get("GIT_INDEX_FILE") or os.path.join(project.git_dir, "index")
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(index, os.path.join(folder, "index"))
        git = git.using(GIT_INDEX_FILE=os.path.join(folder, "index"))
        entries = await _diff(git, base)
        new = [entry.path for entry in untracked if not entry.skip and not entry.problem]
        if new and any(entry.skip == "deleted" for entry in entries):
            # A file moved without `git mv` is still a move, and its old findings are not new.
            objects = os.path.join(project.common_dir, "objects")
            quoted = '"' + objects.replace("\\", "\\\\").replace('"', '\\"') + '"'
            git = git.using(GIT_OBJECT_DIRECTORY=folder, GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted)
            add = ("add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
            done = await git.attempt(
                "-c", f"core.hooksPath={folder}", *add, stdin=nul_separated(new)
            )
            if not done.status:
                entries = await _diff(git, base)
    return untracked + [entry._replace(blob=None) for entry in entries]


async def _diff(git: Git, *sides: str) -> list[ListedPath]:
    options = ("--raw", "-z", "--no-abbrev", "--find-renames", "--no-ext-diff", "--no-color")
    # Looking inside submodules would run their configuration.
    command = ("-c", f"core.hooksPath={os.devnull}", "diff", *options, "--ignore-submodules=dirty")
    fields, entries = iter(await git.fields(*command, *sides, "--")), []
    for header in fields:
        old_mode, mode, old_blob, blob, status = header.lstrip(":").split()
        old_path = next(fields)
        path = next(fields) if status[0] in "RC" else old_path
        if status == "U":
            entries.append(ListedPath(path, problem="has an unresolved merge conflict"))
        elif status == "D":
            was_a_file = old_mode.startswith("100")
            entries.append(
                ListedPath(path, None, None, old_blob if was_a_file else None, "deleted")
            )
        elif skip := _MODES.get(mode):
            entries.append(ListedPath(path, skip=skip))
        elif old_mode.startswith("100"):
            entries.append(ListedPath(path, blob, old_path, old_blob))
        else:
            entries.append(ListedPath(path, blob))
    return entries
