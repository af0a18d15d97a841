"""Compare two states of a repository file by file."""

import os
from typing import NamedTuple

from muscle_daemon.workspace.git import Git

SUBMODULE = "160000"


class Version(NamedTuple):
    path: str
    mode: str
    id: str
    """The id is all zeros for a file that is missing, or that git has not read from the disk."""

    @property
    def exists(self) -> bool:
        return self.mode != "000000"

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Difference(NamedTuple):
    status: str
    old: Version
    new: Version


async def between(git: Git, *sides: str) -> list[Difference]:
    """Run `git diff` on these sides, and follow renames. A submodule with edits in it differs."""
    options = ("--raw", "-z", "--no-abbrev", "--find-renames")
    command = ("-c", f"core.hooksPath={os.devnull}", "diff", *options)
    done = await git.attempt(*command, "--ignore-submodules=none", *sides, "--")
    output = done.stdout
    if done.status:  # One submodule that git cannot look into must not hide the other changes.
        output = await git.run(*command, "--ignore-submodules=dirty", *sides, "--")
    fields, found = iter(os.fsdecode(output).split("\0")[:-1]), []
    for header in fields:
        old_mode, mode, old_id, new_id, status = header.lstrip(":").split()
        old = Version(next(fields), old_mode, old_id)
        path = next(fields) if status[0] in "RC" else old.path
        found.append(Difference(status[0], old, Version(path, mode, new_id)))
    return found


async def empty_tree(git: Git) -> str:
    return (await git.run("hash-object", "-t", "tree", os.devnull)).decode().strip()
