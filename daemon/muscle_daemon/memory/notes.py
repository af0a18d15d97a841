"""Store the notes that people and agents write, which go into prompts beside the rules."""

from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain import wording
from muscle_daemon.domain.memory import Note
from muscle_daemon.domain.text import now, one_line
from muscle_daemon.store import audit
from muscle_daemon.store.tables import notes

_NOTES = select(*(notes.c[name] for name in Note.model_fields))


def add(connection: Connection, *, actor: audit.Actor = "user", **fields: Any) -> Note:
    values: dict[str, Any] = {"created_at": now(), "updated_at": now(), "scope": None} | fields
    note = Note(id=connection.execute(insert(notes), values).lastrowid, **values)
    audit.record(connection, [audit.event("note_added", f"note-{note.id}", note.title, actor)])
    return note


def find(connection: Connection, note_id: int | str) -> Note:
    wanted = one_line(str(note_id), 18).removeprefix("note-")
    number = int(wanted) if wanted.isdecimal() else 0
    if (row := connection.execute(_NOTES.where(notes.c.id == number)).first()) is None:
        message = f"There is no note {wanted}."
        raise MuscleError("NOTE_NOT_FOUND", message, "See `muscle notes list`.")
    return Note(**row._asdict())


def listed(connection: Connection, *categories: str, limit: int | None = None) -> list[Note]:
    """List the notes in these categories, or in all, newest first."""
    query = _NOTES.where(~notes.c.absent).order_by(notes.c.id.desc()).limit(limit)
    query = query.where(notes.c.category.in_(categories)) if categories else query
    return [Note(**row._asdict()) for row in connection.execute(query)]


def unshared(connection: Connection) -> list[Note]:
    """List the notes that have no shared file, oldest first."""
    query = _NOTES.where(~notes.c.absent, notes.c.shared.is_(None)).order_by(notes.c.id)
    return [Note(**row._asdict()) for row in connection.execute(query)]


def total(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(~notes.c.absent)) or 0


def change(connection: Connection, note: Note, **fields: Any) -> Note:
    """Update a note, keeping its earlier text in the audit trail."""
    fields["updated_at"] = now()
    connection.execute(update(notes).where(notes.c.id == note.id), fields | {"absent": False})
    _audit(connection, "note_updated", note)
    return note.model_copy(update=fields)


def remove(connection: Connection, note: Note) -> None:
    connection.execute(delete(notes).where(notes.c.id == note.id))
    _audit(connection, "note_deleted", note)


def duplicates(candidates: list[Note], threshold: float) -> list[list[Note]]:
    """Group the notes that have similar titles and the same category and scope, oldest first."""
    groups: list[tuple[frozenset[str], list[Note]]] = []
    for note in sorted(candidates, key=lambda note: note.id):
        terms = wording.terms(note.title)
        for their_terms, group in groups:
            first = group[0]
            comparable = (first.category, first.scope) == (note.category, note.scope)
            related = comparable and (terms & their_terms or not terms)
            if related and wording.text_similarity(first.title, note.title) >= threshold:
                group.append(note)
                break
        else:
            groups.append((terms, [note]))
    return [group for _, group in groups if len(group) > 1]


def merge(connection: Connection, group: list[Note]) -> None:
    """Merge a group into its first note, appending any text of the others that it lacks."""
    kept, *others = group
    content = kept.content
    for note in others:
        if note.content not in content:
            content = f"{content}\n\n{note.content}".strip()
        remove(connection, note)
    change(connection, kept, content=content)


def _audit(connection: Connection, action: str, note: Note) -> None:
    event = audit.event(action, f"note-{note.id}", note.title, "user", before=note.model_dump())
    audit.record(connection, [event])
