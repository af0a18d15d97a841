"""Read another project's rules. Nothing there is written or migrated, and no daemon is started."""

import os
import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, literal_column, select
from sqlalchemy.exc import DBAPIError

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_client.wire.project import Project, locate, tracked_state
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.text import digest, one_line, shown_path
from muscle_daemon.store import schema, tables
from muscle_daemon.store.engine import make_engine

_BUSY_TIMEOUT_MS = 1000


class LenderRules(NamedTuple):
    rules: list[Rule]
    """The rules that are active or were archived only for their age, best first."""
    marks: list[str]
    """Digests of the oldest ids in the database, which identify this project among all others."""

    @property
    def version(self) -> str:
        """Digest the rules, ignoring scores and counts, which change often and are not lent."""
        ordered = sorted(self.rules, key=lambda rule: rule.id)
        return digest([(r.id, r.text, r.advice, r.scope, r.severity, r.is_own) for r in ordered])


def project_at(path: str) -> Project:
    """Return the initialised project that contains this folder."""
    if not os.path.isdir(path):
        message = f"There is no folder {shown_path(path)}."
        raise MuscleError("PROJECT_NOT_FOUND", message, "Name it where it is now, with --project.")
    project = locate(path)
    if not project.has_database() or os.path.islink(project.database):
        message = f"{shown_path(project.home)} has no memory of its own."
        raise MuscleError("SOURCE_NOT_INITIALISED", message, "Run `muscle init` there first.")
    return project


def stamp(home: str) -> list[tuple[int, ...] | None]:
    """Return a stamp that changes whenever the project's database may have changed."""

    def of(path: str) -> tuple[int, ...] | None:
        try:
            facts = os.stat(path)
        except OSError:
            return None
        return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns

    return [of(Project(home, home).database + suffix) for suffix in ("", "-wal")]


def read(project: Project, env: Mapping[str, str]) -> LenderRules:
    home = shown_path(project.home)
    if tracked := tracked_state(project, env):
        raise MuscleError(
            "TRACKED_STATE",
            f"git tracks {tracked[0]} in {home}, so it may be someone else's, and it is not read.",
            "If it is yours, untrack it there with `git rm --cached`.",
            EXIT_REFUSED,
        )
    try:
        with make_engine(project.database, "observe").connect() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_TIMEOUT_MS}")
            schema.revision_of(connection, shown_path(project.database))
            return LenderRules(_rules(connection), _marks(connection))
    except MuscleError as error:
        hints = {
            "DATABASE_TOO_NEW": "Upgrade muscle.",
            "DATABASE_FOREIGN": "Run `muscle init` there first.",
        }
        hint = hints.get(error.code, "Run `muscle doctor` there.")
        raise MuscleError(error.code.replace("DATABASE", "SOURCE"), error.message, hint) from error
    except (DBAPIError, sqlite3.Error) as error:
        cause = one_line(str(getattr(error, "orig", error)), 200)
        if "locked" in cause:
            message = f"The memory of {home} is locked by another program."
            raise MuscleError("SOURCE_BUSY", message, "Try again when that has ended.") from error
        message = f"The memory of {home} cannot be read: {cause}."
        raise MuscleError("SOURCE_CORRUPT", message, "Run `muscle doctor` there.") from error
    except (ValueError, TypeError, AttributeError) as error:
        message = f"The rules of {home} are in a form that this muscle does not know."
        hint = "Upgrade muscle, or run `muscle doctor` there."
        raise MuscleError("SOURCE_CORRUPT", message, hint) from error


def _rules(connection: Connection) -> list[Rule]:
    table = tables.rules
    # A rule that was archived for its age is still worth lending, as nobody withdrew it.
    aged = table.c.details["archived_by"].as_string() == "age"
    query = select(table).where((table.c.status == "active") | aged)
    rows = connection.execute(query.order_by(table.c.score.desc(), table.c.id)).mappings()
    # A later release may add fields without a new format.
    return [Rule.model_validate(row["details"] | dict(row), extra="ignore") for row in rows]


def _marks(connection: Connection) -> list[str]:
    state = tables.project_state
    queries = [select(state.c.value).where(state.c.key == "identity")]
    for table in (tables.rules, tables.review_runs):
        queries.append(select(table.c.id).order_by(literal_column("rowid")).limit(1))
    return [digest(value)[:12] for query in queries if (value := connection.scalar(query))]
