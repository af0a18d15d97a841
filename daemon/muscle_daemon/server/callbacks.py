"""Connect the lower packages to the work of higher ones, which they may not import."""

from __future__ import annotations

from typing import TYPE_CHECKING

from muscle_daemon.agents.hooks import test_runs
from muscle_daemon.lanes import journal
from muscle_daemon.runtime.services import Callbacks
from muscle_daemon.sharing.model_packs import choosing
from muscle_daemon.tasks import board

if TYPE_CHECKING:
    from muscle_daemon.jobs.job import Job
    from muscle_daemon.models.agent import NewTask
    from muscle_daemon.models.endpoint import Endpoint
    from muscle_daemon.models.routes import Role
    from muscle_daemon.runtime.request import Request
    from muscle_daemon.system.settings import Settings


async def _advice(request: Request, job: Job, model: Endpoint, role: Role, is_default: bool) -> str:
    return await choosing.advice(request, job, model, role, is_default)


async def _park(request: Request, job: Job, task: NewTask) -> str:
    return await board.park(request, job, task)


async def _share_memory(request: Request, settings: Settings) -> tuple[list[str], list[str]]:
    from muscle_daemon.team import sharing  # Only team mode needs it.

    return await sharing.share(request, settings)


async def _read_reviews(
    request: Request, settings: Settings, number: int | None, since: float
) -> object:
    from muscle_daemon.pulls import teaching  # Few daemons need it, and it loads an HTTP client.

    return await teaching.gather(request, settings, number, since)


async def _checks_finished(request: Request, command: str, outcome: str) -> None:
    test_runs.note_own(request, outcome)
    await journal.note_check(request, command, outcome)


# Each is a function of this module, so that naming it loads no feature.
CALLBACKS = Callbacks(_advice, _checks_finished, _park, _share_memory, _read_reviews)
