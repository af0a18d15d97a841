"""Back up the database while the daemon runs."""

import contextlib
import logging
import os
import sqlite3
import time
from collections.abc import Iterator

from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_daemon.runtime.services import Services
from muscle_daemon.store import audit, backups, state
from muscle_daemon.store.backups import Backup, Kind

_LOG = logging.getLogger(__name__)
_DAY = 86400


async def create(services: Services, kind: Kind) -> Backup:
    path = backups.new_path(services.project.state, kind)
    await _copy(services, path)
    made = backups.describe(path)
    actor: audit.Actor = "user" if kind == "manual" else "muscle"
    event = audit.event("backup_created", made.id, f"{made.bytes:,} bytes", actor)
    await services.database.write(audit.record, [event])
    await update_safety_copy(services)
    return made


async def daily(services: Services) -> None:
    with _errors_logged():
        async with services.locks.hold("backup"):
            folder = backups.folder_of(services.project.state)
            if time.time() - backups.newest_time(folder, "daily") > _DAY:
                await create(services, "daily")


async def update_safety_copy(services: Services) -> None:
    """Refresh the safety copy in git's folder. This works even after `.muscle/` was deleted."""
    with _errors_logged():
        if folder := backups.safety_folder(services.project):
            name = await services.database.write(state.identity)
            await _copy(services, os.path.join(folder, f"safety-{name}.db"))


async def _copy(services: Services, path: str) -> None:
    def copy(connection: Connection) -> None:
        raw = connection.connection.driver_connection
        assert isinstance(raw, sqlite3.Connection)
        backups.copy(raw, path)
        backups.prune(os.path.dirname(path))

    await services.database.read(copy)


@contextlib.contextmanager
def _errors_logged() -> Iterator[None]:
    """Log and swallow errors, so that an automatic backup cannot fail the user's command."""
    try:
        yield
    except (MuscleError, OSError) as error:
        _LOG.warning("No backup was made: %s", error)
