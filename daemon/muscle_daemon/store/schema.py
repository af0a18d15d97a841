"""Create, recognise and migrate the database file. Only the project's lock holder changes it."""

import contextlib
import os
import time
from collections.abc import Callable

from sqlalchemy import Connection

import muscle_migrations
from muscle_client.wire.errors import EXIT_DAEMON, MuscleError, write_error
from muscle_client.wire.files import remove_if_present
from muscle_daemon.store import backups, tables
from muscle_daemon.store.engine import NO_DB_HINT, corrupt, explained, make_engine

SIDE_FILES = ("-wal", "-shm", "-journal")


def create(path: str, fill: Callable[[Connection], object] = lambda _: None) -> None:
    """Create a database atomically, because its presence marks a project as initialised."""
    draft = path + ".new"
    try:
        _make_empty(draft)
        migrate(draft)
        with explained(path), make_engine(draft, "write").begin() as connection:
            fill(connection)
        put_in_place(draft, path)
    except OSError as error:
        raise write_error(error, path) from error
    finally:
        with contextlib.suppress(OSError):
            for suffix in ("", *SIDE_FILES):
                remove_if_present(draft + suffix)


def put_in_place(draft: str, path: str) -> None:
    for suffix in SIDE_FILES:
        # SQLite would replay the log of an earlier database into this one.
        with contextlib.suppress(FileNotFoundError):
            if suffix != "-shm" and os.path.getsize(path + suffix):
                os.rename(path + suffix, f"{path}{suffix}.{int(time.time())}.orphan")
            os.unlink(path + suffix)
    os.rename(draft, path)


def create_throwaway(path: str) -> None:
    _make_empty(path)
    add_throwaway_tables(path)


def add_throwaway_tables(path: str) -> None:
    """Create the tables without Alembic, whose import would slow uninitialised commands."""
    with explained(path), make_engine(path, "throwaway").begin() as connection:
        tables.metadata.create_all(connection, checkfirst=False)


def bring_up_to_date(path: str) -> None:
    with explained(path), make_engine(path, "read").connect() as connection:
        revision = revision_of(connection, path)
    if revision != tables.REVISION:
        backups.copy_file(path, copy := backups.new_path(os.path.dirname(path), "migration"))
        backups.prune(os.path.dirname(copy))
        migrate(path)


def revision_of(connection: Connection, path: str) -> str:
    """Return the schema's revision, or raise if this release must not touch the file."""
    names = set(connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars())
    if not names:
        raise corrupt(path, "it is empty")
    if "alembic_version" not in names:
        origin, advice = "another program", "Move it aside and run `muscle init`."
        if is_original_database(connection):
            origin, advice = "the original MUSCLE", "`muscle init` imports it, and keeps a copy."
        message = f"{path} was written by {origin}, and was left as it is."
        raise MuscleError("DATABASE_FOREIGN", message, f"{advice} {NO_DB_HINT}", EXIT_DAEMON)
    revision = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if not isinstance(revision, str):
        raise corrupt(path, "it names no format")
    if revision > tables.REVISION or not revision.isdigit():
        message = (
            f"{path} has format {revision[:20]}, and this muscle reads up to {tables.REVISION}."
        )
        raise MuscleError("DATABASE_TOO_NEW", message, f"Upgrade muscle. {NO_DB_HINT}", EXIT_DAEMON)
    return revision


def is_original_database(connection: Connection) -> bool:
    names = set(connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars())
    return {"schema_version", "learned_rules"} <= names


def check_whole(connection: Connection, path: str) -> str:
    """Check every page of the database for corruption, and return the schema's revision."""
    revision = revision_of(connection, path)
    if (verdict := connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
        raise corrupt(path, " ".join(str(verdict).split()))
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
