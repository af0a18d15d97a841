"""Collect the secrets in a project's files, since a tool may print one with nothing to mark it."""

import contextlib
import glob
import os

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.files import read_or_empty
from muscle_client.wire.project import Project
from muscle_daemon.system.masking import mask_source
from muscle_daemon.workspace import listing
from muscle_daemon.workspace.git import Git

_WORDS = ("pass", "pwd", "secret", "token", "credential", "key")
_ASSIGNED = rf"({'|'.join(_WORDS)})[a-z0-9_]*[]\"' ]*[:=,].*[0-9]|://[^/ ]*:[^/ ]*@"
_LONGEST_LINE = 500
_MOST_LINES = 3000
_MOST_SECRETS = 300


async def of(project: Project, git: Git, scratch: str) -> frozenset[str]:
    """Return the values of the secrets in the checkout's own files and in its `.env` files."""
    found = b""
    with contextlib.suppress(MuscleError):
        async with listing.as_repository(project, git, scratch) as git:
            options = "--untracked", "-I", "-h", "-i", "-E"
            found = (await git.attempt("grep", *options, "-e", _ASSIGNED)).stdout

    def values() -> frozenset[str]:
        root = glob.escape(project.checkout)
        files = filter(os.path.isfile, glob.glob(f"{root}/.env*") + glob.glob(f"{root}/*/.env*"))
        lines = dict.fromkeys(found.decode(errors="replace").split("\n"))
        short = [line for line in lines if len(line) <= _LONGEST_LINE][:_MOST_LINES]
        text = "\n".join([*map(read_or_empty, files), *short])
        return frozenset(sorted(mask_source(text, code=False).values)[:_MOST_SECRETS])

    return await anyio.to_thread.run_sync(values)
