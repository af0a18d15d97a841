"""Read and write loans in the database, and count this project's evidence for and against each."""

import functools
import re
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import Connection, select

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain import wording
from muscle_daemon.domain.borrowing import IN_USE, UNDECIDED, Loan, Offer, Support
from muscle_daemon.domain.memory import OPEN, Entry
from muscle_daemon.domain.text import one_line
from muscle_daemon.memory import ledger, rules
from muscle_daemon.store import audit, rows
from muscle_daemon.store.tables import borrowed

PREFIX = "l-"

_MOST_FINDINGS = 500


def save(connection: Connection, changed: Iterable[Loan]) -> None:
    rows.save(connection, borrowed, ((loan, {}) for loan in changed))


def listed(connection: Connection, states: Collection[str] | None = None) -> list[Loan]:
    """List loans in the order of their import, which is the lender's order of importance."""
    query = rows.newest(borrowed)
    query = query if states is None else query.where(borrowed.c.state.in_(states))
    return rows.load(connection, Loan, query)[::-1]


def running(connection: Connection) -> list[Loan]:
    return [loan for loan in listed(connection, IN_USE) if loan.check]


def find(connection: Connection, lesson_id: str) -> Loan:
    """Return a loan by its id, the start of its id, or its trigger's id."""
    wanted = one_line(lesson_id, 40).lower()
    named = borrowed.c.details["kind"].as_string() == wanted
    query = select(borrowed).where(borrowed.c.id.between(wanted, wanted + "~") | named).limit(2)
    found = rows.load(connection, Loan, query) if len(wanted) > len(PREFIX) + 3 else []
    if len(found) != 1:
        hint = "`muscle memory promotion-candidates --all` shows their ids."
        raise MuscleError("LESSON_NOT_FOUND", f"There is no borrowed lesson {wanted}.", hint)
    return found[0]


@functools.lru_cache(maxsize=2048)
def topic(text: str) -> frozenset[str]:
    """Return the topic words of a text, ignoring the `[placeholders]` left by scrubbing it."""
    return wording.topic(re.sub(r"\[\w+\]", " ", text))


def is_about(lesson: Offer, kind: str | None, text: str) -> bool:
    """Tell whether a rule with this kind and text is for the same mistake as a loan."""
    if lesson.kind or kind:
        return lesson.kind == kind
    return wording.topic_overlap(topic(lesson.text), topic(text)) > 0


def reconsider(connection: Connection, rule_ids: Collection[str] | None = None) -> None:
    """Recount the evidence for undecided loans after these rules changed, by default all rules."""
    if not (undecided := listed(connection, UNDECIDED)):
        return
    if rule_ids is None:
        headings = [(id_, kind, text) for id_, kind, _, text in rules.headings(connection)]
    else:
        headings = [(r.id, r.kind, r.text) for r in rules.by_id(connection, sorted(rule_ids))]
    changed, events = [], []
    for old in undecided:
        alike = {id_ for id_, kind, text in headings if is_about(old, kind, text)}
        loan = old.model_copy(update={"rule_ids": sorted(alike.union(old.rule_ids))})
        loan.support = _support(connection, loan)
        loan.state = loan.support.state
        if loan.state != old.state:
            action = "reopened" if loan.state == "provisional" else loan.state
            events.append(event(action, loan, f"{str(loan.support).capitalize()}: {loan.text}"))
        if loan != old:
            changed.append(loan)
    save(connection, changed)
    audit.record(connection, events)


def event(what: str, loan: Loan, summary: str, actor: audit.Actor = "muscle") -> audit.AuditEvent:
    support = loan.support.model_dump()
    return audit.event(f"transferred_lesson_{what}", loan.id, summary, actor, support=support)


def findings(connection: Connection, loan: Loan) -> list[Entry]:
    return [e for id_ in loan.rule_ids for e in ledger.of_rule(connection, id_, _MOST_FINDINGS)]


def _support(connection: Connection, loan: Loan) -> Support:
    """Count a loan's evidence from the ledger, where a finding counts once however often seen."""
    support, entries = Support(vote=loan.support.vote), findings(connection, loan)
    near = ledger.in_files(connection, sorted({e.file for e in entries})) if loan.check else []
    for entry in entries:
        if entry.state == "dismissed":
            support.dismissed += entry.dismissed_by == "user"
        elif _was_fixed(entry, loan):
            support.fixed += 1
        elif not loan.check or _is_corroborated(entry, near):
            support.found += 1
        else:
            support.leads += entry.state != "fixed"
    return support


def _was_fixed(entry: Entry, loan: Loan) -> bool:
    if entry.state != "fixed":
        return entry.regressions > 0
    change = entry.change
    # A trigger's match also goes when its code is deleted, which is no evidence for the trigger.
    return bool(change and not change.file_deleted and (change.after or not loan.check))


def _is_corroborated(hit: Entry, near: Sequence[Entry]) -> bool:
    """Tell whether a model or an agent reported the same place as a trigger's match."""
    return any(
        other.source in ("model", "agent")
        and other.state in OPEN
        and other.file == hit.file
        and other.line <= hit.end_line
        and hit.line <= other.end_line
        for other in near
    )
