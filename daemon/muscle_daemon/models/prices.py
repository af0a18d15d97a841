"""Look up prices in US dollars per million tokens. An unknown price is None, never zero."""

import re
from typing import NamedTuple

from muscle_daemon.system.settings import ModelSettings

AS_OF = "2026-09-29"


class Price(NamedTuple):
    input: float
    cached: float
    output: float

    def of(self, input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
        """Return the cost in dollars. `input_tokens` includes the cached tokens."""
        cached = min(cached_tokens, input_tokens)
        parts = (input_tokens - cached) * self.input + cached * self.cached
        return (parts + output_tokens * self.output) / 1e6


# List prices for prompts below the vendors' long-context tiers. Where the price of cached input
# is not published, it is taken at the full price.
LISTED = {
    "minimax-m3": Price(0.30, 0.06, 1.20),
    "minimax-m2.7": Price(0.30, 0.06, 1.20),
    "minimax-m2.7-highspeed": Price(0.60, 0.06, 2.40),
    "minimax-m2.5": Price(0.30, 0.03, 1.20),
    "minimax-m2.1": Price(0.30, 0.03, 1.20),
    "claude-fable-5-1": Price(10, 10, 50),
    "claude-opus-5-5": Price(4, 0.20, 20),
    "claude-opus-5": Price(5, 0.50, 25),
    "claude-opus-4-8": Price(5, 0.50, 25),
    "claude-sonnet-5-5": Price(2, 2, 10),
    "claude-sonnet-5": Price(2, 0.20, 10),
    "claude-haiku-4-5": Price(1, 0.10, 5),
    "gpt-5.5": Price(5, 0.50, 30),
    "gpt-6.1-sol": Price(2, 0.10, 10),
}


def price_of(provider: str, model: str, settings: ModelSettings) -> Price | None:
    configured = {name.lower(): price for name, price in settings.prices.items()}
    full = model.lower()
    # Gateways put the vendor before a model's name, and vendors put a date after it.
    bare = re.sub(r"-\d{4}-?\d\d-?\d\d$", "", full.rpartition("/")[2])
    if given := configured.get(full) or configured.get(bare):
        return Price(given["input"], given.get("cached", given["input"]), given["output"])
    if provider == "ollama":
        return None if full.endswith("cloud") else Price(0, 0, 0)
    return LISTED.get(bare)
