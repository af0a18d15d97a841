"""Choose what a model is told about the project's past, and record what came of it."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from sqlalchemy import Connection, func, insert, select

from muscle_daemon.domain import globs, wording
from muscle_daemon.domain.borrowing import IN_USE, Loan
from muscle_daemon.domain.memory import Entry, GuidanceLine, Note, Rule
from muscle_daemon.domain.text import one_line
from muscle_daemon.domain.tokens import PROSE_BYTES
from muscle_daemon.memory import ledger, loans, notes, rules
from muscle_daemon.store import rows, tallies
from muscle_daemon.store.tables import lesson_uses

_CONSIDERED = 20
_MOST_BORROWED = 4


def relevant(
    connection: Connection, paths: Sequence[str], tokens: int, *, borrowed: bool = False
) -> list[GuidanceLine]:
    """Choose the guidance for these files that fits in `tokens`.

    Rules, dismissals and notes take turns, so that no kind is crowded out. With `borrowed`, loans
    get the room that is left once all of the project's own guidance is in.
    """
    kinds = (
        [_from_rule(rule) for rule in rules_for(connection, paths)],
        [_from_dismissal(entry) for entry in ledger.dismissed_near(connection, paths, _CONSIDERED)],
        [_from_note(note) for note in notes_for(connection, paths)],
    )
    own = list(filter(None, itertools.chain.from_iterable(itertools.zip_longest(*kinds))))
    chosen = _fitting(own, tokens)
    if borrowed and len(chosen) == len(own):
        chosen = _fitting(own + _borrowed(connection, paths, own), tokens)
    return sorted(chosen, key=lambda line: line.kind, reverse=True)


def _fitting(wanted: Sequence[GuidanceLine], tokens: int) -> list[GuidanceLine]:
    chosen, room = [], tokens * PROSE_BYTES
    for line in wanted:
        if (size := len(line.text.encode()) + 3) <= room:
            chosen.append(line)
            room -= size
    return chosen


def _borrowed(
    connection: Connection, paths: Sequence[str], own: Sequence[GuidanceLine]
) -> list[GuidanceLine]:
    """Choose guidance from loans, least used first. Loans with a trigger run, and need no words."""
    own_refs = {line.ref for line in own}
    found = [
        loan
        for loan in loans.listed(connection, IN_USE)
        if not loan.check and own_refs.isdisjoint(loan.rule_ids) and _applies(loan.scope, paths)
    ]
    uses = loan_uses(connection) if len(found) > _MOST_BORROWED else {}
    found.sort(key=lambda loan: (bool(loan.kind), loan.state != "validated", uses.get(loan.id, 0)))
    opening = "From another project, and may not hold here"
    return [_line("borrowed", opening, loan) for loan in found[:_MOST_BORROWED]]


def loan_uses(connection: Connection) -> dict[str, int]:
    """Count the answered model requests that included each loan."""
    ref = lesson_uses.c.ref
    tests = ref.between(loans.PREFIX, loans.PREFIX + "~"), lesson_uses.c.outcome != "unanswered"
    uses = Counter(
        rows.counts_by_key(connection, select(ref, func.count()).where(*tests).group_by(ref))
    )
    for outcome, used_id, times in _older_uses(connection):
        if used_id.startswith(loans.PREFIX) and outcome != "unanswered":
            uses[used_id] += times
    return dict(uses)


def record_uses(
    connection: Connection, run_id: str, uses: Iterable[tuple[GuidanceLine, str]]
) -> None:
    values = [{"run_id": run_id, "kind": use.kind, "ref": use.ref, "outcome": o} for use, o in uses]
    if values:
        connection.execute(insert(lesson_uses), values)


def outcomes(connection: Connection, ref: str | None = None) -> dict[str, int]:
    query = select(lesson_uses.c.outcome, func.count()).group_by(lesson_uses.c.outcome)
    query = query if ref is None else query.where(lesson_uses.c.ref == ref)
    found = Counter(rows.counts_by_key(connection, query))
    for outcome, used_id, times in _older_uses(connection):
        if ref in (None, used_id):
            found[outcome] += times
    return dict(sorted(found.items()))


def _older_uses(connection: Connection) -> Iterator[tuple[str, str, int]]:
    """Yield the uses that were summed up to save space, as an outcome, an id and a count."""
    for subject, summed in tallies.by_subject(connection, "use").items():
        outcome, _, used_id = subject.partition(" ")
        yield outcome, used_id, summed.times


def rules_for(connection: Connection, paths: Sequence[str]) -> list[Rule]:
    folders = {folder for path in paths for folder in globs.folders_above(path)}
    found = [rule for folder in sorted(folders) for rule in _best_in(connection, folder, paths)]
    # The analyzers look for their own rules anyway, so those rules come last.
    return sorted(found, key=lambda rule: (rule.kind is not None, -rule.score, -len(rule.scope)))


def _best_in(connection: Connection, folder: str, paths: Sequence[str]) -> list[Rule]:
    for limit in (_CONSIDERED, _CONSIDERED * 50):  # The top rules may all be for other files.
        found = rules.best_in(connection, folder, limit)
        fitting = [rule for rule in found if _applies(rule.scope, paths) and not rule.is_a_guess]
        if len(found) < limit or len(fitting) >= _CONSIDERED // 2:
            break
    return fitting[:_CONSIDERED]


def notes_for(connection: Connection, paths: Sequence[str]) -> list[Note]:
    names = wording.terms(" ".join(paths))

    def closeness(note: Note) -> tuple[bool, int, bool]:
        mentions = len(names & wording.terms(f"{note.title} {note.content[:500]}"))
        return note.scope is not None, mentions, note.category == "gotcha"

    found = [n for n in notes.listed(connection, limit=500) if _applies(n.scope or "**", paths)]
    return sorted(found, key=closeness, reverse=True)[:_CONSIDERED]


def _applies(scope: str, paths: Sequence[str]) -> bool:
    return any(globs.matches(scope, path) for path in paths)


def _from_rule(rule: Rule) -> GuidanceLine:
    if rule.check and not rule.check.is_written:
        fix = rule.check.origins[0]
        text = f"Past fix: `{fix.before}` became `{fix.after}`"
        return GuidanceLine("rule", rule.id, one_line(text, 400))
    opening = "Project rule" if rule.origin in ("user", "imported", "team") else "Past mistake"
    return _line("rule", opening, rule)


def _line(kind: Literal["rule", "borrowed"], opening: str, rule: Rule | Loan) -> GuidanceLine:
    text = f"{opening}: {rule.text.rstrip('.')}. {rule.advice or ''}"
    return GuidanceLine(kind, rule.id, one_line(text, 600))


def _from_dismissal(entry: Entry) -> GuidanceLine:
    finding = f"{one_line(entry.title, 120)} at `{one_line(entry.quote, 80)}` in {entry.file}"
    text = f"Rejected: {finding}. Reason: {entry.reason}"
    return GuidanceLine("dismissal", entry.id, one_line(text, 600))


def _from_note(note: Note) -> GuidanceLine:
    text = f"Note: {note.title}. {note.content}"
    return GuidanceLine("note", f"note-{note.id}", one_line(text, 500))
