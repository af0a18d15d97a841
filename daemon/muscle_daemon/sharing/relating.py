"""Maintain the catalog of projects: add them, and remove those that opted out or are gone."""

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
    """Add a project to the catalog, or remove it and return None if its settings opt out."""
    if is_off(request, project):
        await anyio.to_thread.run_sync(catalog.remove, request.caller, [project.home])
        return None
    found = await fingerprint(request, project)
    await anyio.to_thread.run_sync(catalog.enter, request.caller, project.home, found)
    return found


def tidy(request: Request, prune: Literal["stale", "missing"] | None, days: int) -> Tidied:
    """List the catalog, first removing projects that opted out and those to be pruned."""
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
    """Remove this project from the catalog, and return whether it was there, with warnings.

    A broken catalog gives a warning rather than an error.
    """
    try:
        homes = [request.project.home]
        return bool(await anyio.to_thread.run_sync(catalog.remove, request.caller, homes)), []
    except MuscleError as error:
        return False, [f"This project may still be in the catalog. {error.message} {error.hint}"]
