"""Tell memory of a fix that passed: its finding is closed, and it may become a check."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.memory import UNRESOLVED, Change, Sighting
from muscle_daemon.domain.source import UnreadableError
from muscle_daemon.domain.text import plain
from muscle_daemon.fixes import records
from muscle_daemon.fixes.records import FixRecord
from muscle_daemon.lessons import teaching
from muscle_daemon.memory import ledger, matching, rule_edits, rules, transaction
from muscle_daemon.memory.update import Update
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import open_source, reading_context
from muscle_daemon.stages.prompt import view_of
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace.history import History


async def credit(request: Request, settings: Settings, landed: Sequence[FixRecord]) -> list[str]:
    """For fixes that were just applied. Returns warnings."""
    warnings = []
    for record in (record for record in landed if record.verification == "passed"):
        own = [edit for edit in record.edits if edit.file == record.file]
        edit = min(own, key=lambda edit: abs(edit.at + 1 - record.line), default=None)
        sides = (
            [plain("\n".join(side), 4000) or None for side in (edit.old, edit.new)]
            if edit
            else [None] * 2
        )
        change = Change(before=sides[0], after=sides[1])
        changes = dict.fromkeys([record.finding, *record.twins], change)
        try:
            record.learned = await close(
                request, settings, changes, f"Fixed by {record.id}, which passed."
            )
        except (MuscleError, ProcessError, UnreadableError) as error:
            warnings.append(f"Nothing was learned from fix {record.id}: {error}")
    if taught := [record for record in landed if record.learned]:
        await request.memory().write(records.save, taught)
    return warnings


async def close(
    request: Request, settings: Settings, changes: Mapping[str, Change | None], summary: str
) -> list[str]:
    """By finding. Where no change is given it is looked for. Returns the checks that are new."""
    database, context = request.memory(), reading_context(request)
    history, update, sources = await History.of(request.project, request.git), Update(), {}
    async with transaction.begin(request):
        for entry in await database.read(
            lambda connection: ledger.by_id(connection, list(changes))
        ):
            source = open_source(request, entry.file, settings)
            if entry.state in UNRESOLVED and source:
                sources[entry.file] = source
                change = changes[entry.id] or matching.change_near(
                    entry, view_of(source, context).lines
                )
                seen = Sighting(
                    digest=source.digest, commit=history.head, branches=[history.branch]
                )
                update.enter(
                    entry, "fixed", summary, change=change or Change(), seen=seen, new=False
                )
        known = {rule.id for rule in await database.read(rules.with_checks)}
        await database.write(update.store, settings.memory)
    taught = await teaching.from_ledger(
        request, list(update.entries.values()), list(sources.values()), settings
    )
    return [rule.id for rule in taught if rule.id not in known]


async def withdraw(request: Request, settings: Settings, undone: Sequence[FixRecord]) -> None:
    """The findings are open again, which is no regression, and what the fixes taught is retired."""

    def change(connection: Connection) -> None:
        update = Update(actor="user")
        for record in undone:
            for entry in ledger.by_id(connection, [record.finding, *record.twins]):
                if entry.state == "fixed":
                    update.enter(entry, "open", f"Fix {record.id} was undone.", change=None)
        update.store(connection, settings.memory)
        for record in undone:
            for rule in rules.by_id(connection, record.learned):
                if rule.check and rule.check.fixes == 1 and not rule.confirmed:
                    rule_edits.archive(
                        connection, rule, f"Fix {record.id} was undone.", settings.memory
                    )

    await transaction.run(request, change)
