"""Start, join and restart the jobs that an agent answers, and say what such a job waits for."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import anyio
from pydantic import Field

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.runtime.planning import plan_again
from muscle_daemon.system.model_names import AGENT
from muscle_daemon.tasks import board as boards
from muscle_daemon.tasks import rows

if TYPE_CHECKING:
    from muscle_daemon.jobs.job import Job, Plan
    from muscle_daemon.runtime.request import Request

_QUIET_SECONDS = 0.1
_SETTLING_SECONDS = 2


class Waiting(Record):
    """Any job that uses a model gives this in place of its result while it waits for an agent."""

    status: Literal["waiting"] = "waiting"
    job_id: str
    tasks: dict[str, int] = Field(description="How many tasks are open, by stage.")
    expected: int = Field(description="About how many it will have, with those not yet prepared.")
    exit_code: int = EXIT_INCOMPLETE


async def submit(request: Request, kind: str, plan: Plan) -> Job:
    """Start a job. If it uses an agent, take over the same job if that runs or was interrupted."""
    if plan.model == AGENT:
        request.require_initialised("--provider agent")
        if not plan.stored:
            message = "An agent's tasks are kept in the database, and this job may store nothing."
            hint = "Leave --no-db out, or run `muscle enable`."
            raise MuscleError("INVALID_PARAMS", message, hint)
    runner, checkout = request.services.runner, request.project.checkout
    if not plan.stored:
        return await runner.submit(kind, checkout, plan)
    board = request.services.state(boards.Board)

    def is_same(job: Job) -> bool:
        work = job.kind, job.checkout, job.params, job.model
        return work == (kind, checkout, plan.params, plan.model)

    interrupted = await request.database.read(rows.interrupted_jobs, checkout)
    running = next(filter(is_same, runner.active()), None)
    if not running and (job := next(filter(is_same, interrupted), None)):
        board.expect(job)
        await runner.start(job, plan)
        return job
    if plan.model != AGENT and not (running and board.is_for_agents(running)):
        return await runner.submit(kind, checkout, plan)
    if not plan.repeatable:
        # Such a job changes the files itself, so they are compared only while it waits.
        at_rest = running and running.open_tasks
        if running and at_rest and plan.version and await plan.version() != running.version:
            await runner.cancel(running)
        plan = replace(plan, version=None)
    job = await runner.submit(kind, checkout, replace(plan, mergeable=True, joinable=True))
    board.release(job)
    return job


async def give_up(request: Request, job: Job) -> bool:
    """Cancel a job if it is an interrupted one that agents would restart, and tell if it was."""
    interrupted = await request.database.read(rows.interrupted_jobs, job.checkout)
    runner = request.services.runner
    if job.id not in {each.id for each in interrupted} - {each.id for each in runner.active()}:
        return False
    await runner.end_interrupted(job)
    return True


async def restart(request: Request, job: Job) -> None:
    """Start an interrupted job again. One that edits files is refused, as that takes `resume`."""
    plan, runner = await plan_again(request, job), request.services.runner
    if not plan.repeatable:
        raise MuscleError.from_dict(job.error or {})
    if all(other.id != job.id for other in runner.active()):
        request.services.state(boards.Board).expect(job)
        await runner.start(job, plan)


async def waiting(job: Job) -> dict[str, Any] | None:
    """Describe a job's open tasks, or return None if it has none."""
    # Tasks come in bursts, and the caller starts as many agents as it is told of.
    counted, deadline = Counter[str](), time.monotonic() + _SETTLING_SECONDS
    while job.open_tasks and job.open_tasks != counted and time.monotonic() < deadline:
        counted = job.open_tasks.copy()
        await anyio.sleep(_QUIET_SECONDS)
    if not job.open_tasks:
        return None
    progress = job.events[-1]
    expected = max(job.open_tasks.total(), progress.total - progress.done)
    return Waiting(job_id=job.id, tasks=job.open_tasks, expected=expected).model_dump()
