"""Declare the commands that rank the user's projects and refresh their catalog."""

from typing import Literal

import anyio
from pydantic import Field

from muscle_client.wire.project import resolve
from muscle_daemon.domain.borrowing import Fingerprint
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing import relatives, source
from muscle_daemon.sharing.api.borrowing import exclusive
from muscle_daemon.sharing.relatives import Related


class CatalogParams(Params):
    prune_stale: bool | None = option(
        None, "Take out projects that are stale or gone.", negatable=True
    )
    stale_days: int = option(90, "Days without a refresh that make one stale.", ge=0, le=100_000)


class RelatedParams(CatalogParams):
    refresh: bool = option(True, "Enter this project, or renew its entry.", negatable=True)
    include_stale: bool = option(False, "Also list projects that are stale or gone.")
    hide_stale: bool = option(False, "Leave them out, as by default.")
    limit: int = option(10, "How many to list.", flags="-n", ge=1, le=10_000)


@operation("memory.related", effect="record")
async def related(request: Request, params: RelatedParams) -> Related:
    """Rank your other projects by how like this one they are. It imports nothing.

    It enters this project's languages, dependencies and layout in ~/.muscle/system.db.
    """
    exclusive(include_stale=params.include_stale, hide_stale=params.hide_stale)
    return await relatives.rank(
        request,
        params.limit,
        params.stale_days,
        refresh=params.refresh,
        prune=bool(params.prune_stale),
        include_stale=params.include_stale,
    )


class RefreshCatalogParams(CatalogParams):
    project: str = option(".", "The project to enter.", metavar="PATH", pattern=r"^[^\x00]+$")
    missing_only: bool = option(False, "Prune, but only the projects that are gone.")
    all_stale: bool = option(False, "The same as --prune-stale.")


class Refreshed(Record):
    project_path: str
    fingerprint: Fingerprint | None = Field(description="Null if its settings keep it out.")
    catalog_size: int
    pruned: list[str]


@operation("memory.refresh-catalog", effect="record")
async def refresh_catalog(request: Request, params: RefreshCatalogParams) -> Refreshed:
    """Enter a project in the catalog that `memory related` ranks, or renew its entry."""
    from muscle_daemon.sharing import relating

    exclusive(
        missing_only=params.missing_only,
        all_stale=params.all_stale,
        no_prune_stale=params.prune_stale is False,
    )
    project = source.project_at(resolve(request.caller.cwd, params.project))
    found = await relating.refresh(request, project)
    prune: Literal["stale", "missing"] | None = None
    if params.missing_only:
        prune = "missing"
    elif params.prune_stale or params.all_stale:
        prune = "stale"
    rows, pruned = await anyio.to_thread.run_sync(relating.tidy, request, prune, params.stale_days)
    return Refreshed(
        project_path=shown_path(project.home),
        fingerprint=found,
        catalog_size=len(rows),
        pruned=list(map(shown_path, pruned)),
    )
