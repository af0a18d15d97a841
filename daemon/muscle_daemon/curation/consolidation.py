"""Ask a model to propose merges and better wording for rules, and apply the valid proposals."""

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
    offered = await request.database.read(_changeable)
    if not offered:
        return ConsolidationResult([], 0, 0)
    fields = {"id", "text", "advice", "category"}
    text = "\n".join(json.dumps(rule.model_dump(include=fields)) for rule in offered.values())
    prompt = Prompt(session.prompts.text("consolidator"), text, _SCHEMA)
    answer = await session.ask("consolidate", prompt, "changes")
    if answer.failure:
        message = f"The model gave no proposals: {answer.failure.reason}."
        hint = "No rule was changed. Try again."
        raise MuscleError("MODEL_FAILED", message, hint, EXIT_INCOMPLETE)

    def apply(connection: Connection) -> ConsolidationResult:
        free = {id_: rule for id_, rule in _changeable(connection).items() if id_ in offered}
        changed, merged = [], 0
        for proposal in answer.items:
            if accepted := _checked(proposal, free):
                group, text = accepted
                changed.append(rule_edits.merge(connection, group, text, settings))
                merged += len(group) - 1
                free = {i: rule for i, rule in free.items() if rule not in group}
        return ConsolidationResult(changed, merged, len(answer.items) - len(changed))

    return await transaction.run(request, apply)


def _changeable(connection: Connection) -> dict[str, Rule]:
    """Return the rules that the model may change: unconfirmed ones from a model or an agent."""
    found = rules.with_status(connection, ["active", "candidate"])
    found = [r for r in found if r.origin in ("model", "agent") and not r.confirmed]
    return {rule.id: rule for rule in found[:_MOST_RULES]}


def _checked(proposal: Any, free: dict[str, Rule]) -> tuple[list[Rule], str] | None:
    if not isinstance(proposal, dict):
        return None
    ids, text = proposal.get("ids"), proposal.get("text")
    if not isinstance(ids, list) or not isinstance(text, str) or escaping.is_hostile(text):
        return None
    if not ids or not text.strip() or not all(isinstance(i, str) and i in free for i in ids):
        return None
    group = sorted((free[i] for i in set(ids)), key=lambda rule: (-rule.score, rule.id))
    mixed = len({rule.category == "security" for rule in group}) > 1
    return None if mixed else (group, one_line(mask(text[:1000]), 200))
