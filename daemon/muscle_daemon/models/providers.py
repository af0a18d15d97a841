"""What all jobs share about each provider: its free slots, its rate, and whether it is down."""

import contextlib
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

import anyio

from muscle_daemon.domain.text import digest
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.slots import Slots
from muscle_daemon.system.settings import ModelSettings

_MINUTE = 60.0
_REST_SECONDS = 60.0
_LONGEST_REST = 3600.0
# Ollama queues all but one request, and the wait would count against the time limit.
_CONCURRENCY = {"ollama": 1, "claude": 2, "codex": 2}
_REQUESTS_PER_MINUTE = {"minimax": 200}


class Limits(NamedTuple):
    concurrency: int
    requests_per_minute: int | None
    tokens_per_minute: int | None


def limits_of(endpoint: Endpoint, settings: ModelSettings) -> Limits:
    address = urlsplit(endpoint.base_url)
    names = (endpoint.provider, address.hostname or "", address.netloc.lower())
    given = {key: value for name in names for key, value in settings.limits.get(name, {}).items()}
    usual = min(settings.concurrency, _CONCURRENCY.get(endpoint.provider, settings.concurrency))
    return Limits(
        min(given.get("concurrency", usual), 32),
        given.get("requests_per_minute", _REQUESTS_PER_MINUTE.get(endpoint.vendor or "")),
        given.get("tokens_per_minute"),
    )


@dataclass
class Rate:
    """The requests of the last minute, each with its tokens."""

    sent: deque[tuple[float, int]] = field(default_factory=deque)

    def wait(self, limits: Limits, tokens: int, now: float) -> float:
        """The seconds until one more fits. One that is over the limit by itself goes alone."""
        while self.sent and self.sent[0][0] <= now - _MINUTE:
            self.sent.popleft()
        count, total = len(self.sent) + 1, tokens + sum(size for _, size in self.sent)
        until = now
        for at, size in self.sent:
            if count <= (limits.requests_per_minute or count) and total <= (
                limits.tokens_per_minute or total
            ):
                break
            count, total, until = count - 1, total - size, at + _MINUTE
        return until - now


@dataclass
class Breaker:
    """Whether one model, with one key, is worth asking."""

    reason: str | None = None
    opened_at: float = 0
    until: float = 0
    failures: float = 0
    """In a row."""
    not_before: float = 0
    """When the server said to come back."""
    trial: anyio.Lock = field(default_factory=anyio.Lock)
    """Held by the one request that finds out whether it is back."""

    def open(self, reason: str, wait: float | None) -> None:
        self.reason, self.opened_at, self.failures = reason, time.monotonic(), 0
        self.until = self.opened_at + min(max(wait or 0, _REST_SECONDS), _LONGEST_REST)
        self.not_before = 0

    def close(self) -> None:
        self.reason, self.failures = None, 0

    @property
    def is_resting(self) -> bool:
        return self.reason is not None and time.monotonic() < self.until


class Providers:
    def __init__(self) -> None:
        self._slots: defaultdict[str, Slots] = defaultdict(Slots)
        self._rates: defaultdict[str, Rate] = defaultdict(Rate)
        self._breakers: defaultdict[str, Breaker] = defaultdict(Breaker)

    def breaker(self, endpoint: Endpoint) -> Breaker:
        # One caller's bad key says nothing about another's.
        return self._breakers[digest(endpoint.identity, endpoint.key)]

    @contextlib.asynccontextmanager
    async def turn(
        self, endpoint: Endpoint, limits: Limits, *, background: bool
    ) -> AsyncIterator[Rate]:
        server = urlsplit(endpoint.base_url).netloc.lower() or endpoint.provider
        async with self._slots[server].hold(limits.concurrency, background=background):
            yield self._rates[server]
