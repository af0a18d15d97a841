"""Update memory for a fix that passed: close its finding, and try to learn a trigger from it."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.memory import UNRESOLVED, Change, Rule
from muscle_daemon.domain.source import UnreadableError
from muscle_daemon.domain.text import plain
from muscle_daemon.fixes import records
from muscle_daemon.fixes.records import FixRecord
from muscle_daemon.lessons import queue, teaching
from muscle_daemon.lessons.sources import of_findings
from muscle_daemon.memory import ledger, matching, rule_edits, rules, sightings, transaction, views
from muscle_daemon.memory.update import Update
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import open_source, reading_context
from muscle_daemon.stages.prompt import view_of
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace.history import History


async def credit(request: Request, settings: Settings, landed: Sequence[FixRecord]) -> list[str]:
    """Close the findings that newly applied fixes have mended, learn, and return warnings."""
    warnings = []
    for record in (record for record in landed if record.verification == "passed"):
        own = [edit for edit in record.edits if edit.file == record.file]
        edit = min(own, key=lambda edit: abs(edit.at + 1 - record.line), default=None)
        sides = (edit.old, edit.new) if edit else ([], [])
        before, after = (plain("\n".join(side), 4000) or None for side in sides)
        change, summary = Change(before=before, after=after), f"Fixed by {record.id}, which passed."
        if not (changes := dict.fromkeys(record.closes, change)):
            continue
        try:
            record.learned = await close(request, settings, changes, summary)
        except (MuscleError, ProcessError, UnreadableError) as error:
            warnings.append(f"Nothing was learned from fix {record.id}: {error}")
    if taught := [record for record in landed if record.learned]:
        await request.memory().write(records.save, taught)
    return warnings


async def close(
    request: Request, settings: Settings, changes: Mapping[str, Change | None], summary: str
) -> list[str]:
    """Mark findings as fixed, learn from them, and return the ids of the new triggers.

    `changes` is keyed by finding id. Where a change is None, it is looked for in the file.
    """
    database, context = request.memory(), reading_context(request)
    history, update, sources = await History.of(request.project, request.git), Update(), {}
    async with transaction.begin(request):
        view = await views.of(request)
        for entry in await database.read(ledger.by_id, list(changes)):
            source = open_source(request, entry.file, settings)
            here = sightings.latest_here(entry, history)
            # Another checkout may have fixed it first, and this one had it until just now.
            states = entry.state, view.apply([entry])[0].state, here and here.state
            if source and not entry.is_rejected and any(state in UNRESOLVED for state in states):
                sources[entry.file], lines = source, view_of(source, context).lines
                change = changes[entry.id] or matching.change_near(entry, lines) or Change()
                facts = {
                    "since": history.head,
                    "removes_quote": not matching.relocate([entry], lines),
                }
                seen = sightings.replacing(entry, sightings.new(history, entry.file, source.digest))
                update.enter(
                    entry,
                    "fixed",
                    summary,
                    change=change.model_copy(update=facts),
                    new=False,
                    **seen,
                )
        known = {rule.id for rule in await database.read(rules.with_checks)}
        proven = of_findings(
            update.entries.values(), [*sources.values()], context.credentials, proven=True
        )

        def store(connection: Connection) -> None:
            update.store(connection, settings.memory)
            queue.add(connection, proven)

        await database.write(store)
    taught = await teaching.from_queue(request, settings)
    return [rule.id for rule in taught if rule.id not in known]


async def withdraw(request: Request, settings: Settings, undone: Sequence[FixRecord]) -> None:
    """Reopen the findings of undone fixes, not as regressions, and archive what they taught."""
    from muscle_daemon.team import sharing  # Every review loads this module, and few undo a fix.

    def change(connection: Connection) -> list[Rule]:
        update, archived = Update(actor="user"), []
        for record in undone:
            for entry in ledger.by_id(connection, [record.finding, *record.twins]):
                if entry.state == "fixed":
                    held = next(iter(sightings.holding(entry)), entry.seen)
                    seen = sightings.replacing(entry, held.model_copy(update={"state": None}))
                    update.enter(entry, "open", f"Fix {record.id} was undone.", change=None, **seen)
        update.store(connection, settings.memory)
        for record in undone:
            written = queue.withdraw(connection, [record.finding, *record.twins])
            for rule in rules.by_id(connection, [*record.learned, *written]):
                if not rule.confirmed and (rule.check.fixes == 1 if rule.check else rule.contract):
                    reason = f"Fix {record.id} was undone."
                    archived.append(rule_edits.archive(connection, rule, reason, settings.memory))
        return archived

    await sharing.withdraw_rules(request, await transaction.run(request, change))
