"""Open connections to SQLite, and turn its failures into errors that a user can act on."""

import contextlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from typing import Literal
from urllib.parse import quote

from sqlalchemy import Connection, Engine, UpdateBase, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import NullPool

from muscle_client.wire.errors import EXIT_DAEMON, MuscleError
from muscle_daemon.domain.encoding import from_json, to_json

Role = Literal["write", "read", "migrate", "throwaway", "observe"]

NO_DB_HINT = "`muscle review --no-db` works meanwhile."

_LOG_LIMIT = f"journal_size_limit={16 << 20}"  # Else the WAL stays as big as the largest write.
_PRAGMAS: dict[Role, tuple[str, ...]] = {
    "write": ("journal_mode=WAL", "foreign_keys=ON", "synchronous=FULL", _LOG_LIMIT),
    "throwaway": ("synchronous=OFF", "journal_mode=WAL", "foreign_keys=ON"),
    "read": ("query_only=ON",),
    # With foreign keys on, rebuilding a parent table deletes its children.
    "migrate": ("foreign_keys=OFF", "synchronous=FULL"),
    "observe": (),
}


def make_engine(path: str, role: Role) -> Engine:
    options = "mode=rw"
    if role == "observe":
        # Even a reader creates the WAL files, unless it is told that nothing will change.
        options = "mode=ro" if os.path.exists(path + "-wal") else "mode=ro&immutable=1"

    def connect() -> sqlite3.Connection:
        uri = f"file:{quote(os.fsencode(path))}?{options}"
        # The driver's own transaction handling would leave schema changes outside a transaction.
        raw = sqlite3.connect(uri, uri=True, timeout=10, isolation_level=None)
        try:
            for pragma in _PRAGMAS[role]:
                raw.execute(f"PRAGMA {pragma}")
        except BaseException:
            raw.close()
            raise
        return raw

    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN" if role in ("read", "observe") else "BEGIN IMMEDIATE")

    engine = create_engine(
        "sqlite://",
        creator=connect,
        poolclass=NullPool,
        hide_parameters=True,
        json_serializer=to_json,
        json_deserializer=from_json,
    )
    event.listen(engine, "begin", begin)
    return engine


def on_change(engine: Engine, note: Callable[[str], None]) -> None:
    """Call `note` with the name of each table that a statement is about to change."""

    def before(connection: Connection, statement: object, *_: object) -> None:
        if isinstance(statement, UpdateBase):
            note(statement.entity_description["name"])

    event.listen(engine, "before_execute", before)


@contextlib.contextmanager
def explained(path: str) -> Iterator[None]:
    """Turn failures of the file or the disk into errors that say what to do. Bugs pass through."""
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        cause = str(getattr(error, "orig", error))
        if any(words in cause for words in ("malformed", "not a database", "no such table")):
            raise corrupt(path, cause) from error
        for words, code, hint in (
            ("is full", "DISK_FULL", "Free some space."),
            ("disk I/O", "DISK_FULL", "The disk may be full or failing: check it."),
            ("readonly", "READ_ONLY", "Make it and its folder writable."),
            ("unable to open", "READ_ONLY", "Make it and its folder writable."),
            ("locked", "DATABASE_BUSY", "Close the other program that is writing to it."),
        ):
            if words in cause:
                message = f"Cannot write to {path}: {cause}."
                raise MuscleError(code, message, f"{hint} {NO_DB_HINT}", EXIT_DAEMON) from error
        raise


def corrupt(path: str, cause: str) -> MuscleError:
    return MuscleError(
        "DATABASE_CORRUPT",
        f"{path} is damaged ({cause}), and was left as it is.",
        f"See `muscle backups list`, or move it aside and run `muscle init`. {NO_DB_HINT}",
        EXIT_DAEMON,
    )
