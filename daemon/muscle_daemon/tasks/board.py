"""Hold the open tasks of running jobs, and lease each to one agent at a time.

Leases live in memory only. After a restart every open task is offered again, and the first answer
to arrive counts.
"""

import asyncio
import time
import weakref
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import anyio

from muscle_daemon.domain.text import digest
from muscle_daemon.jobs.job import Job
from muscle_daemon.models.agent import NewTask
from muscle_daemon.models.failures import ModelError
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.model_names import AGENT
from muscle_daemon.tasks import rows

_LEASES_BEFORE_GIVING_UP = 6


@dataclass
class OpenTask:
    id: str
    job: Job
    request: NewTask
    offers: int = 0
    leased_until: float = 0
    answer: str | None = None
    answered: anyio.Event = field(default_factory=anyio.Event)

    @property
    def is_leased(self) -> bool:
        return time.monotonic() < self.leased_until


@dataclass
class _Run:
    """What the board knows about one run of a job."""

    started_at: float | None
    heard_at: float = 0
    """When a task of the job was last parked, fetched or answered."""
    asked: Counter[str] = field(default_factory=Counter)


class Board:
    def __init__(self) -> None:
        self.open: dict[str, OpenTask] = {}
        self._runs: weakref.WeakKeyDictionary[Job, _Run] = weakref.WeakKeyDictionary()
        self._changed = asyncio.Event()

    def is_for_agents(self, job: Job) -> bool:
        """Tell whether an agent is the job's model, or has been asked in place of that model."""
        return job.model == AGENT or job in self._runs

    def expect(self, job: Job) -> None:
        """Note that a job which is about to be restarted asked an agent the last time."""
        self._runs.setdefault(job, _Run(None))

    def of(self, jobs: Iterable[Job]) -> list[OpenTask]:
        wanted = set(jobs)
        return [task for task in self.open.values() if task.job in wanted]

    def lease(self, tasks: Iterable[OpenTask]) -> OpenTask | None:
        """Lease the oldest free task, preferring one that nobody may still be working on."""
        free = (task for task in tasks if not task.is_leased)
        if task := min(free, key=lambda task: task.offers, default=None):
            task.offers += 1
            task.leased_until = time.monotonic() + task.request.lease_seconds
            self._heard(task.job)
        return task

    def release(self, job: Job) -> None:
        """End the leases on a job's tasks, for an agent that takes the job over."""
        for task in self.of([job]):
            task.leased_until = 0
            self._heard(job)

    def deliver(self, task_id: str, answer: str) -> None:
        if task := self.open.get(task_id):
            task.answer = answer
            task.answered.set()
            self._close(task)
            self._heard(task.job)

    async def next_change(self, timeout: float) -> None:
        with anyio.move_on_after(timeout):
            await self._changed.wait()

    def new_id(self, job: Job, request: NewTask) -> str:
        """Return an id that the same request gets again when its job is restarted."""
        if job not in self._runs or self._runs[job].started_at != job.started_at:
            self._runs[job] = _Run(job.started_at)
        asked, content = self._runs[job].asked, digest(request.stage, request.prompt)
        asked[content] += 1
        return digest(job.id, content, asked[content])[:12]

    async def answer_to(self, task: OpenTask) -> str:
        """Offer a task until it is answered, or until its job has been left alone for too long."""
        job, patience = task.job, task.request.lease_seconds * _LEASES_BEFORE_GIVING_UP
        self.open[task.id] = task
        job.open_tasks[task.request.stage] += 1
        job.announce()
        self._heard(job)
        try:
            while task.answer is None:
                left = self._runs[job].heard_at + patience - time.monotonic()
                if left <= 0:
                    raise ModelError("fatal", f"no agent answered within {patience:g} seconds")
                with anyio.move_on_after(left):
                    await task.answered.wait()
            return task.answer
        finally:
            self._close(task)

    def _close(self, task: OpenTask) -> None:
        if self.open.pop(task.id, None):
            task.job.open_tasks -= Counter([task.request.stage])

    def _heard(self, job: Job) -> None:
        self._runs[job].heard_at = time.monotonic()
        self._changed.set()
        self._changed = asyncio.Event()


async def park(request: Request, job: Job, task: NewTask) -> str:
    """Store a job's request as a task, and wait for an agent's answer."""
    board = request.services.state(Board)
    task_id = board.new_id(job, task)
    earlier = await request.database.write(rows.open_unless_answered, task_id, job.id, task)
    return earlier or await board.answer_to(OpenTask(task_id, job, task))
