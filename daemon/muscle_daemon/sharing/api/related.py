"""The catalog of the user's projects, and which of them are like this one."""

import os
from typing import Literal

import anyio
from pydantic import Field

from muscle_client.wire.project import resolve
from muscle_daemon.domain.borrowing import Fingerprint, Mode
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path, timestamp
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing import links, source
from muscle_daemon.sharing.api.borrowing import exclusive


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


class Relative(Record):
    name: str
    project_path: str
    score: float = Field(description="From 0 to 1.")
    reasons: list[str]
    refreshed_at: str
    stale: bool
    missing: bool
    linked: Mode | None


class Related(Record):
    enabled: bool = Field(description="False if project.related_project_mode is off.")
    fingerprint: Fingerprint | None
    projects: list[Relative]
    more: bool
    unrelated: int = Field(description="Projects in the catalog with no language in common.")
    hidden_stale: int
    pruned: list[str]


@operation("memory.related", effect="record")
async def related(request: Request, params: RelatedParams) -> Related:
    """Rank your other projects by how like this one they are. It imports nothing.

    It enters this project's languages, dependencies and layout in ~/.muscle/system.db.
    """
    from muscle_daemon.sharing import fingerprints, relating

    exclusive(include_stale=params.include_stale, hide_stale=params.hide_stale)
    modes = {link.project_path: link.mode for link in await request.memory().read(links.listed)}
    project, days = request.project, params.stale_days
    off = relating.is_off(request, project)
    ours = await relating.refresh(request, project) if params.refresh or off else None
    rows, pruned = await anyio.to_thread.run_sync(
        relating.tidy, request, "stale" if params.prune_stale else None, days
    )
    found, others = [], [row for row in rows if row.path != project.home and not off]
    if not off:
        stored = (row.fingerprint for row in rows if row.path == project.home)
        ours = ours or next(stored, None) or await relating.fingerprint(request, project)
        for row in others:
            score, reasons = fingerprints.likeness(ours, row.fingerprint)
            found += [
                Relative(
                    name=shown_path(os.path.basename(row.path)),
                    project_path=shown_path(row.path),
                    score=score,
                    reasons=reasons,
                    refreshed_at=timestamp(row.refreshed_at),
                    stale=row.is_stale(days),
                    missing=row.missing,
                    linked=modes.get(row.path),
                )
            ] * bool(score)
    shown = [each for each in found if params.include_stale or not each.stale]
    return Related(
        enabled=not off,
        fingerprint=ours,
        projects=sorted(shown, key=lambda each: -each.score)[: params.limit],
        more=len(shown) > params.limit,
        unrelated=len(others) - len(found),
        hidden_stale=len(found) - len(shown),
        pruned=list(map(shown_path, pruned)),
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
    prune: Literal["stale", "missing"] | None = (
        "missing"
        if params.missing_only
        else "stale"
        if params.prune_stale or params.all_stale
        else None
    )
    rows, pruned = await anyio.to_thread.run_sync(relating.tidy, request, prune, params.stale_days)
    return Refreshed(
        project_path=shown_path(project.home),
        fingerprint=found,
        catalog_size=len(rows),
        pruned=list(map(shown_path, pruned)),
    )
