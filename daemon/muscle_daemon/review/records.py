"""Store the record of a review in the database."""

import time

from sqlalchemy import Connection, delete, insert

from muscle_daemon.domain.text import shown_path
from muscle_daemon.review.report import ReviewReport
from muscle_daemon.store.tables import review_runs


def save(connection: Connection, report: ReviewReport, checkout: str) -> None:
    now, run_id = time.time(), report.session_id
    columns = {name for name in ReviewReport.model_fields if name in review_runs.c}
    run = report.model_dump(include=columns)
    run |= {
        "id": run_id,
        "finding_ids": [finding.id for finding in report.issues],
        "created_at": now,
        "checkout": shown_path(checkout),
        "target": report.target_path,
    }
    # A resumed job may have stored its review already.
    connection.execute(delete(review_runs).where(review_runs.c.id == run_id))
    connection.execute(insert(review_runs), run)
