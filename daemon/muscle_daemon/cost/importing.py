"""Bring hosts' transcripts into the database, a batch at a time."""

import contextlib
import functools
import json
import os
import subprocess
from collections.abc import AsyncGenerator, Sequence
from typing import Any

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_client.wire.launch import python_command
from muscle_daemon.cost import transcript_records
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.encoding import from_json
from muscle_daemon.domain.text import one_line
from muscle_daemon.jobs.job import Job
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import process

_WORKER = "muscle_daemon.hosts.worker"
_LONGEST_BATCH = 256 * 1024 * 1024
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
    async with contextlib.aclosing(_batches(request, json.dumps(order).encode())) as batches:
        async for batch in batches:
            if batch["responses"] or batch["actions"] or batch["cursors"]:
                await database.write(functools.partial(transcript_records.save, batch=batch))
            job.progress("transcripts", batch["done"], batch["total"])
    return batch


async def _batches(request: Request, order: bytes) -> AsyncGenerator[dict[str, Any], None]:
    """The pipe holds the worker back while a batch is stored, so neither side grows."""
    command, env = python_command(_WORKER)
    try:
        async with process.started(command, cwd="/", env=env, stdin=subprocess.PIPE) as worker:
            assert worker.stdin and worker.stdout and worker.stderr
            lines = BufferedByteReceiveStream(worker.stdout)
            with contextlib.suppress(anyio.IncompleteRead, anyio.BrokenResourceError):
                await worker.stdin.send(order)
                await worker.stdin.aclose()
                while True:
                    batch = from_json((await lines.receive_until(b"\n", _LONGEST_BATCH)).decode())
                    yield batch
                    if "counts" in batch:
                        return
            said = b"".join([chunk async for chunk in worker.stderr])
            raise process.ProcessError(process.Completed(await worker.wait(), b"", said).complaint)
    except process.ProcessError as error:
        message = f"The import stopped: {one_line(request.masked(str(error)), 300)}."
        hint = "What was read is kept. Run it again to go on."
        raise MuscleError("IMPORT_FAILED", message, hint, EXIT_INCOMPLETE) from error
