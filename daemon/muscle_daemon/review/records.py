"""Reviews in the database."""

import time

from sqlalchemy import Connection, delete, func, insert, select

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path, timestamp
from muscle_daemon.review.report import ReviewReport, SeverityCounts
from muscle_daemon.store import tallies
from muscle_daemon.store.tables import review_runs


class RunSummary(Record):
    id: str
    at: str
    target: str
    status: str
    summary: SeverityCounts


def save(connection: Connection, report: ReviewReport, checkout: str) -> None:
    now, run_id = time.time(), report.session_id
    run = report.model_dump(
        include={name for name in ReviewReport.model_fields if name in review_runs.c}
    )
    run |= {
        "id": run_id,
        "finding_ids": [finding.id for finding in report.issues],
        "created_at": now,
        "checkout": shown_path(checkout),
        "target": report.target_path,
    }
    connection.execute(delete(review_runs).where(review_runs.c.id == run_id))  # A resumed job's.
    connection.execute(insert(review_runs), run)


def recent(connection: Connection, limit: int) -> list[RunSummary]:
    runs = review_runs.c
    columns = select(runs.id, runs.created_at, runs.target, runs.status, runs.summary)
    return [
        RunSummary(id=id_, at=timestamp(at), target=target, status=status, summary=summary)
        for id_, at, target, status, summary in connection.execute(
            columns.order_by(runs.created_at.desc()).limit(limit)
        )
    ]


def total(connection: Connection, since: float = 0) -> int:
    """Those that are no longer on record count too."""
    kept = connection.scalar(select(func.count()).where(review_runs.c.created_at >= since)) or 0
    return (
        kept
        + tallies.total(
            tallies.by_subject(connection, "review", timestamp(max(0, since))).values()
        ).times
    )
