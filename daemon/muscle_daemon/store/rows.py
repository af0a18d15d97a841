"""Load and save records whose tables have columns for some fields and `details` for the rest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection, Executable, Select, Table, delete, literal_column, select
from sqlalchemy.dialects.sqlite import insert

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

_BATCH = 500


def load(connection: Connection, kind: type[M], query: Executable) -> list[M]:
    result = connection.execute(query)
    names = list(result.keys())
    columns = [(index, name) for index, name in enumerate(names) if name in kind.model_fields]
    details = names.index("details")
    return [kind.model_validate(row[details] | {n: row[i] for i, n in columns}) for row in result]


def save(
    connection: Connection, table: Table, records: Iterable[tuple[BaseModel, Mapping[str, Any]]]
) -> None:
    """Insert or update records by id. Each is paired with extra columns derived from it."""
    rows, names = [], set(table.c.keys())
    for record, derived in records:
        details = record.model_dump()
        columns = {name: details.pop(name) for name in names & details.keys()}
        rows.append({**columns, **derived, "details": details})
    if rows:
        statement = insert(table)
        latest = {name: statement.excluded[name] for name in rows[0] if name != "id"}
        upsert = statement.on_conflict_do_update(index_elements=["id"], set_=latest)
        connection.execute(upsert, rows)


def newest(table: Table) -> Select[Any]:
    # Times are in whole seconds, so the order of insertion breaks ties.
    return select(table).order_by(table.c.created_at.desc(), literal_column("rowid").desc())


def keep_newest(connection: Connection, table: Table, most: int) -> None:
    old = newest(table).with_only_columns(table.c.id).offset(most)
    connection.execute(delete(table).where(table.c.id.in_(old)))


def counts_by_key(connection: Connection, query: Executable) -> dict[str, int]:
    return {row[0]: row[1] for row in connection.execute(query)}


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Split items into batches that are small enough for one SQL `IN` list."""
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
