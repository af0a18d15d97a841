"""Define the result of a deep review, which is also saved as a report."""

from muscle_daemon.benchmarks.results import SavedReport
from muscle_daemon.review.report import ReviewReport


class DeepReview(ReviewReport):
    report: SavedReport | None = None
