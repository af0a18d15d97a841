"""Read and write the ledger's entries in the database."""

import itertools
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

from sqlalchemy import ColumnElement, Connection, func, or_, select, text, union_all, update

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import is_within
from muscle_daemon.domain.finding import State, rank
from muscle_daemon.domain.memory import UNRESOLVED, Entry
from muscle_daemon.domain.text import one_line
from muscle_daemon.store import rows
from muscle_daemon.store.tables import finding_counts, finding_versions, findings, fixes, rules

_SHORTEST_PREFIX = 4
_PEOPLE = ("user", "team")
_ORDER = (findings.c.rank, findings.c.file, findings.c.line, findings.c.number)


class Trace(NamedTuple):
    file: str
    digest: str
    quote: str
    present: bool


class FileVersions(NamedTuple):
    """Says in which version of each file the states of its findings were decided."""

    digests: dict[str, str]
    uncertain: set[str]
    """In these files, the digest alone does not show that the stored states hold."""
    followed: set[str]
    """These files have a finding that another checkout may hold under some other name."""


@dataclass
class CheckoutView:
    """Holds the entries that read differently in one checkout than they are stored."""

    entries: dict[str, Entry] = field(default_factory=dict)
    stored: dict[str, State] = field(default_factory=dict)
    """This holds the stored state of each entry that has another state or file here."""
    unchecked: list[str] = field(default_factory=list)
    """These entries are open only because nobody has checked the edit that took their code away."""

    renamed: dict[str, str] = field(default_factory=dict)
    """This holds the digests of the renamed files that were read to work all this out."""

    def set(self, entry: Entry, **changes: Any) -> None:
        if any(getattr(entry, name) != value for name, value in changes.items()):
            self.entries[entry.id] = entry.model_copy(update=changes)
            if changes["state"] != entry.state or changes.get("file", entry.file) != entry.file:
                self.stored[entry.id] = entry.state

    def apply(self, entries: Iterable[Entry]) -> list[Entry]:
        return [self.entries.get(entry.id, entry) for entry in entries]


def versions(connection: Connection) -> FileVersions:
    found, own = FileVersions({}, set(), set()), finding_versions.c
    for path, digest, state in connection.execute(select(own.file, own.digest, own.state)):
        # Whether a bug has come back depends on the history of the checkout.
        if found.digests.setdefault(path, digest) != digest or state == "regressed":
            found.uncertain.add(path)
        if state in UNRESOLVED or (state == "fixed" and digest):
            found.followed.add(path)
    return found


def save(connection: Connection, entries: Iterable[Entry]) -> None:
    rows.save(connection, findings, ((entry, {"rank": rank(entry.severity)}) for entry in entries))


def touch(connection: Connection, entries: Iterable[Entry], at: str) -> None:
    """Record that these entries were seen again. To save writes, this is done only once a day."""
    for batch in rows.batches([entry.id for entry in entries if entry.last_seen_at < at[:10]]):
        connection.execute(update(findings).where(findings.c.id.in_(batch)).values(last_seen_at=at))


def in_files(connection: Connection, paths: Sequence[str]) -> list[Entry]:
    queries = (select(findings).where(findings.c.file.in_(batch)) for batch in rows.batches(paths))
    entries = [entry for query in queries for entry in rows.load(connection, Entry, query)]
    # The daemon keeps these between reviews, and those of one file were mostly seen together.
    for earlier, entry in itertools.pairwise(entries):
        if entry.seen == earlier.seen:
            entry.seen = earlier.seen
    return entries


def traces(connection: Connection, paths: Sequence[str]) -> Iterator[Trace]:
    """Yield a few columns of the entries in these files, which is far cheaper than loading them."""
    digest = func.json_extract(findings.c.details, "$.seen.digest")
    for batch in rows.batches(paths):
        query = select(findings.c.file, digest, findings.c.quote, findings.c.present).distinct()
        yield from map(Trace._make, connection.execute(query.where(findings.c.file.in_(batch))))


def files(connection: Connection) -> list[str]:
    return list(connection.scalars(select(findings.c.file).distinct()))


def bugs_by_file(connection: Connection) -> dict[str, int]:
    real = findings.c.state.not_in(("dismissed", "lead", "absent"))
    query = select(findings.c.file, func.sum(1 + findings.c.regressions)).where(real)
    return rows.counts_by_key(connection, query.group_by(findings.c.file))


def taken(connection: Connection, ids: Sequence[str]) -> set[str]:
    queries = (select(findings.c.id).where(findings.c.id.in_(batch)) for batch in rows.batches(ids))
    return {found for query in queries for found in connection.scalars(query)}


def find(connection: Connection, finding_id: str) -> Entry:
    """Return the entry with this id, or the only one whose id starts with it."""
    wanted = one_line(finding_id, 40).lower()
    query = select(findings).where(findings.c.id.between(wanted, wanted + "~")).limit(2)
    found = rows.load(connection, Entry, query) if len(wanted) >= _SHORTEST_PREFIX else []
    if len(found) != 1:
        problem = "is more than one finding" if found else "is no finding"
        hint = "`muscle findings list --state all` shows their ids."
        raise MuscleError("FINDING_NOT_FOUND", f"There {problem} {wanted}.", hint)
    return found[0]


def by_id(connection: Connection, ids: Sequence[str]) -> list[Entry]:
    """Return the entries with these ids in the order given, skipping ids that do not exist."""
    queries = (select(findings).where(findings.c.id.in_(batch)) for batch in rows.batches(ids))
    found = {entry.id: entry for query in queries for entry in rows.load(connection, Entry, query)}
    return [found[finding_id] for finding_id in ids if finding_id in found]


def of_rule(connection: Connection, rule_id: str, limit: int) -> list[Entry]:
    """Return a rule's entries, oldest first, so that the list stays the same as more are found."""
    query = select(findings).where(findings.c.rule_id == rule_id).order_by(findings.c.number)
    return rows.load(connection, Entry, query.limit(limit))


def unresolved_of_kinds(connection: Connection, kinds: Collection[str]) -> list[Entry]:
    """Return the open findings and leads of the rules that have these ids in an analyzer."""
    own = findings.c.rule_id.in_(select(rules.c.id).where(rules.c.kind.in_(kinds)))
    # Adding "" keeps SQLite off the index on states, since the one on rules narrows it more.
    query = select(findings).where(own, (findings.c.state + "").in_(UNRESOLVED))
    return rows.load(connection, Entry, query)


def of_absent_checks(connection: Connection) -> list[Entry]:
    """Return the unresolved matches of the shared triggers whose files this checkout lacks."""
    is_aside = rules.c.details["archived_by"].as_string() == "team"
    aside = select(rules.c.id).where(rules.c.status == "archived", is_aside)
    own = findings.c.rule_id.in_(aside), findings.c.source == "learned"
    query = select(findings).where(*own, (findings.c.state + "").in_(UNRESOLVED))
    return rows.load(connection, Entry, query)


def dismissed_near(connection: Connection, paths: Sequence[str], limit: int) -> list[Entry]:
    """Return the user's dismissals in these files, then the latest in files of the same types."""
    dismissed_by = findings.c.dismissed_by
    # Adding "" keeps SQLite off that column's index, since the index on files narrows it more.
    here = select(findings).where(findings.c.file.in_(paths), (dismissed_by + "").in_(_PEOPLE))
    latest = select(findings).where(dismissed_by == "user").order_by(findings.c.number.desc())
    suffixes = {path.rpartition(".")[2] for path in paths}
    elsewhere = [
        entry
        for entry in rows.load(connection, Entry, latest.limit(limit))
        if entry.file not in paths and entry.file.rpartition(".")[2] in suffixes
    ]
    return rows.load(connection, Entry, here.limit(limit)) + elsewhere


def unshared_dismissals(connection: Connection) -> list[Entry]:
    own = findings.c.dismissed_by == "user", findings.c.details["shared"].as_string().is_(None)
    return rows.load(connection, Entry, select(findings).where(*own))


def shared_files(connection: Connection) -> set[str]:
    """Name the files with a finding whose dismissal is shared."""
    shared = findings.c.details["shared"].as_string().is_not(None)
    query = select(findings.c.file).where(findings.c.dismissed_by.in_(_PEOPLE), shared)
    return set(connection.scalars(query))


def counts(connection: Connection, view: CheckoutView | None = None) -> dict[str, int]:
    totals, view = rows.counts_by_key(connection, select(finding_counts)), view or CheckoutView()
    for finding_id, stored in view.stored.items():
        totals[stored] -= 1
        totals[view.entries[finding_id].state] += 1
    return {state: totals.get(state, 0) for state in get_args(State)}


def search(
    connection: Connection,
    states: Collection[str],
    limit: int,
    *,
    offset: int = 0,
    severity: str | None = None,
    path: str | None = None,
    words: str | None = None,
    without_rules: Sequence[str] = (),
    view: CheckoutView | None = None,
    **equal: str | None,
) -> list[Entry]:
    """Return one page of the entries that pass the filters, most severe first."""
    conditions = _conditions(connection, severity, words, without_rules, **equal)
    # One query for each state walks the index in order, and SQLite merges them as it goes. Only
    # the page that is wanted is then read from the table, however deep it lies.
    view = view or CheckoutView()
    keys = union_all(*(select(*_ORDER).where(s, *conditions) for s in _parts(states, path, view)))
    page = keys.order_by(*(key.name for key in _ORDER)).offset(offset).limit(limit).subquery()
    query = select(findings).where(findings.c.number.in_(select(page.c.number)))
    return view.apply(rows.load(connection, Entry, query.order_by(*_ORDER)))


def total(
    connection: Connection,
    states: Collection[str],
    *,
    path: str | None = None,
    view: CheckoutView | None = None,
    **filters: Any,
) -> int:
    """Count the entries that `search` would return without a limit."""
    if not (conditions := _conditions(connection, **filters)) and not path:
        return sum(number for state, number in counts(connection, view).items() if state in states)
    parts = _parts(states, path, view or CheckoutView())
    return sum(connection.scalar(select(func.count()).where(p, *conditions)) or 0 for p in parts)


def _parts(
    states: Collection[str], path: str | None, view: CheckoutView
) -> list[ColumnElement[bool]]:
    """Return conditions that pick the entries in some states, under a path. None meets two."""
    parts = [findings.c.state == state for state in states]
    if path:
        inside = (findings.c.file == path) | findings.c.file.between(path + "/", path + "0")
        parts = [part & inside for part in parts]
    if not view.stored:
        return parts
    here = (view.entries[finding_id] for finding_id in view.stored)
    wanted = [e.id for e in here if e.state in states and (not path or is_within(e.file, path))]
    as_stored = ~_is_among(list(view.stored))
    return [*(part & as_stored for part in parts), _is_among(wanted)]


def _is_among(ids: Sequence[str]) -> ColumnElement[bool]:
    # The ids go as one JSON value, since a statement can have only so many parameters.
    named, listed = findings.alias(), func.json_each(json.dumps(ids)).table_valued("value")
    numbers = select(named.c.number).where(named.c.id.in_(select(listed.c.value)))
    return findings.c.number.in_(numbers)


def _conditions(
    connection: Connection,
    severity: str | None = None,
    words: str | None = None,
    without_rules: Sequence[str] = (),
    **equal: str | None,
) -> list[ColumnElement[bool]]:
    conditions = [findings.c[name] == value for name, value in equal.items() if value is not None]
    if without_rules:
        hidden = findings.alias()
        quiet = select(hidden.c.number).where(
            hidden.c.rule_id.in_(without_rules), hidden.c.category != "security"
        )
        conditions.append(findings.c.number.not_in(quiet))
    if severity:
        conditions.append(findings.c.rank <= rank(severity))
    if words is not None:
        conditions += _mentions(connection, words)
    return conditions


def _mentions(connection: Connection, words: str) -> list[ColumnElement[bool]]:
    terms = words.split()
    indexed = connection.scalar(text("SELECT 1 FROM sqlite_master WHERE name = 'finding_text'"))
    if indexed and terms and all(re.search(r"[^\W_]", term) for term in terms):
        # Quoted, or `foo-bar` and `a.py` would be read as the index's own syntax.
        phrase = " ".join('"{}"*'.format(term.replace('"', '""')) for term in terms)
        hits: Any = text("SELECT rowid FROM finding_text WHERE finding_text MATCH :phrase")
        return [findings.c.number.in_(hits.bindparams(phrase=phrase).columns(findings.c.number))]
    columns = [findings.c[name] for name in ("title", "description", "quote", "file", "reason")]
    return [or_(*(func.instr(func.lower(c), term.lower()) > 0 for c in columns)) for term in terms]


def fixed_without_proof(connection: Connection, ids: Sequence[str]) -> set[str]:
    """Return the ids, among these, of findings whose applied fix did not pass verification."""
    unproven = fixes.c.state == "applied", fixes.c.details["verification"].as_string() != "passed"
    queries = (
        select(fixes.c.finding).where(fixes.c.finding.in_(batch), *unproven)
        for batch in rows.batches(ids)
    )
    return {finding for query in queries for finding in connection.scalars(query)}
