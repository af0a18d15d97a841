"""Delete the old rows, files and state that a daemon accumulates, when idle and as it stops.

Jobs, backups and output are limited as they are written, and so are not handled here.
"""

import logging
import os
from glob import escape, glob

import anyio

from muscle_client.wire.address import runtime_folder
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import CACHE_NAME, EVENTS_NAME, TEAM_NAME, Project
from muscle_daemon.lanes.ownership import WriterActivity
from muscle_daemon.runtime.services import Services
from muscle_daemon.store import backups, retention
from muscle_daemon.system import litter

_LOG = logging.getLogger(__name__)
_MOST_SESSIONS = 1000


async def tidy(services: Services, *, rows: bool = True) -> None:
    """Delete stale state, files and old rows. It is safe to cancel, and logs database errors."""
    _trim_state(services)
    # Files first: they may be what has filled the disk.
    await anyio.to_thread.run_sync(_clear_files, services.project, abandon_on_cancel=True)
    if not rows:
        return
    try:
        for step in retention.STEPS:
            while await services.database.write(step):
                pass
    except MuscleError as error:
        _LOG.warning("Old records were not thinned out: %s", error.message)
    except Exception:
        _LOG.exception("Old records were not thinned out")


def _trim_state(services: Services) -> None:
    last_active = services.state(WriterActivity).heard_from
    for session in sorted(last_active, key=last_active.__getitem__)[:-_MOST_SESSIONS]:
        del last_active[session]


def _clear_files(project: Project) -> None:
    cache, events = (os.path.join(project.state, name) for name in (CACHE_NAME, EVENTS_NAME))
    copies = backups.folder_of(project.state), backups.safety_folder(project)
    shared = [os.path.join(project.state, "rules"), *glob(f"{escape(project.state)}/{TEAM_NAME}/*")]
    shared = [folder for folder in shared if os.path.realpath(folder) == folder]
    for folder in filter(None, (project.home, project.state, cache, events, *copies, *shared)):
        litter.clear_drafts(folder)
    litter.clear_tool_caches(cache)
    litter.clear_runtime(runtime_folder())
