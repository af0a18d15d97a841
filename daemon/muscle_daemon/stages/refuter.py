"""Get second opinions on findings, from a model that has not seen how they were found."""

import re
from collections.abc import Sequence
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
from muscle_daemon.stages.replies import NewReply, Replies
from muscle_daemon.system.masking import mask

MOST_CLAIMS = 12
OUTLINE_BYTES = 2500

_SHORTEST_REASON = 8
_NOTHING = re.compile(
    r"(?i)[ .-]*(?:none|n/?a|not applicable|unknown|empty|no (?:such )?input)?[ .]*"
)
_AROUND = 12
_LONGEST_DEFINITION = 80
_LONGEST_DOCUMENT = 400
_GROUNDS = {
    # In this order, a model thinks before it decides.
    "reason": schemas.text(600),
    "trigger": schemas.text(400),
    "verdict": {"type": "string", "enum": ["confirmed", "refuted", "unsure"]},
}


async def opinions_of(
    claims: Sequence[tuple[Finding, Source]],
    session: ModelSession,
    briefs: Briefs,
    replies: Replies,
) -> list[tuple[Opinion, str]]:
    """Get each claim's opinion and its status: `done`, `cached`, `failed` or `unaffordable`."""
    secrets = frozenset[str]().union(*[(await briefs.view(source)).secrets for _, source in claims])
    instructions = prompt.joined(map(session.prompts.text, ("refuter", "verdicts")))
    text = prompt.joined([*await _evidence(claims, briefs), _listed(claims)])
    count = len(claims)

    async def ask() -> NewReply:
        change = await briefs.change_section({source for _, source in claims})
        opening = prompt.joined([briefs.purpose(), change, text])
        number = {"type": "integer", "enum": [*range(1, count + 1)]}
        verdict = schemas.record({"claim": number} | _GROUNDS, "claim")
        answer, read = await replies.ask(
            Question("refute", instructions, opening, "verdicts", verdict, count + 1, least=count)
        )
        failure, cause = answer.failure, "the reply holds no single verdict with its grounds"
        if failure and len(answer.items) <= count:
            cause = failure.reason
        how = "unaffordable" if failure and failure.kind == "unaffordable" else "failed"
        reason = one_line(f"There is no second opinion: {cause}.", 600)
        rows = []
        for item in _by_claim([] if failure else answer.items, count):
            if answer.by and (opinion := _read(item, secrets)):
                opinion.model = answer.by.label
                rows.append((opinion.model_dump(), "done"))
            else:
                rows.append((Opinion(verdict="unconfirmed", reason=reason).model_dump(), how))
        is_whole = all(status == "done" for _, status in rows)
        entry = {"opinions": rows, "tokens": answer.tokens}
        return NewReply(entry, answer.by if is_whole else None, read)

    # Without its line numbers, the question stays the same when code moves.
    key = digest(instructions, re.sub(r"(?m)^\d+(?=\+?\|)|^\(lines .*|^Line \d+", "", text))
    entry, cached = await replies.once("refute", key, ask)
    return [(Opinion(**fields), "cached" if cached else how) for fields, how in entry["opinions"]]


async def _evidence(claims: Sequence[tuple[Finding, Source]], briefs: Briefs) -> list[str]:
    """Return the sections that show the code around each claim, with its callers and callees."""
    inner, shown = [], list[Piece]()
    for finding, source in sorted(claims, key=lambda claim: (claim[1].path, claim[0].line)):
        first, last = await _definition_around(finding, source, briefs)
        inner.append(Piece(source, first, last, 0, ""))
        reach = _LONGEST_DOCUMENT if source.language.kind == "prose" else _AROUND
        first = max(1, min(first, finding.line - reach))
        last = min(source.line_count, max(last, finding.end_line + reach))
        while shown and shown[-1].source is source and first <= shown[-1].last + 1:
            overlapping = shown.pop()
            first, last = min(first, overlapping.first), max(last, overlapping.last)
        shown.append(Piece(source, first, last, 0, ""))
    near = [
        each
        for each in await briefs.outline(tuple(inner), OUTLINE_BYTES)
        if not any(p.source.path == each.path and p.first <= each.first <= p.last for p in shown)
    ]
    return [*briefs.orders(tuple(inner)), *outlined(near), *map(briefs.code, shown)]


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


def _listed(claims: Sequence[tuple[Finding, Source]]) -> str:
    rows = []
    for number, (finding, _) in enumerate(claims, 1):
        rows += [
            f"Claim {number}, in {finding.file}",
            f"Line {finding.line}: {finding.quote}",
            f"{finding.title}. {finding.description}",
            *(f"Or: {title}" for title in finding.also_said),
        ]
    return prompt.section("CLAIMS", "\n".join(one_line(row, 2400) for row in rows))


def _by_claim(items: list[Any], count: int) -> list[dict[str, Any]]:
    """Return each claim's verdict, or an empty one if the reply has none for it, or several."""
    verdicts = [item for item in items if isinstance(item, dict)]
    if len(verdicts) == count and all(each.get("claim") is None for each in verdicts):
        return verdicts
    matches = ([v for v in verdicts if str(v.get("claim")) == str(n + 1)] for n in range(count))
    return [own[0] if len(own) == 1 else {} for own in matches]


def _read(item: dict[str, Any], secrets: frozenset[str]) -> Opinion | None:
    """Parse an opinion. Confirming needs a triggering input; refuting needs a reason and none."""
    verdict, trigger, reason = (
        one_line(mask(value[:4000], secrets), 600)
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
