"""Explain one rule, finding or loan: its evidence, its history and why it is published or not."""

from typing import Literal

from pydantic import Field
from sqlalchemy import Connection

from muscle_daemon.domain.borrowing import UNDECIDED
from muscle_daemon.domain.memory import Entry, Rule
from muscle_daemon.domain.record import Record
from muscle_daemon.lessons import verdicts
from muscle_daemon.lessons.verdicts import MatchVerdict
from muscle_daemon.memory import guidance, ledger, lending, loans, rules
from muscle_daemon.memory.rules import RuleView, viewed
from muscle_daemon.publishing import specialists, statement
from muscle_daemon.store import audit

_SHOWN_FINDINGS = 20
_SHOWN_VERDICTS = 100


class RuleDetail(RuleView):
    findings: list[Entry] = Field(description="The first of those that it cites.")
    uses: dict[str, int] = Field(description="Prompts that held it, by outcome.")


class Story(Record):
    kind: Literal["rule", "finding", "lesson"]
    rule: RuleView
    findings: list[Entry]
    standing: str = Field(description="Why the rule is, or is not, published.")
    uses: dict[str, int] = Field(description="Prompts that held the rule, by outcome.")
    events: list[audit.AuditEvent] = Field(description="Oldest first.")
    verdicts: list[MatchVerdict] = Field(
        default=[], description="What judges last said of a lesson's matches, newest first."
    )


def is_on_loan(rule: Rule) -> bool:
    return bool(rule.borrowed) and rule.origin != "imported"


def standing(rule: RuleView) -> str:
    if is_on_loan(rule):
        return f"It only gathers the leads of a borrowed check: see `muscle why {rule.borrowed}`."
    if rule.archived_by == "team":
        return "Its shared file is not in this checkout. `muscle rules confirm` writes it again."
    if rule.status != "active":
        leaving = " It leaves the host files at the next review." if rule.published else ""
        return f"Its status is {rule.status}, so it is in no prompt.{leaving}"
    if rule.published:
        return "It is published, and goes into prompts for files in its scope."
    if rule.shared and statement.state(rule):
        return "The team shares it through git, and it goes into prompts for files in its scope."
    if rule.is_a_copy:
        return "It only marks the near copies of one fix, so it is in no prompt."
    if rule.is_a_guess:
        return "It only gives leads. It is published once it is confirmed, fixed or found again."
    if not rule.publishable:
        return "It goes into prompts. It is published once it is confirmed, fixed or found again."
    if statement.state(rule) is None:
        return "It is not published: it may reveal an open hole, or reads like an order."
    return "It can be published, but the block is full or has not been written since."


def detail(connection: Connection, rule_id: str) -> RuleDetail:
    [rule] = viewed(connection, [rules.find(connection, rule_id)])
    cited = ledger.of_rule(connection, rule.id, _SHOWN_FINDINGS)
    return RuleDetail(**dict(rule), findings=cited, uses=guidance.outcomes(connection, rule.id))


def story_of(connection: Connection, name: str) -> Story:
    """Build the story of a rule, a finding or a loan by its id, or of a skill or agent by name."""
    if name.startswith(loans.PREFIX):
        return _of_a_loan(connection, name)
    made = specialists.listed(connection)
    wanted = next((s.rule_id for s in made if s.name == name), name)
    entry = None if wanted.startswith((rules.PREFIX, "check-")) else ledger.find(connection, wanted)
    rule = detail(connection, entry.rule_id or "" if entry else wanted)
    found = [entry] if entry else rule.findings
    about = [rule.id, *(merged.id for merged in rules.merged_into(connection, rule.id))]
    about += filter(None, [rule.borrowed])
    about += [e.id for e in found] + [s.name for s in made if s.rule_id == rule.id]
    return Story(
        kind="finding" if entry else "rule",
        rule=RuleView(**{field: getattr(rule, field) for field in RuleView.model_fields}),
        findings=found,
        standing=standing(rule),
        uses=rule.uses,
        verdicts=[] if entry else verdicts.latest(connection, rule.kind or "", _SHOWN_VERDICTS),
        events=audit.latest(connection, 1000, about=about)[::-1],
    )


def _of_a_loan(connection: Connection, loan_id: str) -> Story:
    loan = loans.find(connection, loan_id)
    found = loans.findings(connection, loan)[:_SHOWN_FINDINGS]
    status = "candidate" if loan.state in UNDECIDED else "archived"
    rule = lending.as_rule(loan, loan.id, loan.id).model_copy(update={"status": status})
    promoted = f" It is now rule {loan.promoted_rule_id}." if loan.promoted_rule_id else ""
    about = [loan.id, *(entry.id for entry in found)]
    return Story(
        kind="lesson",
        rule=viewed(connection, [rule])[0],
        findings=found,
        standing=f"It is borrowed, and {loan.state} here ({loan.support}).{promoted}",
        uses=guidance.outcomes(connection, loan.id),
        events=audit.latest(connection, 1000, about=about)[::-1],
    )
