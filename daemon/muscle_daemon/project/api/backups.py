"""Declare the operations that create, list, inspect and restore backups."""

import functools

import anyio
from pydantic import Field

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.project import backups as restoring
from muscle_daemon.runtime import online_backup
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import backups
from muscle_daemon.store.backups import Backup, Kind


@operation("backups.create", effect="record")
async def create(request: Request, params: Params) -> Backup:
    """Copy the database now. The latest ten such copies are kept."""
    request.memory()
    return await online_backup.create(request.services, "manual")


class ListBackupsParams(Params):
    type: Kind | None = option(None, "Only of this kind.")
    limit: int = option(20, "How many to list.", flags="-n", ge=1, le=10_000)


class Backups(Record):
    backups: list[Backup]


_WHOLE = "Each backup holds all of memory. Leave --type out."
_RETIRED = {
    "type=full": _WHOLE,
    "type=memory": _WHOLE,
    "type=claude_md": "`muscle optimize-host-docs` writes the block again from memory.",
    "type=config": "`muscle settings reset` leaves a copy beside .muscle/config.yaml.",
}


@operation("backups.list", effect="read", place="either", retired=_RETIRED)
async def list_(request: Request, params: ListBackupsParams) -> Backups:
    """List backups, newest first. This works when the database does not."""
    found = map(backups.describe, backups.paths(request.project).values())
    return Backups(backups=[b for b in found if params.type in (None, b.kind)][: params.limit])


class OneBackup(Params):
    id: str = option(..., "The backup, as `muscle backups list` names it.", positional=True)


class Inspected(Backup):
    rows: dict[str, int] | None
    problem: str | None = Field(default=None, description="Why it cannot be restored.")


@operation("backups.show", effect="read", place="either")
async def show(request: Request, params: OneBackup) -> Inspected:
    """Check one backup, and count what it holds."""
    path = restoring.find(request.project, params.id)
    try:
        rows, problem = await anyio.to_thread.run_sync(restoring.contents, path), None
    except MuscleError as error:
        rows, problem = None, error.message
    return Inspected(**dict(backups.describe(path)), rows=rows, problem=problem)


class RestoreParams(OneBackup):
    dry_run: bool = option(False, "Only check that it could be restored.")
    force: bool = option(False, "Interrupt running jobs.", flags="--yes -y")


class Restored(Record):
    id: str
    rows: dict[str, int]
    applied: bool
    replaced: str | None = Field(description="The backup that now holds the database replaced.")


@operation("backups.restore", effect="record", place="private")
async def restore(request: Request, params: RestoreParams) -> Restored:
    """Put a backup in place of the database, even a damaged or deleted one.

    The database that it replaces becomes a backup itself.
    """
    request.require_private("backups restore")
    await anyio.to_thread.run_sync(request.refuse_tracked_state)
    path, replaced = restoring.find(request.project, params.id), None
    rows = await anyio.to_thread.run_sync(restoring.contents, path)
    if not params.dry_run:
        action = functools.partial(restoring.restore, request.project, path, force=params.force)
        replaced = await anyio.to_thread.run_sync(action)
    return Restored(id=params.id, rows=rows, applied=not params.dry_run, replaced=replaced)
