"""Declare the operations that list, follow, cancel and resume jobs."""

from dataclasses import replace
from typing import Any

from pydantic import ConfigDict, Field

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import timestamp
from muscle_daemon.jobs import rows
from muscle_daemon.jobs.job import Job, JobEvent, Plan, State
from muscle_daemon.models import routes
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.runtime.operation import Params, UsesModel, operation, option
from muscle_daemon.runtime.planning import plan_again
from muscle_daemon.runtime.request import Request
from muscle_daemon.tasks import jobs as agent_jobs


class JobView(Record):
    id: str
    kind: str
    state: State
    subject: str
    background: bool
    created_at: str
    finished_at: str | None
    progress: JobEvent | None
    waiting_for: str | None = Field(description="What the job needs before it can go on.")
    error: dict[str, Any] | None


def view(job: Job) -> JobView:
    need = f"a command run with the key for {job.model}" if job.model else "the next command"
    if job.open_tasks:
        need = f"an agent to run `muscle tasks next -j {job.id}`"
    copied = ("id", "kind", "state", "subject", "background", "error")
    return JobView(
        **{name: getattr(job, name) for name in copied},
        created_at=timestamp(job.created_at),
        finished_at=timestamp(job.finished_at) if job.finished_at else None,
        progress=job.events[-1] if job.state == "running" and job.events else None,
        waiting_for=need if job.waiting or job.open_tasks else None,
    )


class ProbeParams(Params):
    job_id: str | None = option(None, "Show this job only.", flags="-j", metavar="ID")
    wait: bool = option(False, "Wait for the jobs to end. Exits 3 if one cannot start yet.")
    limit: int = option(20, "How many of the latest jobs to list.", flags="-n", ge=1, le=10_000)


class Jobs(Record):
    jobs: list[JobView]
    exit_code: int


@operation("probe", effect="read")
async def probe(request: Request, params: ProbeParams) -> Jobs:
    """List jobs and their states, newest first."""
    runner = request.services.runner
    chosen = None if params.job_id is None else [await runner.find(params.job_id)]
    if params.wait:
        for job in chosen or [job for job in runner.active() if job.kind != "watch"]:
            await runner.wait(job)
    found = chosen or await runner.recent(params.limit)
    stuck = params.wait and any(job.waiting for job in found)
    return Jobs(jobs=[view(job) for job in found], exit_code=EXIT_INCOMPLETE if stuck else 0)


class DiagnosisParams(Params):
    job_id: str | None = option(
        None, "By default, the background job that ended last, else any.", flags="-j", metavar="ID"
    )


class Diagnosis(Record):
    """A diagnosis holds a job's summary, with the keys of the job's result alongside it."""

    model_config = ConfigDict(extra="allow")

    job: JobView | None
    exit_code: int = 0


@operation("diagnosis", effect="read")
async def diagnosis(request: Request, params: DiagnosisParams) -> Diagnosis:
    """Show the result of a job that has ended.

    The exit code is the job's own, or 3 if it has no result.
    """
    services, job_id = request.services, params.job_id
    if job_id is None:
        # An older result must not pass for that of the background job just asked for.
        pending = [
            job
            for job in await services.runner.recent(1)
            if job.background and not job.ended and job.kind != rows.HOUSEKEEPING
        ]
        job_id = pending[0].id if pending else await services.database.read(rows.latest_ended)
    if job_id is None:
        return Diagnosis(job=None)
    job = await services.runner.find(job_id)
    result = job.result if job.ended else await agent_jobs.waiting(job)
    return Diagnosis(job=view(job), **result or {"exit_code": EXIT_INCOMPLETE})


class OneJob(Params):
    job_id: str = option(
        ..., "The job, as `muscle jobs list` shows it.", metavar="ID", positional=True, flags="-j"
    )


class Aborted(Record):
    job: JobView
    cancelled: bool = Field(description="False if the job had already ended.")


@operation("abort", effect="record")
async def abort(request: Request, params: OneJob) -> Aborted:
    """Cancel a job, and end every program that it started."""
    runner = request.services.runner
    job = await runner.find(params.job_id)
    was_open = not job.ended or await agent_jobs.give_up(request, job)
    await runner.cancel(job)
    runner.collect(job)
    return Aborted(job=view(job), cancelled=was_open and job.state == "cancelled")


@operation("jobs.list", effect="read")
async def list_(request: Request, params: ProbeParams) -> Jobs:
    """List jobs and their states, newest first. `muscle probe` does the same."""
    return await probe(request, params)


class ShowJobParams(Params):
    job_id: str | None = option(
        None,
        "By default, the background job that ended last, else any.",
        metavar="ID",
        positional=True,
        flags="-j",
    )


@operation("jobs.show", effect="read")
async def show(request: Request, params: ShowJobParams) -> Diagnosis:
    """Show the result of a job that has ended. `muscle diagnosis` does the same.

    The exit code is the job's own, or 3 if it has no result.
    """
    return await diagnosis(request, DiagnosisParams(job_id=params.job_id))


@operation("jobs.cancel", effect="record")
async def cancel(request: Request, params: OneJob) -> Aborted:
    """Cancel a job, and end every program that it started. `muscle abort` does the same."""
    return await abort(request, params)


class ResumeJobParams(OneJob, UsesModel):
    shadow: bool = option(False, "Run it in the background.")


class Resumed(Record):
    """A resumed job returns the same result as the operation that started it."""

    model_config = ConfigDict(extra="allow")


@operation("resume", effect="act", job=Resumed)
async def resume(request: Request, params: ResumeJobParams) -> Plan:
    """Run again a job that was interrupted, was cancelled or failed.

    A review does not pay again for the answers that it had. A session of `run` goes on from its
    last checkpoint, and an investigation starts afresh.
    """
    job = await request.services.runner.find(params.job_id)
    if job.state == "succeeded":
        hint = f"`muscle jobs show {job.id}` shows its result."
        raise MuscleError("JOB_FINISHED", f"Job {job.id} has already succeeded.", hint)
    plan = await plan_again(request, job)
    if job.model and not plan.model and not _names_a_usable_model(request):
        message = f"Job {job.id} used {job.model}, and no model is set up here."
        raise MuscleError("NO_MODEL", message, "Set its key, or start a new job.", EXIT_INCOMPLETE)
    return replace(plan, resumes=job, background=params.shadow)


def _names_a_usable_model(request: Request) -> bool:
    """Tell whether --provider leads to a model. The plan of a fix does not name its model."""
    if not request.caller.provider:
        return False
    settings = request.configuration().settings.model
    return isinstance(routes.resolve(request.caller, settings, "fix"), Endpoint)


class FollowJobParams(OneJob):
    after: int = option(0, "The last sequence number already seen.")
    timeout: float = option(10, "How long to wait for news, in seconds.", ge=0, le=300)


class News(Record):
    state: State
    events: list[JobEvent]
    result: dict[str, Any] | None
    error: dict[str, Any] | None


@operation("job.follow", effect="read", command=False)
async def follow(request: Request, params: FollowJobParams) -> News:
    """Wait for a job's next events. Once it has ended, `result` or `error` is set.

    While the job waits for an agent's answers, `result` says so, with the status `waiting`.
    """
    runner = request.services.runner
    job = await runner.find(params.job_id)
    if not job.ended and not job.open_tasks and job.events[-1].sequence <= params.after:
        with job.followed():
            await job.next_change(params.timeout)
    waiting = await agent_jobs.waiting(job)
    runner.collect(job)
    events = [event for event in job.events if event.sequence > params.after]
    result, error = (job.result, job.error) if job.ended else (waiting, None)
    return News(state=job.state, events=events, result=result, error=error)
