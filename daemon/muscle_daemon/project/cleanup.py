"""Keep what a daemon accumulates within bounds. It runs in quiet moments, and as the daemon stops.

What is bounded as it is written, such as jobs, backups and output, is not repeated here.
"""

import logging
import os

import anyio

from muscle_client.wire.address import runtime_folder
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import CACHE_NAME, EVENTS_NAME, Project
from muscle_daemon.agents.hooks.state import HookState
from muscle_daemon.lanes.ownership import WriterActivity
from muscle_daemon.runtime.services import Services
from muscle_daemon.store import backups, retention
from muscle_daemon.system import litter

_LOG = logging.getLogger(__name__)
_SESSIONS_HEARD = 1000


async def tidy(services: Services, *, rows: bool = True) -> None:
    """May be cancelled at any point, and fails nothing."""
    _forget(services)
    # Files first: they may be what has filled the disk.
    await anyio.to_thread.run_sync(_clear_files, services.project, abandon_on_cancel=True)
    try:
        for step in retention.STEPS if rows else ():
            while await services.database.write(step):
                pass
    except MuscleError as error:
        _LOG.warning("Old records were not thinned out: %s", error.message)
    except Exception:
        _LOG.exception("Old records were not thinned out")


def _forget(services: Services) -> None:
    heard = services.state(WriterActivity).heard_from
    for session in sorted(heard, key=heard.__getitem__)[:-_SESSIONS_HEARD]:
        del heard[session]
    if not services.runner.active() and not services.background.pending:
        services.state(
            HookState
        ).finished_turns.clear()  # The jobs that were to learn from them never ran.


def _clear_files(project: Project) -> None:
    cache, events = (os.path.join(project.state, name) for name in (CACHE_NAME, EVENTS_NAME))
    copies = backups.folder_of(project.state), backups.safety_folder(project)
    for folder in filter(None, (project.state, cache, events, *copies)):
        litter.clear_drafts(folder)
    litter.clear_tool_caches(cache)
    litter.clear_runtime(runtime_folder())
