"""Build the reports on what models cost, and what caches, triggers and delegation saved."""

from collections import Counter
from collections.abc import Mapping

from pydantic import Field

from muscle_daemon.cost import spending, standings
from muscle_daemon.cost.spending import NamedSpend, Spend
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, shown_path, timestamp
from muscle_daemon.domain.tokens import CODE_BYTES
from muscle_daemon.memory import escalations
from muscle_daemon.models import prices
from muscle_daemon.routing import decisions
from muscle_daemon.routing.cues import TIERS
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import cache_rows, tallies
from muscle_daemon.store.cache_rows import CacheUsage
from muscle_daemon.system.settings import ModelSettings

_UNINITIALISED = "Without `muscle init`, nothing is recorded here."


class Period(Record):
    project_path: str
    since: str | None
    method: str
    warnings: list[str]


class Stats(Period):
    total: Spend
    by_stage: list[NamedSpend]
    by_model: list[NamedSpend]
    by_day: list[NamedSpend] = Field(description="In UTC.")
    prices_as_of: str


async def stats(request: Request, since: float) -> Stats:
    settings = request.configuration().settings.model
    rows = await request.database.read(spending.groups, since)
    return Stats(
        **dict(_period(request, since, spending.METHOD)),
        total=spending.total(rows, settings),
        by_stage=spending.shares(rows, lambda row: row.stage, settings),
        by_model=spending.shares(rows, lambda row: row.model, settings),
        by_day=sorted(spending.shares(rows, lambda row: row.day, settings), key=lambda s: s.name),
        prices_as_of=prices.AS_OF,
    )


class Calls(Record):
    count: int
    success_count: int
    input_tokens: int
    output_tokens: int
    total_tokens: int
    cache_tokens: int
    prompt_compaction_tokens_saved: int = Field(description="An estimate, from packs.")


class Ledger(Record):
    reused_answers: int
    reused_tokens: int = Field(description="What they took when they were first given.")
    provider_cached_tokens: int
    provider_saved_usd: float | None = Field(description="An estimate. Null without a price.")


class Compaction(Record):
    count: int
    bytes_before: int
    bytes_after: int


class TriggerYield(Record):
    findings: int = Field(description="Open, fixed or back again. They took no tokens.")
    fixed: int
    leads: int
    dismissed: int


class Totals(Record):
    tokens_observed: int
    tokens_saved_estimate: int


class Savings(Stats):
    llm_calls: Calls
    token_savings_ledger: Ledger
    command_evidence: Compaction = Field(description="Output that went through a filter.")
    packs: Compaction = Field(description="The files of context packs, and the packs.")
    learned_checks: TriggerYield
    totals: Totals
    high_cost_stages: list[NamedSpend]


async def savings(request: Request, since: float) -> Savings:
    read, spent = request.database.read, await stats(request, since)
    start, total = timestamp(since), spent.total
    reused, filtered, packed = await read(
        lambda c: [_sum(tallies.by_subject(c, kind, start)) for kind in ("reply", "filter", "pack")]
    )
    caught = Counter(await read(standings.trigger_outcomes, start))
    settings = request.configuration().settings.model
    rows = await read(spending.groups, since)
    by_filters, by_packs = (max(0, s.before - s.after) // CODE_BYTES for s in (filtered, packed))
    spent.method += (
        " The tokens saved are an estimate: those that reused answers once took, and the bytes "
        f"that filters and packs cut, at {CODE_BYTES} a token, as if a model would have read "
        "them all."
    )
    return Savings(
        **dict(spent),
        llm_calls=Calls(
            count=total.requests,
            success_count=total.answered,
            **total.model_dump(include={"input_tokens", "output_tokens", "total_tokens"}),
            cache_tokens=total.cached_tokens,
            prompt_compaction_tokens_saved=by_packs,
        ),
        token_savings_ledger=Ledger(
            reused_answers=reused.times,
            reused_tokens=reused.before,
            provider_cached_tokens=total.cached_tokens,
            provider_saved_usd=spending.saved_by_providers(rows, settings),
        ),
        command_evidence=_compaction(filtered),
        packs=_compaction(packed),
        learned_checks=TriggerYield(
            findings=caught["open"] + caught["fixed"] + caught["regressed"],
            fixed=caught["fixed"],
            leads=caught["lead"],
            dismissed=caught["dismissed"],
        ),
        totals=Totals(
            tokens_observed=total.total_tokens,
            tokens_saved_estimate=reused.before + by_filters + by_packs,
        ),
        high_cost_stages=spent.by_stage[:3],
    )


class TierRecord(Record):
    tier: str
    routed: int
    routing_tokens: int = Field(description="Spent on deciding, not on the work.")
    succeeded: int
    failed: int
    escalated: int
    unreported: int


class Delegation(Period):
    tiers: list[TierRecord]
    escalation_rate: float | None = Field(description="Of delegated tasks with a reported outcome.")
    escalations_raised: int = Field(description="Fixes and runs that muscle itself gave up on.")
    cache_rate: float | None = Field(
        description="The share of a review's answers that were reused."
    )
    delegated: Spend
    by_stage: list[NamedSpend]
    host_model: str
    host_cost_usd_estimate: float | None
    saved_usd_estimate: float | None


async def delegation(request: Request, since: float, host_model: str) -> Delegation:
    settings = request.configuration().settings.model
    read, start = request.database.read, timestamp(since)
    rows = await read(spending.groups, since)
    routed = [d for d in await read(decisions.latest, decisions.KEPT) if d.created_at >= start]
    raised = await read(escalations.latest, 10000, resolved_too=True)
    reused = _sum(await read(tallies.by_subject, "reply", start)).times
    answers = reused + sum(row.answered for row in rows if row.stage in ("find", "refute"))
    spent, name = spending.total(rows, settings), one_line(host_model, 200)
    price = prices.price_of("", name, settings)
    at_host = saved = None
    if price and not spent.uncounted:
        at_host = price.of(spent.input_tokens, spent.cached_tokens, spent.output_tokens)
        saved = None if spent.cost_usd is None else round(at_host - spent.cost_usd, 6)
    reported = [d.outcome for d in routed if d.done_by == "delegate"]
    method = f"{spending.METHOD} The host's cost assumes that it would have used the same tokens."
    period = _period(request, since, method)
    if not price:
        period.warnings.append(f"The price of {name} is not known. Set it in model.prices.")
    return Delegation(
        **dict(period),
        tiers=[_tier(tier, [d for d in routed if d.tier == tier]) for tier in TIERS],
        escalation_rate=round(reported.count("escalated") / len(reported), 3) if reported else None,
        escalations_raised=sum(entry.created_at >= start for entry in raised),
        cache_rate=round(reused / answers, 3) if answers else None,
        delegated=spent,
        by_stage=spending.shares(rows, lambda row: row.stage, settings),
        host_model=name,
        host_cost_usd_estimate=None if at_host is None else round(at_host, 6),
        saved_usd_estimate=saved,
    )


class PriceRow(Record):
    model: str
    input: float
    cached: float
    output: float
    source: str


class PriceList(Record):
    prices: list[PriceRow] = Field(description="In US dollars a million tokens.")


def price_list(settings: ModelSettings) -> PriceList:
    sources = dict.fromkeys(prices.LISTED, f"listed on {prices.AS_OF}")
    sources |= dict.fromkeys(map(str.lower, settings.prices), "model.prices")
    return PriceList(
        prices=[
            PriceRow(model=name, **price._asdict(), source=source)
            for name, source in sorted(sources.items())
            if (price := prices.price_of("", name, settings))
        ]
    )


class CacheStats(Record):
    entries: int
    bytes: int
    kinds: list[CacheUsage]
    reused_answers: int
    reused_tokens: int
    warnings: list[str]


async def cache_stats(request: Request) -> CacheStats:
    kinds = await request.database.read(cache_rows.cache_usage)
    reused = _sum(await request.database.read(tallies.by_subject, "reply"))
    return CacheStats(
        entries=sum(kind.entries for kind in kinds),
        bytes=sum(kind.bytes for kind in kinds),
        kinds=kinds,
        reused_answers=reused.times,
        reused_tokens=reused.before,
        warnings=[_UNINITIALISED] if request.services.private else [],
    )


def _period(request: Request, since: float, method: str) -> Period:
    return Period(
        project_path=shown_path(request.project.home),
        since=timestamp(since) if since else None,
        method=method,
        warnings=[_UNINITIALISED] if request.services.private else [],
    )


def _sum(parts: Mapping[str, tallies.Sum]) -> tallies.Sum:
    return tallies.total(parts.values())


def _compaction(total: tallies.Sum) -> Compaction:
    return Compaction(count=total.times, bytes_before=total.before, bytes_after=total.after)


def _tier(tier: str, routed: list[decisions.Decision]) -> TierRecord:
    outcomes = Counter(decision.outcome for decision in routed)
    return TierRecord(
        tier=tier,
        routed=len(routed),
        routing_tokens=sum(decision.tokens_used for decision in routed),
        succeeded=outcomes["success"],
        failed=outcomes["failure"],
        escalated=outcomes["escalated"],
        unreported=outcomes[None],
    )
