"""Start, join and restart the jobs that an agent answers, and say what such a job waits for."""

import time
from collections import Counter
from dataclasses import replace
from typing import Any, Literal

import anyio
from pydantic import Field

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.jobs import rows
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.runtime.planning import plan_again
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.model_names import AGENT
from muscle_daemon.tasks.board import Board

_QUIET_SECONDS = 0.1
_SETTLING_SECONDS = 2


class Waiting(Record):
    """Any job that uses a model gives this in place of its result while it waits for an agent."""

    status: Literal["waiting"] = "waiting"
    job_id: str
    tasks: dict[str, int] = Field(description="How many tasks are open, by stage.")
    exit_code: int = EXIT_INCOMPLETE


async def submit(request: Request, kind: str, plan: Plan) -> Job:
    """Start a job, or take over the same job if it is running or was interrupted."""
    request.require_initialised("--provider agent")
    if not plan.stored:
        message = "An agent's tasks are kept in the database, and this job may store nothing."
        raise MuscleError("INVALID_PARAMS", message, "Leave --no-db out, or run `muscle enable`.")
    runner, checkout = request.services.runner, request.project.checkout

    def is_same(job: Job) -> bool:
        return (job.kind, job.checkout, job.params) == (kind, checkout, plan.params)

    interrupted = await request.database.read(rows.interrupted, AGENT)
    if not any(map(is_same, runner.active())) and (job := next(filter(is_same, interrupted), None)):
        await runner.start(job, plan)
        return job
    job = await runner.submit(kind, checkout, replace(plan, mergeable=True, joinable=True))
    request.services.state(Board).release(job)
    return job


async def restart(request: Request, job: Job) -> None:
    """Start an interrupted job again. One that edits files is refused, as that takes `resume`."""
    plan, runner = await plan_again(request, job), request.services.runner
    if not plan.repeatable:
        raise MuscleError.from_dict(job.error or {})
    if all(other.id != job.id for other in runner.active()):
        await runner.start(job, plan)


async def waiting(job: Job) -> dict[str, Any] | None:
    """Describe a job's open tasks, or return None if it has none."""
    # Tasks come in bursts, and the caller starts as many agents as it is told of.
    counted, deadline = Counter[str](), time.monotonic() + _SETTLING_SECONDS
    while job.open_tasks and job.open_tasks != counted and time.monotonic() < deadline:
        counted = job.open_tasks.copy()
        await anyio.sleep(_QUIET_SECONDS)
    return Waiting(job_id=job.id, tasks=job.open_tasks).model_dump() if job.open_tasks else None
