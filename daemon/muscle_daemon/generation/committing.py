"""Commit a session's files, and nothing of the user's."""

import os
from collections.abc import Mapping

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project
from muscle_daemon.generation.files import OutputFolder, backup_of, digest_of
from muscle_daemon.generation.records import WrittenFile
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.workspace import editing
from muscle_daemon.workspace.git import Git, joined

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class NotCommittedError(Exception):
    """Its text is the reason."""


async def is_ignored(git: Git, folder: str) -> bool:
    """Whether git would ignore whatever is put in this folder, which need not exist."""
    return bool(await _ignored(git, [os.path.join(os.path.relpath(folder, git.root), "any-name")]))


async def commit(
    repository: Project,
    git: Git,
    desk: OutputFolder,
    owned: Mapping[str, WrittenFile],
    message: str,
    scratch: str,
) -> str:
    """Returns the commit that holds the files. The user's git hooks run, as for any commit."""
    if any(os.path.exists(os.path.join(repository.git_dir or "", name)) for name in _UNDER_WAY):
        raise NotCommittedError("a merge or a rebase is under way")
    files = {
        os.path.relpath(os.path.join(desk.root, path), git.root): owned[path] for path in owned
    }
    try:
        names = sorted(files.keys() - await _ignored(git, list(files)))
        if not names:
            raise NotCommittedError("git ignores all the files")
        for name in names:
            await _require_ours(git, name, files[name], desk)
        await _commit(git, names, message, scratch)
        return await git.line("rev-parse", "HEAD") or ""
    except (MuscleError, editing.EditError) as error:
        raise NotCommittedError(str(error).rstrip(".")) from error


async def push(git: Git) -> str:
    """This branch alone, under its own name, whatever push.default says. Returns where it went."""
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


async def _require_ours(git: Git, name: str, change: WrittenFile, desk: OutputFolder) -> None:
    if digest_of(editing.read(desk.root, change.path)) != change.after:
        raise NotCommittedError(f"{name} was edited after muscle wrote it")
    committed = await git.line("rev-parse", "--quiet", "--verify", f"HEAD:{name}")
    staged = await git.line("rev-parse", "--quiet", "--verify", f":0:{name}")
    versions = [staged]
    if change.backed_up:
        original = backup_of(desk.folder, change.path)
        versions.append(await git.line("hash-object", f"--path={name}", "--", original))
    # Those are harmless if the user has since staged or committed the file just as it is.
    present = await git.line("hash-object", "--", name)
    if committed != present and any(each not in (committed, present) for each in versions):
        raise NotCommittedError(f"{name} holds changes of yours that are not committed")


async def _commit(git: Git, names: list[str], message: str, scratch: str) -> None:
    add = ("update-index", "--add", "-z", "--stdin")
    async with scratch_folder(scratch) as temporary:
        # An index of its own keeps out what the user has staged, and a failure leaves no trace.
        apart = git.using(GIT_INDEX_FILE=os.path.join(temporary, "index"))
        head = await git.line("rev-parse", "--quiet", "--verify", "HEAD")
        await apart.run("read-tree", head or "--empty")
        await apart.run(*add, stdin=joined(names))
        if await apart.fields("diff", "--cached", "--name-only", "-z"):
            # Hooks inherit the environment, and theirs may well use patterns.
            hooked = apart.using(GIT_LITERAL_PATHSPECS="0")
            await hooked.run("commit", "--quiet", "--file=-", stdin=message.encode())
    await git.run(*add, stdin=joined(names))


async def _ignored(git: Git, names: list[str]) -> set[str]:
    asked = joined(f"./{name}" for name in names)
    plain = git.using(GIT_LITERAL_PATHSPECS="0")
    found = await plain.run("check-ignore", "-z", "--stdin", stdin=asked, accept=1)
    return {name.removeprefix("./") for name in os.fsdecode(found).split("\0")[:-1]}
