"""A review that is also kept as a report."""

from muscle_daemon.benchmarks.results import SavedReport
from muscle_daemon.review.report import ReviewReport


class DeepReview(ReviewReport):
    report: SavedReport | None = None
