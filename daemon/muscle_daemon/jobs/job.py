"""A job, the plan that it runs, and the events that report its progress."""

import asyncio
import contextlib
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import anyio
from pydantic import Field

from muscle_client.wire.errors import EXIT_INCOMPLETE, EXIT_INTERRUPTED, MuscleError
from muscle_daemon.domain.record import Record

State = Literal["queued", "running", "succeeded", "failed", "cancelled", "interrupted"]

_EVENTS_KEPT = 20


class JobEvent(Record):
    sequence: int
    state: State
    stage: str | None = None
    done: int = 0
    total: int = 0
    news: dict[str, Any] | None = Field(
        default=None, description="From a job that reports as it goes."
    )


def _is_complete(result: dict[str, Any]) -> bool:
    return result.get("status") != "incomplete"


@dataclass(frozen=True)
class Plan:
    """The work of a job whose request has been validated, ready for the runner to start."""

    run: Callable[["Job"], Awaitable[dict[str, Any]]]
    params: dict[str, Any]
    """The params to rebuild the plan from after a restart, relative to the job's checkout."""
    subject: str
    background: bool = False
    stored: bool = True
    model: str | None = None
    """The job's model and endpoint. After a restart, the job waits for a caller that has them."""
    resumes: "Job | None" = None
    succeeded: Callable[[dict[str, Any]], bool] = _is_complete
    """Tells whether a result is a success. If not, the job has failed and can be resumed."""
    mergeable: bool = False
    """Whether an identical job that is queued, or read the same files, can replace this one."""
    version: Callable[[], Awaitable[str]] | None = None
    """Returns a digest of the input files. An identical job with another digest is superseded."""
    joinable: bool = False
    """Whether an identical running job replaces this one, unless their versions differ."""
    repeatable: bool = False
    """Whether the job changes no file, so that it may be started again without being asked."""


@dataclass(eq=False)
class Job:
    kind: str
    checkout: str
    params: dict[str, Any]
    subject: str
    background: bool
    model: str | None
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    state: State = "queued"
    created_at: float = field(default_factory=time.time)
    started_at: float | None = None
    finished_at: float | None = None
    result: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    events: list[JobEvent] = field(default_factory=list)
    stored: bool = True
    waiting: bool = False
    """Whether the job was queued before a restart, and waits for a caller with credentials."""
    aborted: bool = False
    """Whether someone cancelled the job, as opposed to the daemon stopping."""
    version: str | None = None
    superseded_by: str | None = None
    open_tasks: Counter[str] = field(default_factory=Counter, init=False)
    """Counts, by stage, the job's requests that wait for an agent's answer."""
    _followers: int = field(default=0, init=False)
    _followed_at: float = field(default_factory=time.monotonic, init=False)
    _changed: asyncio.Event = field(default_factory=asyncio.Event, init=False)

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def progress(self, stage: str | None = None, done: int = 0, total: int = 0) -> None:
        sequence = self.events[-1].sequence + 1 if self.events else 1
        if stage and self.events and self.events[-1].stage == stage:
            self.events.pop()  # Only a stage's latest count matters.
        event = JobEvent(sequence=sequence, state=self.state, stage=stage, done=done, total=total)
        self.events.append(event)
        self.announce()

    def tell(self, news: dict[str, Any]) -> None:
        self.progress()
        self.events[-1].news = news
        del self.events[:-_EVENTS_KEPT]

    @contextlib.contextmanager
    def followed(self) -> Iterator[None]:
        self._followers += 1
        try:
            yield
        finally:
            self._followers, self._followed_at = self._followers - 1, time.monotonic()

    def is_deserted(self, seconds: float) -> bool:
        return not self._followers and time.monotonic() - self._followed_at > seconds

    def enter(self, state: State) -> None:
        self.state = state
        if state == "running":
            self.started_at = time.time()
        self.finished_at = time.time() if self.ended else None
        if state in ("cancelled", "interrupted"):
            self.error = self._early_end_error().as_dict()
        self.progress()

    def announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def next_change(self, timeout: float) -> None:
        with anyio.move_on_after(timeout):
            await self._changed.wait()

    def _early_end_error(self) -> MuscleError:
        hint = f"`muscle resume {self.id}` runs it again." if self.stored else "Run it again."
        if newer := self.superseded_by:
            why = f"its files changed and job {newer} reviews them"
            message = f"Job {self.id} was dropped, as {why}."
            hint = f"See `muscle jobs show {newer}`."
            return MuscleError("JOB_SUPERSEDED", message, hint, EXIT_INCOMPLETE)
        if self.state == "cancelled":
            message = f"Job {self.id} was cancelled."
            return MuscleError("JOB_CANCELLED", message, hint, EXIT_INTERRUPTED)
        message = f"Job {self.id} was interrupted: its daemon ended before it did."
        return MuscleError("JOB_INTERRUPTED", message, hint, EXIT_INCOMPLETE)
