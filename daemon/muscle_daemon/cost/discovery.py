"""Build the report of `muscle discover` from the imported transcripts."""

import anyio
from pydantic import Field

from muscle_daemon.cost import opportunities, standings, transcript_records
from muscle_daemon.cost.opportunities import Opportunity
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path, timestamp
from muscle_daemon.filters.definitions import built_in_for
from muscle_daemon.hosts import HUGE_BYTES
from muscle_daemon.memory import review_runs
from muscle_daemon.runtime.request import Request

_MOST_LISTED = 50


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


async def discover(request: Request, since: float, days: int) -> Discovered:
    database = request.database
    actions = await database.read(transcript_records.actions, since)
    usage = await database.read(transcript_records.usage, since)
    imported = await database.read(transcript_records.last_import)
    reviews = await database.read(review_runs.total, since)
    files = await database.read(standings.files_with_open_findings)
    found = await anyio.to_thread.run_sync(opportunities.find, actions, HUGE_BYTES, built_in_for)
    first = "`muscle init`, then " if request.services.private else ""
    hint = f"Run {first}`muscle optimize import --since {days}`."
    return Discovered(
        project_path=shown_path(request.project.home),
        since_days=days,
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
