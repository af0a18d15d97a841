"""Count, search and list what the project remembers."""

import os
from collections.abc import Collection
from typing import Any, get_args

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.project import Project
from muscle_daemon.domain.finding import State
from muscle_daemon.domain.memory import UNRESOLVED, Entry, Note, RuleStatus
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.memory import guidance, ledger, notes, review_runs, rules
from muscle_daemon.memory.ledger import CheckoutView
from muscle_daemon.memory.rules import RuleView, viewed
from muscle_daemon.publishing import specialists
from muscle_daemon.store import backups, tables


class MemoryStatus(Record):
    database: str
    bytes: int
    format: str
    reviews: int
    finding_counts: dict[str, int]
    rule_counts: dict[str, int]
    lesson_uses: dict[str, int]
    notes: int
    skills: int
    agents: int
    backups: int


class Results(Record):
    rules: list[RuleView]
    notes: list[Note]
    findings: list[Entry]


class Findings(Record):
    findings: list[Entry]
    more: bool = Field(description="Whether --limit left any out.")
    total: int | None = Field(default=None, description="With --count, how many match.")
    absent_files: list[str] = Field(
        default=[], description="Of unresolved findings, those that are not in this checkout."
    )


def status(
    connection: Connection, project: Project, view: CheckoutView | None = None
) -> MemoryStatus:
    path = project.database
    kinds = [s.kind for s in specialists.listed(connection) if s.status == "active"]
    return MemoryStatus(
        database=shown_path(path),
        bytes=sum(os.path.getsize(p) for p in (path, path + "-wal") if os.path.exists(p)),
        format=tables.REVISION,
        reviews=review_runs.total(connection),
        finding_counts=ledger.counts(connection, view),
        rule_counts=rules.counts(connection),
        lesson_uses=guidance.outcomes(connection),
        notes=notes.total(connection),
        skills=kinds.count("skill"),
        agents=kinds.count("agent"),
        backups=len(backups.paths(project)),
    )


def search(
    connection: Connection, query: str, limit: int, view: CheckoutView | None = None
) -> Results:
    def mention(*texts: str | None) -> bool:
        text = " ".join(filter(None, texts)).casefold()
        return all(word in text for word in query.casefold().split())

    known = rules.with_status(connection, set(get_args(RuleStatus)) - {"candidate"})
    return Results(
        rules=viewed(connection, [r for r in known if mention(r.text, r.advice, r.kind)][:limit]),
        notes=[n for n in notes.listed(connection) if mention(n.title, n.content)][:limit],
        findings=ledger.search(connection, get_args(State), limit, words=query, view=view),
    )


def findings_page(
    connection: Connection,
    checkout: str,
    states: Collection[str],
    filters: dict[str, Any],
    *,
    limit: int,
    offset: int,
    count: bool,
    view: CheckoutView | None = None,
) -> Findings:
    filters = filters | {"view": view}
    if filters.keys().isdisjoint({"rule", "rule_id"}) and set(states) <= set(UNRESOLVED):
        quiet = [rule.id for rule in rules.with_status(connection, ["quiet"])]
        filters = filters | {"without_rules": quiet}
    found = ledger.search(connection, states, limit + 1, offset=offset, **filters)
    # A name that is not UTF-8 is shown with `\x` escapes, and cannot be looked up in that form.
    files = {e.file for e in found[:limit] if e.state in UNRESOLVED and "\\x" not in e.file}
    return Findings(
        findings=found[:limit],
        absent_files=sorted(f for f in files if not os.path.lexists(os.path.join(checkout, f))),
        more=len(found) > limit,
        total=ledger.total(connection, states, **filters) if count else None,
    )
