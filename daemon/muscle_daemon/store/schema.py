"""Create, recognise and migrate the database file. Only the project's lock holder changes it."""

import contextlib
import os
import sqlite3
import time

from sqlalchemy import Connection

import muscle_migrations
from muscle_client.wire.errors import EXIT_DAEMON, MuscleError, write_error
from muscle_client.wire.files import remove_if_present
from muscle_client.wire.project import BACKUPS_NAME
from muscle_daemon.store import tables
from muscle_daemon.store.engine import MEANWHILE, corrupt, explained, make_engine

SIDE_FILES = ("-wal", "-shm", "-journal")


def create(path: str) -> None:
    """Make a new database, whole or not at all: its presence marks a project as initialised."""
    draft = path + ".new"
    try:
        _make_empty(draft)
        migrate(draft)
        with explained(path), make_engine(draft, "write").connect():
            pass  # Switches the file to WAL.
        for suffix in SIDE_FILES:
            # SQLite would replay the log of a database that was moved aside into this one.
            with contextlib.suppress(FileNotFoundError):
                os.rename(path + suffix, f"{path}{suffix}.{int(time.time())}.orphan")
        os.rename(draft, path)
    except OSError as error:
        raise write_error(error, path) from error
    finally:
        with contextlib.suppress(OSError):
            for suffix in ("", *SIDE_FILES):
                remove_if_present(draft + suffix)


def create_throwaway(path: str) -> None:
    """The same tables without Alembic, whose import would slow every uninitialised command."""
    _make_empty(path)
    with explained(path), make_engine(path, "throwaway").begin() as connection:
        tables.metadata.create_all(connection, checkfirst=False)


def bring_up_to_date(path: str) -> None:
    with explained(path), make_engine(path, "read").connect() as connection:
        revision = revision_of(connection, path)
    if revision != tables.REVISION:
        _back_up(path, revision)
        migrate(path)


def revision_of(connection: Connection, path: str) -> str:
    """The schema's revision, or an error if this release must not touch the file."""
    names = set(connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars())
    if not names:
        raise corrupt(path, "it is empty")
    if "alembic_version" not in names:
        origin = "the original MUSCLE" if "schema_version" in names else "another program"
        raise MuscleError(
            "DATABASE_FOREIGN",
            f"{path} was written by {origin}, and was left as it is.",
            f"Move {os.path.dirname(path)} aside and run `muscle init`. {MEANWHILE}",
            EXIT_DAEMON,
        )
    revision = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if not isinstance(revision, str):
        raise corrupt(path, "it names no format")
    if revision > tables.REVISION or not revision.isdigit():
        raise MuscleError(
            "DATABASE_TOO_NEW",
            f"{path} has format {revision[:20]}, and this muscle reads up to {tables.REVISION}.",
            f"Upgrade muscle. {MEANWHILE}",
            EXIT_DAEMON,
        )
    return revision


def migrate(path: str) -> None:
    """Apply all missing migrations in one transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config()
    folder = os.path.dirname(muscle_migrations.__file__)
    config.set_main_option("script_location", folder.replace("%", "%%"))
    with explained(path), make_engine(path, "migrate").begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
            raise corrupt(path, "some rows refer to missing ones")


def _make_empty(path: str) -> None:
    remove_if_present(path)
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))


def _back_up(path: str, revision: str) -> None:
    folder = os.path.join(os.path.dirname(path), BACKUPS_NAME)
    copy = os.path.join(folder, f"format-{revision}.db")
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        _make_empty(copy + ".new")
        with (
            explained(copy),
            contextlib.closing(sqlite3.connect(path)) as source,
            contextlib.closing(sqlite3.connect(copy + ".new")) as target,
        ):
            source.backup(target)
        os.rename(copy + ".new", copy)
    except OSError as error:
        raise write_error(error, copy, EXIT_DAEMON) from error
