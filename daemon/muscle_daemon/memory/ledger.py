"""Read and write the ledger's entries in the database."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, get_args

from sqlalchemy import ColumnElement, Connection, func, or_, select, text, union_all, update

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.finding import State, rank
from muscle_daemon.domain.memory import UNRESOLVED, Entry
from muscle_daemon.domain.text import one_line
from muscle_daemon.store import rows
from muscle_daemon.store.tables import finding_counts, findings, fixes, rules

_SHORTEST_PREFIX = 4
_ORDER = (findings.c.rank, findings.c.file, findings.c.line, findings.c.number)


class Trace(NamedTuple):
    file: str
    digest: str
    quote: str
    present: bool


def save(connection: Connection, entries: Iterable[Entry]) -> None:
    rows.save(connection, findings, ((entry, {"rank": rank(entry.severity)}) for entry in entries))


def touch(connection: Connection, entries: Iterable[Entry], at: str) -> None:
    """Record that these entries were seen again. To save writes, this is done only once a day."""
    for batch in rows.batches([entry.id for entry in entries if entry.last_seen_at < at[:10]]):
        connection.execute(update(findings).where(findings.c.id.in_(batch)).values(last_seen_at=at))


def in_files(connection: Connection, paths: Sequence[str]) -> list[Entry]:
    queries = (select(findings).where(findings.c.file.in_(batch)) for batch in rows.batches(paths))
    return [entry for query in queries for entry in rows.load(connection, Entry, query)]


def traces(connection: Connection, paths: Sequence[str]) -> Iterator[Trace]:
    """Yield a few columns of the entries in these files, which is far cheaper than loading them."""
    digest = func.json_extract(findings.c.details, "$.seen.digest")
    for batch in rows.batches(paths):
        query = select(findings.c.file, digest, findings.c.quote, findings.c.present).distinct()
        yield from map(Trace._make, connection.execute(query.where(findings.c.file.in_(batch))))


def files(connection: Connection) -> list[str]:
    return list(connection.scalars(select(findings.c.file).distinct()))


def bugs_by_file(connection: Connection) -> dict[str, int]:
    real = findings.c.state.not_in(("dismissed", "lead"))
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


def dismissed_near(connection: Connection, paths: Sequence[str], limit: int) -> list[Entry]:
    """Return the user's dismissals in these files, then the latest in files of the same types."""
    dismissed_by = findings.c.dismissed_by
    # Adding "" keeps SQLite off that column's index, since the index on files narrows it more.
    here = select(findings).where(findings.c.file.in_(paths), dismissed_by + "" == "user")
    latest = select(findings).where(dismissed_by == "user").order_by(findings.c.number.desc())
    suffixes = {path.rpartition(".")[2] for path in paths}
    elsewhere = [
        entry
        for entry in rows.load(connection, Entry, latest.limit(limit))
        if entry.file not in paths and entry.file.rpartition(".")[2] in suffixes
    ]
    return rows.load(connection, Entry, here.limit(limit)) + elsewhere


def counts(connection: Connection) -> dict[str, int]:
    totals = rows.counts_by_key(connection, select(finding_counts))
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
    **equal: str | None,
) -> list[Entry]:
    """Return one page of the entries that pass the filters, most severe first."""
    conditions = _conditions(connection, severity, path, words, without_rules, **equal)
    # One query for each state walks the index in order, and SQLite merges them as it goes. Only
    # the page that is wanted is then read from the table, however deep it lies.
    keys = union_all(*(select(*_ORDER).where(findings.c.state == s, *conditions) for s in states))
    page = keys.order_by(*(key.name for key in _ORDER)).offset(offset).limit(limit).subquery()
    query = select(findings).where(findings.c.number.in_(select(page.c.number)))
    return rows.load(connection, Entry, query.order_by(*_ORDER))


def total(connection: Connection, states: Collection[str], **filters: Any) -> int:
    """Count the entries that `search` would return without a limit."""
    if not (conditions := _conditions(connection, **filters)):
        return sum(number for state, number in counts(connection).items() if state in states)
    query = select(func.count()).where(findings.c.state.in_(states), *conditions)
    return connection.scalar(query) or 0


def _conditions(
    connection: Connection,
    severity: str | None = None,
    path: str | None = None,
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
    if path:
        in_folder = findings.c.file.between(path + "/", path + "0")
        conditions.append((findings.c.file == path) | in_folder)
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
