"""Get skills from a folder or a git repository. Nothing in either is run."""

import contextlib
import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import resolve, without_repository
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.publishing.skills import folders
from muscle_daemon.publishing.skills.receipts import Skill
from muscle_daemon.system import scratch
from muscle_daemon.workspace.git import Git

_URL = re.compile(r"(?:https?|ssh|git|file)://|\w[\w.-]*@\w[\w.-]*:")
_CREDENTIALS = re.compile(r"(https?://)[^/\s]*@|(ssh://[^/:\s]*):[^/\s]*(?=@)")
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
# This file outranks the repository's own attributes, which could call one of the user's filters.
_AS_COMMITTED = "* -filter -text -ident -working-tree-encoding\n"


class Provenance(NamedTuple):
    origin: str
    commit: str | None
    folder: str = "."
    groups: Sequence[str] = ()
    renamed: bool = False


class FetchedSkills(NamedTuple):
    skills: list[Skill]
    origin: str
    commit: str | None
    provenance: Mapping[str, Provenance] = {}
    """This says more exactly where each skill is from, by its name."""


class OpenSource(NamedTuple):
    root: str
    origin: str
    commit: str | None


async def fetch(
    source: str, ref: str | None, only: Sequence[str], *, cwd: str, git: Git, temporary: str
) -> FetchedSkills:
    """Read a source's skills, and raise if one of them is not valid."""
    async with opened(source, ref, cwd=cwd, git=git, temporary=temporary) as found:
        skills = await anyio.to_thread.run_sync(folders.read_all, found.root, only)
    return FetchedSkills(skills, found.origin, found.commit)


@contextlib.asynccontextmanager
async def opened(
    source: str, ref: str | None, *, cwd: str, git: Git, temporary: str
) -> AsyncIterator[OpenSource]:
    """Provide a source as a folder, which for a repository is a temporary clone."""
    url, path = source.removeprefix("git+"), resolve(cwd, source)
    if os.path.basename(path).lower() == folders.PAGE.lower():
        path = os.path.dirname(path)
    if os.path.isdir(path):
        bare = all(os.path.exists(os.path.join(path, name)) for name in ("HEAD", "objects"))
        if not bare and ref is None:
            yield OpenSource(os.path.realpath(path), shown_path(path), None)
            return
        url = f"file://{path}"
    elif not _URL.match(url):
        message = f"{_shown(source)} is neither a folder nor a git URL."
        raise MuscleError("SOURCE_NOT_FOUND", message, "Check the path, or give the whole URL.")
    async with scratch.scratch_folder(temporary) as folder:
        # A skill at the top that has no name of its own is named after its repository.
        name = folders.slug(os.path.basename(url.removesuffix(".git").rstrip("/"))) or "repository"
        clone = os.path.join(os.path.realpath(folder), name)
        commit = await _clone(Git(folder, without_repository(git.env)), url, ref, clone)
        yield OpenSource(clone, _shown(url), commit)


async def _clone(git: Git, url: str, ref: str | None, clone: str) -> str | None:
    options = ["--quiet", "--depth=1", "--no-checkout", "--no-recurse-submodules", "--template="]
    if ref:
        options.append(f"--branch={ref}")
    done = await git.attempt(*_NO_HOOKS, "clone", *options, "--", url, clone)
    if done.status:
        raise MuscleError(
            "CLONE_FAILED",
            f"Cannot clone {_shown(url)}: {_shown(done.complaint)}",
            "Give the repository's own address, and check your access to it. "
            "--ref chooses a branch or tag, and --skill a skill.",
        )
    os.makedirs(info := os.path.join(clone, ".git", "info"), exist_ok=True)
    scratch.put(info, "attributes", _AS_COMMITTED)
    git = replace(git, root=clone)
    if commit := await git.line("rev-parse", "--verify", "--quiet", "HEAD"):
        await git.run(*_NO_HOOKS, "reset", "--quiet", "--hard", "--no-recurse-submodules")
    return commit


def origins(source: str, cwd: str) -> list[str]:
    """List the ways in which a receipt may have recorded a source."""
    path = shown_path(resolve(cwd, source))
    return [_shown(source.removeprefix("git+")), path, f"file://{path}"]


def _shown(text: str) -> str:
    return one_line(shown_path(_CREDENTIALS.sub(lambda m: m[1] or m[2], text)), 500)
