"""Rank the other projects in the catalog by their similarity to this one."""

import os

import anyio
from pydantic import Field

from muscle_daemon.domain.borrowing import Fingerprint, Mode
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path, timestamp
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing import links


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


async def rank(
    request: Request, limit: int, days: int, *, refresh: bool, prune: bool, include_stale: bool
) -> Related:
    """List the most similar projects. An entry is stale after `days` without a refresh."""
    from muscle_daemon.sharing import fingerprints, relating

    modes = {link.project_path: link.mode for link in await request.memory().read(links.listed)}
    project = request.project
    off = relating.is_off(request, project)
    own = await relating.refresh(request, project) if refresh or off else None
    rows, pruned = await anyio.to_thread.run_sync(
        relating.tidy, request, "stale" if prune else None, days
    )
    found, others = [], [row for row in rows if row.path != project.home and not off]
    if not off:
        stored = (row.fingerprint for row in rows if row.path == project.home)
        own = own or next(stored, None) or await relating.fingerprint(request, project)
        for row in others:
            score, reasons = fingerprints.likeness(own, row.fingerprint)
            relative = Relative(
                name=shown_path(os.path.basename(row.path)),
                project_path=shown_path(row.path),
                score=score,
                reasons=reasons,
                refreshed_at=timestamp(row.refreshed_at),
                stale=row.is_stale(days),
                missing=row.missing,
                linked=modes.get(row.path),
            )
            if score:
                found.append(relative)
    shown = [each for each in found if include_stale or not each.stale]
    return Related(
        enabled=not off,
        fingerprint=own,
        projects=sorted(shown, key=lambda each: -each.score)[:limit],
        more=len(shown) > limit,
        unrelated=len(others) - len(found),
        hidden_stale=len(found) - len(shown),
        pruned=list(map(shown_path, pruned)),
    )
