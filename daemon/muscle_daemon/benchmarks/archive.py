"""Saved reports: rows in the database, and files that people and CI can take away."""

import os
import re
from typing import Any

from sqlalchemy import Connection, delete, func, select

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.files import remove_if_present
from muscle_client.wire.project import REPORTS_NAME
from muscle_daemon.benchmarks.results import Kind
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.store import rows
from muscle_daemon.store.tables import evaluations

FOLDER = REPORTS_NAME
KEPT = 50
"""Of each kind, so that nightly reviews do not push out a release's evidence."""

SHELVES: dict[Kind, str] = {"review": "reviews", "benchmark": "benchmarks", "mutation": "mutations"}
EVIDENCE = "release_evidence"

_OUR_FILE = re.compile(r"(\d{8}T\d{6}Z-[0-9a-f]{8})\.(json|md)")


class ArchivedReport(Record):
    id: str
    created_at: str
    kind: Kind
    subject: str
    outcome: str
    shelf: str
    result: dict[str, Any]

    @property
    def stem(self) -> str:
        return f"{self.shelf}/{re.sub('[-:]', '', self.created_at)}-{self.id}"


def add(connection: Connection, entry: ArchivedReport) -> list[ArchivedReport]:
    """Returns those that made room for it. A job that is resumed replaces its own report."""
    gone = rows.load(connection, ArchivedReport, select(evaluations).filter_by(id=entry.id))
    rows.save(connection, evaluations, [(entry, {})])
    old = rows.load(
        connection, ArchivedReport, rows.newest(evaluations).filter_by(kind=entry.kind).offset(KEPT)
    )
    remove(connection, old)
    return [each for each in gone if each.stem != entry.stem] + old


def latest(connection: Connection, limit: int) -> list[ArchivedReport]:
    return rows.load(connection, ArchivedReport, rows.newest(evaluations).limit(limit))


def count(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(evaluations)) or 0


def find(connection: Connection, report_id: str) -> ArchivedReport:
    report_id = one_line(report_id, 40)
    for entry in rows.load(connection, ArchivedReport, select(evaluations).filter_by(id=report_id)):
        return entry
    message = f"There is no report {report_id}."
    raise MuscleError("REPORT_NOT_FOUND", message, "`muscle long-eval reports` lists them.")


def until(connection: Connection, time: str) -> list[ArchivedReport]:
    query = rows.newest(evaluations).where(evaluations.c.created_at <= time)
    return rows.load(connection, ArchivedReport, query)


def remove(connection: Connection, entries: list[ArchivedReport]) -> None:
    connection.execute(delete(evaluations).where(evaluations.c.id.in_([e.id for e in entries])))


def remove_files(folder: str, stem: str) -> None:
    path = os.path.join(folder, stem)
    if os.path.realpath(shelf := os.path.dirname(path)) == shelf:
        for suffix in (".json", ".md"):
            remove_if_present(path + suffix)


def thin_out(shelf: str) -> None:
    """For reports that no database lists."""
    stems = {match[1] for name in os.listdir(shelf) if (match := _OUR_FILE.fullmatch(name))}
    for stem in sorted(stems)[:-KEPT]:
        remove_files(shelf, stem)
