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

from muscle_daemon.domain.text import shown_path
from muscle_daemon.hosts import archive, dialogue
from muscle_daemon.hosts.dialogue import Said
from muscle_daemon.lanes import records
from muscle_daemon.lanes.lane import Bookmark, Lane, RequestPlace
from muscle_daemon.runtime.request import Request

_LOOK_BACK_BYTES = 1024 * 1024
_MOST_REQUESTS = 500
_MOST_BOOKMARKS = 20
_BEFORE_A_CLAIM = 5
_MOST_SESSIONS = 200


@dataclass
class _Sessions:
    transcripts: dict[str, str] = field(default_factory=dict)
    checkouts: dict[str, set[str]] = field(default_factory=dict)


def note_transcript(request: Request, session: str, path: str) -> None:
    """Remember the transcript that a hook has named, in case its session takes up a Lane."""
    known = request.services.state(_Sessions)
    known.transcripts.pop(session, None)
    known.transcripts[session] = path
    known.checkouts.setdefault(session, set()).add(shown_path(request.project.checkout))
    for old in list(known.transcripts)[:-_MOST_SESSIONS]:
        del known.transcripts[old], known.checkouts[old]


async def opening(request: Request, session: str, *, since: str | None = None) -> list[Bookmark]:
    """Return a bookmark at the end of a new writer's transcript, if it has one.

    With `since`, it goes before the last few requests, which led to the claim and may amend it.
    """
    if not (path := _path_of(request, session)):
        return []
    bookmark = Bookmark(session=session, path=path)

    def look_back() -> None:
        with contextlib.suppress(OSError), _opened(path) as file:
            if (size := os.path.getsize(path)) > _LOOK_BACK_BYTES:
                file.seek(size - _LOOK_BACK_BYTES)  # The row that this cuts will not parse.
            requests = []
            for offset, said in _rows(file):
                if said.kind == "todos":
                    bookmark.todos = offset
                elif said.kind == "request" and since is not None and said.at >= since:
                    requests.append(offset)
            bookmark.read = requests[-_BEFORE_A_CLAIM:][0] if requests else file.tell()

    await anyio.to_thread.run_sync(look_back)
    return [bookmark]


def listening_since(lane: Lane) -> str:
    """Return the time from which a transcript's rows may be news to a Lane, to compare as text."""
    return lane.listening_since or (lane.saved_at or "").removesuffix("Z")


def begin(lane: Lane, bookmarks: list[Bookmark]) -> None:
    """Start to follow a new writer's transcript."""
    sessions = {bookmark.session for bookmark in bookmarks}
    kept = [each for each in lane.bookmarks if each.session not in sessions]
    for new in bookmarks:  # A writer that comes back must not have its requests counted twice.
        earlier = (each.read for each in lane.bookmarks if each.path == new.path)
        new.read = max([new.read, *earlier])
    lane.bookmarks, lane.listening_since = (kept + bookmarks)[-_MOST_BOOKMARKS:], _exact_time()


def after_save(lane: Lane) -> None:
    """Forget what only mattered until a save: earlier writers, and the last answer."""
    lane.bookmarks = [each for each in lane.bookmarks if lane.is_written_by(each.session)]
    for bookmark in lane.bookmarks:
        bookmark.answer = None
    lane.listening_since, lane.imported_save = _exact_time(), ""


async def catch_up(request: Request, lane_id: str, *, least_bytes: int = 1) -> None:
    """Read what a Lane's writer has added to its transcript, if that is `least_bytes` or more."""
    database = request.database
    async with request.services.locks.hold(f"transcripts {lane_id}"):
        if not (then := await database.read(records.get, lane_id)):
            return
        lane = then.model_copy(deep=True)
        if lane.writer and all(each.session != lane.writer for each in lane.bookmarks):
            # Whoever made a worktree for the Lane may be going on with other work elsewhere.
            seen_in = request.services.state(_Sessions).checkouts.get(lane.writer, {lane.checkout})
            if lane.checkout in seen_in and (path := _path_of(request, lane.writer)):
                since = listening_since(lane)
                lane.bookmarks.append(Bookmark(session=lane.writer, path=path, since=since))
        for bookmark in lane.bookmarks:
            if lane.listens_to(bookmark.session) and _unread(bookmark) >= least_bytes:
                await anyio.to_thread.run_sync(_read_on, bookmark, lane)
        if lane.bookmarks != then.bookmarks:
            await database.write(_store, then, lane)


def said_at(path: str, offset: int | None) -> Said | None:
    """Read the row at an offset, or return None if the transcript no longer has it."""
    if offset is None:
        return None
    with contextlib.suppress(OSError), _opened(path) as file:
        file.seek(offset)
        return dialogue.said_in(file.readline(archive.LONGEST_LINE))
    return None


def _path_of(request: Request, session: str) -> str | None:
    named = request.services.state(_Sessions).transcripts.get(session)
    return named or dialogue.transcript_of(session, request.caller)


def _unread(bookmark: Bookmark) -> int:
    with contextlib.suppress(OSError):
        return abs(os.path.getsize(bookmark.path) - bookmark.read)
    return 0


def _read_on(bookmark: Bookmark, lane: Lane) -> None:
    """Move a bookmark to its transcript's end, adding the requests on the way to the Lane."""
    path, places = bookmark.path, lane.requests
    with contextlib.suppress(OSError), _opened(path) as file:
        if os.path.getsize(path) < bookmark.read:  # The host has rewritten the file.
            bookmark.read, bookmark.since = 0, lane.listening_since
            bookmark.answer, bookmark.todos = None, None
        waiting = (place for place in places if place.is_queued and place.path == path)
        queued = [(p, said.text) for p in waiting if (said := said_at(path, p.offset))]
        file.seek(bookmark.read)
        for offset, said in _rows(file):
            if said.kind == "todos":
                bookmark.todos = offset
            elif said.at and said.at < bookmark.since:
                continue
            elif said.kind == "answer":
                bookmark.answer = offset
            elif said.kind == "queued":
                places.append(RequestPlace(path=path, offset=offset, at=said.at, is_queued=True))
                queued = [*queued[-_MOST_REQUESTS:], (places[-1], said.text)]
            else:
                left_the_queue = [place for place, text in queued if text in said.text]
                queued = [each for each in queued if each[0] not in left_the_queue]
                if said.kind == "request" and left_the_queue:  # It keeps its place and its number.
                    first = left_the_queue.pop(0)
                    first.offset, first.at, first.is_queued = offset, said.at, False
                elif said.kind == "request":
                    places.append(RequestPlace(path=path, offset=offset, at=said.at))
                for place in (place for place in left_the_queue if place in places):
                    places.remove(place)
                del places[:-_MOST_REQUESTS]
        bookmark.read = file.tell()


def _rows(file: BinaryIO) -> Iterator[tuple[int, Said]]:
    for line in archive.whole_lines(file):
        if line and (said := dialogue.said_in(line)):
            yield file.tell() - len(line), said


def _opened(path: str) -> BinaryIO:
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        raise FileNotFoundError(path)
    return open(path, "rb")


def _store(connection: Connection, then: Lane, read: Lane) -> None:
    lane = records.get(connection, then.id)
    # If a save or a claim came between, the next call reads these rows again.
    if lane and (lane.bookmarks, lane.requests) == (then.bookmarks, then.requests):
        lane.bookmarks, lane.requests = read.bookmarks, read.requests[-_MOST_REQUESTS:]
        for place in (place for place in lane.requests if not place.number):
            place.number = lane.requests_seen = lane.requests_seen + 1
        records.save(connection, lane)


def _exact_time() -> str:
    """Write the present time as the hosts do, so that the two compare as text."""
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
