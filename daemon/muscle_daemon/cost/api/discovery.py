"""Transcripts, and the chances that they show were missed."""

import time
from typing import Any, Literal

import anyio
from pydantic import Field
from sqlalchemy import Connection, func, select

from muscle_client.wire.errors import EXIT_INCOMPLETE
from muscle_daemon.cost import importing, opportunities, transcript_records
from muscle_daemon.cost.opportunities import Opportunity
from muscle_daemon.cost.transcript_records import HostUsage
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path, timestamp
from muscle_daemon.filters.definitions import built_in_for
from muscle_daemon.hosts import HUGE_BYTES
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.memory.review_runs import total as reviews_since
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.store.tables import findings, host_responses

_MOST_LISTED = 50


class SinceParams(Params):
    since: int = option(30, "How many days to look back.", metavar="DAYS", ge=1, le=100_000)

    def start(self) -> float:
        return max(0, time.time() - self.since * 86_400)


class ImportTranscriptsParams(SinceParams):
    provider: Literal["claude", "codex", "all"] = option("all", "Whose transcripts to read.")


class TranscriptsImported(Record):
    status: Literal["complete", "incomplete"]
    since_days: int
    searched: list[str]
    files: int = Field(default=0, description="This project's transcripts in that time.")
    files_read: int = Field(default=0, description="Those of them that had changed.")
    files_failed: int = 0
    bytes_read: int = 0
    unreadable_rows: int = Field(default=0, description="Damaged, or not of the expected shape.")
    new_responses: int
    usage: list[HostUsage] = Field(description="All that is on record for that time, new or not.")
    total_tokens: int
    warnings: list[str]
    exit_code: int


@operation("optimize.import", effect="record", job=TranscriptsImported)
async def import_(request: Request, params: ImportTranscriptsParams) -> Plan:
    """Read this project's Claude Code and Codex transcripts, for `muscle discover`.

    Only what is new is read. It stores token counts, the paths of edited files, and the masked
    command lines of checks and of huge outputs. It stores no prompt, code or output.
    """
    await request.keeps_records([], "`optimize import`")
    providers = ["claude", "codex"] if params.provider == "all" else [params.provider]
    places, database = importing.folders(request.caller, providers), request.memory()

    def responses(connection: Connection) -> int:
        return transcript_records.size(connection, host_responses)

    async def run(job: Job) -> dict[str, Any]:
        since = params.start()
        async with request.services.locks.hold("import transcripts"):
            before = await database.read(responses)
            end = await importing.run(request, job, places, since)
            new, warnings = await database.read(responses) - before, end["problems"]
            if dropped := await database.write(transcript_records.trim):
                warnings.append(f"The {dropped:,} oldest records were dropped, to bound the size.")
            usage = await database.read(transcript_records.usage, since)
        usage, failed = [u for u in usage if u.provider in places], "files_failed" in end["counts"]
        return TranscriptsImported(
            status="incomplete" if failed else "complete",
            since_days=params.since,
            searched=[shown_path(folder) for folder in places.values()],
            new_responses=new,
            usage=usage,
            total_tokens=sum(each.total_tokens for each in usage),
            warnings=warnings,
            exit_code=EXIT_INCOMPLETE if failed else 0,
            **end["counts"],
        ).model_dump()

    return Plan(run, params.model_dump(exclude_defaults=True), " and ".join(providers))


class DiscoverySummary(Record):
    imported_turns_scanned: int = Field(description="Responses of the hosts' models.")
    actions_scanned: int = Field(description="Edits, checks and huge outputs.")
    review_runs_seen: int
    open_finding_files: int
    opportunity_count: int


class Discovered(Record):
    project_path: str
    since_days: int
    imported_at: str | None = Field(description="When a transcript was last read, if ever.")
    summary: DiscoverySummary
    opportunities: list[Opportunity] = Field(description=f"The {_MOST_LISTED} gravest.")
    no_write_guarantee: bool = True
    hint: str | None = Field(description="What to do, if there was nothing to look at.")


@operation("discover", effect="read", place="either")
async def discover(request: Request, params: SinceParams) -> Discovered:
    """Find failing loops, unchecked edits and huge outputs in imported sessions.

    It writes nothing. `muscle optimize import` brings the sessions in.
    """
    database, since = request.database, params.start()
    actions = await database.read(transcript_records.actions, since)
    usage = await database.read(transcript_records.usage, since)
    imported = await database.read(transcript_records.last_import)
    reviews, files = await database.read(_reviewed, since)
    found = await anyio.to_thread.run_sync(opportunities.find, actions, HUGE_BYTES, built_in_for)
    first = "`muscle init`, then " * request.services.private
    hint = f"Run {first}`muscle optimize import --since {params.since}`."
    return Discovered(
        project_path=shown_path(request.project.home),
        since_days=params.since,
        imported_at=timestamp(imported) if imported else None,
        summary=DiscoverySummary(
            imported_turns_scanned=sum(each.responses for each in usage),
            actions_scanned=len(actions),
            review_runs_seen=reviews,
            open_finding_files=files,
            opportunity_count=len(found),
        ),
        opportunities=found[:_MOST_LISTED],
        hint=None if usage or actions else hint,
    )


def _reviewed(connection: Connection, since: float) -> tuple[int, int]:
    files = select(func.count(findings.c.file.distinct())).where(
        findings.c.state.in_(["open", "regressed"])
    )
    return reviews_since(connection, since), connection.scalar(files) or 0
