"""Store saved reports as rows in the database, and remove their files when they expire."""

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
"""This many reports of each kind are kept, so nightly reviews never displace release evidence."""

FOLDERS_BY_KIND: dict[Kind, str] = {
    "review": "reviews",
    "benchmark": "benchmarks",
    "mutation": "mutations",
}
EVIDENCE = "release_evidence"

_REPORT_FILE = re.compile(r"(\d{8}T\d{6}Z-[0-9a-f]{8})\.(json|md)")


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
    """Save a report and return those it displaces: the oldest, and a resumed job's earlier one."""
    replaced = rows.load(connection, ArchivedReport, select(evaluations).filter_by(id=entry.id))
    rows.save(connection, evaluations, [(entry, {})])
    surplus = rows.newest(evaluations).filter_by(kind=entry.kind).offset(KEPT)
    old = rows.load(connection, ArchivedReport, surplus)
    remove(connection, old)
    return [each for each in replaced if each.stem != entry.stem] + old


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


def describe(entries: list[ArchivedReport]) -> str:
    text = "1 report" if len(entries) == 1 else f"{len(entries)} reports"
    evidence = sum(entry.shelf == EVIDENCE for entry in entries)
    return f"{text} ({evidence} with release evidence)" if evidence else text


def remove(connection: Connection, entries: list[ArchivedReport]) -> None:
    connection.execute(delete(evaluations).where(evaluations.c.id.in_([e.id for e in entries])))


def remove_files(folder: str, stem: str) -> None:
    path = os.path.join(folder, stem)
    if os.path.realpath(shelf := os.path.dirname(path)) == shelf:
        for suffix in (".json", ".md"):
            remove_if_present(path + suffix)


def thin_out(shelf: str) -> None:
    """Delete all but the newest report files in a folder whose reports no database lists."""
    stems = {match[1] for name in os.listdir(shelf) if (match := _REPORT_FILE.fullmatch(name))}
    for stem in sorted(stems)[:-KEPT]:
        remove_files(shelf, stem)
