"""Share a Lane with a team as a file to commit. A Lane is shared wherever its file is."""

import os

from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_client.wire.project import STATE_NAME, TEAM_NAME
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.lanes import checkpoint, exchange, portable, records, situation
from muscle_daemon.lanes.lane import Lane, id_of
from muscle_daemon.memory import shared_files
from muscle_daemon.runtime.request import Request
from muscle_daemon.workspace import record_files
from muscle_daemon.workspace.record_files import Folder, FolderCache

FOLDER = f"{STATE_NAME}/{TEAM_NAME}/lanes"

_MOST_FILES = 200


def file_of(role: str, name: str) -> str:
    return f"{FOLDER}/{role}-lane-{name.lower()}.md"


async def follow(request: Request) -> list[str]:
    """Take the new Lanes and later versions in this checkout's files, and return warnings."""
    if not (folder := await _files(request)).version:
        return []
    # Without the lock, callers that come together would each import every file.
    async with request.services.locks.hold(FOLDER):
        return await _take(request, folder)


async def _take(request: Request, folder: Folder) -> list[str]:
    problems, warnings = dict(folder.problems), []
    if len(folder.texts) > _MOST_FILES:
        return [f"{FOLDER} was not used: it holds more than {_MOST_FILES} files."]
    seen = request.services.state(_Seen)
    for name, text in folder.texts.items():
        if seen.get(key := (request.project.checkout, name)) == text:
            continue
        try:
            actor = situation.actor_of(request, None)
            taken = await exchange.import_(request, actor, text, origin="team")
            warnings += [each for each in taken.warnings if each != exchange.UNCHANGED]
            seen[key] = text
        except MuscleError as error:
            if error.code == "LANE_EXISTS":  # The Lane has moved on here, or on another branch.
                seen[key] = text
            elif error.code == "LANE_DIVERGED":
                problems[name] = (
                    "it and the Lane here have both changed. "
                    f"`muscle lane import {shown_path(name)}` shows how, and --merge keeps both"
                )
            else:
                problems[name] = f"{error.message} {error.hint}".rstrip(".")
    return warnings + [
        one_line(f"{shown_path(name)} was not used: {why}.", 600) for name, why in problems.items()
    ]


async def update(request: Request, role: str, name: str) -> list[str]:
    """Rewrite a Lane's file, if it is shared and the file has nothing that would be lost."""
    texts = (await _files(request)).texts
    lane = await request.database.read(records.get, id_of(role, name)) if texts else None
    if not lane or file_of(role, name) not in texts:
        return []
    here = await request.database.read(_as_shared, lane)
    try:
        content, extras, _ = exchange.read(request, texts[file_of(role, name)])
    except MuscleError:
        return []  # `follow` has named the fault.
    if portable.relation(exchange.compared(here, content, extras), here) not in ("same", "earlier"):
        return []
    try:
        _write(request, lane, here)
    except MuscleError as error:
        return [f"{error.message} The Lane itself is stored. {error.hint}"]
    return []


async def share(request: Request, role: str, name: str, *, stop: bool) -> str:
    """Write a Lane's first file, or delete it. Return the file's name."""
    lane = await request.memory().read(records.find, role, name)
    if stop:
        shared_files.write(request.project.checkout, {file_of(role, name): None})
    elif not request.configuration().settings.team.enabled:
        hint = "Run `muscle settings set team.enabled true`, or use `muscle lane export`."
        raise MuscleError("TEAM_OFF", "A Lane is shared only in team mode.", hint, EXIT_REFUSED)
    elif not is_shared(request, role, name):
        _write(request, lane, await request.database.read(_as_shared, lane))
    return file_of(role, name)


def is_shared(request: Request, role: str, name: str) -> bool:
    return os.path.lexists(os.path.join(request.project.checkout, file_of(role, name)))


class _Seen(dict[tuple[str, str], str]):
    """Maps each checkout and file name to the text that has been dealt with."""


async def _files(request: Request) -> Folder:
    project, cache = request.project, request.services.state(FolderCache)
    if request.services.private or not os.path.isdir(os.path.join(project.checkout, FOLDER)):
        return record_files.EMPTY
    if not request.configuration().settings.team.enabled:
        return record_files.EMPTY
    return await record_files.load(project, request.git, cache, FOLDER, (".md",))


def _as_shared(connection: Connection, lane: Lane) -> portable.Portable:
    found = exchange.as_portable(connection, lane)
    # A committed file should not name a folder in someone's home.
    found.content.stamp(workspace=f"/{found.content.value('role_home')}")
    return found


def _write(request: Request, lane: Lane, content: portable.Portable) -> None:
    path = file_of(lane.role, lane.name)
    if checkpoint.size(text := portable.render(content)) > record_files.LARGEST:
        hint = f"Go on in a smaller one with `muscle lane continue {lane.label}`."
        raise MuscleError("TOO_LARGE", f"{path} would be over 256 KiB.", hint)
    shared_files.write(request.project.checkout, {path: text})
