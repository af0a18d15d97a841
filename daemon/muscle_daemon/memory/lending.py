"""Take in loans from other projects, vote on them, and promote, archive or withdraw them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_daemon.domain import wording
from muscle_daemon.domain.borrowing import UNDECIDED, Loan, Offer
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.text import digest, now
from muscle_daemon.memory import loans, rule_edits, rules
from muscle_daemon.memory.update import Update
from muscle_daemon.store import audit
from muscle_daemon.store.audit import Actor
from muscle_daemon.system.settings import MemorySettings

# Ids are stored, so this is part of the database format and cannot follow the stemmer.
_ID_ENDING = re.compile(r"(?<=\w{3})(ing|ed|es|e|(?<!s)s)$")


@dataclass
class Intake:
    """The ids of the loans that an import affected, grouped by what happened to each."""

    added: list[str] = field(default_factory=list)
    known: list[str] = field(default_factory=list)
    archived: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)


def take(
    connection: Connection, link_id: str, offers: Mapping[str, Offer], settings: MemorySettings
) -> Intake:
    """Import all of a lender's `offers`, keyed by its rule ids, and withdraw what it dropped."""
    held, intake = {loan.id: loan for loan in loans.listed(connection)}, Intake()
    lent = {loan.lenders[link_id]: loan for loan in held.values() if link_id in loan.lenders}
    taken: dict[str, Loan] = {}
    for rule_id, offer in offers.items():
        loan_id = _id_of(offer)
        old = lent.get(rule_id) or held.get(loan_id)
        if (old.id if old else loan_id) in taken:
            continue
        loan = old or Loan(**dict(offer), id=loan_id, link_id=link_id, lenders={}, created_at=now())
        changes: dict[str, Any] = {"lenders": loan.lenders | {link_id: rule_id}}
        if old is None or old.state == "withdrawn":
            changes |= dict(offer, state="provisional")
            intake.added.append(loan.id)
        elif loan.state == "archived":
            intake.archived.append(loan.id)
        else:
            intake.known.append(loan.id)
            if loan.state in UNDECIDED:
                changes |= dict(offer)
        taken[loan.id] = loan.model_copy(update=changes)
    dropped = [loan for loan in held.values() if link_id in loan.lenders and loan.id not in taken]
    gone = []
    for loan in (loan for loan in dropped if loan.state in UNDECIDED):
        del loan.lenders[link_id]
        if not loan.lenders:
            loan.state = "withdrawn"
            gone.append(loan)
    loans.save(connection, [*taken.values(), *dropped])
    audit.record(connection, [loans.event("withdrawn", loan, loan.text) for loan in gone])
    _retire_leads(connection, gone, settings)
    loans.reconsider(connection)
    intake.withdrawn = [loan.id for loan in gone]
    return intake


def vote(
    connection: Connection,
    loan: Loan,
    accept: bool,
    note: str | None,
    actor: Actor,
    settings: MemorySettings,
) -> Loan:
    """Record a vote on a loan. Only the latest vote counts, so repeating one adds nothing."""
    if loan.state not in UNDECIDED:
        raise _settled_error(loan)
    loan.support = loan.support.model_copy(update={"vote": "accept" if accept else "reject"})
    loans.save(connection, [loan])
    what = "accepted" if accept else "rejected"
    audit.record(connection, [loans.event(what, loan, note or loan.text, actor)])
    _retire_leads(connection, [] if accept else [loan], settings)
    loans.reconsider(connection, [])
    return loans.find(connection, loan.id)


def promote(
    connection: Connection, loan: Loan, force: bool, actor: Actor, settings: MemorySettings
) -> Loan:
    if loan.state == "promoted":
        return loan
    if loan.state != "validated" and not force:
        raise MuscleError(
            "LESSON_NOT_VALIDATED",
            f"Lesson {loan.id} is {loan.state}, not validated ({loan.support}).",
            "Let reviews here bear it out, or add --force to vouch for it yourself.",
            EXIT_REFUSED,
        )
    rule = rule_edits.confirm(connection, _as_own(connection, loan), settings)
    forced = "" if loan.state == "validated" else ", by force"
    summary = f"Now rule {rule.id}{forced} ({loan.support})."
    loan.state, loan.promoted_rule_id = "promoted", rule.id
    loans.save(connection, [loan])
    audit.record(connection, [loans.event("promoted", loan, summary, actor)])
    return loan


def archive(
    connection: Connection,
    loan: Loan,
    reason: str,
    force: bool,
    actor: Actor,
    settings: MemorySettings,
) -> Loan:
    if loan.state == "archived":
        return loan
    if loan.state == "promoted":
        raise _settled_error(loan)
    if loan.state == "validated" and not force:
        message = f"This project has validated lesson {loan.id} ({loan.support})."
        raise MuscleError("LESSON_VALIDATED", message, "Add --force to archive it.", EXIT_REFUSED)
    loan.state = "archived"
    loans.save(connection, [loan])
    audit.record(connection, [loans.event("archived", loan, reason, actor)])
    _retire_leads(connection, [loan], settings)
    return loan


def as_rule(lesson: Offer, rule_id: str, lesson_id: str | None = None) -> Rule:
    return Rule(
        **{name: getattr(lesson, name) for name in Offer.model_fields},
        id=rule_id,
        status="active",
        origin="imported",
        borrowed=lesson_id,
        created_at=now(),
    )


def _id_of(offer: Offer) -> str:
    """Derive a loan's id from its content, so that it is the same whichever project lends it."""
    words = sorted({_ID_ENDING.sub("", word) for word in wording.keywords(offer.text)})
    return loans.PREFIX + digest(offer.kind or [words, offer.scope])[:10]


def _as_own(connection: Connection, loan: Loan) -> Rule:
    """Turn a loan into a rule, reusing any rule that its findings made, to avoid a duplicate."""
    alike = rules.by_id(connection, loan.rule_ids)
    # A rule in similar words may say the opposite, so the user's own rules are never rewritten.
    learned = [r for r in alike if not r.merged_into and (r.kind or not r.confirmed)]
    own = max(learned, key=lambda rule: rule.evidence.places, default=None)
    if own and own.kind and (own.check or not loan.check):
        return own
    return as_rule(loan, own.id if own else rules.new_id(), loan.id)


def _retire_leads(connection: Connection, ended: Sequence[Loan], settings: MemorySettings) -> None:
    """Dismiss the leads of triggers that no longer run, since no review would ever close them."""
    update = Update()
    for loan in (loan for loan in ended if loan.check):
        if not any(rule.check for rule in rules.by_id(connection, loan.rule_ids)):
            for entry in (e for e in loans.findings(connection, loan) if e.state == "lead"):
                reason = "Its borrowed check no longer runs."
                update.enter(entry, "dismissed", reason, reason=reason, dismissed_by="code")
    update.store(connection, settings)


def _settled_error(loan: Loan) -> MuscleError:
    hint = (
        f"It is this project's rule now: see `muscle rules archive {loan.promoted_rule_id}`."
        if loan.state == "promoted"
        else f"`muscle memory promote-lesson {loan.id} --force` makes it a rule all the same."
    )
    return MuscleError("LESSON_SETTLED", f"Lesson {loan.id} is {loan.state}.", hint)
