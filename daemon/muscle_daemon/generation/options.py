"""Hold a session's validated options, and locate the folders in which it works."""

import os
from dataclasses import dataclass
from typing import Literal

from muscle_client.wire.address import runtime_folder
from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_client.wire.project import (
    SESSIONS_NAME,
    STATE_NAME,
    Project,
    is_within,
    locate,
    resolve,
)
from muscle_daemon.context_packs.packs import Pack
from muscle_daemon.domain.text import shown_path
from muscle_daemon.generation import committing
from muscle_daemon.generation.limits import Budget
from muscle_daemon.runtime.request import Request, from_checkout
from muscle_daemon.runtime.services import Services
from muscle_daemon.system.settings import Settings
from muscle_daemon.toolchain import setup

EvalMode = Literal["all", "sequential", "parallel"]


@dataclass(frozen=True)
class RunOptions:
    task: str
    """Secrets in the task are already masked."""
    language: str | None
    root: str
    """This is the output folder's path, with symbolic links resolved."""
    settings: Settings
    max_iterations: int
    timeout: float
    budget: Budget
    eval_mode: EvalMode
    allow_warnings: bool
    use_remedies: bool
    commit: bool
    warnings: list[str]
    pack: Pack | None = None
    push: bool = False


def output_root(request: Request, output: str) -> str:
    root = existing = resolve(request.caller.cwd, output)
    while not os.path.lexists(existing):
        existing = os.path.dirname(existing)
    home = os.path.realpath(request.caller.env.get("HOME") or "/")
    if not os.path.isdir(existing):
        cause = f"{shown_path(existing)} is not a folder"
    elif {".git", STATE_NAME} & set(from_checkout(request, root).lower().split("/")):
        cause = "it belongs to git or to muscle"
    elif is_within(home, root):
        cause = "it holds your whole home folder, whose files the model would be shown"
    elif not os.access(existing, os.W_OK | os.X_OK):
        cause = f"{shown_path(existing)} is read-only"
    else:
        return root
    message = f"Cannot write into {shown_path(root)}: {cause}."
    raise MuscleError("BAD_OUTPUT", message, "Name another folder with --output.")


def session_folder(services: Services, session_id: str) -> str:
    if services.private:
        return os.path.join(runtime_folder(), SESSIONS_NAME, session_id)
    parent = os.path.join(services.project.state, SESSIONS_NAME)
    if os.path.islink(parent):  # It could have come with a clone, and could lead anywhere.
        message = f"{shown_path(parent)} is a symbolic link, so nothing is written there."
        raise MuscleError("WRITE_FAILED", message, "Remove it.", EXIT_REFUSED)
    return os.path.join(parent, session_id)


async def repository_of(request: Request, root: str) -> Request | None:
    """Return a request for the repository that would track files in `root`, or None."""
    repo = Request(request.services, locate(root), request.caller)
    if not (repo.project.git_dir and repo.git.program):
        return None
    ignored = repo.project.checkout != root and await committing.is_ignored(repo.git, root)
    return None if ignored else repo


async def files_in(request: Request, root: str) -> list[str]:
    """List the files under `root`, relative to it, that are not ignored, vendored or built."""
    if not os.path.isdir(root):
        return []
    repository = await repository_of(request, root)
    seen_from = repository or Request(request.services, Project(root, root), request.caller)
    target = root[len(seen_from.project.checkout) :].lstrip("/")
    selection = await setup.select(seen_from, target)
    return [path[len(target) :].lstrip("/") for path in selection.files]
