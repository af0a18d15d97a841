"""Findings in the database."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, get_args

from sqlalchemy import (
    ColumnElement,
    Connection,
    and_,
    func,
    or_,
    select,
    text,
    true,
    union_all,
    update,
)

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.finding import State, rank
from muscle_daemon.domain.memory import Entry
from muscle_daemon.domain.text import one_line
from muscle_daemon.store import rows
from muscle_daemon.store.tables import finding_counts, findings, fixes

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
    """Note that these were seen again, unchanged. Once a day is exact enough, and far cheaper."""
    for batch in rows.batches([entry.id for entry in entries if entry.last_seen_at < at[:10]]):
        connection.execute(update(findings).where(findings.c.id.in_(batch)).values(last_seen_at=at))


def in_files(connection: Connection, paths: Sequence[str]) -> list[Entry]:
    queries = (select(findings).where(findings.c.file.in_(batch)) for batch in rows.batches(paths))
    return [entry for query in queries for entry in rows.load(connection, Entry, query)]


def traces(connection: Connection, paths: Sequence[str]) -> Iterator[Trace]:
    """Of the findings in these files. They are far cheaper than the entries."""
    digest = func.json_extract(findings.c.details, "$.seen.digest")
    for batch in rows.batches(paths):
        query = select(findings.c.file, digest, findings.c.quote, findings.c.present).distinct()
        yield from map(Trace._make, connection.execute(query.where(findings.c.file.in_(batch))))


def files(connection: Connection) -> list[str]:
    return list(connection.scalars(select(findings.c.file).distinct()))


def bugs_by_file(connection: Connection) -> dict[str, int]:
    real = findings.c.state.not_in(("dismissed", "lead"))
    query = select(findings.c.file, func.sum(1 + findings.c.regressions)).where(real)
    return rows.tallies(connection, query.group_by(findings.c.file))


def taken(connection: Connection, ids: Sequence[str]) -> set[str]:
    queries = (select(findings.c.id).where(findings.c.id.in_(batch)) for batch in rows.batches(ids))
    return {found for query in queries for found in connection.scalars(query)}


def find(connection: Connection, finding_id: str) -> Entry:
    """By its id, or by the start of it."""
    wanted = one_line(finding_id, 40).lower()
    query = select(findings).where(findings.c.id.between(wanted, wanted + "~")).limit(2)
    found = rows.load(connection, Entry, query) if len(wanted) >= _SHORTEST_PREFIX else []
    if len(found) != 1:
        problem = "is more than one finding" if found else "is no finding"
        hint = "`muscle findings list --state all` shows their ids."
        raise MuscleError("FINDING_NOT_FOUND", f"There {problem} {wanted}.", hint)
    return found[0]


def by_id(connection: Connection, ids: Sequence[str]) -> list[Entry]:
    """In the order given, without those that do not exist."""
    queries = (select(findings).where(findings.c.id.in_(batch)) for batch in rows.batches(ids))
    found = {entry.id: entry for query in queries for entry in rows.load(connection, Entry, query)}
    return [found[finding_id] for finding_id in ids if finding_id in found]


def of_rule(connection: Connection, rule_id: str, limit: int) -> list[Entry]:
    """The oldest first, so that the list stays the same as more are found."""
    query = select(findings).where(findings.c.rule_id == rule_id).order_by(findings.c.number)
    return rows.load(connection, Entry, query.limit(limit))


def dismissed_near(connection: Connection, paths: Sequence[str], limit: int) -> list[Entry]:
    """Dismissals by the user: in these files, then the latest anywhere of the same kind of file."""
    by_user = findings.c.dismissed_by == "user"
    # Written so that SQLite goes by the file's index, which narrows it more.
    here = (
        select(findings)
        .where(findings.c.file.in_(paths), findings.c.dismissed_by + "" == "user")
        .limit(limit)
    )
    latest = select(findings).where(by_user).order_by(findings.c.number.desc()).limit(limit)
    suffixes = {path.rpartition(".")[2] for path in paths}
    elsewhere = [
        entry
        for entry in rows.load(connection, Entry, latest)
        if entry.file not in paths and entry.file.rpartition(".")[2] in suffixes
    ]
    return rows.load(connection, Entry, here) + elsewhere


def counts(connection: Connection) -> dict[str, int]:
    totals = rows.tallies(connection, select(finding_counts))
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
    """Most severe first."""
    tests = _tests(connection, severity, path, words, without_rules, **equal)
    # One query for each state walks the index in order, and SQLite merges them as it goes. Only
    # the page that is wanted is then read from the table, however deep it lies.
    keys = union_all(*(select(*_ORDER).where(findings.c.state == s, *tests) for s in states))
    page = keys.order_by(*(key.name for key in _ORDER)).offset(offset).limit(limit).subquery()
    query = select(findings).where(findings.c.number.in_(select(page.c.number)))
    return rows.load(connection, Entry, query.order_by(*_ORDER))


def total(connection: Connection, states: Collection[str], **filters: Any) -> int:
    """How many `search` could give."""
    if not (tests := _tests(connection, **filters)):
        return sum(number for state, number in counts(connection).items() if state in states)
    return connection.scalar(select(func.count()).where(findings.c.state.in_(states), *tests)) or 0


def _tests(
    connection: Connection,
    severity: str | None = None,
    path: str | None = None,
    words: str | None = None,
    without_rules: Sequence[str] = (),
    **equal: str | None,
) -> list[ColumnElement[bool]]:
    tests = [findings.c[name] == value for name, value in equal.items() if value is not None]
    if without_rules:
        hidden = findings.alias()
        quiet = select(hidden.c.number).where(
            hidden.c.rule_id.in_(without_rules), hidden.c.category != "security"
        )
        tests.append(findings.c.number.not_in(quiet))
    if severity:
        tests.append(findings.c.rank <= rank(severity))
    if path:
        tests.append((findings.c.file == path) | findings.c.file.between(path + "/", path + "0"))
    if words is not None:
        tests.append(_mentions(connection, words))
    return tests


def _mentions(connection: Connection, words: str) -> ColumnElement[bool]:
    terms = words.split()
    indexed = connection.scalar(text("SELECT 1 FROM sqlite_master WHERE name = 'finding_text'"))
    if indexed and terms and all(re.search(r"[^\W_]", term) for term in terms):
        # Quoted, or `foo-bar` and `a.py` would be read as the index's own syntax.
        phrase = " ".join('"{}"*'.format(term.replace('"', '""')) for term in terms)
        hits: Any = text("SELECT rowid FROM finding_text WHERE finding_text MATCH :phrase")
        return findings.c.number.in_(hits.bindparams(phrase=phrase).columns(findings.c.number))
    columns = [findings.c[name] for name in ("title", "description", "quote", "file", "reason")]
    each = (or_(*(func.instr(func.lower(c), term.lower()) > 0 for c in columns)) for term in terms)
    return and_(true(), *each)


def fixed_without_proof(connection: Connection, ids: Sequence[str]) -> set[str]:
    """Return those of these findings whose applied fix did not pass verification."""
    unproven = fixes.c.state == "applied", fixes.c.details["verification"].as_string() != "passed"
    queries = (
        select(fixes.c.finding).where(fixes.c.finding.in_(batch), *unproven)
        for batch in rows.batches(ids)
    )
    return {finding for query in queries for finding in connection.scalars(query)}
