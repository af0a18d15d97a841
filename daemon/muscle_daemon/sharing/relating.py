"""Keep the catalog of projects: who is in it, who asked to be left out, and who has gone."""

import contextlib
from typing import Literal, NamedTuple

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project
from muscle_daemon.domain.borrowing import Fingerprint
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing import catalog, fingerprints
from muscle_daemon.sharing.catalog import Row
from muscle_daemon.sharing.census import Census
from muscle_daemon.system import configuration
from muscle_daemon.workspace.git import Git


class Tidied(NamedTuple):
    rows: list[Row]
    pruned: list[str]


def is_off(request: Request, project: Project) -> bool:
    settings = configuration.load(project, request.caller).settings
    return settings.project.related_project_mode == "off"


async def fingerprint(request: Request, project: Project) -> Fingerprint:
    git, scratch = Git.of(project, request.caller), request.services.address.scratch
    return await anyio.to_thread.run_sync(fingerprints.take, await Census.of(project, git, scratch))


async def refresh(request: Request, project: Project) -> Fingerprint | None:
    """Enter a project, or take it out and return None if its settings say so."""
    if is_off(request, project):
        await anyio.to_thread.run_sync(catalog.remove, request.caller, [project.home])
        return None
    found = await fingerprint(request, project)
    await anyio.to_thread.run_sync(catalog.enter, request.caller, project.home, found)
    return found


def tidy(request: Request, prune: Literal["stale", "missing"] | None, days: int) -> Tidied:
    """A project that has since been switched off is taken out before anyone sees it."""
    kept, pruned, withdrawn = [], [], []
    for row in catalog.listed(request.caller):
        off = False
        # Settings that cannot be read are for that project's own commands to report.
        with contextlib.suppress(MuscleError):
            off = is_off(request, Project(row.path, row.path))
        if off:
            withdrawn.append(row.path)
        elif prune and (row.missing if prune == "missing" else row.is_stale(days)):
            pruned.append(row.path)
        else:
            kept.append(row)
    catalog.remove(request.caller, withdrawn + pruned)
    return Tidied(kept, pruned)


async def leave(request: Request) -> tuple[bool, list[str]]:
    """Whether this project was in the catalog, and warnings. A broken one stops nothing."""
    try:
        homes = [request.project.home]
        return bool(await anyio.to_thread.run_sync(catalog.remove, request.caller, homes)), []
    except MuscleError as error:
        return False, [f"This project may still be in the catalog. {error.message} {error.hint}"]
