"""Declare `optimize import`, which reads hosts' transcripts, and `discover`, which uses them."""

import time
from typing import Any, Literal

from muscle_daemon.cost import discovery, importing
from muscle_daemon.cost.discovery import Discovered
from muscle_daemon.cost.importing import TranscriptsImported
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request


class SinceParams(Params):
    since: int = option(30, "How many days to look back.", metavar="DAYS", ge=1, le=100_000)

    def start(self) -> float:
        return max(0, time.time() - self.since * 86_400)


class ImportTranscriptsParams(SinceParams):
    provider: Literal["claude", "codex", "all"] = option("all", "Whose transcripts to read.")


@operation("optimize.import", effect="record", job=TranscriptsImported)
async def import_(request: Request, params: ImportTranscriptsParams) -> Plan:
    """Read this project's Claude Code and Codex transcripts, for `muscle discover`.

    Only what is new is read. It stores token counts, the paths of edited files, and the masked
    command lines of checks and of huge outputs. It stores no prompt, code or output.
    """
    await request.keeps_records([], "`optimize import`")
    providers = ["claude", "codex"] if params.provider == "all" else [params.provider]
    places = importing.folders(request.caller, providers)

    async def run(job: Job) -> dict[str, Any]:
        result = await importing.update(request, job, places, params.start(), params.since)
        return result.model_dump()

    return Plan(run, params.model_dump(exclude_defaults=True), " and ".join(providers))


@operation("discover", effect="read", place="either")
async def discover(request: Request, params: SinceParams) -> Discovered:
    """Find failing loops, unchecked edits and huge outputs in imported sessions.

    It writes nothing. `muscle optimize import` brings the sessions in.
    """
    return await discovery.discover(request, params.start(), params.since)
