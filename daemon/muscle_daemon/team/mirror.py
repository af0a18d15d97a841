"""Make the database's rules and notes agree with a checkout's shared files, keeping evidence.

What has no file in this checkout is set aside, not deleted, as another branch may still have it.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from sqlalchemy import Connection, insert, select, update

from muscle_daemon.analyzers.learned import RunnableTrigger
from muscle_daemon.domain.memory import WRITTEN, Rule, RuleEvidence, RuleStatus, Trigger
from muscle_daemon.domain.text import now, one_line
from muscle_daemon.lessons import drafts, rule_files
from muscle_daemon.memory import rules, scoring
from muscle_daemon.store.tables import notes
from muscle_daemon.system.masking import mask
from muscle_daemon.system.settings import MemorySettings
from muscle_daemon.team.formats import SharedNote, SharedRule

TEAM = "team"
"""This is the origin of a rule whose words came from a file, and so are not the user's own."""


def of_rules(
    connection: Connection,
    worded: Iterable[SharedRule],
    triggers: Sequence[RunnableTrigger],
    settings: MemorySettings,
    *,
    adopts_triggers: bool,
) -> None:
    """Mirror the shared rules. Without `adopts_triggers`, only triggers shared before count."""
    stored = {rule.id: rule for rule in rules.with_status(connection, get_args(RuleStatus))}
    known = {rules.id_for(rule.text, rule.scope): rule for rule in stored.values() if not rule.kind}
    known |= {key: rule for rule in stored.values() for key in (rule.id, rule.kind) if key}
    known |= {key: rule for rule in stored.values() for key in rule.shared}
    present: dict[str, Rule] = {}

    def take(keys: Sequence[str | None], fields: dict[str, Any], key: str) -> Rule:
        old = next((known[each] for each in keys if each and each in known), None)
        new_id = key if key.startswith(rules.PREFIX) else rules.id_for(key)
        rule = present.get(old.id, old) if old else _new(new_id, fields)
        if rule.text != fields.get("text", rule.text):
            fields = fields | {"origin": TEAM, "advice": None}
        shared = [*dict.fromkeys([*rule.shared, key])]
        present[rule.id] = known[key] = rule.model_copy(update=fields | {"shared": shared})
        return present[rule.id]

    for each in worded:
        kind = None if (each.analyzer or "").startswith(rule_files.PREFIX) else each.analyzer
        rule = take([each.key, kind], each.fields() | {"confirmed": True}, each.key)
        rule.kind = rule.kind or kind
    vouched = set(present)
    for name, group in _by_id(triggers).items():
        old = known.get(name) or known.get(group[0].rule_id)
        if adopts_triggers or (old and name in old.shared):
            fields = _trigger_fields(group, old, has_words=old is not None and old.id in vouched)
            take([name, group[0].rule_id], fields, name)
    changed = [_active(rule) for rule in present.values()]
    changed += [_set_aside(r) for r in stored.values() if r.shared and r.id not in present]
    changed = [rule for rule in changed if rule != stored.get(rule.id)]
    rules.save(connection, changed)
    scoring.reconsider(connection, [rule.id for rule in changed if rule.id in stored], settings)


def of_notes(connection: Connection, files: Mapping[str, SharedNote]) -> None:
    stored = connection.execute(select(notes)).all()
    by_name = {row.shared: row for row in stored if row.shared}
    unshared = {(row.title, row.content): row for row in stored if not row.shared}
    new, at = [], now()
    for name, note in files.items():
        row = by_name.pop(name, None)
        if row and not row.absent and all(getattr(row, key) == value for key, value in note):
            continue  # The stored text is masked already, and masking is most of the cost.
        fields = note.fields() | {"shared": name, "absent": False}
        row = row or unshared.pop((fields["title"], fields["content"]), None)
        if row is None:
            new.append(fields | {"created_at": at, "updated_at": at})
        elif any(getattr(row, key) != value for key, value in fields.items()):
            connection.execute(
                update(notes).where(notes.c.id == row.id), fields | {"updated_at": at}
            )
    if new:
        connection.execute(insert(notes), new)
    for row in (row for row in by_name.values() if not row.absent):
        connection.execute(update(notes).where(notes.c.id == row.id), {"absent": True})


def _new(rule_id: str, fields: Mapping[str, Any]) -> Rule:
    score, reasons = scoring.score(fields["severity"], RuleEvidence(), fields["confirmed"])
    own = {"id": rule_id, "origin": TEAM, "status": "active", "created_at": now()}
    return Rule.model_validate({**own, "score": score, "reasons": reasons, **fields})


def _active(rule: Rule) -> Rule:
    # This clone's judge may have retired a lesson that gives only leads, which is its own affair.
    if not rule.archived_by or (rule.archived_by == "judge" and not rule.confirmed):
        return rule
    return rule.model_copy(update={"archived_by": None, "status": "active"})


def _set_aside(rule: Rule) -> Rule:
    return rule.model_copy(update={"archived_by": rule.archived_by or TEAM, "status": "archived"})


def _by_id(triggers: Sequence[RunnableTrigger]) -> dict[str, list[RunnableTrigger]]:
    groups = defaultdict(list)
    for trigger in (each for each in triggers if each.id.startswith(rule_files.PREFIX)):
        groups[trigger.id].append(trigger)
    return groups


def _trigger_fields(
    group: Sequence[RunnableTrigger], old: Rule | None, *, has_words: bool
) -> dict[str, Any]:
    first, fields = group[0], dict[str, Any]()
    if first.gating or not old or old.shared_as_gating:
        fields = {"confirmed": first.gating}
        fields["shared_as_gating"] = first.gating or bool(old and old.shared_as_gating)
    if old and old.check and _essence(rule_files.runnables(old)) == _essence(group):
        return fields
    is_mined, body = bool(first.origins) and not first.question, dict(first.body)
    matcher = body.pop("rule")
    pattern = matcher.get("pattern") if isinstance(matcher, dict) else None
    trigger = Trigger(
        edit="edit" if is_mined else WRITTEN,
        pattern=pattern if isinstance(pattern, str) else json.dumps(matcher),
        rule=matcher,
        beside=body,
        fix=None,
        languages=[each.language for each in group],
        needs=list(first.needs),
        origins=list(first.origins),
        conforming=0,
        violating=0,
        local=first.local and is_mined,
        paths=[] if first.local else list(first.files),
        **{name: getattr(first, name) for name in ("question", "good", "diff")},
        **(old.check.model_dump(include={"yes", "no"}) if old and old.check else {}),
    )
    fields |= {"kind": first.id, "check": trigger}
    if not has_words:
        fields |= {"text": one_line(mask(first.title), 300), "scope": drafts.scope_of(trigger)}
        fields |= {"severity": first.severity, "category": first.category}
    return fields


def _essence(group: Sequence[RunnableTrigger]) -> list[tuple[object, ...]]:
    """Return what a file says of a trigger, apart from whether it gates."""
    return [
        (t.language, t.body, one_line(t.title, 200), t.severity, t.question, t.local or t.files)
        for t in group
    ]
