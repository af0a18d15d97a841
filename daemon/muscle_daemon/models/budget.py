"""A cap on what one job may spend, in tokens or in dollars."""

import asyncio
import re
from collections import defaultdict
from typing import NamedTuple

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.text import one_line
from muscle_daemon.models.dialects import Usage
from muscle_daemon.models.prices import Price

LIKELY_REPLY = 500

_NUMBER = r"\d{1,12}(?:\.\d{1,6})?"


class Cap(NamedTuple):
    amount: float
    dollars: bool = False

    def __str__(self) -> str:
        return f"${self.amount:g}" if self.dollars else f"{self.amount:,.0f} tokens"

    def cost(self, usage: Usage, price: Price | None) -> float:
        read, cached, written = (count or 0 for count in usage)
        if not self.dollars:
            return read + written
        assert price, "A cap in dollars is refused for a model with no price."
        return price.of(read, cached, written)


def tokens_in(text: str) -> int:
    """Of `50000`, `50,000`, `50k` or `1.5m`. For anything else, 0."""
    tidy = re.sub(r"(?<=\d)[,_](?=\d{3}(?!\d))", "", text.strip().lower())
    match = re.fullmatch(rf"(\d{{1,12}})|({_NUMBER})([km])", tidy)
    return (
        int(match[1] or round(float(match[2]) * (1e3 if match[3] == "k" else 1e6))) if match else 0
    )


def cap_in(text: str) -> Cap:
    money = re.fullmatch(rf"\$({_NUMBER})|({_NUMBER}) ?(?:usd|\$)", text.strip().lower())
    cap = Cap(float(money[1] or money[2]), dollars=True) if money else Cap(tokens_in(text))
    if not cap.amount:
        message = f"--budget `{one_line(text, 40)}` is neither a number of tokens nor of dollars."
        raise MuscleError("INVALID_PARAMS", message, "Write it as 200k, or as 0.50usd.")
    return cap


class Budget:
    """A request's cost is known only afterwards, so a guess at it is set aside first."""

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
        """For a request that no run with this budget could make. It holds up no other."""
        cost = self.cap.cost(Usage(prompt_tokens, 0, LIKELY_REPLY), price)
        need = Cap(round(cost, 4), self.cap.dollars)
        return (
            f"its request alone needs about {need}, over the budget"
            if cost > self.cap.amount
            else None
        )

    def is_spent(self, stage: str) -> bool:
        return stage in self._refused

    async def reserve(self, stage: str, prompt_tokens: int, price: Price | None) -> float | None:
        """What was set aside, or None if the request does not fit.

        Work comes in order of need, so no request overtakes an earlier one of its stage.
        """
        async with self._queues[stage]:
            guess = None if self.is_spent(stage) else await self._set_aside(prompt_tokens, price)
            self._refused.update([stage] * (guess is None))
            return guess

    async def _set_aside(self, prompt_tokens: int, price: Price | None) -> float | None:
        while True:
            reply = max(self._longest_reply or 0, LIKELY_REPLY)
            guess = self.cap.cost(Usage(prompt_tokens, 0, reply), price)
            fits = self.spent + sum(self._reserved) + guess <= self.cap.amount
            # Until one reply has shown how long this model's are, requests go one at a time.
            if fits and (self._longest_reply is not None or not self._reserved):
                self._reserved.append(guess)
                return guess
            if not self._reserved:
                return None
            await self._settled.wait()

    def settle(self, reserved: float, usage: Usage | None, price: Price | None) -> None:
        """`usage` is None for a request that was refused. One not counted is taken at our guess."""
        self._reserved.remove(reserved)
        if usage is not None:
            self.spent += reserved if usage.input is None else self.cap.cost(usage, price)
            self._longest_reply = max(self._longest_reply or 0, usage.output or 0)
        self._settled.set()
        self._settled = asyncio.Event()
