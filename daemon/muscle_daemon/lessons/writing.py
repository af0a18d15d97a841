"""Have a model write lessons from a fix or from words, and store those that pass admission."""

import difflib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import anyio
from sqlalchemy import Connection

from muscle_daemon.domain import wording
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import one_line, split_lines
from muscle_daemon.domain.tool import clipped
from muscle_daemon.lessons import drafts
from muscle_daemon.lessons.drafts import RejectedError
from muscle_daemon.lessons.mining import FixedFile, MinedFix
from muscle_daemon.memory import rules, scoring
from muscle_daemon.models import schemas
from muscle_daemon.models.dialects import Prompt
from muscle_daemon.models.failures import ModelError
from muscle_daemon.models.session import ModelSession
from muscle_daemon.stages import guidelines, prompt
from muscle_daemon.stages.context import StageContext
from muscle_daemon.store import audit
from muscle_daemon.system.settings import MemorySettings

_TRIES = 3
_MOST_LESSONS = 20
_MOST_FROM_A_FIX = 3
_MOST_ORIGINS = 10
_CONTEXT_LINES = 20
_CODE_BYTES = 24_000
_STORY_BYTES = 6000


@dataclass
class Writer:
    session: ModelSession
    tree: Sequence[Source]
    context: StageContext
    warnings: list[str] = field(default_factory=list)

    async def from_fix(self, fix: MinedFix) -> list[Rule]:
        """Return the lessons of a fix, whose texts are masked. Raises `ModelError`."""
        return await self._write(await anyio.to_thread.run_sync(describe, fix), fix)

    async def from_words(
        self, heading: str, text: str, languages: str, scope: str = "**"
    ) -> list[Rule]:
        """Return the lessons in a statement or in guidelines. Raises `ModelError`."""
        sections = [
            prompt.section(heading, guidelines.quoted(text)),
            prompt.section("PROJECT", languages),
        ]
        return await self._write(prompt.joined(sections), None, scope)

    def question(self, text: str) -> Prompt:
        # Providers' strict schemas have no way to say "any object".
        anything = (
            {"type": "object"} if self.session.asks_an_agent("lesson") else schemas.text(2000)
        )
        fields = {
            "mistake": schemas.text(300),
            "language": schemas.text(30),
            "trigger": anything,
            "constraints": anything,
            "utils": anything,
            "question": schemas.text(600),
            "paths": {"type": "array", "maxItems": 20, "items": schemas.text(300)},
            "severity": {"type": "string", "enum": ["critical", "high", "medium", "low", "info"]},
            "bad": schemas.text(1000),
            "good": schemas.text(1000),
            "function": schemas.text(400),
        }
        lesson = schemas.record(fields, *(fields.keys() - {"mistake"}))
        schema = schemas.list_under("lessons", lesson, _MOST_LESSONS + 1)
        return Prompt(self.session.prompts.text("lesson"), text, schema)

    async def _write(self, text: str, fix: MinedFix | None, scope: str = "**") -> list[Rule]:
        admitted, rejected = list[Rule](), list[tuple[Any, str]]()
        for _ in range(_TRIES):
            rows = (f"{one_line(json.dumps(item), 3000)}\n{why}" for item, why in rejected)
            asked = prompt.joined([text, prompt.section("REJECTED", "\n".join(rows))])
            answer = await self.session.ask("lesson", self.question(asked), "lessons")
            if answer.failure and not admitted:
                raise ModelError(answer.failure.kind, answer.failure.reason)
            rejected, most = [], _MOST_FROM_A_FIX if fix else _MOST_LESSONS
            if len(answer.items) > most:
                self.warnings.append(
                    f"Only the first {most} of an answer's {len(answer.items):,} lessons were "
                    "tried. Add any other with `muscle rules add --file`."
                )
            for item in answer.items[:most]:
                try:
                    draft = drafts.read(item, self.context.credentials)
                    draft.paths = draft.paths if scope == "**" else [scope]
                    admitted.append(
                        await drafts.admitted(draft, fix, self.tree, self.context, stated=not fix)
                    )
                except RejectedError as error:
                    rejected.append((item, one_line(str(error), 1000)))
            if not rejected:
                break
        subject = f" from {one_line(fix.subject, 60)}" if fix else ""
        self.warnings += [f"A lesson{subject} was not admitted. {why}" for _, why in rejected]
        return admitted


def describe(fix: MinedFix) -> str:
    story = guidelines.quoted(clipped(fix.story or fix.subject, _STORY_BYTES))
    room = _CODE_BYTES // max(1, len(fix.files))
    return prompt.joined([prompt.section("FIX", story), *(_diff(file, room) for file in fix.files)])


def _diff(file: FixedFile, room: int) -> str:
    """Show a file's edits with as much of the code around them as fits."""
    before, after = split_lines(file.before), split_lines(file.after)
    for around in (_CONTEXT_LINES, 6, 2):
        rows = [*difflib.unified_diff(before, after, n=around, lineterm="")][2:]
        if len(text := "\n".join(row[:300] for row in rows)) <= room:
            break
    return prompt.section(f"DIFF {prompt.heading(file.path)}", clipped(text, room))


def store(connection: Connection, written: Sequence[Rule], settings: MemorySettings) -> list[Rule]:
    """Store lessons. One that the project already has adds its fix to that one instead."""
    known = rules.with_checks(connection) + rules.with_contracts(connection)
    ids = []
    for new in written:
        rule = next((old for old in known if _is_same(old, new)), new)
        origins = new.check.origins if new.check else []
        if new.id in {old.id for old in rules.by_id(connection, [new.id])}:
            rule = new  # A rule in words is getting its trigger.
        elif rule is new:
            # A committed copy may have run here already. Keep the id that its findings use.
            headings = rules.headings(connection)
            rule.id = next(
                (id_ for id_, kind, _, _ in headings if kind and kind == new.kind),
                rules.id_for(new.kind) if new.kind else new.id,
            )
            known.append(rule)
        elif rule.check and len(rule.check.origins) < _MOST_ORIGINS:
            rule.check.origins += [each for each in origins if each not in rule.check.origins]
        if new.confirmed:
            rule.confirmed, rule.archived_by = True, None
        action = "rule_learned" if rule is new else "rule_repeated"
        events = [
            audit.event(
                action,
                rule.id,
                f"From {(o.commit or 'a proven fix')[:16]}: {o.subject}",
                "model",
                change=o.model_dump(),
            )
            for o in origins
        ]
        rules.save(connection, [rule])
        audit.record(
            connection,
            events
            or [
                audit.event("rule_added", rule.id, rule.text, "user" if new.confirmed else "model")
            ],
        )
        ids.append(rule.id)
    return scoring.reconsider(connection, ids, settings)


def _is_same(old: Rule, new: Rule) -> bool:
    alike = wording.topic_overlap(wording.topic(old.text), wording.topic(new.text))
    if old.check and new.check:
        one, other = ((c.rule, c.beside, c.languages[0], c.paths) for c in (old.check, new.check))
        return old.kind == new.kind or (one == other and old.check.is_written and bool(alike))
    return bool(old.contract and old.contract == new.contract and alike)
