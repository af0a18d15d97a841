"""Keep daily (UTC) sums of events that are too frequent to store one row each."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.sqlite import insert

from muscle_daemon.domain.text import now
from muscle_daemon.store.tables import tallies

Kind = Literal["filter", "pack", "reply", "pass", "refuter", "review", "use", "call", "call_input"]
"""The kind of event that is summed, which decides what `before` and `after` count.

filter, pack: the bytes of output or of a pack's files, and the bytes that were passed on.
reply: the tokens that a cached answer originally took. `after` is unused.
pass: the findings of a later review pass, and how many of them no earlier pass had.
refuter: the findings put to the refuter, and how many it refuted.

The other kinds stand for rows that `retention` has removed:

review: only `times` is used.
use: only `times` is used. The subject is an outcome and a guidance id, and there is no day.
call: input and output tokens. The subject is a JSON list of stage, provider, model and outcome.
call_input: cached tokens in `before`. `times` counts the calls that reported no token count.
"""


class Sum(NamedTuple):
    times: int = 0
    before: int = 0
    after: int = 0


def add(
    connection: Connection, kind: Kind, subject: str, more: Sum, day: str | None = None
) -> None:
    day = now()[:10] if day is None else day
    statement = insert(tallies).values(day=day, kind=kind, subject=subject, **more._asdict())
    sums = {name: tallies.c[name] + statement.excluded[name] for name in Sum._fields}
    keys = ["day", "kind", "subject"]
    connection.execute(statement.on_conflict_do_update(index_elements=keys, set_=sums))


def add_all(
    connection: Connection, many: Iterable[tuple[Kind, str, Sum]], day: str | None = None
) -> None:
    grouped = defaultdict(list)
    for kind, subject, more in many:
        grouped[kind, subject].append(more)
    for (kind, subject), parts in grouped.items():
        add(connection, kind, subject, total(parts), day)


def total(parts: Iterable[Sum]) -> Sum:
    return Sum(*map(sum, zip(*parts, strict=True)))


def by_subject(connection: Connection, kind: Kind, since: str = "") -> dict[str, Sum]:
    sums = (func.sum(tallies.c[name]) for name in Sum._fields)
    query = select(tallies.c.subject, *sums).where(
        tallies.c.kind == kind, tallies.c.day >= since[:10]
    )
    return {row[0]: Sum(*row[1:]) for row in connection.execute(query.group_by(tallies.c.subject))}
