"""Store Lanes, their versions and their journals. Only old journal entries are ever deleted."""

import difflib
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.text import digest, now, one_line
from muscle_daemon.lanes.checkpoint import HEADINGS, REPLACED, Checkpoint, comparable
from muscle_daemon.lanes.lane import EventKind, Lane, LaneEvent, id_of
from muscle_daemon.store import rows
from muscle_daemon.store.tables import lane_contents, lane_events, lanes

JOURNAL: tuple[EventKind, ...] = ("edit", "check", "request", "snapshot")
MOST_REVISIONS = 500

_JOURNAL_KEPT = 5000


def every(connection: Connection, state: str | None = None) -> list[Lane]:
    query = select(lanes).order_by(lanes.c.id)
    return rows.load(connection, Lane, query.where(lanes.c.state == state) if state else query)


def is_any_open(connection: Connection) -> bool:
    return connection.scalar(select(lanes.c.id).where(lanes.c.state != "closed")) is not None


def get(connection: Connection, lane_id: str) -> Lane | None:
    return next(iter(rows.load(connection, Lane, select(lanes).where(lanes.c.id == lane_id))), None)


def find(connection: Connection, role: str, name: str) -> Lane:
    if lane := get(connection, wanted := id_of(role, name)):
        return lane
    known = {lane.id: lane.label for lane in every(connection)}
    message = f"There is no Lane {role} {name}."
    if near := difflib.get_close_matches(wanted, known, 5, 0.4) or list(known)[:5]:
        message += f" The nearest are: {', '.join(known[each] for each in near)}."
    hint = "If it is new, use `muscle lane create`; if it is kept elsewhere, `muscle lane import`."
    raise MuscleError("LANE_NOT_FOUND", message, hint)


def save(connection: Connection, lane: Lane) -> None:
    rows.save(connection, lanes, [(lane, {})])


def checkpoint_of(connection: Connection, lane: Lane, version: int | None = None) -> Checkpoint:
    column = select(lane_contents.c.checkpoint).where(lane_contents.c.lane_id == lane.id)
    checkpoint = Checkpoint.model_validate(connection.scalar(column))
    if version in (None, lane.version):
        return checkpoint
    found = [e for e in events(connection, lane, ["version"]) if e.details["version"] == version]
    if not found:
        message = f"Lane {lane.label} has versions 1 to {lane.version}."
        raise MuscleError("VERSION_NOT_FOUND", message, "`muscle lane history` lists them.")
    old = found[0].details
    checkpoint.header = old["header"]
    for key, section in checkpoint.sections.items():
        if key in REPLACED:
            section.text = old["replaced"][key]
        else:
            section.text = section.text[: old["lengths"][key]]
    return checkpoint


def objective_of(connection: Connection, lane: Lane) -> str:
    return one_line(" ".join(checkpoint_of(connection, lane).items("objective"))[:1000], 200)


def edited(connection: Connection, lane: Lane) -> set[str]:
    """Return every file that the journal says a Lane's writers have edited."""
    query = select(lane_events.c.summary).where(_events_of(lane, ["edit"])).distinct()
    return set(connection.scalars(query))


def revision(checkpoint: Checkpoint, scopes: Collection[str], *, is_closed: bool) -> str:
    """Return a digest of what a Lane says, which is the same in every clone that agrees."""
    items = [sorted(map(comparable, checkpoint.items(key))) for key in HEADINGS]
    return digest(items, sorted(scopes), is_closed)[:8]


def add_version(
    connection: Connection,
    lane: Lane,
    checkpoint: Checkpoint,
    writer: str | None,
    summary: str,
    **details: Any,
) -> int:
    """Store the checkpoint as a new version, and return the number of the version's event.

    Six of the sections only grow, so their lengths are enough to restore an old version.
    """
    lane.version += 1
    content = revision(checkpoint, lane.scopes, is_closed=lane.state == "closed")
    if lane.revisions[-1:] != [content]:
        lane.revisions = [*lane.revisions, content][-MOST_REVISIONS:]
    lane.branch = branch if isinstance(branch := checkpoint.value("branch"), str) else None
    texts = {key: section.text for key, section in checkpoint.sections.items()}
    details |= {"version": lane.version, "header": checkpoint.header, "revision": content}
    details |= {
        "scopes": lane.scopes,
        "closed": lane.state == "closed",
        "unsourced": lane.unsourced,
    }
    details["lengths"] = {key: len(text) for key, text in texts.items() if key not in REPLACED}
    details["replaced"] = {key: texts[key] for key in REPLACED}
    save(connection, lane)
    _set_contents(connection, lane, checkpoint=checkpoint.model_dump())
    return note(connection, lane, "version", writer, summary, **details)


def manifest_of(connection: Connection, lane: Lane) -> bytes | None:
    column = select(lane_contents.c.manifest).where(lane_contents.c.lane_id == lane.id)
    packed: bytes | None = connection.scalar(column)
    return packed


def set_manifest(connection: Connection, lane: Lane, packed: bytes | None) -> None:
    _set_contents(connection, lane, manifest=packed)


def note(
    connection: Connection,
    lane: Lane,
    kind: EventKind,
    writer: str | None,
    summary: str,
    **details: Any,
) -> int:
    row = {"lane_id": lane.id, "kind": kind, "at": now(), "writer": writer, "summary": summary}
    number: int = connection.execute(insert(lane_events), row | {"details": details}).lastrowid
    return number


def events(
    connection: Connection,
    lane: Lane,
    kinds: Collection[str],
    *,
    after: int = 0,
    limit: int | None = None,
) -> list[LaneEvent]:
    """List a Lane's events of the given kinds, newest first."""
    columns = (lane_events.c[name] for name in LaneEvent.model_fields)
    query = select(*columns).where(_events_of(lane, kinds), lane_events.c.number > after)
    found = connection.execute(query.order_by(lane_events.c.number.desc()).limit(limit))
    return [LaneEvent(**row._asdict()) for row in found]


def count(connection: Connection, lane: Lane, kind: EventKind, after: int) -> int:
    where = _events_of(lane, [kind]), lane_events.c.number > after
    return connection.scalar(select(func.count()).select_from(lane_events).where(*where)) or 0


def copy_journal(connection: Connection, source: Lane, target: Lane) -> None:
    """Copy the journal entries made since the source Lane's last save to the target Lane."""
    for event in reversed(events(connection, source, JOURNAL, after=source.saved_event)):
        row = event.model_dump(exclude={"number"}) | {"lane_id": target.id}
        connection.execute(insert(lane_events), row)


def prune_journal(connection: Connection, lane: Lane) -> None:
    number = lane_events.c.number
    old = select(number).where(_events_of(lane, JOURNAL)).order_by(number.desc())
    where = number < lane.saved_event, number.in_(old.offset(_JOURNAL_KEPT))
    connection.execute(delete(lane_events).where(*where))


def _events_of(lane: Lane, kinds: Collection[str]) -> ColumnElement[bool]:
    return (lane_events.c.lane_id == lane.id) & lane_events.c.kind.in_(kinds)


def _set_contents(connection: Connection, lane: Lane, **values: Any) -> None:
    change = update(lane_contents).where(lane_contents.c.lane_id == lane.id).values(**values)
    if not connection.execute(change).rowcount:
        connection.execute(insert(lane_contents), {"lane_id": lane.id, **values})
