"""Route a task: its words and files first, a model if those leave doubt, then the record."""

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

_MOST_OF_A_SORT = 300
_MOST_FILES = 20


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
    """Masked."""
    scope: str | None
    found: Found
    judged: tiers.Judgement
    model: Endpoint | str
    """The model to ask, or why none is asked."""
    settings: ModelSettings
    stored: bool
    warnings: list[str]


class _Consulted(NamedTuple):
    said: opinion.TierOpinion | str
    """Or why there is no opinion."""
    from_cache: bool = False
    tokens: int = 0


def whom_to_ask(judged: tiers.Judgement, model: Endpoint | NoModel | None) -> Endpoint | str:
    if model is None:
        return "--offline was given"
    if isinstance(model, NoModel):
        return model.reason
    return "the offline answer is sure enough" if judged.confidence >= tiers.SURE else model


async def run(request: Request, order: RouteOptions, job: Job) -> Route:
    database, found, judged = request.database, order.found, order.judged
    said, from_cache, tokens = await _consult(request, order, job)
    if isinstance(said, opinion.TierOpinion):
        judged = opinion.weighed(judged, said)
    # A wide scope is no sign that two tasks are alike.
    files = found.core if len(found.core) <= _MOST_FILES else [f.file for f in found.files[:3]]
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
        source="offline" if isinstance(said, str) else "model",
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
        scope=MeasuredScope(**dict(found.extent), given=given, paths=found.core[:_MOST_FILES]),
        fallback=isinstance(said, str),
        fallback_reason=said if isinstance(said, str) else None,
        warnings=order.warnings,
    )


def record(connection: Connection) -> list[Precedent]:
    """Recent delegated work that has a verdict, each piece once."""
    since = timestamp(time.time() - precedents.DAYS * 86_400)
    known = [
        Precedent(
            f"route {d.id}", d.task, d.kind, d.files, d.tier != "mechanical", d.outcome == "success"
        )
        for d in decisions.latest(connection, _MOST_OF_A_SORT, reported_only=True)
        if d.done_by == "delegate" and d.created_at >= since
    ]
    covered = set()
    for session in sessions.latest(connection, _MOST_OF_A_SORT):
        covered.add(session.id)
        # A session that could not be checked says nothing about the model's work.
        judged = session.status in ("success", *GAVE_UP) and session.status != "unverified"
        if judged and session.created_at >= since:
            task, passed = (
                one_line(session.task, precedents.LONGEST_TASK),
                session.status == "success",
            )
            known.append(Precedent(f"run {session.id}", task, None, [], True, passed))
    for fix in fixes.latest(connection, _MOST_OF_A_SORT):
        if fix.origin == "model" and fix.verification != "unverified":
            if fix.finding not in covered and fix.created_at >= since:
                passed = fix.verification == "passed" and fix.state != "undone"
                known.append(Precedent(f"fix {fix.id}", fix.title, "bug", [fix.file], True, passed))
            covered.add(fix.finding)
    return known + [
        Precedent(f"escalation {entry.id}", entry.subject, None, [], True, False)
        for entry in escalations.latest(connection, _MOST_OF_A_SORT, resolved_too=False)
        if entry.ref not in covered and entry.created_at >= since
    ]


async def _consult(request: Request, order: RouteOptions, job: Job) -> _Consulted:
    if isinstance(model := order.model, str):
        return _Consulted(model)
    prompt = opinion.prompt(
        request.prompts.text("router"), order.task, order.found.extent, order.found.core
    )
    cache = Cache(request.database, writable=order.stored)
    key = digest("route", model.identity, prompt.system, prompt.user)
    if kept := (await cache.get([key])).get(key):
        return _Consulted(opinion.read([kept]), from_cache=True)
    job.progress("route")
    async with request.model_session(model, order.settings, job) as session:
        assert session is not None
        answer = await session.ask("route", prompt, opinion.KEY)
    said = answer.failure.reason if answer.failure else opinion.read(answer.items)
    if isinstance(said, str):
        reason = f"the model gave no answer: {one_line(mask(said, request.secrets(model)), 300)}"
        order.warnings.append(f"The offline answer stands, as {reason}.")
        return _Consulted(reason, tokens=session.tokens)
    said.reason = one_line(mask(said.reason[:2000], request.secrets(model)), 300)
    await cache.put("route", {key: said.model_dump()})
    return _Consulted(said, tokens=session.tokens)
