"""Put findings in the ledger that were made outside a review, and so close no others."""

from collections.abc import Sequence

from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.source import Source
from muscle_daemon.memory import recall, transaction
from muscle_daemon.memory.tracking import SeenFinding
from muscle_daemon.memory.update import Update
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import StageContext
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace.scope import Scope
from muscle_daemon.workspace.snapshot import Snapshot


async def note(
    request: Request,
    findings: Sequence[Finding],
    sources: Sequence[Source],
    context: StageContext,
    settings: Settings,
    *,
    store: bool = True,
) -> list[Finding]:
    """Match findings, which have their ids, with the ledger. Return those not dismissed."""
    by_path = {source.path: source for source in sources}
    sights = [SeenFinding(finding, by_path[finding.file], "reported") for finding in findings]
    seen = recall.Observation(Scope("file", ""), Snapshot(list(sources)), {}, sights)
    async with transaction.begin(request) as database:
        recalled = await recall.recall(request, seen, context, settings, Update())
        if store:
            await database.write(recall.store, recalled, settings)
    return recalled.findings
