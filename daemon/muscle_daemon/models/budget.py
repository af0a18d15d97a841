"""Cap what one job may spend, in tokens or in dollars."""

from __future__ import annotations

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.text import one_line
from muscle_daemon.models import dialects
from muscle_daemon.models.prices import Price, price_of

if TYPE_CHECKING:
    from muscle_daemon.models.endpoint import Endpoint
    from muscle_daemon.system.settings import ModelSettings

LIKELY_REPLY = 500

_NUMBER = r"\d{1,12}(?:\.\d{1,6})?"


class Cap(NamedTuple):
    amount: float
    dollars: bool = False

    def __str__(self) -> str:
        return f"${self.amount:g}" if self.dollars else f"{self.amount:,.0f} tokens"

    def cost(self, usage: dialects.Usage, price: Price | None) -> float:
        read, cached, written = (count or 0 for count in usage)
        if not self.dollars:
            return read + written
        assert price, "A cap in dollars is refused for a model with no price."
        return price.of(read, cached, written)


def parse_token_count(text: str) -> int:
    """Parse a token count such as `50000`, `50,000`, `50k` or `1.5m`, returning 0 if invalid."""
    tidy = re.sub(r"(?<=\d)[,_](?=\d{3}(?!\d))", "", text.strip().lower())
    match = re.fullmatch(rf"(\d{{1,12}})|({_NUMBER})([km])", tidy)
    if not match:
        return 0
    return int(match[1] or round(float(match[2]) * (1e3 if match[3] == "k" else 1e6)))


def parse_cap(text: str) -> Cap:
    money = re.fullmatch(rf"\$({_NUMBER})|({_NUMBER}) ?(?:usd|\$)", text.strip().lower())
    cap = Cap(float(money[1] or money[2]), dollars=True) if money else Cap(parse_token_count(text))
    if not cap.amount:
        message = f"--budget `{one_line(text, 40)}` is neither a number of tokens nor of dollars."
        raise MuscleError("INVALID_PARAMS", message, "Write it as 200k, or as 0.50usd.")
    return cap


def checked_cap(text: str, models: Iterable[Endpoint], settings: ModelSettings) -> Cap:
    """Parse `--budget`, and refuse one in dollars if a model's price is not known."""
    cap = parse_cap(text)
    for model in models:
        if cap.dollars and price_of(model.provider, model.model, settings) is None:
            message = f"--budget is in dollars, and the price of {model.label} is not known."
            raise MuscleError("INVALID_PARAMS", message, "Give it in tokens, or set model.prices.")
    return cap


class Budget:
    """A job's spending. Each request reserves an estimate, as its cost is known only later."""

    def __init__(self, cap: Cap) -> None:
        self.cap = cap
        self.spent = 0.0
        self.refusal = f"the budget of {cap} does not reach this far"
        self._refused: set[str] = set()
        self._queues: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._reserved: list[float] = []
        self._longest_reply: int | None = None
        self._settled = asyncio.Event()

    def why_too_large(self, prompt_tokens: int, price: Price | None) -> str | None:
        """Explain why a request alone exceeds the whole budget. Refusing it blocks no others."""
        cost = self.cap.cost(dialects.Usage(prompt_tokens, 0, LIKELY_REPLY), price)
        if cost <= self.cap.amount:
            return None
        need = Cap(round(cost, 4), self.cap.dollars)
        return f"its request alone needs about {need}, over the budget"

    def is_spent(self, stage: str) -> bool:
        return stage in self._refused

    async def reserve(self, stage: str, prompt_tokens: int, price: Price | None) -> float | None:
        """Reserve a request's estimated cost and return it, or None if it does not fit.

        Work arrives in priority order, so no request overtakes an earlier one of its stage.
        """
        async with self._queues[stage]:
            while not self.is_spent(stage):
                reply = max(self._longest_reply or 0, LIKELY_REPLY)
                estimate = self.cap.cost(dialects.Usage(prompt_tokens, 0, reply), price)
                fits = self.spent + sum(self._reserved) + estimate <= self.cap.amount
                # Until a reply has shown how long this model's replies are, requests go singly.
                if fits and (self._longest_reply is not None or not self._reserved):
                    self._reserved.append(estimate)
                    return estimate
                if self._reserved:
                    await self._settled.wait()
                else:
                    self._refused.add(stage)
            return None

    def settle(self, reserved: float, usage: dialects.Usage | None, price: Price | None) -> None:
        """Replace a reservation with the real cost, or with the estimate if none was reported.

        `usage` is None for a request that was refused, which costs nothing.
        """
        self._reserved.remove(reserved)
        if usage is not None:
            self.spent += reserved if usage.input is None else self.cap.cost(usage, price)
            self._longest_reply = max(self._longest_reply or 0, usage.output or 0)
        self._settled.set()
        self._settled = asyncio.Event()
