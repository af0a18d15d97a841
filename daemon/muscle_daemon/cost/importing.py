"""Bring hosts' transcripts into the database, a batch at a time."""

import contextlib
import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_daemon.cost import transcript_records
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.text import one_line
from muscle_daemon.jobs.job import Job
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import process
from muscle_daemon.system.workers import NotImported, Worker

if TYPE_CHECKING:
    from muscle_daemon.hosts import worker
else:
    worker = NotImported("muscle_daemon.hosts.worker")

_READ = Worker(worker.batches)
_PLACES = {"claude": ("CLAUDE_CONFIG_DIR", "projects"), "codex": ("CODEX_HOME", "sessions")}


def folders(caller: Caller, providers: Sequence[str]) -> dict[str, str]:
    """Where each host keeps the transcripts of all its projects."""
    found, home = {}, caller.env.get("HOME") or "/nonexistent"
    for provider in providers:
        variable, name = _PLACES[provider]
        config = caller.env.get(variable) or os.path.join(home, f".{provider}")
        found[provider] = os.path.realpath(os.path.join(caller.cwd, config, name))
    return found


async def run(request: Request, job: Job, places: dict[str, str], since: float) -> dict[str, Any]:
    """Returns the worker's last batch, which holds its `counts` and `problems`."""
    database, checks = request.memory(), request.configuration(trust_project=True).settings.checks
    named = {checks.compile: "lint", checks.lint: "lint", checks.test: "test"}
    order = {
        "project": request.project,
        "folders": places,
        "since": since,
        "checks": {line: purpose for line, purpose in named.items() if line},
        "secrets": sorted(request.secrets()),
        "cursors": await database.read(transcript_records.cursors),
    }
    try:
        async with contextlib.aclosing(_READ.stream(order)) as batches:
            async for batch in batches:
                if batch["responses"] or batch["actions"] or batch["cursors"]:
                    await database.write(functools.partial(transcript_records.save, batch=batch))
                job.progress("transcripts", batch["done"], batch["total"])
    except process.ProcessError as error:
        message = f"The import stopped: {one_line(request.masked(str(error)), 300)}."
        hint = "What was read is kept. Run it again to go on."
        raise MuscleError("IMPORT_FAILED", message, hint, EXIT_INCOMPLETE) from error
    return batch
