"""Bring the database up to date with the shared files of the caller's checkout."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain import memory
from muscle_daemon.domain.text import digest
from muscle_daemon.lessons import committed
from muscle_daemon.memory import dismissals, ledger, shared_files, transaction
from muscle_daemon.memory.update import Update
from muscle_daemon.store import state, tables
from muscle_daemon.team import formats

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from muscle_daemon.domain.record import Record
    from muscle_daemon.memory.shared_files import Records
    from muscle_daemon.runtime.request import Request
    from muscle_daemon.system.settings import Settings

LOCK = "team"


async def follow(request: Request, *, with_dismissals: bool = True) -> None:
    """Mirror whichever kinds of shared file have changed. A review applies dismissals itself."""
    # Whatever keeps this from working is reported by the command that comes next.
    with contextlib.suppress(MuscleError):
        async with request.services.locks.hold(LOCK):
            await follow_under_lock(request, with_dismissals=with_dismissals)


async def follow_under_lock(request: Request, *, with_dismissals: bool = True) -> None:
    database, known = request.database, {}
    if not database.is_blank:
        stamp = database.stamp(tables.project_state)
        known = await database.remember("mirrored", stamp, lambda: database.read(state.mirrored))
    folders = [shared_files.RULES, shared_files.NOTES, *[shared_files.DISMISSALS] * with_dismissals]
    versions = {each: (await shared_files.texts(request, each)).version for each in folders}
    if triggers := (await committed.texts(request)).version:
        is_on = request.configuration().settings.team.enabled
        versions[shared_files.RULES] = digest(versions[shared_files.RULES], triggers, is_on)
    if not (stale := {name for name, now in versions.items() if now != known.get(name, "")}):
        return
    from muscle_daemon.team import mirror  # Only a project that shares files gets this far.

    settings = request.configuration().settings
    if shared_files.RULES in stale:
        worded, (runnables, _) = await _worded(request), await committed.load(request)
        await transaction.write(
            request,
            lambda connection: mirror.of_rules(
                connection,
                worded.by_name.values(),
                runnables,
                settings.memory,
                adopts_triggers=settings.team.enabled,
            ),
        )
    if shared_files.NOTES in stale:
        await database.write(mirror.of_notes, (await _notes(request)).by_name)
    if shared_files.DISMISSALS in stale:
        shared, checkout = await dismissals.load(request), request.project.checkout
        await transaction.write(request, lambda c: _apply(c, checkout, shared, settings))
    await database.write(state.set_mirrored, known | versions)


async def forget(request: Request, names: Iterable[str]) -> None:
    """Have these files' folders mirrored again, even if they are put back as they last were."""
    others = shared_files.NOTES, shared_files.DISMISSALS
    # Triggers have a folder of their own, and are mirrored with the rules in words.
    folders = [
        next((f for f in others if name.startswith(f)), shared_files.RULES) for name in names
    ]
    unknown = dict.fromkeys(folders, "unknown")
    await request.database.write(lambda c: state.set_mirrored(c, state.mirrored(c) | unknown))


async def warnings(request: Request) -> list[str]:
    """Name the shared files that could not be used when this request read them, and say why."""
    folders = shared_files.RULES, shared_files.NOTES, shared_files.DISMISSALS
    if not any(
        [(await shared_files.texts(request, each, again=False)).version for each in folders]
    ):
        return []  # Most projects share nothing, and need not load the formats.
    kinds: dict[str, type[Record]] = {
        shared_files.RULES: formats.SharedRule,
        shared_files.NOTES: formats.SharedNote,
        shared_files.DISMISSALS: dismissals.Dismissal,
    }
    found = [await shared_files.load(request, *each, again=False) for each in kinds.items()]
    return [line for records in found for line in records.warnings]


async def readable(request: Request) -> None:
    """Refuse to list memory in a project that has neither a database nor any shared file."""
    if not any((await request.database.read(state.mirrored)).values()):
        request.memory()


async def _worded(request: Request) -> Records[formats.SharedRule]:
    return await shared_files.load(request, shared_files.RULES, formats.SharedRule)


async def _notes(request: Request) -> Records[formats.SharedNote]:
    return await shared_files.load(request, shared_files.NOTES, formats.SharedNote)


def _apply(
    connection: Connection, checkout: str, shared: Records[dismissals.Dismissal], settings: Settings
) -> None:
    paths = {each.file for each in shared.by_name.values()} | ledger.shared_files(connection)
    entries = ledger.in_files(connection, sorted(paths))
    found, update = [e for e in entries if e.state in memory.UNRESOLVED or e.is_rejected], Update()
    dismissals.apply(checkout, shared, [(entry, entry) for entry in found], update)
    update.store(connection, settings.memory)
