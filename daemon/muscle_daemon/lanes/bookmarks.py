"""Follow the transcripts of a Lane's writers, noting where things were said but not the words.

Each byte is read once, mostly as hooks arrive, so a long session does not slow a brief down.
"""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import BinaryIO

import anyio
from sqlalchemy import Connection

from muscle_daemon.hosts import archive, dialogue
from muscle_daemon.hosts.dialogue import Said
from muscle_daemon.lanes import records
from muscle_daemon.lanes.lane import Bookmark, Lane, RequestPlace
from muscle_daemon.runtime.request import Request

_LOOK_BACK_BYTES = 1024 * 1024
_MOST_REQUESTS = 500
_MOST_QUEUED = 20
_MOST_SESSIONS = 200


@dataclass
class _Transcripts:
    by_session: dict[str, str] = field(default_factory=dict)


def note_transcript(request: Request, session: str, path: str) -> None:
    """Remember the transcript that a hook has named, in case its session takes up a Lane."""
    known = request.services.state(_Transcripts).by_session
    known.pop(session, None)
    known[session] = path
    for old in list(known)[:-_MOST_SESSIONS]:
        del known[old]


async def opening(request: Request, session: str, *, with_last_request: bool) -> list[Bookmark]:
    """Return a bookmark at the end of a new writer's transcript, if it has one."""
    if not (path := _path_of(request, session)):
        return []
    bookmark = Bookmark(session=session, path=path)

    def look_back() -> None:
        with contextlib.suppress(OSError), _opened(path) as file:
            if (size := os.path.getsize(path)) > _LOOK_BACK_BYTES:
                file.seek(size - _LOOK_BACK_BYTES)  # The row that this cuts will not parse.
            last_request = None
            for offset, said in _rows(file):
                if said.kind == "todos":
                    bookmark.todos = offset
                elif said.kind == "request" and with_last_request:
                    last_request = offset
            bookmark.read = file.tell() if last_request is None else last_request

    await anyio.to_thread.run_sync(look_back)
    return [bookmark]


def begin(lane: Lane, bookmarks: list[Bookmark]) -> None:
    """Start to follow a new writer's transcript."""
    sessions = {bookmark.session for bookmark in bookmarks}
    kept = [each for each in lane.bookmarks if each.session not in sessions]
    for new in bookmarks:  # A writer that comes back must not have its requests counted twice.
        earlier = (each.read for each in lane.bookmarks if each.path == new.path)
        new.read = max([new.read, *earlier])
    lane.bookmarks, lane.listening_since = (kept + bookmarks)[-_MOST_QUEUED:], _exact_time()


def after_save(lane: Lane) -> None:
    """Forget what only mattered until a save: earlier writers, and the last answer."""
    lane.bookmarks = [each for each in lane.bookmarks if lane.is_written_by(each.session)]
    for bookmark in lane.bookmarks:
        bookmark.answer, bookmark.queued = None, []
    lane.listening_since = _exact_time()


async def catch_up(request: Request, lane_id: str, *, least_bytes: int = 1) -> None:
    """Read what a Lane's writer has added to its transcript, if that is `least_bytes` or more."""
    database = request.database
    async with request.services.locks.hold(f"transcripts {lane_id}"):
        lane = await database.read(records.get, lane_id)
        if not lane or not lane.writer:
            return
        known = [each.model_copy(deep=True) for each in lane.bookmarks]
        is_new = all(each.session != lane.writer for each in known)
        if is_new and (path := _path_of(request, lane.writer)):
            since = lane.listening_since or lane.saved_at or ""
            known.append(Bookmark(session=lane.writer, path=path, since=since))
        found = []
        for bookmark in known:
            if lane.is_written_by(bookmark.session) and _unread(bookmark) >= least_bytes:
                found += await anyio.to_thread.run_sync(_read_on, bookmark, lane)
        if known != lane.bookmarks:
            await database.write(_store, lane, known, found)


def said_at(path: str, offset: int | None) -> Said | None:
    """Read the row at an offset, or return None if the transcript no longer has it."""
    if offset is None:
        return None
    with contextlib.suppress(OSError), _opened(path) as file:
        file.seek(offset)
        return dialogue.said_in(file.readline(archive.LONGEST_LINE))
    return None


def _path_of(request: Request, session: str) -> str | None:
    named = request.services.state(_Transcripts).by_session.get(session)
    return named or dialogue.transcript_of(session, request.caller)


def _unread(bookmark: Bookmark) -> int:
    with contextlib.suppress(OSError):
        return abs(os.path.getsize(bookmark.path) - bookmark.read)
    return 0


def _read_on(bookmark: Bookmark, lane: Lane) -> list[RequestPlace]:
    found, path = list[RequestPlace](), bookmark.path
    with contextlib.suppress(OSError), _opened(path) as file:
        if os.path.getsize(path) < bookmark.read:  # The host has rewritten the file.
            bookmark.read, bookmark.since = 0, lane.listening_since
            bookmark.answer, bookmark.todos, bookmark.queued = None, None, []
        queued = {at: said.text for at in bookmark.queued if (said := said_at(path, at))}
        file.seek(bookmark.read)
        for offset, said in _rows(file):
            if said.kind == "todos":
                bookmark.todos = offset
            elif said.at and said.at < bookmark.since:
                continue
            elif said.kind == "answer":
                bookmark.answer = offset
            elif said.kind == "queued":
                queued = dict([*queued.items(), (offset, said.text)][-_MOST_QUEUED:])
            else:
                queued = {at: text for at, text in queued.items() if text not in said.text}
                if said.kind == "request":
                    found.append(RequestPlace(number=0, path=path, offset=offset, at=said.at))
                    del found[:-_MOST_REQUESTS]
        bookmark.read, bookmark.queued = file.tell(), list(queued)
    return found


def _rows(file: BinaryIO) -> Iterator[tuple[int, Said]]:
    for line in archive.whole_lines(file):
        if line and (said := dialogue.said_in(line)):
            yield file.tell() - len(line), said


def _opened(path: str) -> BinaryIO:
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        raise FileNotFoundError(path)
    return open(path, "rb")


def _store(
    connection: Connection, then: Lane, bookmarks: list[Bookmark], found: list[RequestPlace]
) -> None:
    lane = records.get(connection, then.id)
    # If a save or a claim came between, the next call reads these rows again.
    if lane and lane.bookmarks == then.bookmarks:
        for place in found:
            place.number = lane.requests_seen = lane.requests_seen + 1
        lane.bookmarks, lane.requests = bookmarks, (lane.requests + found)[-_MOST_REQUESTS:]
        records.save(connection, lane)


def _exact_time() -> str:
    """Write the present time as the hosts do, so that the two compare as text."""
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
