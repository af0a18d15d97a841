"""Delete old rows from the tables that grow with use, keeping their totals in `tallies`.

Each of the `STEPS` does a bounded amount of work, and returns whether there may be more to do.
"""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    Connection,
    Table,
    delete,
    func,
    literal_column,
    select,
    true,
    update,
)

from muscle_daemon.domain.text import timestamp
from muscle_daemon.store import audit, tallies
from muscle_daemon.store.tables import cache, lesson_uses, model_calls, review_runs
from muscle_daemon.store.tallies import Sum

REVIEWS = 10_000
REVIEWS_IN_FULL = 500
LESSON_USES = 10_000
CALL_DAYS = 90
CACHE_DAYS = 30
CACHE_ENTRIES = 500_000

_BATCH = 2000
_DAY = 86400
_ROWID: ColumnElement[int] = literal_column("rowid")


def _reviews(connection: Connection) -> bool:
    # The first review stays, because other projects use its id to recognise this project.
    first = select(func.min(_ROWID)).select_from(review_runs).correlate(None).scalar_subquery()
    old = _pop_rows(connection, review_runs, first != _ROWID, review_runs.c.created_at, REVIEWS)
    for day, count in Counter(timestamp(run.created_at)[:10] for run in old).items():
        tallies.add(connection, "review", "", Sum(count), day)
    return bool(old)


def _review_details(connection: Connection) -> bool:
    """Empty old reviews' lists of files and findings, which make up most of their size."""
    runs = review_runs.c
    old = select(runs.id).order_by(runs.created_at.desc()).offset(REVIEWS_IN_FULL)
    full = select(runs.id).where(runs.id.in_(old), func.length(runs.coverage) > 2).limit(_BATCH)
    emptied = update(review_runs).where(runs.id.in_(full)).values(coverage={}, finding_ids=[])
    return connection.execute(emptied).rowcount > 0


def _lesson_uses(connection: Connection) -> bool:
    old = _pop_rows(connection, lesson_uses, true(), lesson_uses.c.id, LESSON_USES)
    tallies.add_all(connection, (("use", f"{u.outcome} {u.ref}", Sum(1)) for u in old), day="")
    return bool(old)


def _model_calls(connection: Connection) -> bool:
    calls = model_calls.c
    old = _pop_rows(connection, model_calls, calls.created_at < _days_ago(CALL_DAYS), calls.id)
    by_day: defaultdict[str, list[tuple[tallies.Kind, str, Sum]]] = defaultdict(list)
    for call in old:
        subject = json.dumps([call.stage, call.provider, call.model, call.outcome])
        by_day[timestamp(call.created_at)[:10]] += [
            ("call", subject, Sum(1, call.input_tokens or 0, call.output_tokens or 0)),
            ("call_input", subject, Sum(call.input_tokens is None, call.cached_tokens or 0)),
        ]
    for day, sums in by_day.items():
        tallies.add_all(connection, sums, day=day)
    return bool(old)


def _cache(connection: Connection) -> bool:
    made = cache.c.created_at
    stale = select(cache.c.key).where(made < _days_ago(CACHE_DAYS))
    surplus = select(cache.c.key).order_by(made.desc()).offset(CACHE_ENTRIES)
    return any(
        connection.execute(delete(cache).where(cache.c.key.in_(keys.limit(_BATCH)))).rowcount
        for keys in (stale, surplus)
    )


def _hook_events(connection: Connection) -> bool:
    audit.prune(connection, "hook")
    return False


STEPS: tuple[Callable[[Connection], bool], ...] = (
    _cache,
    _hook_events,
    _model_calls,
    _lesson_uses,
    _reviews,
    _review_details,
)


def _pop_rows(
    connection: Connection,
    table: Table,
    test: ColumnElement[bool],
    age: ColumnElement[Any],
    spared: int = 0,
) -> list[Any]:
    """Delete and return a batch of the rows that pass `test`, except the `spared` newest."""
    chosen = select(table.c.id).where(test).order_by(age.desc()).offset(spared).limit(_BATCH)
    small = [column for column in table.c if not isinstance(column.type, JSON)]
    if taken := list(connection.execute(select(*small).where(table.c.id.in_(chosen)))):
        connection.execute(delete(table).where(table.c.id.in_(chosen)))
    return taken


def _days_ago(days: int) -> float:
    return time.time() - days * _DAY
