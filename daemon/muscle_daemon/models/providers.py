"""Track each provider's free slots, request rate and outages, which all jobs share."""

import contextlib
import math
import random
import re
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.text import digest
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.slots import Slots
from muscle_daemon.system.settings import ModelSettings

_MINUTE = 60.0
_MIN_PAUSE = 60.0
_MAX_PAUSE = 3600.0
# Ollama queues all but one request, and the wait would count against the time limit.
_CONCURRENCY = {"ollama": 1, "claude": 2, "codex": 2}
_OPEN_TASKS = 32
_REQUESTS_PER_MINUTE = {"minimax": 200}


class Limits(NamedTuple):
    concurrency: int
    requests_per_minute: int | None
    tokens_per_minute: int | None
    seconds_apart: float = 0


def limits_of(
    endpoint: Endpoint, settings: ModelSettings, env: Mapping[str, str] | None = None
) -> Limits:
    if endpoint.dialect == "agent":
        return Limits(_OPEN_TASKS, None, None)
    address = urlsplit(endpoint.base_url)
    names = (endpoint.provider, address.hostname or "", address.netloc.lower())
    given = {key: value for name in names for key, value in settings.limits.get(name, {}).items()}
    usual = min(settings.concurrency, _CONCURRENCY.get(endpoint.provider, settings.concurrency))
    concurrency = _number(env or {}, "MUSCLE_MAX_CONCURRENT", 1)
    per_second = _number(env or {}, "MUSCLE_RATE_LIMIT", 0.02)
    return Limits(
        min(int(concurrency or given.get("concurrency", usual)), 32),
        given.get("requests_per_minute", _REQUESTS_PER_MINUTE.get(endpoint.vendor or "")),
        given.get("tokens_per_minute"),
        1 / per_second if per_second else 0,
    )


def _number(env: Mapping[str, str], name: str, least: float) -> float | None:
    if not (text := env.get(name, "").strip()):
        return None
    if not re.fullmatch(r"\d{1,6}(\.\d{1,6})?", text) or float(text) < least:
        message = f"{name} should be a number, and at least {least}."
        raise MuscleError("INVALID_MODEL_SETTINGS", message, "Correct it or unset it.")
    return float(text)


@dataclass
class Rate:
    """The time and token count of each request sent in the last minute."""

    sent: deque[tuple[float, int]] = field(default_factory=deque)

    def wait(self, limits: Limits, tokens: int, now: float) -> float:
        """Return the seconds until a request fits the limits. An oversized request goes alone."""
        while self.sent and self.sent[0][0] <= now - _MINUTE:
            self.sent.popleft()
        count, total = len(self.sent) + 1, tokens + sum(size for _, size in self.sent)
        until = now
        for at, size in self.sent:
            count_fits = count <= (limits.requests_per_minute or count)
            if count_fits and total <= (limits.tokens_per_minute or total):
                break
            count, total, until = count - 1, total - size, at + _MINUTE
        return max(until, self.sent[-1][0] + limits.seconds_apart if self.sent else now) - now


@dataclass
class Breaker:
    """A circuit breaker that pauses requests to one model with one key while it is failing."""

    reason: str | None = None
    opened_at: float = 0
    until: float = 0
    failures: float = 0
    """The number of consecutive failures."""
    not_before: float = 0
    """The monotonic time before which the server asked not to be retried."""
    trial: anyio.Lock = field(default_factory=anyio.Lock)
    """The lock held by the single request that tests whether the model has recovered."""
    busy_since: float | None = None
    """When the server began to turn requests away as too many, if it has accepted none since."""
    pauses: int = 0

    def open(self, reason: str, wait: float | None) -> None:
        self.reason, self.opened_at, self.failures = reason, time.monotonic(), 0
        self.until = self.opened_at + min(max(wait or 0, _MIN_PAUSE), _MAX_PAUSE)
        self.not_before, self.busy_since, self.pauses = 0, None, 0

    def close(self) -> None:
        self.reason, self.failures, self.busy_since, self.pauses = None, 0, None, 0

    def back_off(self, wait: float | None, patience: float) -> bool:
        """Pause all requests to a busy server, or return False if it has been busy for too long.

        Each pause is twice the last. Requests that fail together share one pause.
        """
        now = time.monotonic()
        # After a long time with no request, earlier refusals say nothing about this one.
        if self.busy_since is None or now > self.not_before + patience:
            self.busy_since, self.pauses = now, 0
        if now >= self.not_before:
            if (left := self.busy_since + patience - now) <= 0:
                return False
            self.not_before = now + min(2**self.pauses * random.uniform(1, 1.25), left)
            self.pauses += 1
        self.not_before = max(self.not_before, now + (wait or 0))
        return True

    @property
    def is_resting(self) -> bool:
        return self.reason is not None and time.monotonic() < self.until

    @property
    def seconds_left(self) -> int:
        return max(0, math.ceil(self.until - time.monotonic()))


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
