"""Read and write rules in the database. Every kind of finding has a rule, at first a candidate."""

import secrets
from collections.abc import Collection, Iterable, Sequence

from pydantic import Field
from sqlalchemy import Connection, func, select

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain import globs
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.text import digest, one_line
from muscle_daemon.store import rows, state
from muscle_daemon.store.tables import rules

PREFIX = "r-"

_IS_LOCAL = rules.c.details[("shared", 0)].as_string().is_(None)


def new_id() -> str:
    return PREFIX + secrets.token_hex(5)


def id_for(text: str, scope: str = "") -> str:
    """Return the id that every clone gives to a rule with these words, or this trigger's id."""
    return PREFIX + digest(text, scope)[:10]


def save(connection: Connection, changed: Iterable[Rule]) -> None:
    derived = (
        (r, {"folder": globs.folder_of(r.scope), "publishable": r.publishable}) for r in changed
    )
    rows.save(connection, rules, derived)


def find(connection: Connection, rule_id: str) -> Rule:
    wanted = one_line(rule_id, 40).lower()
    # Hooks and reviews name a learned rule by its trigger's id.
    column = rules.c.kind if wanted.startswith("check-") else rules.c.id
    query = select(rules).where(column.between(wanted, wanted + "~")).limit(2)
    found = rows.load(connection, Rule, query) if len(wanted) > len(PREFIX) + 3 else []
    if not found and len(wanted) == len(id_for("")):  # A rule that was shared later has two ids.
        query = select(rules).where(rules.c.details[("shared", 0)].as_string() == wanted)
        found = rows.load(connection, Rule, query.limit(1))
    if len(found) != 1:
        hint = "`muscle rules list --status all` shows their ids."
        raise MuscleError("RULE_NOT_FOUND", f"There is no rule {wanted}.", hint)
    return found[0]


def by_id(connection: Connection, ids: Sequence[str]) -> list[Rule]:
    queries = (select(rules).where(rules.c.id.in_(batch)) for batch in rows.batches(ids))
    return [rule for query in queries for rule in rows.load(connection, Rule, query)]


def with_status(
    connection: Connection, statuses: Collection[str], limit: int | None = None
) -> list[Rule]:
    query = select(rules).where(rules.c.status.in_(statuses)).limit(limit)
    return rows.load(connection, Rule, query.order_by(rules.c.score.desc(), rules.c.id))


def ageing(connection: Connection) -> list[Rule]:
    """Return the active rules that can age. Only a person retires one that the team shares."""
    return rows.load(connection, Rule, select(rules).where(rules.c.status == "active", _IS_LOCAL))


def unshared(connection: Connection) -> list[Rule]:
    """Return the active rules that have no file yet, or may need another for their trigger."""
    may_need_one = _IS_LOCAL | rules.c.kind.between("check-", "check.")
    query = select(rules).where(rules.c.status == "active", may_need_one)
    return rows.load(connection, Rule, query.order_by(rules.c.id))


def merged_into(connection: Connection, rule_id: str) -> list[Rule]:
    return [rule for rule in with_status(connection, ["archived"]) if rule.merged_into == rule_id]


def publishable(connection: Connection) -> list[Rule]:
    # The column may have been written by a release that published more.
    marked = rows.load(connection, Rule, select(rules).where(rules.c.publishable))
    return [rule for rule in marked if rule.publishable]


def with_checks(connection: Connection) -> list[Rule]:
    has_trigger = rules.c.details[("check", "edit")].as_string().is_not(None)
    query = select(rules).where(rules.c.kind.between("check-", "check."), has_trigger)
    return rows.load(connection, Rule, query.order_by(rules.c.kind))


def with_contracts(connection: Connection) -> list[Rule]:
    has_contract = rules.c.details[("contract", "function")].as_string().is_not(None)
    return rows.load(connection, Rule, select(rules).where(has_contract))


def citing(connection: Connection) -> list[Rule]:
    """Return the unarchived rules that cite a line of code directly, not through a finding."""
    cites = rules.c.details[("citation", "file")].as_string().is_not(None)
    return rows.load(connection, Rule, select(rules).where(cites, rules.c.status != "archived"))


def best_in(connection: Connection, folder: str, limit: int) -> list[Rule]:
    """Return the highest-scoring active rules whose scope starts at exactly this folder."""
    query = select(rules).where(rules.c.status == "active", rules.c.folder == folder)
    return rows.load(connection, Rule, query.order_by(rules.c.score.desc()).limit(limit))


def headings(connection: Connection) -> list[tuple[str, str | None, str, str]]:
    """List every rule's id, kind, category and text. A merged rule has its successor's id."""
    successor = func.coalesce(rules.c.details["merged_into"].as_string(), rules.c.id)
    query = select(successor, rules.c.kind, rules.c.details["category"].as_string(), rules.c.text)
    return [(row[0], row[1], row[2], row[3]) for row in connection.execute(query)]


def counts(connection: Connection) -> dict[str, int]:
    query = select(rules.c.status, func.count()).group_by(rules.c.status)
    return rows.counts_by_key(connection, query)


class RuleView(Rule):
    published: bool = Field(description="Whether it is in the block last written to a host file.")
    gates: bool | None = Field(description="For a check: whether it gives findings, or only leads.")


def viewed(connection: Connection, found: list[Rule]) -> list[RuleView]:
    published = state.published(connection) or []
    return [
        RuleView(**dict(r), published=r.id in published, gates=r.gating if r.check else None)
        for r in found
    ]
