"""Store and query the token counts and actions imported from hosts' transcripts."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import Field
from sqlalchemy import Connection, Table, delete, func, insert, select

from muscle_daemon.domain.record import Record
from muscle_daemon.store.tables import host_actions, host_responses, transcripts

KEPT = {host_responses: 250_000, host_actions: 150_000, transcripts: 20_000}

_TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
# Within a file, the last row of a response is its final one. A fork's copy may be an earlier one.
_LATER_WINS = (
    "ON CONFLICT (id) DO UPDATE SET "
    + ", ".join(f"{name} = excluded.{name}" for name in ("model", "source", *_TOKENS))
    + " WHERE excluded.source = source OR excluded.output_tokens > output_tokens"
)


class HostUsage(Record):
    provider: str
    model: str
    responses: int
    input_tokens: int = Field(description="Neither read from the cache nor written to it.")
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    total_tokens: int


class Action(NamedTuple):
    provider: str
    session: str
    at: float
    kind: str
    """The kind is `edit`, `test`, `lint`, or `other` for any other command with a huge output."""
    text: str
    """This is the path of the edited file, or the command line that was run."""
    tool: str
    outcome: str
    bytes: int


def cursors(connection: Connection) -> list[dict[str, Any]]:
    """Load the cursors that record how far each transcript file has been read."""
    return list(connection.scalars(select(transcripts.c.cursor)))


def save(connection: Connection, batch: Mapping[str, Sequence[Any]]) -> None:
    """Save a batch. Saving it twice changes nothing, so an interrupted import can be rerun."""
    # Use the driver directly: binding this many rows by name is slower than parsing them.
    for table, name, verb, clause in (
        (host_responses, "responses", "INSERT", _LATER_WINS),
        (host_actions, "actions", "REPLACE", ""),
    ):
        if rows := [tuple(row) for row in batch[name]]:
            marks = ", ".join("?" * len(table.c))
            connection.exec_driver_sql(f"{verb} INTO {table.name} VALUES ({marks}) {clause}", rows)
    if read := [{"id": c["id"], "at": time.time(), "cursor": c} for c in batch["cursors"]]:
        connection.execute(insert(transcripts).prefix_with("OR REPLACE"), read)


def trim(connection: Connection) -> int:
    """Delete the oldest rows over the limits, and return how many responses and actions went."""
    dropped = {table: _trim(connection, table, most) for table, most in KEPT.items()}
    return dropped[host_responses] + dropped[host_actions]


def _trim(connection: Connection, table: Table, most: int) -> int:
    if (excess := size(connection, table) - most) <= 0:
        return 0
    oldest = select(table.c.id).order_by(table.c.at).limit(excess)
    return connection.execute(delete(table).where(table.c.id.in_(oldest))).rowcount


def size(connection: Connection, table: Table) -> int:
    return connection.scalar(select(func.count()).select_from(table)) or 0


def usage(connection: Connection, since: float) -> list[HostUsage]:
    """Sum the hosts' token usage since a time, by provider and model."""
    columns = host_responses.c
    keys = columns.provider, columns.model
    query = select(*keys, func.count(), *(func.sum(columns[name]) for name in _TOKENS))
    return [
        HostUsage(
            provider=provider,
            model=model,
            responses=responses,
            total_tokens=sum(sums),
            **dict(zip(_TOKENS, sums, strict=True)),
        )
        for provider, model, responses, *sums in connection.execute(
            query.where(columns.at >= since).group_by(*keys).order_by(*keys)
        )
    ]


def last_import(connection: Connection) -> float | None:
    """Return the time at which a transcript was last read, or None if none ever was."""
    moment: float | None = connection.scalar(select(func.max(transcripts.c.at)))
    return moment


def actions(connection: Connection, since: float) -> list[Action]:
    """Load the hosts' actions since a time, grouped by session and in order within each."""
    columns = host_actions.c
    query = select(*(columns[name] for name in Action._fields)).where(columns.at >= since)
    order = columns.provider, columns.session, columns.at, columns.position
    # Share repeated strings, since a daemon never gives back all the memory that it has used.
    seen: dict[str, str] = {}
    return [
        Action._make(seen.setdefault(v, v) if isinstance(v, str) else v for v in row)
        for row in connection.execute(query.order_by(*order))
    ]
