"""Views across all of memory: its size, its past, and why it holds what it does."""

import os
from typing import Literal, get_args

from pydantic import Field
from sqlalchemy import Connection

from muscle_daemon.curation.api.rules import detail, standing
from muscle_daemon.domain.borrowing import UNDECIDED
from muscle_daemon.domain.finding import State
from muscle_daemon.domain.memory import Entry, Note, RuleStatus
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.memory import guidance, ledger, lending, loans, notes, review_runs, rules
from muscle_daemon.memory.review_runs import RunSummary
from muscle_daemon.memory.rules import RuleView, viewed
from muscle_daemon.publishing import specialists
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import audit, backups, tables

_DECISIONS = ("rule", "skill", "agent", "related", "transferred")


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


@operation("memory.status", effect="read")
async def status(request: Request, params: Params) -> MemoryStatus:
    """Count what the project remembers."""
    path = request.project.database

    def look(connection: Connection) -> MemoryStatus:
        made = [s.kind for s in specialists.listed(connection) if s.status == "active"]
        return MemoryStatus(
            database=shown_path(path),
            bytes=sum(os.path.getsize(p) for p in (path, path + "-wal") if os.path.exists(p)),
            format=tables.REVISION,
            reviews=review_runs.total(connection),
            finding_counts=ledger.counts(connection),
            rule_counts=rules.counts(connection),
            lesson_uses=guidance.outcomes(connection),
            notes=notes.total(connection),
            skills=made.count("skill"),
            agents=made.count("agent"),
            backups=len(backups.paths(request.project)),
        )

    return await request.memory().read(look)


class MemoryHistoryParams(Params):
    limit: int = option(10, "How many of each to list.", flags="-n", ge=1, le=10_000)


class MemoryHistory(Record):
    reviews: list[RunSummary]
    events: list[audit.AuditEvent]
    lesson_uses: dict[str, int]


@operation("memory.history", effect="read")
async def history(request: Request, params: MemoryHistoryParams) -> MemoryHistory:
    """List the latest reviews, and the latest decisions about rules and borrowed lessons."""
    return await request.memory().read(
        lambda connection: MemoryHistory(
            reviews=review_runs.recent(connection, params.limit),
            events=audit.latest(connection, params.limit, kinds=_DECISIONS),
            lesson_uses=guidance.outcomes(connection),
        )
    )


class SearchParams(Params):
    query: str = option(..., "Words that must all appear.", positional=True, pattern=r"\S")
    limit: int = option(10, "How many of each to list.", flags="-n", ge=1, le=10_000)


class Results(Record):
    rules: list[RuleView]
    notes: list[Note]
    findings: list[Entry]


@operation("memory.search", effect="read")
async def search(request: Request, params: SearchParams) -> Results:
    """Search rules, notes and findings."""
    query = one_line(params.query, 500)

    def mention(*texts: str | None) -> bool:
        text = " ".join(filter(None, texts)).casefold()
        return all(word in text for word in query.casefold().split())

    def look(connection: Connection) -> Results:
        known = rules.with_status(connection, set(get_args(RuleStatus)) - {"candidate"})
        return Results(
            rules=viewed(
                connection, [r for r in known if mention(r.text, r.advice, r.kind)][: params.limit]
            ),
            notes=[n for n in notes.listed(connection) if mention(n.title, n.content)][
                : params.limit
            ],
            findings=ledger.search(connection, get_args(State), params.limit, words=query),
        )

    return await request.memory().read(look)


_FORMER_ACTIONS = {"publish": "file", "restore": "backup_restored"} | {
    f"{kind}_{verb}": f"{kind}_{verb}d"
    for kind in ("skill", "agent")
    for verb in ("create", "revise", "archive")
}


class AuditParams(Params):
    action: str | None = option(
        None, "Only this action, such as rule_promoted, or all of rule.", flags="-a"
    )
    limit: int = option(30, "How many to list.", flags="-n", ge=1, le=100_000)


class Events(Record):
    events: list[audit.AuditEvent]


@operation("audit.list", effect="read")
async def audit_list(request: Request, params: AuditParams) -> Events:
    """List changes to memory and to published files, newest first."""
    action = params.action and one_line(params.action, 80)
    action = _FORMER_ACTIONS.get(action or "", action)
    return Events(events=await request.memory().read(audit.latest, params.limit, action=action))


class WhyParams(Params):
    id: str = option(
        ...,
        "The id of a rule, a finding or a borrowed lesson, or a skill's or an agent's name.",
        positional=True,
    )


class Story(Record):
    kind: Literal["rule", "finding", "lesson"]
    rule: RuleView
    findings: list[Entry]
    standing: str = Field(description="Why the rule is, or is not, published.")
    uses: dict[str, int] = Field(description="Prompts that held the rule, by outcome.")
    events: list[audit.AuditEvent] = Field(description="Oldest first.")


@operation("why", effect="read")
async def why(request: Request, params: WhyParams) -> Story:
    """Tell the story of a rule or a finding, from first sight to publication."""

    def look(connection: Connection) -> Story:
        if params.id.startswith(loans.PREFIX):
            return _of_a_loan(connection, params.id)
        made = specialists.listed(connection)
        wanted = next((s.rule_id for s in made if s.name == params.id), params.id)
        entry = None if wanted.startswith(rules.PREFIX) else ledger.find(connection, wanted)
        rule = detail(connection, entry.rule_id or "" if entry else wanted)
        found = [entry] if entry else rule.findings
        merged = [
            r.id for r in rules.with_status(connection, ["archived"]) if r.merged_into == rule.id
        ]
        about = [
            rule.id,
            *merged,
            *filter(None, [rule.borrowed]),
            *(e.id for e in found),
            *(s.name for s in made if s.rule_id == rule.id),
        ]
        return Story(
            kind="finding" if entry else "rule",
            rule=RuleView(**{name: getattr(rule, name) for name in RuleView.model_fields}),
            findings=found,
            standing=standing(rule),
            uses=rule.uses,
            events=audit.latest(connection, 1000, about=about)[::-1],
        )

    return await request.memory().read(look)


def _of_a_loan(connection: Connection, lesson_id: str) -> Story:
    loan = loans.find(connection, lesson_id)
    found = loans.findings(connection, loan)[:20]
    status = "candidate" if loan.state in UNDECIDED else "archived"
    rule = lending.as_rule(loan, loan.id, loan.id).model_copy(update={"status": status})
    sequel = f" It is now rule {loan.promoted_rule_id}." * bool(loan.promoted_rule_id)
    about = [loan.id, *(entry.id for entry in found)]
    return Story(
        kind="lesson",
        rule=viewed(connection, [rule])[0],
        findings=found,
        standing=f"It is borrowed, and {loan.state} here ({loan.support}).{sequel}",
        uses=guidance.outcomes(connection, loan.id),
        events=audit.latest(connection, 1000, about=about)[::-1],
    )
