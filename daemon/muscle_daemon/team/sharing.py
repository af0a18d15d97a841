"""Write the shared files for what this clone has learned, and remove those that a person asks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, update

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.memory import Entry, Note, Rule
from muscle_daemon.lessons import committed, exporting
from muscle_daemon.memory import dismissals, ledger, marks, notes, rules, shared_files, transaction
from muscle_daemon.publishing import statement
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import audit, tables
from muscle_daemon.system.settings import Settings
from muscle_daemon.team import formats, sync
from muscle_daemon.workspace import record_files, sparse

_MOST_CASES = 50


class _Unshared(NamedTuple):
    rules: list[Rule]
    notes: list[Note]
    entries: list[Entry]


async def share(request: Request, settings: Settings) -> tuple[list[str], list[str]]:
    """Give each rule, note and dismissal its first file. Return the names, and warnings."""
    database, checkout = request.database, request.project.checkout
    if not settings.team.enabled or request.services.private:
        return [], []
    stamp = database.stamp(tables.rules, tables.notes, tables.findings)
    if not any(await database.remember("unshared", stamp, lambda: database.read(_unshared))):
        return [], []
    async with request.services.locks.hold(sync.LOCK):
        await sync.follow_under_lock(request)
        waiting, warnings = await database.read(_unshared), list[str]()
        files = await exporting.plan(
            request, [r for r in waiting.rules if r.check], by_content=True
        )
        for rule in (rule for rule in waiting.rules if not rule.check):
            text = shared_files.dump(formats.of_rule(rule))
            files[shared_files.name_for(shared_files.RULES, rule.text, text)] = text
        names: dict[int | str, str] = {}
        for note in waiting.notes:
            if len((text := formats.note_text(note)).encode()) > record_files.LARGEST:
                warnings.append(f"Note {note.id} is larger than 256 KiB, and is not shared.")
                continue
            names[note.id] = shared_files.name_for(shared_files.NOTES, note.title, text)
            files[names[note.id]] = text
        for entry in (e for e in waiting.entries if not sparse.is_missing(checkout, e.file)):
            names[entry.id], text = dismissals.file_for(
                marks.of(entry), entry.reason or "Dismissed."
            )
            files[names[entry.id]] = text
        written = await write(request, files, warnings)
        await transaction.write(request, lambda c: _note_as_shared(c, waiting, names))
    return written, warnings


async def write(
    request: Request, files: Mapping[str, str | None], warnings: list[str]
) -> list[str]:
    """Write or delete shared files, make sure that git can see them, and return their names."""
    checkout = request.project.checkout
    shared_files.write(checkout, files)
    if files:
        await sync.forget(request, files)
    if new := [name for name, text in files.items() if text is not None]:
        warnings += await shared_files.show_to_git(request, new[0])
    return list(files)


async def withdraw_rules(request: Request, withdrawn: Sequence[Rule]) -> list[str]:
    """Delete the files of rules that a person has archived, and return their names."""
    if not (keys := {key for rule in withdrawn for key in rule.shared}):
        return []
    worded = await shared_files.load(request, shared_files.RULES, formats.SharedRule)
    names = [name for name, each in worded.by_name.items() if each.key in keys]
    triggers = (await committed.by_file(request)).items()
    names += [name for name, own in triggers if own and {each.id for each in own} <= keys]
    return await write(request, dict.fromkeys(names), [])


async def withdraw_dismissal(request: Request, entry: Entry) -> list[str]:
    """Delete every file that dismisses a finding which a person reopens."""
    names = [
        name
        for name, each in (await dismissals.load(request)).by_name.items()
        if name == entry.shared or (each.file == entry.file and marks.is_same_place(each, entry))
    ]
    return await write(request, dict.fromkeys(names), [])


async def follow_notes(request: Request, before: Sequence[Note], after: Sequence[Note]) -> None:
    """Rewrite the files of the shared notes that a person has changed, or deleted."""
    now = {note.id for note in after}
    files = {note.shared: None for note in before if note.shared and note.id not in now}
    await write(request, files | _rewritten(before, after), [])


def require_room(before: Sequence[Note], after: Sequence[Note]) -> None:
    """Refuse a change to shared notes that would make a file too large to be read again."""
    for name, text in _rewritten(before, after).items():
        if len(text.encode()) > record_files.LARGEST:
            hint = "Nothing was changed. Keep the text in a file, and name it in the note."
            raise MuscleError("TOO_LARGE", f"{name} would be over 256 KiB.", hint)


def _rewritten(before: Sequence[Note], after: Sequence[Note]) -> dict[str, str]:
    old = {note.id: note for note in before}
    return {n.shared: formats.note_text(n) for n in after if n.shared and n != old.get(n.id)}


def _unshared(connection: Connection) -> _Unshared:
    return _Unshared(
        [rule for rule in rules.unshared(connection) if _is_worth_sharing(connection, rule)],
        notes.unshared(connection),
        ledger.unshared_dismissals(connection),
    )


def _is_worth_sharing(connection: Connection, rule: Rule) -> bool:
    if not rule.is_own or rule.is_a_copy:
        return False
    if rule.check:
        return rule.kind not in rule.shared or (rule.gating and not rule.shared_as_gating)
    if rule.shared or rule.origin == "user" or rule.contract:
        return not rule.shared
    if not rule.publishable or statement.hides_places(rule):
        return False
    # A file outlasts a fix that is thrown away, so a lone fix counts once it is committed.
    cases = ledger.of_rule(connection, rule.id, _MOST_CASES)
    return rule.confirmed or rule.recurring or any(e.change and e.change.commit for e in cases)


def _note_as_shared(
    connection: Connection, written: _Unshared, names: Mapping[int | str, str]
) -> None:
    current = rules.by_id(connection, [rule.id for rule in written.rules])
    for rule in current:
        key = rule.kind if rule.check and rule.kind else rules.id_for(rule.text, rule.scope)
        rule.shared = [*dict.fromkeys([*rule.shared, key])]
        rule.shared_as_gating = bool(rule.check) and rule.gating
    rules.save(connection, current)
    audit.record(
        connection, [audit.event("rule_shared", r.id, "In a file to commit.") for r in current]
    )
    for note in (note for note in written.notes if note.id in names):
        own = update(tables.notes).where(tables.notes.c.id == note.id)
        connection.execute(own, {"shared": names[note.id]})
    entries = ledger.by_id(connection, [entry.id for entry in written.entries if entry.id in names])
    ledger.save(connection, (e.model_copy(update={"shared": names[e.id]}) for e in entries))
