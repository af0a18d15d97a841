"""Estimate a review's requests, tokens and cost from the prompts that it would send."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.tokens import CODE_BYTES
from muscle_daemon.models import prices
from muscle_daemon.models.budget import LIKELY_REPLY

if TYPE_CHECKING:
    from muscle_daemon.models.session import ModelSession
    from muscle_daemon.stages.depth import Depth

_REFUTATION_TOKENS = 5000


class StageEstimate(Record):
    stage: str
    model: str
    requests: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None = Field(description="Null if the model's price is not known.")


class Estimate(Record):
    requests: int
    cached_requests: int = Field(description="Further ones, whose answers are known already.")
    input_tokens: int
    output_tokens: int
    cost_usd: float | None = Field(description="Null if a model's price is not known.")
    stages: list[StageEstimate]
    method: str


def of(
    prompts: Sequence[int],
    bundles: int,
    cached: int,
    depth: Depth,
    session: ModelSession,
    reply: int | None,
) -> Estimate:
    """Estimate usage from the tokens of each finder prompt and of the model's usual `reply`."""
    method = [f"The finder's requests were built and measured, at {CODE_BYTES} bytes a token."]
    method += [
        f"A reply is taken at {reply:,} tokens, this model's mean in this project."
        if reply
        else f"A reply is assumed to take {LIKELY_REPLY} tokens; a model that reasons takes more."
    ]
    work = {"find": (len(prompts), sum(prompts))}
    if depth.refutes:
        work["refute"] = bundles, bundles * _REFUTATION_TOKENS
        method.append("Each bundle is assumed to have findings to refute.")
        if not session.asks_an_agent("find"):
            rounds = depth.bounds.rounds
            method.append(f"Lookups are not counted: they can turn each request into {rounds}.")
    return priced(work, cached, session, reply or LIKELY_REPLY, method)


def priced(
    work: Mapping[str, tuple[int, int]],
    cached: int,
    session: ModelSession,
    reply_tokens: int,
    method: list[str],
) -> Estimate:
    """Make an estimate from each stage's number of requests and of prompt tokens."""
    stages = []
    for stage, (requests, read) in work.items():
        channel, written = session.chain(stage)[0], requests * reply_tokens
        cost = round(channel.price.of(read, 0, written), 6) if channel.price else None
        stages.append(
            StageEstimate(
                stage=stage,
                model=channel.endpoint.label,
                requests=requests,
                input_tokens=read,
                output_tokens=written,
                cost_usd=cost,
            )
        )
    costs = [stage.cost_usd for stage in stages if stage.cost_usd is not None]
    if costs:
        method.append(f"Prices are those of model.prices, else list prices of {prices.AS_OF}.")
    return Estimate(
        requests=sum(stage.requests for stage in stages),
        cached_requests=cached,
        input_tokens=sum(stage.input_tokens for stage in stages),
        output_tokens=sum(stage.output_tokens for stage in stages),
        cost_usd=round(sum(costs), 6) if len(costs) == len(stages) else None,
        stages=stages,
        method=" ".join(method),
    )
