"""Queue, run and cancel jobs, and recover them after a crash."""

import contextlib
import logging
import time
from collections.abc import Callable
from dataclasses import replace

import anyio
from anyio.abc import TaskGroup

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_daemon.domain.text import one_line
from muscle_daemon.jobs import rows
from muscle_daemon.jobs.job import Job, Plan, State
from muscle_daemon.store.database import Database

_LOG = logging.getLogger(__name__)
_BACKGROUND_AT_ONCE = 2
_MOST_QUEUED = 1000
_UNCOLLECTED_SECONDS = 60


class Runner:
    def __init__(
        self, database: Database, tasks: TaskGroup, explain: Callable[[Exception], MuscleError]
    ) -> None:
        self._database = database
        self._tasks = tasks
        self._explain = explain
        self._background = anyio.Semaphore(_BACKGROUND_AT_ONCE)
        self._live: dict[str, Job] = {}
        """The jobs that have not ended, plus ended jobs that are not in the database."""
        self._scopes: dict[str, anyio.CancelScope] = {}
        self._saving: dict[str, anyio.Event] = {}
        self._stopping = False
        self.last_active = time.monotonic()

    async def recover(self) -> None:
        """Mark the last daemon's running jobs as interrupted, and its queued jobs as waiting."""
        for job in await self._database.read(rows.unfinished):
            self._live[job.id] = job
            if job.state == "queued":
                job.waiting = True
            else:
                await self._end(job, "interrupted")

    async def submit(self, kind: str, checkout: str, plan: Plan) -> Job:
        """Start a job for the plan, or return an active job that will give the same result."""
        job = Job(kind, checkout, plan.params, plan.subject, plan.background, plan.model)
        job.stored = plan.stored
        running = any(other.state == "running" for other in self._duplicates(job, plan))
        version = await plan.version() if running and plan.version else None
        duplicates = self._duplicates(job, plan)
        for earlier in duplicates:
            same_files = version is not None and earlier.version == version
            may_join = plan.joinable and None in (version, earlier.version)
            # A job that is still queued will read the current files.
            if earlier.state == "queued" or same_files or may_join:
                if saving := self._saving.get(earlier.id):
                    # Its id may be given out only once it is on the disk, and that can fail.
                    await saving.wait()
                    return await self.submit(kind, checkout, plan)
                return earlier
        queued = sum(other.state == "queued" for other in self._live.values())
        if plan.background and queued >= _MOST_QUEUED:
            message = f"{_MOST_QUEUED:,} jobs are queued already."
            hint = "Wait for them, or see `muscle jobs list` and `muscle jobs cancel`."
            raise MuscleError("QUEUE_FULL", message, hint, EXIT_REFUSED)
        await self.start(job, plan)
        for earlier in duplicates:
            if earlier.version and version and earlier.id in self._scopes:
                earlier.superseded_by = job.id
                self._scopes[earlier.id].cancel()
        return job

    def _duplicates(self, job: Job, plan: Plan) -> list[Job]:
        def work(each: Job) -> object:
            return each.kind, each.checkout, each.params, each.model, each.background

        live = (j for j in self.active() if not (j.ended or j.aborted or j.superseded_by))
        return [other for other in live if plan.mergeable and work(other) == work(job)]

    async def start(self, job: Job, plan: Plan) -> None:
        """Start a new, waiting or unfinished job. The job is saved before this returns."""
        if job.id in self._scopes:
            message = f"Job {job.id} is already running."
            raise MuscleError("JOB_RUNNING", message, "See `muscle jobs list`.")
        job.waiting, job.aborted, job.result, job.error = False, False, None, None
        job.version = job.superseded_by = None
        job.background, job.model, job.params = plan.background, plan.model, plan.params
        job.enter("queued" if plan.background else "running")
        self._live[job.id], self._scopes[job.id] = job, anyio.CancelScope()
        self._saving[job.id] = anyio.Event()
        try:
            await self._save(job)
        except BaseException:
            del self._live[job.id], self._scopes[job.id]
            raise
        finally:
            self._saving.pop(job.id).set()
        self._tasks.start_soon(self._run, job, plan)

    async def find(self, job_id: str) -> Job:
        job_id = one_line(job_id, 40)
        job = self._live.get(job_id) or await self._database.read(rows.load, job_id)
        if job is None:
            message = f"There is no job {job_id}."
            raise MuscleError("JOB_NOT_FOUND", message, "`muscle jobs list` lists them.")
        return job

    async def recent(self, limit: int) -> list[Job]:
        stored = await self._database.read(rows.recent, limit)
        merged = {job.id: job for job in stored} | self._live
        newest = sorted(merged.values(), key=lambda job: job.created_at, reverse=True)
        return [job for index, job in enumerate(newest) if index < limit or not job.ended]

    def waiting(self) -> list[Job]:
        return [job for job in self._live.values() if job.waiting]

    def active(self) -> list[Job]:
        return [self._live[job_id] for job_id in self._scopes]

    def is_busy(self) -> bool:
        """Tell whether stopping now would lose work, or a result that nobody has fetched."""
        expired = time.time() - _UNCOLLECTED_SECONDS
        for job in list(self._live.values()):
            if job.finished_at and job.finished_at < expired and not job.stored:
                self.collect(job)
        jobs = self._live.values()
        return any(not job.waiting and (not job.ended or not job.stored) for job in jobs)

    def collect(self, job: Job) -> None:
        """Forget an unstored job once its result has been delivered to the client."""
        if job.ended and not job.stored:
            self._live.pop(job.id, None)

    async def wait(self, job: Job) -> None:
        while job.id in self._scopes:
            await job.next_change(60)

    async def cancel(self, job: Job) -> None:
        """Cancel a job, and wait until its subprocesses have ended."""
        if job.id in self._scopes:
            job.aborted = True
            self._scopes[job.id].cancel()
            await self.wait(job)
        elif job.waiting:
            job.waiting = False
            await self._end(job, "cancelled")

    async def end_interrupted(self, job: Job) -> None:
        """Mark an interrupted job as cancelled, so that only `resume` starts it again."""
        self._live[job.id] = job
        await self._end(job, "cancelled")

    async def shut_down(self) -> None:
        self._stopping = True
        for scope in self._scopes.values():
            scope.cancel()
        for job in self.active():
            await self.wait(job)

    async def _run(self, job: Job, plan: Plan) -> None:
        state: State | None = None
        with self._scopes[job.id]:
            try:
                async with self._background if job.background else contextlib.nullcontext():
                    if job.state == "queued":
                        job.enter("running")
                        await self._save(job)
                    job.result = await plan.run(job)
                state = "succeeded" if plan.succeeded(job.result) else "failed"
            except Exception as error:
                job.error, state = self._explain(error).as_dict(), "failed"
        try:
            # Work that was still queued at a shutdown stays queued for the next daemon.
            if state or not self._stopping or job.state == "running":
                await self._end(job, state or ("interrupted" if self._stopping else "cancelled"))
        finally:
            del self._scopes[job.id]
            self.last_active = time.monotonic()
            job.announce()

    async def _end(self, job: Job, state: State) -> None:
        # Save a copy first, so that followers do not see the job end before that is on disk.
        ended = replace(job, events=list(job.events))
        ended.enter(state)
        try:
            await self._save(ended)
            if job.stored:
                del self._live[job.id]
        except Exception as error:
            _LOG.warning("The end of job %s was not stored: %s", job.id, self._explain(error))
        job.enter(state)
        _LOG.info("%s job %s: %s", job.kind, job.id, state)

    async def _save(self, job: Job) -> None:
        if job.stored:
            await self._database.write(rows.save, job)
