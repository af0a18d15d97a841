"""A review that is also kept as a report."""

from muscle_daemon.evaluation.results import Saved
from muscle_daemon.review.report import Report


class DeepReview(Report):
    report: Saved | None = None
