"""Bring hosts' transcripts into the database, a batch at a time."""

import contextlib
import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_daemon.cost import transcript_records
from muscle_daemon.cost.transcript_records import HostUsage
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.hosts.archive import config_folder
from muscle_daemon.jobs.job import Job
from muscle_daemon.runtime.request import Request
from muscle_daemon.store.tables import host_responses
from muscle_daemon.system import process
from muscle_daemon.system.workers import NotImported, Worker

if TYPE_CHECKING:
    from muscle_daemon.hosts import worker
else:
    worker = NotImported("muscle_daemon.hosts.worker")

_READ = Worker(worker.batches)
_FOLDERS = {"claude": "projects", "codex": "sessions"}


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


def folders(caller: Caller, providers: Sequence[str]) -> dict[str, str]:
    """Map each host to the folder in which it keeps the transcripts of all its projects."""
    return {
        provider: os.path.realpath(
            os.path.join(config_folder(provider, caller), _FOLDERS[provider])
        )
        for provider in providers
    }


async def update(
    request: Request, job: Job, places: dict[str, str], since: float, days: int
) -> TranscriptsImported:
    """Import what is new in the hosts' transcripts, trim old records, and report on both."""
    database = request.memory()
    async with request.services.locks.hold("import transcripts"):
        before = await database.read(transcript_records.size, host_responses)
        last = await run(request, job, places, since)
        after = await database.read(transcript_records.size, host_responses)
        warnings = last["problems"]
        if dropped := await database.write(transcript_records.trim):
            warnings.append(f"The {dropped:,} oldest records were dropped, to bound the size.")
        usage = await database.read(transcript_records.usage, since)
    usage, failed = [u for u in usage if u.provider in places], "files_failed" in last["counts"]
    return TranscriptsImported(
        status="incomplete" if failed else "complete",
        since_days=days,
        searched=[shown_path(folder) for folder in places.values()],
        new_responses=after - before,
        usage=usage,
        total_tokens=sum(each.total_tokens for each in usage),
        warnings=warnings,
        exit_code=EXIT_INCOMPLETE if failed else 0,
        **last["counts"],
    )


async def run(request: Request, job: Job, places: dict[str, str], since: float) -> dict[str, Any]:
    """Import transcripts, and return the worker's last batch, with its `counts` and `problems`."""
    database, checks = request.memory(), request.configuration(trust_project=True).settings.checks
    named = {checks.compile: "lint", checks.lint: "lint", checks.test: "test"}
    arguments = {
        "project": request.project,
        "folders": places,
        "since": since,
        "checks": {line: purpose for line, purpose in named.items() if line},
        "secrets": sorted(request.secrets()),
        "cursors": await database.read(transcript_records.cursors),
    }
    try:
        async with contextlib.aclosing(_READ.stream(arguments)) as batches:
            async for batch in batches:
                if batch["responses"] or batch["actions"] or batch["cursors"]:
                    await database.write(functools.partial(transcript_records.save, batch=batch))
                job.progress("transcripts", batch["done"], batch["total"])
    except process.ProcessError as error:
        message = f"The import stopped: {one_line(request.masked(str(error)), 300)}."
        hint = "What was read is kept. Run it again to go on."
        raise MuscleError("IMPORT_FAILED", message, hint, EXIT_INCOMPLETE) from error
    return batch
