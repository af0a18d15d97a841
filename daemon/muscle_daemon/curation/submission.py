"""Findings from an agent or a person. They are placed and masked exactly as a model's are."""

from collections.abc import Sequence
from typing import Any

import anyio

from muscle_daemon.domain.finding import Finding, identify
from muscle_daemon.domain.source import Source
from muscle_daemon.memory import recall, transaction
from muscle_daemon.memory.recall import Observation, Recall
from muscle_daemon.memory.tracking import SeenFinding
from muscle_daemon.memory.update import Update
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import pieces, placing, prompt
from muscle_daemon.stages.context import StageContext, open_source, reading_context
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace.scope import Scope
from muscle_daemon.workspace.snapshot import Snapshot


async def submit(
    request: Request, claims: Sequence[Any], settings: Settings
) -> tuple[Recall, list[int]]:
    """Returns what memory made of them, and the positions of those that match no code."""
    services, context = request.services, reading_context(request)
    sources, placed = await anyio.to_thread.run_sync(_place, request, claims, context, settings)
    distinct = {(f.file, f.line, f.title.lower()): f for f in placed if f}
    sights = [SeenFinding(f, sources[f.file], "reported") for f in identify(distinct.values())]
    seen = Observation(Scope("file", ""), Snapshot(list(sources.values())), {}, sights)
    async with transaction.begin(request):
        recalled = await recall.recall(
            request, seen, context, settings, Update(actor=request.actor)
        )
        recalled.accept(recalled.findings)
        await services.database.write(recall.store, recalled, settings)
    await publish.refresh(request, settings, host_files=False)
    return recalled, [index for index, finding in enumerate(placed) if finding is None]


def _place(
    request: Request, claims: Sequence[Any], context: StageContext, settings: Settings
) -> tuple[dict[str, Source], list[Finding | None]]:
    sources: dict[str, Source] = {}
    views, placed = {}, []
    for claim in claims:
        name, finding = claim.get("file") if isinstance(claim, dict) else None, None
        if isinstance(name, str) and (source := open_source(request, name, settings)):
            source = sources.setdefault(source.path, source)
            if source not in views:
                views[source] = prompt.view_of(source, context)
            finding = placing.place(claim | {"file": source.path}, [pieces.whole(source)], views)
        placed.append(finding and finding.model_copy(update={"source": "agent"}))
    return sources, placed
