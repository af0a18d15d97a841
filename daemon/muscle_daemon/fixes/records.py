"""Store and query the fixes that were tried, with the state of each."""

from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, delete, select

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.fixing import FixView
from muscle_daemon.domain.text import one_line
from muscle_daemon.fixes.patch import Edit
from muscle_daemon.store import rows
from muscle_daemon.store.tables import fixes

_KEPT = 2000
_NEWEST = (fixes.c.created_at.desc(), fixes.c.id)


class FixRecord(FixView):
    checkout: str
    edits: list[Edit]
    bases: dict[str, str] = Field(
        description="The digest of each file's text that it was made for."
    )
    twins: list[str] = Field(
        default=[], description="Other findings that called for the same edit."
    )
    journal: str | None = Field(default=None, description="The latest one to apply or undo it.")
    attempts: int = Field(default=1, description="How often this very patch was tried.")

    @property
    def closes(self) -> list[str]:
        """List the findings that applying the fix closes. 0.1.0 did not record them."""
        if self.mended is not None:
            return self.mended
        return [self.finding, *self.twins] if self.proven or self.origin != "model" else []

    def view(self) -> FixView:
        return FixView(**{name: getattr(self, name) for name in FixView.model_fields})

    def enter(self, state: Literal["applied", "undone"], journal: str) -> None:
        self.state, self.applied, self.journal = state, state == "applied", journal


def save(connection: Connection, records: Iterable[FixRecord]) -> None:
    rows.save(connection, fixes, ((record, {}) for record in records))
    old = select(fixes.c.id).order_by(*_NEWEST).offset(_KEPT)
    connection.execute(delete(fixes).where(fixes.c.id.in_(old)))


def waiting_twin(record: FixRecord, earlier: Iterable[FixRecord]) -> FixRecord | None:
    """Find a waiting fix with the same patch for the same finding, even if its lines moved."""

    def identity(fix: FixRecord) -> tuple[object, ...]:
        return fix.finding, fix.checkout, [(edit.file, edit.old, edit.new) for edit in fix.edits]

    waiting = (fix for fix in earlier if fix.state == "waiting")
    return next((fix for fix in waiting if identity(fix) == identity(record)), None)


def find(connection: Connection, fix_id: str) -> FixRecord:
    """Look up a fix by its id or a prefix of that, or the latest fix for a finding's id."""
    wanted = one_line(fix_id, 40).strip().lower()
    query = select(fixes).where((fixes.c.id == wanted) | (fixes.c.finding == wanted))
    if found := rows.load(connection, FixRecord, query.order_by(*_NEWEST).limit(1)):
        return found[0]
    query = select(fixes).where(fixes.c.id.between(wanted, wanted + "~")).limit(2)
    if len(wanted) >= 4 and len(found := rows.load(connection, FixRecord, query)) == 1:
        return found[0]
    hint = "`muscle fixes list` shows them."
    raise MuscleError("FIX_NOT_FOUND", f"There is no fix {wanted}.", hint)


def named_or_waiting(connection: Connection, ids: str | None, checkout: str) -> list[FixRecord]:
    """Find fixes by comma-separated ids, or else each finding's latest, if it passed and waits."""
    if ids is not None:
        found = (find(connection, fix_id) for fix_id in ids.split(","))
        return list({record.id: record for record in found}.values())
    newest = {r.finding: r for r in reversed(latest(connection)) if r.checkout == checkout}
    return [r for r in newest.values() if (r.state, r.verification) == ("waiting", "passed")]


def latest(connection: Connection, limit: int = _KEPT, **equal: str | None) -> list[FixRecord]:
    conditions = [fixes.c[name] == value for name, value in equal.items() if value is not None]
    query = select(fixes).where(*conditions).order_by(*_NEWEST).limit(limit)
    return rows.load(connection, FixRecord, query)


def of_findings(connection: Connection, finding_ids: Sequence[str]) -> list[FixRecord]:
    found = []
    for batch in rows.batches(finding_ids):
        query = select(fixes).where(fixes.c.finding.in_(batch)).order_by(*_NEWEST)
        found += rows.load(connection, FixRecord, query)
    return found
