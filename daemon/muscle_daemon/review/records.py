"""Reviews and their findings in the database."""

import time

from sqlalchemy import Connection, delete, func, insert, select
from sqlalchemy.dialects.sqlite import insert as upsert

from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path, timestamp
from muscle_daemon.review.report import Report, Summary
from muscle_daemon.store.tables import findings, review_runs, run_findings

_STORED = {name for name in Finding.model_fields if name in findings.c}


class RunSummary(Record):
    id: str
    at: str
    target: str
    status: str
    summary: Summary


def save(connection: Connection, report: Report, checkout: str) -> None:
    now, run_id = time.time(), report.session_id
    run = report.model_dump(include={name for name in Report.model_fields if name in review_runs.c})
    run |= {
        "id": run_id,
        "created_at": now,
        "checkout": shown_path(checkout),
        "target": report.target_path,
    }
    connection.execute(delete(review_runs).where(review_runs.c.id == run_id))  # A resumed job's.
    connection.execute(insert(review_runs), run)
    if not report.issues:
        return
    seen = {"first_seen_at": now, "last_seen_at": now}
    statement = upsert(findings)
    latest = {name: statement.excluded[name] for name in (*_STORED - {"id"}, "last_seen_at")}
    connection.execute(
        statement.on_conflict_do_update(index_elements=["id"], set_=latest),
        [finding.model_dump(include=_STORED) | seen for finding in report.issues],
    )
    links = [{"run_id": run_id, "finding_id": f.id, "line": f.line} for f in report.issues]
    connection.execute(insert(run_findings), links)


def latest(connection: Connection) -> RunSummary | None:
    runs = review_runs.c
    columns = select(runs.id, runs.created_at, runs.target, runs.status, runs.summary)
    row = connection.execute(columns.order_by(runs.created_at.desc()).limit(1)).first()
    if row is None:
        return None
    at = timestamp(row.created_at)
    return RunSummary(id=row.id, at=at, target=row.target, status=row.status, summary=row.summary)


def totals(connection: Connection) -> tuple[int, int]:
    """How many reviews, and how many distinct findings, are on record."""
    runs, found = (
        connection.scalar(select(func.count()).select_from(table)) or 0
        for table in (review_runs, findings)
    )
    return runs, found
