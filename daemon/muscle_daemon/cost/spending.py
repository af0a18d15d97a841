"""Add up tokens and money from the row that is recorded for every model request."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from pydantic import Field
from sqlalchemy import Connection, func, select

from muscle_daemon.domain.record import Record
from muscle_daemon.models import prices, usage
from muscle_daemon.system.settings import ModelSettings

METHOD = (
    "Tokens are the providers' own counts; for an agent's answers they are estimated. Money is an "
    f"estimate: those tokens at model.prices, or else at list prices of {prices.AS_OF}. On a "
    "subscription it is not what you are billed."
)


class Group(NamedTuple):
    day: str
    stage: str
    provider: str
    model: str
    requests: int
    answered: int
    uncounted: int
    input: int
    cached: int
    output: int


class Spend(Record):
    requests: int
    answered: int
    uncounted: int = Field(description="Answers for which the provider gave no count of tokens.")
    input_tokens: int
    cached_tokens: int = Field(description="The part of the input that the provider had cached.")
    output_tokens: int
    total_tokens: int
    cost_usd: float | None = Field(description="Null if any of it has no price or no count.")
    known_cost_usd: float = Field(description="The part that has both.")
    unpriced_tokens: int


class NamedSpend(Spend):
    name: str


def groups(connection: Connection, since: float) -> list[Group]:
    calls = usage.since(since).c
    keys = (calls.day, calls.stage, calls.provider, calls.model)
    answered = calls.outcome == "ok"
    sums = (
        func.sum(calls.requests),
        func.sum(calls.requests).filter(answered),
        func.sum(calls.uncounted).filter(answered),
        *(func.sum(calls[f"{name}_tokens"]) for name in ("input", "cached", "output")),
    )
    query = select(*keys, *(func.coalesce(each, 0) for each in sums)).group_by(*keys)
    return [Group(*row) for row in connection.execute(query)]


def outcomes(connection: Connection, stage: str, since: float) -> dict[str, int]:
    calls = usage.since(since).c
    query = select(calls.outcome, func.sum(calls.requests)).where(calls.stage == stage)
    return {row[0]: row[1] for row in connection.execute(query.group_by(calls.outcome))}


def wasted(connection: Connection) -> int:
    calls = usage.since(0).c
    tokens = select(func.total(calls.input_tokens) + func.total(calls.output_tokens))
    return int(connection.scalar(tokens.where(calls.outcome != "ok")) or 0)


def total(rows: Sequence[Group], settings: ModelSettings) -> Spend:
    known, unpriced = 0.0, 0
    for row in rows:
        if price := prices.price_of(row.provider, row.model, settings):
            known += price.of(row.input, row.cached, row.output)
        else:
            unpriced += row.input + row.output
    uncounted = sum(row.uncounted for row in rows)
    return Spend(
        requests=sum(row.requests for row in rows),
        answered=sum(row.answered for row in rows),
        uncounted=uncounted,
        input_tokens=sum(row.input for row in rows),
        cached_tokens=sum(row.cached for row in rows),
        output_tokens=sum(row.output for row in rows),
        total_tokens=sum(row.input + row.output for row in rows),
        cost_usd=None if unpriced or uncounted else round(known, 6),
        known_cost_usd=round(known, 6),
        unpriced_tokens=unpriced,
    )


def shares(
    rows: Iterable[Group], key: Callable[[Group], str], settings: ModelSettings
) -> list[NamedSpend]:
    """Total the spending for each value of `key`, those with the most tokens first."""
    grouped = defaultdict(list)
    for row in rows:
        grouped[key(row)].append(row)
    found = [NamedSpend(name=name, **dict(total(part, settings))) for name, part in grouped.items()]
    return sorted(found, key=lambda share: (-share.total_tokens, share.name))


def saved_by_providers(rows: Iterable[Group], settings: ModelSettings) -> float | None:
    """Return the dollars saved by providers' prompt caches, or None if a price is unknown."""
    saved = 0.0
    for row in (row for row in rows if row.cached):
        if (price := prices.price_of(row.provider, row.model, settings)) is None:
            return None
        saved += price.of(row.input, 0, 0) - price.of(row.input, row.cached, 0)
    return round(saved, 6)
