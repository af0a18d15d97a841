"""Take over a `.muscle/` that the original MUSCLE wrote. Its files are copied first."""

import os
import shutil

from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.files import remove_if_present
from muscle_client.wire.project import CONFIG_NAME, DATABASE_NAME, Project
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.memory import notes, original, rules, scoring
from muscle_daemon.publishing import host_files
from muscle_daemon.store import audit, backups, schema
from muscle_daemon.store.engine import explained, make_engine
from muscle_daemon.system import settings_file
from muscle_daemon.system.settings import MemorySettings

_MIRRORS = ("CLAUDE.md", "AGENT.md", "MEMORY.md", "active-review.md")
_COPIED = (DATABASE_NAME, DATABASE_NAME + "-wal", CONFIG_NAME, *_MIRRORS)


class Adopted(Record):
    backup: str
    rules: int
    notes: int
    settings: list[str]
    settings_left_out: list[str]
    problems: list[str]


def is_from_original(project: Project) -> bool:
    """Tell whether the original MUSCLE wrote `.muscle/`, raising for an unrecognised database."""
    configured = bool(settings_file.keys_of_the_original(os.path.join(project.state, CONFIG_NAME)))
    if not project.has_database():
        return configured
    try:
        with explained(project.database), make_engine(project.database, "observe").connect() as c:
            if schema.is_original_database(c):
                return True
            schema.revision_of(c, project.database)
    except MuscleError as error:
        # The original could corrupt its own database. Its Markdown still holds the rules.
        if not configured or error.code != "DATABASE_CORRUPT":
            raise
        return True
    return False


def adopt(project: Project, tracked: set[str]) -> Adopted:
    """Import the original's rules, notes and settings. The caller must hold the project's lock.

    It may raise OSError.
    """
    folder = backups.new_path(project.state, "original").removesuffix(".db")
    os.makedirs(folder, 0o700)
    hosts = [os.path.join(project.checkout, name) for name in host_files.NAMES]
    copies = {os.path.join(project.state, name): name for name in _COPIED}
    copies |= {path: "root-" + os.path.basename(path) for path in hosts}
    for path, name in copies.items():
        if os.path.isfile(path) and not os.path.islink(path):
            shutil.copy2(path, os.path.join(folder, name))
    legacy = original.read(folder, [os.path.join(folder, copies[path]) for path in hosts])
    config = os.path.join(project.state, CONFIG_NAME)
    keys, values = settings_file.keys_of_the_original(config), settings_file.read(config)
    imported = Adopted(
        backup=shown_path(folder),
        rules=len(legacy.rules),
        notes=len(legacy.notes),
        settings=list(values),
        settings_left_out=[
            key for key in keys if settings_file.ORIGINAL_NAMES.get(key, key) not in values
        ],
        problems=legacy.problems,
    )

    def fill(connection: Connection) -> None:
        rules.save(connection, legacy.rules)
        source = f"From the original MUSCLE, kept in {os.path.basename(folder)}."
        audit.record(connection, [audit.event("rule_imported", r.id, source) for r in legacy.rules])
        scoring.reconsider(connection, [rule.id for rule in legacy.rules], MemorySettings())
        for note in legacy.notes:
            notes.add(connection, **note)

    schema.create(project.database, fill)
    if keys:
        settings_file.write(config, settings_file.HEADER)
        settings_file.edit(config, values)
    for name in set(_MIRRORS) - tracked:  # A coding agent would go on loading a nested CLAUDE.md.
        remove_if_present(os.path.join(project.state, name))
    return imported
