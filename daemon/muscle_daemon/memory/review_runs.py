"""Read the list of past reviews from the database."""

from sqlalchemy import Connection, func, select

from muscle_daemon.domain.finding import SeverityCounts
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import timestamp
from muscle_daemon.store import tallies
from muscle_daemon.store.tables import review_runs


class RunSummary(Record):
    id: str
    at: str
    target: str
    status: str
    summary: SeverityCounts


def recent(connection: Connection, limit: int) -> list[RunSummary]:
    runs = review_runs.c
    query = select(runs.id, runs.created_at, runs.target, runs.status, runs.summary)
    found = connection.execute(query.order_by(runs.created_at.desc()).limit(limit))
    return [
        RunSummary(id=id_, at=timestamp(at), target=target, status=status, summary=summary)
        for id_, at, target, status, summary in found
    ]


def total(connection: Connection, since: float = 0) -> int:
    """Count the reviews since a time, including those whose records have been pruned."""
    kept = connection.scalar(select(func.count()).where(review_runs.c.created_at >= since)) or 0
    pruned = tallies.by_subject(connection, "review", timestamp(max(0, since)))
    return kept + tallies.total(pruned.values()).times
