"""Record findings from an agent or a person, placing and masking them just like a model's."""

from collections.abc import Sequence
from typing import Any

import anyio
from pydantic import Field

from muscle_client.wire.errors import EXIT_INCOMPLETE
from muscle_daemon.domain.finding import Finding, identify
from muscle_daemon.domain.record import Record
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


class FindingsAdded(Record):
    findings: list[Finding]
    dropped_findings: int
    dismissed: int = Field(description="Left out as dismissed earlier, or as of a quiet kind.")
    warnings: list[str]
    exit_code: int


async def submit(
    request: Request, claims: Sequence[Any], settings: Settings
) -> tuple[Recall, list[int]]:
    """Record claims as findings. Return the result, and the indexes of claims matching no code."""
    context = reading_context(request)
    sources, placed = await anyio.to_thread.run_sync(_place, request, claims, context, settings)
    distinct = {(f.file, f.line, f.title.lower()): f for f in placed if f}
    reported = [SeenFinding(f, sources[f.file], "reported") for f in identify(distinct.values())]
    seen = Observation(Scope("file", ""), Snapshot(list(sources.values())), {}, reported)
    async with transaction.begin(request) as database:
        update = Update(actor=request.actor)
        recalled = await recall.recall(request, seen, context, settings, update)
        recalled.accept(recalled.findings)
        await database.write(recall.store, recalled, settings)
    await publish.refresh(request, settings, host_files=False)
    return recalled, [index for index, finding in enumerate(placed) if finding is None]


def report(claims: Sequence[Any], recalled: Recall, dropped: list[int]) -> FindingsAdded:
    why = "it needs a title, and a quote that is in its file, with its line if it is there twice"
    warnings = [f"Finding {index + 1} was dropped: {why}." for index in dropped[:20]]
    warnings += [
        f"Finding {index + 1} has no known severity, so it counts as medium."
        for index, claim in enumerate(claims)
        if index not in dropped and not placing.severity_of(claim)
    ][:20]
    return FindingsAdded(
        findings=recalled.findings,
        dropped_findings=len(dropped),
        dismissed=recalled.dismissed + recalled.quieted,
        warnings=warnings,
        exit_code=EXIT_INCOMPLETE if claims and len(dropped) == len(claims) else 0,
    )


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
