"""Collect changes to the ledger, then store them at once and update the rules that they affect."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from muscle_daemon.domain import memory
from muscle_daemon.domain.text import digest, now
from muscle_daemon.memory import kinds, ledger, loans, rules, scoring
from muscle_daemon.store import audit

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from muscle_daemon.domain.finding import Finding, State
    from muscle_daemon.store.audit import Actor
    from muscle_daemon.system.settings import MemorySettings

_EVIDENCE = ("state", "severity", "file", "present", "dismissed_by")


@dataclass
class Update:
    run_id: str | None = None
    actor: Actor = "muscle"
    entries: dict[str, memory.Entry] = field(default_factory=dict)
    events: list[audit.AuditEvent] = field(default_factory=list)
    candidates: dict[str, memory.Rule] = field(default_factory=dict)
    to_judge: set[str] = field(default_factory=set)
    """These are the ids of the rules whose evidence has changed."""
    alive: set[str] = field(default_factory=set)
    """These are the ids of the rules whose mistake has just been made again."""

    def keep(self, old: memory.Entry, **changes: Any) -> memory.Entry:
        """Change an entry without recording an event in the audit trail."""
        if all(getattr(old, name) == value for name, value in changes.items()):
            return old
        self.entries[old.id] = entry = old.model_copy(update=changes)
        if entry.rule_id and any(getattr(old, name) != getattr(entry, name) for name in _EVIDENCE):
            self.to_judge.add(entry.rule_id)
        return entry

    def enter(
        self,
        old: memory.Entry,
        state: State,
        summary: str,
        event: str | None = None,
        **changes: Any,
    ) -> memory.Entry:
        """Move an entry to a new state, and record that as an event."""
        changes = {"state": state, "reason": None, "dismissed_by": None} | changes
        entry = self.keep(old, **changes)
        self.note(entry, event or ("reopened" if state == "open" else state), summary)
        if state == "regressed" and entry.rule_id:
            self.alive.add(entry.rule_id)
        return entry

    def add(self, entry: memory.Entry) -> None:
        assert entry.rule_id
        self.entries[entry.id] = entry
        self.alive.add(entry.rule_id)
        score, reasons = scoring.score(entry.severity, memory.RuleEvidence(), confirmed=False)
        summary = f"{entry.title.rstrip('.')}, by {entry.source}"
        self.note(entry, "found", summary, score=score, reasons=reasons)

    def note(self, entry: memory.Entry, what: str, summary: str, **details: Any) -> None:
        details |= {"run_id": self.run_id, "file": entry.file, "line": entry.line}
        if what == "fixed" and entry.change:
            details["change"] = entry.change.model_dump()
        self.events.append(audit.event(f"finding_{what}", entry.id, summary, self.actor, **details))

    def draft(
        self, connection: Connection, found: list[tuple[Finding, memory.Sighting]]
    ) -> list[memory.Entry]:
        """Build entries for findings that are not in the ledger. Call `add` on each to keep."""
        if not found:
            return []
        known, at, drafts = kinds.Kinds(connection), now(), []
        ids = [finding.id for finding, _ in found]
        # Ids are derived from file and code, so an entry that has since moved may have the same.
        while clashes := ledger.taken(connection, ids):
            ids = [digest(id_)[:12] if id_ in clashes else id_ for id_ in ids]
        for id_, (finding, seen) in zip(ids, found, strict=True):
            fields = dict(finding, id=id_, first_seen_at=at, last_seen_at=at, seen=seen)
            drafts.append(memory.Entry.model_validate(fields | {"rule_id": known.of(finding)}))
        self.candidates |= known.created
        return drafts

    def store(self, connection: Connection, settings: MemorySettings) -> None:
        ledger.save(connection, self.entries.values())
        audit.record(connection, self.events)
        revived = rules.by_id(connection, sorted(self.alive))
        for rule in revived:
            rule.clean_reviews, rule.clean_versions, rule.versions = 0, 0, []
            rule.archived_by = None if rule.archived_by == "age" else rule.archived_by
        fresh = [rule for rule in self.candidates.values() if rule.id in self.alive]
        rules.save(connection, revived + fresh)
        scoring.reconsider(connection, self.to_judge | self.alive, settings)
        if changed := self.to_judge | self.alive:
            loans.reconsider(connection, changed)
