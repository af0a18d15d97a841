"""Find, inspect and restore backups. Restoring stops the daemon first."""

import contextlib
import os

from sqlalchemy import func, select

from muscle_client.wire import control
from muscle_client.wire.errors import EXIT_REFUSED, MuscleError, write_error
from muscle_client.wire.files import remove_if_present
from muscle_client.wire.project import Project
from muscle_daemon.domain.text import one_line
from muscle_daemon.project import setup
from muscle_daemon.store import audit, backups, schema, tables
from muscle_daemon.store.engine import explained, make_engine


def find(project: Project, backup_id: str) -> str:
    if (path := backups.paths(project).get(backup_id)) is None:
        message = f"There is no backup {one_line(backup_id, 80)}."
        raise MuscleError("BACKUP_NOT_FOUND", message, "See `muscle backups list`.")
    return path


def contents(path: str) -> dict[str, int]:
    """Count a backup's rows by table, raising if it is damaged or this version cannot open it."""
    if os.path.isdir(path):
        hint = "To go back to that program, copy them into .muscle/ yourself."
        raise MuscleError("BACKUP_UNUSABLE", f"{path} holds the original MUSCLE's files.", hint)
    try:
        with explained(path), make_engine(path, "observe").connect() as connection:
            schema.check_whole(connection, path)
            counted = (tables.findings, tables.rules, tables.notes, tables.review_runs)
            return {
                t.name: connection.scalar(select(func.count()).select_from(t)) or 0 for t in counted
            }
    except MuscleError as error:
        raise MuscleError("BACKUP_UNUSABLE", error.message, "Choose another backup.") from error


def restore(project: Project, path: str, *, force: bool) -> str | None:
    """Replace the database with a backup, and return the id under which the old one is kept."""
    if not force and control.observe(project).get("active_jobs"):
        hint = "Wait for them, or add --force to interrupt them."
        raise MuscleError("PROJECT_BUSY", "Jobs are running.", hint, EXIT_REFUSED)
    setup.prepare_folder(project)
    draft = project.database + ".restoring"
    try:
        backups.copy_file(path, draft)
        with explained(draft), make_engine(draft, "write").begin() as connection:
            name = backups.describe(path).id
            audit.record(connection, [audit.event("backup_restored", name, name, "user")])
        with setup.exclusive(project):
            kept = _set_aside(project) if project.has_database() else None
            schema.put_in_place(draft, project.database)
        if kept:
            backups.prune(os.path.dirname(kept))
        return kept and backups.describe(kept).id
    except OSError as error:
        raise write_error(error, project.database) from error
    finally:
        remove_if_present(draft)


def _set_aside(project: Project) -> str:
    try:
        backups.copy_file(project.database, kept := backups.new_path(project.state, "replaced"))
    except MuscleError as error:
        if error.code != "DATABASE_CORRUPT":
            raise
        kept = backups.new_path(project.state, "damaged")
        for suffix in ("", "-wal"):
            with contextlib.suppress(FileNotFoundError):
                os.rename(project.database + suffix, kept + suffix)
        os.utime(kept)
    return kept
