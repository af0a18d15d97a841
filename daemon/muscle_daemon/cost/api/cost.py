"""Declare the `cost`, `savings` and `cache` operations."""

from muscle_daemon.cost import reports
from muscle_daemon.cost.reports import CacheStats, Delegation, PriceList, Savings, Stats
from muscle_daemon.domain.record import Record
from muscle_daemon.runtime.operation import Confirmable, Params, operation, option, parse_time
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import cache_rows

_SINCE = "From this long ago (7d, 12h, or a number of days), from a date, or `all`."
_ONE_CACHE = {"path": "Each project has one cache, in its own database. Run it in that project."}


class PeriodParams(Params):
    since: str = option("all", _SINCE, metavar="WHEN")


@operation("cost.stats", effect="read", retired=_ONE_CACHE)
async def stats(request: Request, params: PeriodParams) -> Stats:
    """Show tokens and money by stage, model and day. An unknown price is shown as unknown."""
    return await reports.stats(request, parse_time(params.since, "--since"))


@operation("savings", effect="read")
async def savings(request: Request, params: PeriodParams) -> Savings:
    """Show what was spent, and what caches, learned checks, filters and packs saved."""
    return await reports.savings(request, parse_time(params.since, "--since"))


class DelegationParams(Params):
    since: str = option("7d", _SINCE, metavar="WHEN")
    host_model: str = option("claude-opus-4-8", "The model to compare prices with.", metavar="NAME")


@operation("cost.delegation-report", effect="read")
async def delegation(request: Request, params: DelegationParams) -> Delegation:
    """Show how routed work went, and what muscle's tokens would have cost on the host's model."""
    return await reports.delegation(request, parse_time(params.since, "--since"), params.host_model)


@operation("cost.prices", effect="read", place="either")
async def list_prices(request: Request, params: Params) -> PriceList:
    """List the prices in use, in dollars a million tokens. model.prices overrides them."""
    return reports.price_list(request.configuration().settings.model)


@operation("cache.stats", effect="read")
async def cache_stats(request: Request, params: Params) -> CacheStats:
    """Show what this project's cache holds, and how often a model's answer was reused."""
    return await reports.cache_stats(request)


class ClearParams(Params):
    older_than: str | None = option(None, "Only what is older than this, as in 7d.", metavar="TIME")


class CostCleared(Record):
    removed: int
    kept: int


@operation("cache.clear", effect="record")
async def clear(request: Request, params: ClearParams) -> CostCleared:
    """Forget cached answers and analyzer results. Findings, rules and the record of spend stay."""
    until = None if params.older_than is None else parse_time(params.older_than, "--older-than")
    removed = await request.database.write(cache_rows.clear, until)
    return CostCleared(removed=removed, kept=(await reports.cache_stats(request)).entries)


@operation("cost.clear", effect="record", retired=_ONE_CACHE)
async def clear_too(request: Request, params: Confirmable) -> CostCleared:
    """Like `cache clear`, but it asks first. The record of spend is never cleared."""
    params.confirm("This forgets every cached answer, which may cost tokens to get again.")
    return await clear(request, ClearParams())
