"""Store the recommendations that were applied, with the values needed to undo them."""

from typing import Any

from pydantic import Field
from sqlalchemy import Connection

from muscle_daemon.cost.advice import Recommendation
from muscle_daemon.store import audit, rows
from muscle_daemon.store.tables import tunings

_KEPT = 500


class Tuning(Recommendation):
    recommendation: str
    created_at: str
    before: Any = Field(description="The project's own value, or null if it had none.")
    after: Any
    undone_at: str | None = None


def save(connection: Connection, tuning: Tuning, actor: audit.Actor) -> None:
    rows.save(connection, tunings, [(tuning, {})])
    rows.keep_newest(connection, tunings, _KEPT)
    action = "tuning_undone" if tuning.undone_at else "tuning_applied"
    audit.record(connection, [audit.event(action, tuning.id, tuning.summary, actor)])


def latest(connection: Connection, limit: int = _KEPT) -> list[Tuning]:
    return rows.load(connection, Tuning, rows.newest(tunings).limit(limit))
