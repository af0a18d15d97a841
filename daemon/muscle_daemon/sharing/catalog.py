"""Store the user's catalog of projects, which all daemons share. It holds no rules or code."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Float,
    LargeBinary,
    MetaData,
    Table,
    delete,
    insert,
    select,
)
from sqlalchemy.exc import DBAPIError

from muscle_client.wire.errors import EXIT_DAEMON, MuscleError, write_error
from muscle_client.wire.project import Project
from muscle_daemon.domain.borrowing import Fingerprint
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.store.engine import make_engine
from muscle_daemon.system.home import home_of, writable_home

NAME = "system.db"
VERSION = 1

_DAY = 86_400

_projects = Table(
    "project_fingerprints",
    MetaData(),
    # Bytes, because a path need not be valid Unicode.
    Column("path", LargeBinary, primary_key=True),
    Column("refreshed_at", Float, nullable=False),
    Column("fingerprint", JSON, nullable=False),
)


class Row(NamedTuple):
    path: str
    refreshed_at: float
    fingerprint: Fingerprint

    @property
    def missing(self) -> bool:
        return not Project(self.path, self.path).has_database()

    def is_stale(self, days: int) -> bool:
        return self.missing or time.time() - self.refreshed_at > days * _DAY


def path_of(caller: Caller) -> str | None:
    """Return the catalog's path, or None if there is none yet. Only `enter` creates it."""
    home = home_of(caller)
    return path if home and os.path.lexists(path := os.path.join(home, NAME)) else None


def enter(caller: Caller, home: str, fingerprint: Fingerprint) -> None:
    path = os.path.join(writable_home(caller), NAME)
    try:
        # Closing any handle on the file would drop the locks that this process holds on it.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        os.chmod(path, 0o600)
    except OSError as error:
        raise write_error(error, path) from error
    with _opened(path) as connection:
        row = (os.fsencode(home), time.time(), fingerprint.model_dump())
        connection.execute(insert(_projects).prefix_with("OR REPLACE").values(row))


def listed(caller: Caller) -> list[Row]:
    if (path := path_of(caller)) is None:
        return []
    with _opened(path) as connection:
        return [
            Row(os.fsdecode(home), float(at), Fingerprint.model_validate(found, extra="ignore"))
            for home, at, found in connection.execute(select(_projects).order_by("path"))
        ]


def remove(caller: Caller, homes: Collection[str]) -> int:
    if not homes or (path := path_of(caller)) is None:
        return 0
    with _opened(path) as connection:
        chosen = _projects.c.path.in_([os.fsencode(home) for home in homes])
        return connection.execute(delete(_projects).where(chosen)).rowcount


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Connection]:
    """Open a transaction under the write lock, so daemons take turns, even to create the table."""
    name = shown_path(path)
    try:
        with make_engine(path, "migrate").begin() as connection:
            version = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
            if version > VERSION:
                message = f"{name} has format {version}, and this muscle reads up to {VERSION}."
                raise MuscleError("CATALOG_TOO_NEW", message, "Upgrade muscle.", EXIT_DAEMON)
            connection.exec_driver_sql("PRAGMA secure_delete=ON")
            if version < VERSION:  # The original MUSCLE's tables may be here too, and stay.
                _projects.create(connection, checkfirst=True)
                connection.exec_driver_sql(f"PRAGMA user_version={VERSION}")
            yield connection
    except (DBAPIError, sqlite3.Error, ValueError, TypeError) as error:
        cause = one_line(str(getattr(error, "orig", "a row is malformed")), 200)
        code, hint = "CATALOG_CORRUPT", "Move it aside: `muscle memory related` makes a new one."
        if "locked" in cause:
            code, hint = "CATALOG_BUSY", "Close the other program that is writing to it."
        elif any(words in cause for words in ("readonly", "unable to open", "full", "disk I/O")):
            code, hint = "CATALOG_UNWRITABLE", "Check its permissions, and the disk's free space."
        message = f"The catalog {name} cannot be used ({cause}), and was left as it is."
        raise MuscleError(code, message, hint, EXIT_DAEMON) from error
