"""Route a task by its words and files, then by a model if in doubt, then by past outcomes."""

import secrets
import time
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import Field
from sqlalchemy import Connection

from muscle_daemon.context_packs.likely import Extent, Found
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, now, one_line, shown_path, timestamp
from muscle_daemon.fixes import records as fixes
from muscle_daemon.generation import sessions
from muscle_daemon.generation.records import GAVE_UP
from muscle_daemon.jobs.job import Job
from muscle_daemon.memory import escalations
from muscle_daemon.models.endpoint import Endpoint, NoModel
from muscle_daemon.routing import decisions, opinion, precedents, tiers
from muscle_daemon.routing.cues import Tier
from muscle_daemon.routing.precedents import Precedent
from muscle_daemon.runtime.request import Request
from muscle_daemon.store.cache import Cache
from muscle_daemon.system.masking import mask
from muscle_daemon.system.settings import ModelSettings

_MAX_PER_KIND = 300
_MAX_FILES = 20


class MeasuredScope(Extent):
    given: str | None
    paths: list[str] = Field(description="The first of the measured files.")


class Route(Record):
    id: str | None = Field(description="For `route record`. Null if it was not stored.")
    tier: Tier
    recommended: decisions.Recommendation
    confidence: float
    rationale: str
    reasons: list[tiers.Reason]
    scope: MeasuredScope
    source: Literal["offline", "model"]
    from_cache: bool
    fallback: bool = Field(description="Whether the answer was reached without a model.")
    fallback_reason: str | None
    tokens_used: int
    warnings: list[str]


@dataclass(frozen=True)
class RouteOptions:
    task: str
    """The task's text, with secrets masked."""
    scope: str | None
    found: Found
    judged: tiers.Judgement
    model: Endpoint | str
    """The model to ask, or the reason why none is asked."""
    settings: ModelSettings
    stored: bool
    warnings: list[str]


class _Consulted(NamedTuple):
    reply: opinion.TierOpinion | str
    """The model's opinion, or the reason why there is none."""
    from_cache: bool = False
    tokens: int = 0


def whom_to_ask(judged: tiers.Judgement, model: Endpoint | NoModel | None) -> Endpoint | str:
    if model is None:
        return "--offline was given"
    if isinstance(model, NoModel):
        return model.reason
    return (
        "the offline answer is sure enough" if judged.confidence >= tiers.SURE_CONFIDENCE else model
    )


async def run(request: Request, order: RouteOptions, job: Job) -> Route:
    database, found, judged = request.database, order.found, order.judged
    reply, from_cache, tokens = await _consult(request, order, job)
    if isinstance(reply, opinion.TierOpinion):
        judged = opinion.weighed(judged, reply)
    # A wide scope is no sign that two tasks are alike.
    files = found.core if len(found.core) <= _MAX_FILES else [f.file for f in found.files[:3]]
    judged = await database.read(lambda c: precedents.shifted(judged, order.task, files, record(c)))
    decision = decisions.Decision(
        id=secrets.token_hex(4),
        created_at=now(),
        task=one_line(order.task, precedents.LONGEST_TASK),
        kind=judged.kind,
        files=files,
        tier=judged.tier,
        recommended=decisions.RECOMMENDED[judged.tier],
        confidence=judged.confidence,
        source="offline" if isinstance(reply, str) else "model",
        from_cache=from_cache,
        tokens_used=tokens,
    )
    if order.stored:
        await database.write(decisions.save, decision)
    leading = [r for r in judged.reasons if r.toward == judged.tier] or judged.reasons
    given = order.scope and shown_path(order.scope)
    return Route(
        **decision.model_dump(include=Route.model_fields.keys() - {"id"}),
        id=decision.id if order.stored else None,
        rationale=" ".join(reason.text for reason in leading[:3]),
        reasons=judged.reasons,
        scope=MeasuredScope(**dict(found.extent), given=given, paths=found.core[:_MAX_FILES]),
        fallback=isinstance(reply, str),
        fallback_reason=reply if isinstance(reply, str) else None,
        warnings=order.warnings,
    )


def record(connection: Connection) -> list[Precedent]:
    """Collect recent delegated work whose outcome is known, counting each piece of work once."""
    since = timestamp(time.time() - precedents.DAYS * 86_400)
    known = [
        Precedent(
            f"route {d.id}", d.task, d.kind, d.files, d.tier != "mechanical", d.outcome == "success"
        )
        for d in decisions.latest(connection, _MAX_PER_KIND, reported_only=True)
        if d.done_by == "delegate" and d.created_at >= since
    ]
    covered = set()
    for session in sessions.latest(connection, _MAX_PER_KIND):
        covered.add(session.id)
        # A session that could not be checked says nothing about the model's work.
        judged = session.status in ("success", *GAVE_UP) and session.status != "unverified"
        if judged and session.created_at >= since:
            task = one_line(session.task, precedents.LONGEST_TASK)
            passed = session.status == "success"
            known.append(Precedent(f"run {session.id}", task, None, [], True, passed))
    for fix in fixes.latest(connection, _MAX_PER_KIND):
        if fix.origin == "model" and fix.verification != "unverified":
            if fix.finding not in covered and fix.created_at >= since:
                passed = fix.verification == "passed" and fix.state != "undone"
                known.append(Precedent(f"fix {fix.id}", fix.title, "bug", [fix.file], True, passed))
            covered.add(fix.finding)
    return known + [
        Precedent(f"escalation {entry.id}", entry.subject, None, [], True, False)
        for entry in escalations.latest(connection, _MAX_PER_KIND, resolved_too=False)
        if entry.ref not in covered and entry.created_at >= since
    ]


async def _consult(request: Request, options: RouteOptions, job: Job) -> _Consulted:
    if isinstance(model := options.model, str):
        return _Consulted(model)
    instructions, found = request.prompts.text("router"), options.found
    prompt = opinion.prompt(instructions, options.task, found.extent, found.core)
    cache = Cache(request.database, writable=options.stored)
    key = digest("route", model.identity, prompt.system, prompt.user)
    if cached := (await cache.get([key])).get(key):
        return _Consulted(opinion.read([cached]), from_cache=True)
    job.progress("route")
    async with request.model_session(model, options.settings, job) as session:
        assert session is not None
        answer = await session.ask("route", prompt, opinion.KEY)
    reply = answer.failure.reason if answer.failure else opinion.read(answer.items)
    if isinstance(reply, str):
        reason = f"the model gave no answer: {one_line(mask(reply, request.secrets(model)), 300)}"
        options.warnings.append(f"The offline answer stands, as {reason}.")
        return _Consulted(reason, tokens=session.tokens)
    reply.reason = one_line(mask(reply.reason[:2000], request.secrets(model)), 300)
    await cache.put("route", {key: reply.model_dump()})
    return _Consulted(reply, tokens=session.tokens)
