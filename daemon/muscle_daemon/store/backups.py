"""Back up the database to plain files, which can be listed even when it cannot be opened."""

import contextlib
import os
import re
import sqlite3
import time
from typing import Literal

from pydantic import Field

from muscle_client.wire.errors import write_error
from muscle_client.wire.files import remove_if_present
from muscle_client.wire.project import BACKUPS_NAME, Project
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path, timestamp
from muscle_daemon.store.engine import corrupt, explained

Kind = Literal["manual", "daily", "migration", "replaced", "safety", "damaged", "original"]

SAFETY_NAME = "muscle-backups"

_KEPT = {"manual": 10, "daily": 7, "migration": 3, "replaced": 3, "safety": 3, "damaged": 3}
_NAME = re.compile(rf"({'|'.join(_KEPT)}|original)-[\w-]+(?=(\.db)?$)")


class Backup(Record):
    id: str
    kind: Kind
    created_at: str
    bytes: int
    path: str = Field(description="A database file, or the folder of the original MUSCLE's files.")


def folder_of(state: str) -> str:
    return os.path.join(state, BACKUPS_NAME)


def safety_folder(project: Project) -> str | None:
    """Return the backup folder inside git's own folder, which `git clean` leaves alone."""
    return project.common_dir and os.path.join(project.common_dir, SAFETY_NAME)


def new_path(state: str, kind: Kind) -> str:
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    return os.path.join(folder_of(state), f"{kind}-{stamp}-{os.urandom(2).hex()}.db")


def paths(project: Project) -> dict[str, str]:
    """Map each backup's id to its path, newest first."""
    found = _scan(folder_of(project.state)) + _scan(safety_folder(project))
    return {name: path for _, name, path in sorted(found, reverse=True)}


def describe(path: str) -> Backup:
    name, status = os.path.basename(path).removesuffix(".db"), os.stat(path)
    size = status.st_size
    if os.path.isdir(path):
        size = sum(
            os.path.getsize(os.path.join(d, n)) for d, _, names in os.walk(path) for n in names
        )
    fields = {"id": name, "kind": name.partition("-")[0], "bytes": size, "path": shown_path(path)}
    return Backup.model_validate(fields | {"created_at": timestamp(status.st_mtime)})


def copy(source: sqlite3.Connection, path: str) -> None:
    """Write a consistent, verified copy. A damaged database never replaces a sound copy."""
    draft = f"{path}.{os.urandom(4).hex()}.new"
    try:
        with contextlib.suppress(FileExistsError):
            os.mkdir(os.path.dirname(path), 0o700)
        os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        with explained(path), contextlib.closing(sqlite3.connect(draft)) as target:
            source.backup(target)
            target.execute("PRAGMA journal_mode=DELETE")
            if (verdict := target.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise corrupt("The database", " ".join(verdict.split()))
        os.replace(draft, path)
    except OSError as error:
        raise write_error(error, path) from error
    finally:
        with contextlib.suppress(OSError):
            remove_if_present(draft)


def copy_file(database: str, path: str) -> None:
    with explained(database), contextlib.closing(sqlite3.connect(database)) as source:
        copy(source, path)


def prune(folder: str) -> None:
    """Delete all but the newest few backups of each kind. The original MUSCLE's files stay."""
    left = dict(_KEPT)
    for _, name, path in sorted(_scan(folder), reverse=True):
        if (kind := name.partition("-")[0]) in left:
            left[kind] -= 1
            if left[kind] < 0:
                remove_if_present(path)
                remove_if_present(path + "-wal")


def newest_time(folder: str, kind: Kind) -> float:
    return max((at for at, name, _ in _scan(folder) if name.startswith(kind)), default=0) / 1e9


def _scan(folder: str | None) -> list[tuple[int, str, str]]:
    if folder is None or not os.path.isdir(folder):
        return []
    with os.scandir(folder) as entries:
        named = [(entry, _NAME.match(entry.name)) for entry in entries if not entry.is_symlink()]
        return [(entry.stat().st_mtime_ns, match[0], entry.path) for entry, match in named if match]
