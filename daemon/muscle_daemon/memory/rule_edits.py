"""Add, confirm, archive and merge rules, for a person or for a model acting on their behalf."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, update

from muscle_daemon.domain import wording
from muscle_daemon.domain.memory import Rule
from muscle_daemon.memory import rules, scoring
from muscle_daemon.store import audit
from muscle_daemon.store.audit import Actor
from muscle_daemon.store.tables import findings
from muscle_daemon.system.settings import MemorySettings

_SAME_RULE = 0.95


def add(connection: Connection, rule: Rule, settings: MemorySettings) -> Rule:
    """Add a rule, or confirm the existing rule if one has the same wording and scope."""
    terms = wording.terms(rule.text)
    for rule_id, _, _, text in rules.headings(connection):
        if wording.terms(text) == terms and wording.text_similarity(text, rule.text) >= _SAME_RULE:
            known = rules.find(connection, rule_id)
            if known.scope == rule.scope:
                cited = {"citation": rule.citation} if rule.citation else {}
                return confirm(connection, known.model_copy(update=cited), settings)
    if rules.by_id(connection, [rule.id]):  # A shared rule had these words, until it was edited.
        rule = rule.model_copy(update={"id": rules.new_id()})
    return _change(connection, rule, "added", rule.text, settings)


def confirm(connection: Connection, rule: Rule, settings: MemorySettings) -> Rule:
    rule = rules.find(connection, rule.merged_into) if rule.merged_into else rule
    changes: dict[str, Any] = {"confirmed": True, "archived_by": None, "clean_versions": 0}
    # Its files are written again if they are gone, and made to gate if they do not.
    changes |= {"shared": [] if rule.archived_by in ("user", "team") else rule.shared}
    changes |= {"shared_as_gating": False}
    if rule.status == "stale":  # A person has looked, and says that it still holds.
        changes |= {"citation": None, "outlives_code": True}
    return _change(connection, rule.model_copy(update=changes), "confirmed", rule.text, settings)


def archive(connection: Connection, rule: Rule, reason: str, settings: MemorySettings) -> Rule:
    changes = {"archived_by": "user", "status": "archived", "confirmed": False}
    return _change(connection, rule.model_copy(update=changes), "archived", reason, settings)


def merge(
    connection: Connection, group: Sequence[Rule], text: str, settings: MemorySettings
) -> Rule:
    """Merge rules into the first, which gets their findings and `text`. Old texts are audited."""
    kept, *others = group
    for other in others:
        moved = update(findings).where(findings.c.rule_id == other.id).values(rule_id=kept.id)
        connection.execute(moved)
        earlier = rules.merged_into(connection, other.id)
        rules.save(connection, [r.model_copy(update={"merged_into": kept.id}) for r in earlier])
        changes = {"archived_by": "merge", "merged_into": kept.id, "status": "archived"}
        archived = other.model_copy(update=changes)
        _change(connection, archived, "merged", f"Into {kept.id}.", settings, "model")
    before = {rule.id: rule.text for rule in group}
    changed = kept.model_copy(update={"text": text})
    summary = "Was: " + "; ".join(before.values())
    return _change(connection, changed, "reworded", summary, settings, "model", before=before)


def _change(
    connection: Connection,
    rule: Rule,
    what: str,
    summary: str,
    settings: MemorySettings,
    actor: Actor = "user",
    **details: Any,
) -> Rule:
    rules.save(connection, [rule])
    audit.record(connection, [audit.event(f"rule_{what}", rule.id, summary, actor, **details)])
    return scoring.reconsider(connection, [rule.id], settings)[0]
