"""Apply fixes to the user's files and undo them, keeping the stored records in step."""

import contextlib
import os
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import anyio
from sqlalchemy import Connection

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import EXIT_REFUSED, MuscleError, write_error
from muscle_client.wire.files import remove_if_present
from muscle_client.wire.project import FIXES_NAME
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.fixes import patch, records, recovery
from muscle_daemon.fixes.patch import Edit, PatchError
from muscle_daemon.fixes.records import FixRecord
from muscle_daemon.memory import escalations
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import audit
from muscle_daemon.system import recording
from muscle_daemon.system.masking import mask
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.workspace import content, editing, journal
from muscle_daemon.workspace.editing import EditError
from muscle_daemon.workspace.journal import FileChangedError, Journal

_FAILURES_TO_ESCALATE = 2


def new_journal(request: Request, originals: Mapping[str, bytes]) -> Journal:
    folder = os.path.join(request.project.state, FIXES_NAME, secrets.token_hex(4))
    return Journal(folder, request.project.checkout, originals)


@contextlib.contextmanager
def rolling_back(request: Request, edits: Journal, warnings: list[str]) -> Iterator[None]:
    """Roll back any edits that the `with` block has not committed, however the block ends."""
    has_result = True
    try:
        yield
    except BaseException as error:
        has_result = isinstance(error, FileChangedError)
        raise
    finally:
        problems = recovery.roll_back(edits.folder)
        if has_result:
            warnings += problems
        else:
            request.services.standing_notices |= problems


async def commit(
    request: Request, changed: Sequence[FixRecord], edits: Journal | None, *, tried: bool = False
) -> None:
    """Store fix records, after which a crash no longer rolls their edits back.

    A finding whose fixes keep failing is escalated. `tried` means that muscle acted, not the user.
    """

    def store(connection: Connection) -> None:
        records.save(connection, changed)
        actor: audit.Actor = "muscle" if tried else "user"
        audit.record(connection, (_event(record, actor) for record in changed))
        history = records.of_findings(connection, [record.finding for record in changed])
        failures = Counter(record.finding for record in history if record.state == "rejected")
        for record in changed:
            if record.applied:
                reason = f"Fix {record.id} was applied."
                escalations.settle(connection, "fix", record.finding, reason)
            elif record.state == "rejected" and failures[record.finding] >= _FAILURES_TO_ESCALATE:
                subject = f"{record.title} ({record.file}:{record.line})"
                reason = f"{failures[record.finding]} fixes failed. The last: {record.reason}."
                escalations.escalate(connection, "fix", record.finding, subject, reason)

    await request.memory().write(store)
    if edits:
        journal.keep(edits.folder)
        for path, data in edits.originals.items():
            # Backups stay on disk, so delete any backup that holds a secret.
            if is_secret_file(path) or mask(text := decode(data) or "") != text:
                remove_if_present(edits.backup_of(path))
        if not any(journal.pending(parent := os.path.dirname(edits.folder))):
            recording.prune(parent)


async def change(
    request: Request, chosen: Sequence[FixRecord], *, undo: bool, merge: bool
) -> list[str]:
    """Apply or undo the chosen fixes, all of them or none, and return warnings."""
    root, warnings = request.project.checkout, list[str]()
    applied = await request.memory().read(lambda c: records.latest(c, state="applied"))
    applied = [record for record in applied if record.checkout == shown_path(root)]
    originals, versions = {}, {}
    try:
        for path in dict.fromkeys(edit.file for record in chosen for edit in record.edits):
            data = editing.read(root, path)
            if data is None or (text := content.text_of(path, data)) is None:
                raise FileChangedError(path)
            for record in (record for record in chosen if path in record.bases):
                text = _changed(path, text, record, applied, undo=undo, merge=merge)
                applied = [other for other in applied if other.id != record.id]
                if not undo:
                    applied.append(record)
            originals[path], versions[path] = data, editing.saved_as(path, data, text)
        edits = new_journal(request, originals)
        with rolling_back(request, edits, warnings), anyio.CancelScope(shield=True):
            edits.show(versions)
            for record in chosen:
                record.checkout = shown_path(root)
                record.enter("undone" if undo else "applied", os.path.basename(edits.folder))
            await commit(request, chosen, edits)
    except FileChangedError as error:
        hint = "Add --merge to change just the fix's own lines, if they are still there."
        message = f"{error}, so nothing was written."
        raise MuscleError("FILE_CHANGED", message, hint, EXIT_REFUSED) from None
    except (EditError, PatchError) as error:
        message, hint = f"Nothing was written: {error}.", "`muscle fixes show` has the change."
        raise MuscleError("FIX_DOES_NOT_APPLY", message, hint, EXIT_REFUSED) from None
    return warnings


def _changed(
    path: str,
    text: str,
    record: FixRecord,
    applied: Sequence[FixRecord],
    *,
    undo: bool,
    merge: bool,
) -> str:
    def edits_of(fixes: Sequence[FixRecord]) -> list[Edit]:
        return [edit for fix in fixes for edit in fix.edits if edit.file == path]

    own = edits_of([record])
    # Fixes that were made against the same text can be applied and undone in any order.
    siblings = [other for other in applied if other.bases.get(path) == record.bases[path]]
    for present in (siblings, [record] if undo else []):
        with contextlib.suppress(PatchError):
            base = patch.applied(text, patch.inverse(edits_of(present)))
            others = edits_of([other for other in present if other.id != record.id])
            if digest(base) == record.bases[path] and not patch.overlap(others, own):
                return patch.applied(base, others if undo else others + own)
    if not merge:
        raise FileChangedError(path)
    edits = patch.inverse(own) if undo else own
    return patch.applied(text, [patch.relocated(text, edit) for edit in edits])


def add_test(request: Request, record: FixRecord) -> list[str]:
    """Write a fix's regression test into the checkout, and return warnings."""
    if not (test := record.regression_test):
        return [f"Fix {record.id} has no regression test."]
    try:
        if editing.read(request.project.checkout, test.file) not in (None, test.content.encode()):
            return [f"{test.file} exists, and was left alone. `muscle fixes show` has the test."]
        editing.write(request.project.checkout, test.file, test.content.encode())
    except EditError as error:
        return [f"The regression test was not added: {error}."]
    except OSError as error:
        raise write_error(error, test.file) from error
    return []


def _event(record: FixRecord, actor: audit.Actor) -> audit.AuditEvent:
    summary = f"{record.title}: {record.reason or record.verification}"
    return audit.event(f"fix_{record.state}", record.id, summary, actor, finding=record.finding)
