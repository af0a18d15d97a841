"""A model proposes merges and better wording for learned rules. Code decides what is applied."""

import json
from typing import Any, NamedTuple

from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.text import one_line
from muscle_daemon.memory import rule_edits, rules, transaction
from muscle_daemon.models.dialects import Prompt
from muscle_daemon.models.session import ModelSession
from muscle_daemon.publishing import escaping
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import mask
from muscle_daemon.system.settings import MemorySettings

_MOST_RULES = 200
_CHANGE = {
    "type": "object",
    "properties": {
        "ids": {"type": "array", "items": {"type": "string"}},
        "text": {"type": "string"},
    },
    "required": ["ids", "text"],
    "additionalProperties": False,
}
_SCHEMA = _CHANGE | {
    "properties": {"changes": {"type": "array", "items": _CHANGE}},
    "required": ["changes"],
}


class ConsolidationResult(NamedTuple):
    changed: list[Rule]
    merged: int
    rejected: int


async def run(
    request: Request, session: ModelSession, settings: MemorySettings
) -> ConsolidationResult:
    database = request.database
    offered = await database.read(_learned)
    if not offered:
        return ConsolidationResult([], 0, 0)
    lines = [
        json.dumps(r.model_dump(include={"id", "text", "advice", "category"}))
        for r in offered.values()
    ]
    answer = await session.ask(
        "consolidate",
        Prompt(session.prompts.text("consolidator"), "\n".join(lines), _SCHEMA),
        "changes",
    )
    if answer.failure:
        message = f"The model gave no proposals: {answer.failure.reason}."
        raise MuscleError(
            "MODEL_FAILED", message, "No rule was changed. Try again.", EXIT_INCOMPLETE
        )

    def apply(connection: Connection) -> ConsolidationResult:
        free = {
            rule_id: rule for rule_id, rule in _learned(connection).items() if rule_id in offered
        }
        changed, merged = [], 0
        for proposal in answer.items:
            if accepted := _checked(proposal, free):
                group, text = accepted
                changed.append(rule_edits.merge(connection, group, text, settings))
                merged += len(group) - 1
                free = {i: rule for i, rule in free.items() if rule not in group}
        return ConsolidationResult(changed, merged, len(answer.items) - len(changed))

    return await transaction.run(request, apply)


def _learned(connection: Connection) -> dict[str, Rule]:
    """What a person wrote or confirmed, or an analyzer said, is not the model's to change."""
    found = rules.with_status(connection, ["active", "candidate"])
    found = [r for r in found if r.origin in ("model", "agent") and not r.confirmed]
    return {rule.id: rule for rule in found[:_MOST_RULES]}


def _checked(proposal: Any, free: dict[str, Rule]) -> tuple[list[Rule], str] | None:
    ids, text = (
        proposal.get(key) if isinstance(proposal, dict) else None for key in ("ids", "text")
    )
    if not isinstance(ids, list) or not isinstance(text, str) or escaping.is_hostile(text):
        return None
    if not ids or not text.strip() or not all(isinstance(i, str) and i in free for i in ids):
        return None
    group = sorted((free[i] for i in set(ids)), key=lambda rule: (-rule.score, rule.id))
    mixed = len({rule.category == "security" for rule in group}) > 1
    return None if mixed else (group, one_line(mask(text[:1000]), 200))
