"""Take a change back in a copy of the checkout, so that two copies differ in nothing else."""

import contextlib
import os
from dataclasses import replace
from typing import NamedTuple

from muscle_client.wire.project import Project
from muscle_daemon.system.scratch import remove_tree, scratch_folder
from muscle_daemon.workspace import listing
from muscle_daemon.workspace.git import Git, nul_separated
from muscle_daemon.workspace.scope import Scope


class Part(NamedTuple):
    """Holds what a change does to one repository: the project's own, or a submodule."""

    folder: str
    git: Git
    base: str
    paths: list[str]
    """These are relative to `folder`."""
    unknown: list[str]
    """Lists the changed submodules whose earlier files cannot be had."""


async def parts(
    project: Project, git: Git, scope: Scope, scratch: str, folder: str = ""
) -> list[Part]:
    """List what differs from the scope's base, inside submodules too."""
    assert scope.base
    entries = await listing.list_entries(project, git, replace(scope, merged=()), scratch)
    names = {path for entry in entries for path in (entry.path, entry.old_path)}
    paths = {path for path in names if path and not path.endswith("/")}
    inner, unknown = [], []
    for path, commit in (await _submodules(git, scope.base)).items():
        own = git.inside(path)
        root = own.root
        is_there = os.path.exists(f"{root}/.git")
        if is_there and await own.line("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}"):
            git_dir = await own.line("rev-parse", "--absolute-git-dir")
            module, since = Project(root, root, git_dir, git_dir), Scope("base", "", base=commit)
            inner += await parts(module, own, since, scratch, f"{folder}{path}/")
            paths.discard(path)
        elif path in paths:
            unknown.append(folder + path)
    return [Part(folder, git, scope.base, sorted(paths), unknown), *inner]


def paths_of(changed: list[Part]) -> list[str]:
    return sorted(part.folder + path for part in changed for path in part.paths)


async def revert(copy: Git, changed: list[Part], scratch: str) -> None:
    for path in paths_of(changed):
        _remove(copy.root, path)
    for part in (part for part in changed if part.paths):
        # The user's own repository writes the files, with its filters and line ends.
        async with scratch_folder(scratch) as folder:
            git = part.git.using(GIT_INDEX_FILE=os.path.join(folder, "index"))
            await git.run("-c", "core.sparseCheckout=false", "read-tree", part.base)
            earlier = set(await git.fields("ls-files", "-z")).intersection(part.paths)
            options = "--force", "-z", "--stdin", f"--prefix={copy.root}/{part.folder}"
            quietly = "-c", f"core.hooksPath={os.devnull}"
            await git.run(*quietly, "checkout-index", *options, stdin=nul_separated(earlier))
    await copy.run("update-ref", "--no-deref", "HEAD", changed[0].base)
    await copy.run("read-tree", "HEAD")


async def _submodules(git: Git, commit: str) -> dict[str, str]:
    if not await git.line("rev-parse", "--quiet", "--verify", f"{commit}:.gitmodules"):
        return {}
    rows = (row.split("\t", 1) for row in await git.fields("ls-tree", "-r", "-z", commit))
    return {path: about.split()[2] for about, path in rows if about.startswith("160000")}


def _remove(root: str, path: str) -> None:
    full = os.path.join(root, path)
    if os.path.realpath(folder := os.path.dirname(full)) != folder:
        return
    if os.path.isdir(full) and not os.path.islink(full):
        remove_tree(full)
    elif os.path.lexists(full):
        os.unlink(full)
    with contextlib.suppress(OSError):
        os.removedirs(folder)  # This stops below the root, which holds `.git`.
