"""Keep what was decided about each match of a lesson, until the code around the match changes."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, select

from muscle_daemon.domain import globs
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import now
from muscle_daemon.memory import rules, scoring
from muscle_daemon.store import audit, rows
from muscle_daemon.store.tables import verdicts
from muscle_daemon.system.settings import MemorySettings

Word = Literal["yes", "no", "unsure"]

# A good lesson may have twenty harmless matches and no sibling yet, so it takes more to give up.
_MANY_MISSES = 25
_SELDOM = 0.1


class MatchVerdict(Record):
    id: str = Field(description="A digest of the lesson, the file and the code around the match.")
    lesson: str
    file: str
    line: int | None = Field(default=None, description="Where the match was when it was judged.")
    verdict: Word
    reason: str
    by: str
    created_at: str = Field(default_factory=now)


def by_id(connection: Connection, ids: Sequence[str]) -> dict[str, MatchVerdict]:
    queries = (select(verdicts).where(verdicts.c.id.in_(batch)) for batch in rows.batches(ids))
    return {v.id: v for query in queries for v in rows.load(connection, MatchVerdict, query)}


def latest(connection: Connection, lesson: str, most: int) -> list[MatchVerdict]:
    query = select(verdicts).where(verdicts.c.lesson == lesson)
    return rows.load(
        connection, MatchVerdict, query.order_by(verdicts.c.created_at.desc()).limit(most)
    )


def judged_lessons(connection: Connection) -> set[str]:
    return set(connection.scalars(select(verdicts.c.lesson).distinct()))


def record(
    connection: Connection, given: Collection[MatchVerdict], settings: MemorySettings
) -> None:
    """Store verdicts, which may make a lesson exact, narrow it or retire it."""
    rows.save(connection, verdicts, ((verdict, {}) for verdict in given))
    lessons = {verdict.lesson for verdict in given}
    touched = [rule for rule in rules.with_checks(connection) if rule.kind in lessons]
    for rule in touched:
        query = select(verdicts).where(verdicts.c.lesson == rule.kind)
        audit.record(connection, _weigh(rule, rows.load(connection, MatchVerdict, query)))
    rules.save(connection, touched)
    scoring.reconsider(connection, [rule.id for rule in touched], settings)


def _weigh(rule: Rule, given: Sequence[MatchVerdict]) -> list[audit.AuditEvent]:
    trigger, was_exact = rule.check, rule.gating
    assert trigger
    counts = Counter(verdict.verdict for verdict in given)
    trigger.yes, trigger.no = counts["yes"], len(given) - counts["yes"]
    tally = f"{trigger.yes} of {len(given)} matches made the mistake."
    if rule.gating:
        return [] if was_exact else [audit.event("rule_exact", rule.id, tally)]
    if counts["no"] < _MANY_MISSES or trigger.yes >= _SELDOM * len(given):
        return []
    if not trigger.yes:
        rule.archived_by = "judge"
        return [audit.event("rule_retired", rule.id, tally)]
    homes = {v.file for v in given if v.verdict == "yes"} | {o.file for o in trigger.origins}
    if trigger.paths == sorted(homes):
        return []
    trigger.paths, rule.scope = sorted(homes), globs.glob_for_paths(sorted(homes))
    return [audit.event("rule_narrowed", rule.id, f"{tally} It now watches only their files.")]
