"""Wait for a task that the caller may take, restarting its job if the daemon had ended."""

import math
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from muscle_client.wire.errors import EXIT_DAEMON, EXIT_INCOMPLETE, MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.jobs.job import Job
from muscle_daemon.runtime.request import Request
from muscle_daemon.tasks import jobs, rows
from muscle_daemon.tasks.board import Board

PART_CHARACTERS = 20_000
FOLLOW_UP_SECONDS = 1
"""This is long enough for a job to ask what follows from the answer that it has just received."""

_POLL_SECONDS = 0.05


class TaskPlace(Record):
    id: str
    file: str
    line: int
    end_line: int


class Task(Record):
    id: str
    job_id: str
    stage: str
    parts: int = Field(description="In how many parts `tasks show --part` gives the prompt.")
    places: list[TaskPlace] = Field(default=[], description="For `judge`: what needs a verdict.")
    prompt: str


class NextTask(Record):
    status: Literal["task", "waiting", "done"] = Field(
        description="`waiting`: the job is not over, but has no task for this caller now."
    )
    timed_out: bool = False
    tasks: dict[str, int] = Field(default={}, description="How many tasks are open, by stage.")
    exit_code: int = 0
    task: Task | None = None


def task_of(
    task_id: str, job_id: str, stage: str, prompt: str, places: Iterable[dict[str, Any]]
) -> Task:
    parts = math.ceil(len(prompt) / PART_CHARACTERS)
    return Task(
        id=task_id,
        job_id=job_id,
        stage=stage,
        parts=parts,
        places=[TaskPlace(**place) for place in places],
        prompt=prompt,
    )


async def next_task(
    request: Request,
    job_id: str | None,
    stage: str | None,
    timeout: float,
    for_leased: float,
    pass_number: int | None = None,
) -> NextTask:
    """Wait `timeout` seconds for a task, but only `for_leased` while others hold them all."""
    request.require_initialised("Answering tasks")
    board, started = request.services.state(Board), time.monotonic()
    await _restart_interrupted(request, job_id)
    while watched := _running_jobs(request, job_id):
        tasks = board.of(watched)
        wanted = [task for task in tasks if stage in (None, task.request.stage)]
        wanted = [task for task in wanted if pass_number in (None, task.request.pass_number)]
        counts = Counter(task.request.stage for task in tasks)
        if task := board.lease(wanted):
            asked = task.request
            found = task_of(task.id, task.job.id, asked.stage, asked.prompt, asked.places)
            return NextTask(status="task", tasks=counts, task=found)
        waited = time.monotonic() - started
        patience = for_leased if wanted else FOLLOW_UP_SECONDS
        if (tasks and waited >= patience) or waited >= timeout:
            timed_out = not tasks or waited < patience
            return NextTask(
                status="waiting", timed_out=timed_out, tasks=counts, exit_code=EXIT_INCOMPLETE
            )
        await board.next_change(_POLL_SECONDS)
    if request.services.ending:
        raise MuscleError("DAEMON_STOPPING", "The daemon is stopping.", "Ask again.", EXIT_DAEMON)
    return NextTask(status="done")


def _running_jobs(request: Request, job_id: str | None) -> list[Job]:
    active, board = request.services.runner.active(), request.services.state(Board)
    if job_id:
        return [job for job in active if job.id == job_id]
    here = (job for job in active if job.checkout == request.project.checkout)
    return [job for job in here if board.is_for_agents(job)]


async def _restart_interrupted(request: Request, job_id: str | None) -> None:
    """Restart the named job if it was interrupted, or else the checkout's interrupted ones."""
    candidates, refusals = [], []
    if job_id:
        candidates = [await request.services.runner.find(job_id)]
    elif not _running_jobs(request, None):
        candidates = await request.database.read(rows.jobs_to_restart, request.project.checkout)
    for job in (job for job in candidates if job.state == "interrupted"):
        try:
            await jobs.restart(request, job)
        except MuscleError as error:
            refusals.append(error)
    if refusals and not _running_jobs(request, job_id):
        raise refusals[0]
