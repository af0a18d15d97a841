"""Commit and push the files that a session wrote, without including any of the user's changes."""

import os
from collections.abc import Mapping

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project
from muscle_daemon.generation.files import OutputFolder, backup_of, digest_of
from muscle_daemon.generation.records import WrittenFile
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.workspace import editing
from muscle_daemon.workspace.git import Git, nul_separated

_MERGING = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_REBASING = ("rebase-merge", "rebase-apply")


class NotCommittedError(Exception):
    """A commit or push could not be made, for the reason given in the message."""


async def is_ignored(git: Git, folder: str) -> bool:
    """Tell whether git would ignore any file put in this folder, which need not exist."""
    return bool(await _ignored(git, [os.path.join(os.path.relpath(folder, git.root), "any-name")]))


async def commit(
    repository: Project,
    git: Git,
    desk: OutputFolder,
    owned: Mapping[str, WrittenFile],
    message: str,
    scratch: str,
) -> str:
    """Commit the session's files and return the commit's id. The user's git hooks run as usual."""
    # No command tells whether a rebase is under way.
    is_rebasing = any(os.path.exists(f"{repository.git_dir}/{name}") for name in _REBASING)
    if is_rebasing or await git.line("rev-list", "--no-walk", "--ignore-missing", *_MERGING, "--"):
        raise NotCommittedError("a merge or a rebase is under way")
    files = {os.path.relpath(os.path.join(desk.root, p), git.root): owned[p] for p in owned}
    try:
        names = sorted(files.keys() - await _ignored(git, list(files)))
        if not names:
            raise NotCommittedError("git ignores all the files")
        for name in names:
            await _require_unedited(git, name, files[name], desk)
        await _commit(git, names, message, scratch)
        return await git.line("rev-parse", "HEAD") or ""
    except (MuscleError, editing.EditError) as error:
        raise NotCommittedError(str(error).rstrip(".")) from error


async def push(git: Git) -> str:
    """Push only this branch, under its own name despite push.default. Return `remote/branch`."""
    if not (branch := await git.line("symbolic-ref", "--quiet", "--short", "HEAD")):
        raise NotCommittedError("HEAD is on no branch")
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    remotes = [await git.line("config", key) for key in keys]
    remote = next((name for name in remotes if name and name != "."), "origin")
    unattended = git.using(GIT_TERMINAL_PROMPT="0", GIT_LITERAL_PATHSPECS="0")
    try:
        await unattended.run("push", "--quiet", "--", remote, f"HEAD:refs/heads/{branch}")
    except MuscleError as error:
        raise NotCommittedError(error.message.rstrip(".")) from error
    return f"{remote}/{branch}"


async def _require_unedited(git: Git, name: str, change: WrittenFile, output: OutputFolder) -> None:
    if digest_of(editing.read(output.root, change.path)) != change.after:
        raise NotCommittedError(f"{name} was edited after muscle wrote it")
    committed = await git.line("rev-parse", "--quiet", "--verify", f"HEAD:{name}")
    staged = await git.line("rev-parse", "--quiet", "--verify", f":0:{name}")
    versions = [staged]
    if change.backed_up:
        original = backup_of(output.folder, change.path)
        versions.append(await git.line("hash-object", f"--path={name}", "--", original))
    # Uncommitted versions are harmless if the user has since staged or committed the file as is.
    present = await git.line("hash-object", "--", name)
    if committed != present and any(each not in (committed, present) for each in versions):
        raise NotCommittedError(f"{name} holds changes of yours that are not committed")


async def _commit(git: Git, names: list[str], message: str, scratch: str) -> None:
    add = ("update-index", "--add", "-z", "--stdin")
    async with scratch_folder(scratch) as temporary:
        # An index of its own keeps out what the user has staged, and a failure leaves no trace.
        isolated = git.using(GIT_INDEX_FILE=os.path.join(temporary, "index"))
        head = await git.line("rev-parse", "--quiet", "--verify", "HEAD")
        await isolated.run("read-tree", head or "--empty")
        await isolated.run(*add, stdin=nul_separated(names))
        if await isolated.fields("diff", "--cached", "--name-only", "-z"):
            # Hooks inherit the environment, and may rely on patterns in their pathspecs.
            with_patterns = isolated.using(GIT_LITERAL_PATHSPECS="0")
            await with_patterns.run("commit", "--quiet", "--file=-", stdin=message.encode())
    await git.run(*add, stdin=nul_separated(names))


async def _ignored(git: Git, names: list[str]) -> set[str]:
    asked = nul_separated(f"./{name}" for name in names)
    plain = git.using(GIT_LITERAL_PATHSPECS="0")
    found = await plain.run("check-ignore", "-z", "--stdin", stdin=asked, accept=1)
    return {name.removeprefix("./") for name in os.fsdecode(found).split("\0")[:-1]}
