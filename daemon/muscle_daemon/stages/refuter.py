"""Get a second opinion on one finding, from a model that has not seen how it was found."""

import re
from typing import Any

from muscle_daemon.domain.finding import Finding, Opinion
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest, one_line
from muscle_daemon.models import schemas
from muscle_daemon.models.inquiry import Question
from muscle_daemon.models.session import ModelSession
from muscle_daemon.stages import prompt
from muscle_daemon.stages.briefs import Briefs, outlined
from muscle_daemon.stages.pieces import Piece
from muscle_daemon.stages.prompt import View
from muscle_daemon.stages.replies import NewReply, Replies
from muscle_daemon.system.masking import mask

OUTLINE_BYTES = 2500

_SHORTEST_REASON = 8
_NOTHING = re.compile(
    r"(?i)[ .-]*(?:none|n/?a|not applicable|unknown|empty|no (?:such )?input)?[ .]*"
)
_AROUND = 20
_LONGEST_DEFINITION = 200
_LONGEST_DOCUMENT = 400
_VERDICT = schemas.record(
    {
        # In this order, a model thinks before it decides.
        "reason": schemas.text(600),
        "trigger": schemas.text(400),
        "verdict": {"type": "string", "enum": ["confirmed", "refuted", "unsure"]},
    }
) | {"required": ["verdict", "reason", "trigger"]}


async def opinion_of(
    finding: Finding, source: Source, session: ModelSession, briefs: Briefs, replies: Replies
) -> tuple[Opinion, str]:
    """Get a second opinion and its status: `done`, `cached`, `failed` or `unaffordable`."""
    view = await briefs.view(source)
    first, last = await _definition_around(finding, source, briefs)
    inner = Piece(source, first, last, 0, "")
    reach = _LONGEST_DOCUMENT if source.language.kind == "prose" else _AROUND
    shown = inner._replace(
        first=max(1, min(first, finding.line - reach)),
        last=min(source.line_count, max(last, finding.end_line + reach)),
    )
    outline = await briefs.outline((inner,), OUTLINE_BYTES)
    near = [n for n in outline if n.path != source.path or not shown.first <= n.first <= shown.last]
    sections = [*briefs.orders((inner,)), *outlined(near), briefs.code(shown)]
    instructions = session.prompts.text("refuter")
    text = prompt.joined([*sections, _claim(finding)])
    outcome = "done"

    async def ask() -> NewReply:
        nonlocal outcome
        opening = prompt.joined([briefs.purpose(), text])
        question = Question("refute", instructions, opening, "verdicts", _VERDICT, 2)
        answer, read = await replies.ask(question)
        opinion = None if answer.failure else _read(answer.items, view)
        if opinion and answer.by:
            opinion.model = answer.by.label
            return NewReply(opinion.model_dump() | {"tokens": answer.tokens}, answer.by, read)
        failure, cause = answer.failure, "the reply holds no single verdict with its grounds"
        if failure and len(answer.items) <= 1:
            cause = failure.reason
        outcome = "unaffordable" if failure and failure.kind == "unaffordable" else "failed"
        reason = one_line(f"There is no second opinion: {cause}.", 600)
        return NewReply(Opinion(verdict="unconfirmed", reason=reason).model_dump(), None)

    # Without its line numbers, the question stays the same when code moves.
    key = digest(instructions, re.sub(r"(?m)^\d+(?=\+?\|)|^\(lines .*|^Line \d+", "", text))
    entry, cached = await replies.once("refute", key, ask)
    fields = {name: entry[name] for name in Opinion.model_fields}
    return Opinion(**fields), "cached" if cached else outcome


async def _definition_around(finding: Finding, source: Source, briefs: Briefs) -> tuple[int, int]:
    with briefs.warning_on_failure():
        for each in (await briefs.index.facts(source.path)).around(finding.line):
            if (
                each.kind == "function"
                and each.name
                and each.last - each.first < _LONGEST_DEFINITION
            ):
                return each.first, min(each.last, source.line_count)
    return finding.line, min(finding.end_line, source.line_count)


def _claim(finding: Finding) -> str:
    rows = [
        f"Line {finding.line}: {finding.quote}",
        f"{finding.title}. {finding.description}",
        *(f"Or: {title}" for title in finding.also_said),
    ]
    return prompt.section("CLAIM", "\n".join(one_line(row, 2400) for row in rows))


def _read(items: list[Any], view: View) -> Opinion | None:
    """Parse an opinion. Confirming needs a triggering input; refuting needs a reason and none."""
    item = items[0] if len(items) == 1 and isinstance(items[0], dict) else {}
    verdict, trigger, reason = (
        one_line(mask(value[:4000], view.secrets), 600)
        if isinstance(value := item.get(name), str)
        else ""
        for name in ("verdict", "trigger", "reason")
    )
    verdict = verdict.lower()
    trigger = "" if _NOTHING.fullmatch(trigger) else trigger
    if verdict == "confirmed" and trigger:
        return Opinion(verdict="confirmed", trigger=trigger, reason=reason)
    if verdict == "refuted" and len(reason) >= _SHORTEST_REASON and not trigger:
        return Opinion(verdict="refuted", reason=reason)
    if verdict == "confirmed":
        reason = "The second opinion named no input that triggers it."
    elif verdict != "unsure":
        return None
    return Opinion(verdict="unconfirmed", reason=reason or "The second opinion was unsure.")
