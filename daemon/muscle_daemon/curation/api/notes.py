"""Declare the operations that add, list, show, change, delete and merge notes."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.memory import Note, NoteCategory
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.memory import notes
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.operation import (
    Confirmable,
    Params,
    checked_scope,
    operation,
    option,
    text_of,
)
from muscle_daemon.runtime.request import Request
from muscle_daemon.team import sharing, sync

T = TypeVar("T")

_LONGEST = 1024 * 1024
_TITLE: dict[str, Any] = {"flags": "-t", "pattern": r"\S", "max_length": 500}


class _ContentParams(Params):
    content: str | None = option(None, "Its text.", flags="-m")
    file: str | None = option(
        None,
        "Read its text from this file, or `-`.",
        flags="-f",
        metavar="PATH",
        read_into="content",
    )
    scope: str | None = option(None, "The files that it is about. By default, all.", metavar="GLOB")


class AddNoteParams(_ContentParams):
    category: NoteCategory = option(..., "Workflow and dependency notes are published.", flags="-c")
    title: str = option(..., "What it is about.", **_TITLE)


@operation("notes.add", effect="record")
async def add(request: Request, params: AddNoteParams) -> Note:
    """Write down something that reviews of this project should know."""
    fields = {"content": ""} | _fields(request, params)
    note = await _save(request, lambda c: notes.add(c, actor=request.actor, **fields), is_new=True)
    shared = await publish.share(request, request.configuration().settings)
    request.services.notices += shared.warnings
    return await request.database.read(notes.find, note.id) if shared.files else note


class ListNotesParams(Params):
    category: NoteCategory | None = option(None, "Only in this category.", flags="-c")
    limit: int = option(50, "How many to list.", flags="-l -n", ge=1, le=1_000_000)


class Notes(Record):
    notes: list[Note]
    more: bool
    warnings: list[str] = Field(default=[])


@operation("notes.list", effect="read")
async def list_(request: Request, params: ListNotesParams) -> Notes:
    """List notes, newest first."""
    categories = [params.category] if params.category else []
    await sync.readable(request)
    found = await request.database.read(notes.listed, *categories, limit=params.limit + 1)
    return Notes(
        notes=found[: params.limit],
        more=len(found) > params.limit,
        warnings=await sync.warnings(request),
    )


class OneNote(Params):
    id: str | int = option(..., "The note's number.", positional=True)


@operation("notes.show", effect="read")
async def show(request: Request, params: OneNote) -> Note:
    """Show one note."""
    await sync.readable(request)
    return await request.database.read(notes.find, params.id)


class UpdateParams(_ContentParams, OneNote):
    category: NoteCategory | None = option(None, "Its new category.", flags="-c")
    title: str | None = option(None, "Its new title.", **_TITLE)


@operation("notes.update", effect="record")
async def update(request: Request, params: UpdateParams) -> Note:
    """Change a note. The audit trail keeps what it said before."""
    if not (fields := _fields(request, params)):
        message = "Nothing to change was given."
        raise MuscleError("INVALID_PARAMS", message, "Add --title or --content.")
    return await _save(request, lambda c: notes.change(c, notes.find(c, params.id), **fields))


class DeleteParams(Confirmable, OneNote):
    pass


@operation("notes.delete", effect="record")
async def delete(request: Request, params: DeleteParams) -> Note:
    """Delete a note."""

    def change(connection: Connection) -> Note:
        note = notes.find(connection, params.id)
        params.confirm(f"This deletes note {note.id}, {note.title}.")
        notes.remove(connection, note)
        return note

    return await _save(request, change)


class DedupeParams(Params):
    threshold: float = option(
        0.85, "How alike two titles must be, up to 1.", flags="-t", gt=0, le=1
    )
    dry_run: bool = option(False, "Only show what would be merged.")


class Merge(Record):
    kept: int
    title: str
    merged: list[int]


class Deduped(Record):
    merges: list[Merge]
    applied: bool = Field(description="False with --dry-run.")


@operation("notes.dedupe", effect="record")
async def dedupe(request: Request, params: DedupeParams) -> Deduped:
    """Merge notes with like titles. The oldest takes in the others' text, so none is lost."""

    def change(connection: Connection) -> Deduped:
        merges = []
        for group in notes.duplicates(notes.listed(connection), params.threshold):
            if not params.dry_run:
                notes.merge(connection, group)
            kept, *others = group
            merges.append(Merge(kept=kept.id, title=kept.title, merged=[n.id for n in others]))
        return Deduped(merges=merges, applied=not params.dry_run)

    return await _save(request, change)


def _fields(request: Request, params: AddNoteParams | UpdateParams) -> dict[str, Any]:
    content = text_of(request, params.file, params.content)
    if len(content or "") > _LONGEST:
        message = f"A note may hold {_LONGEST:,} characters."
        raise MuscleError("TOO_LARGE", message, "Keep the text in a file, and name it in the note.")
    fields = {
        "category": params.category,
        "title": params.title and one_line(request.masked(params.title), 1000),
        "content": content and plain(request.masked(content.replace("\r\n", "\n")), 10**8),
        "scope": None if params.scope is None else checked_scope(params.scope),
    }
    return {name: value for name, value in fields.items() if value is not None}


async def _save(request: Request, change: Callable[[Connection], T], *, is_new: bool = False) -> T:
    def tracked(connection: Connection) -> tuple[list[Note], T, list[Note]]:
        before = [] if is_new else notes.listed(connection)
        result, after = change(connection), [] if is_new else notes.listed(connection)
        sharing.require_room(before, after)
        return before, result, after

    async with request.services.locks.hold(sync.LOCK):
        before, result, after = await request.memory().write(tracked)
        await sharing.follow_notes(request, before, after)
    await publish.refresh_pages(request)
    return result
