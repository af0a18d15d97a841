"""One job's dealings with a model: retries, the breaker, and the count of what was spent."""

import contextlib
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import anyio

from muscle_daemon.domain.text import squeeze
from muscle_daemon.models import answers, dialects
from muscle_daemon.models.allowance import Allowance
from muscle_daemon.models.dialects import Prompt, Usage
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.failures import BAD_KEY, ModelError, failure_in
from muscle_daemon.models.slots import Slots
from muscle_daemon.models.usage import Call
from muscle_daemon.system.masking import mask
from muscle_daemon.system.settings import ModelSettings

if TYPE_CHECKING:
    import httpx

_LONGEST_WAIT = 60
_FAILURES_IN_A_ROW = 6
_ADAPTATIONS = 3
_CHARACTERS_PER_TOKEN = 3
_LIKELY_REPLY = 500
# Numbered code takes 2 to 4 characters a token. Many more mean that part of it was not read.
_SUSPECT_CHARACTERS_PER_TOKEN = 5


class Answer(NamedTuple):
    items: list[Any]
    failure: ModelError | None = None
    """With a failure, `items` are those that could be saved, and others may be missing."""
    diverted: bool = False
    """Whether `items` came under the other key."""


class Session:
    def __init__(
        self,
        endpoint: Endpoint,
        settings: ModelSettings,
        env: Mapping[str, str],
        slots: Slots,
        *,
        background: bool,
        record: Callable[[Call], Awaitable[None]],
        allowance: Allowance | None = None,
    ) -> None:
        self._allowance = allowance
        self.endpoint = endpoint
        self.concurrency = settings.concurrency
        self.requests = 0
        self.tokens = 0
        self.stopped: ModelError | None = None
        """Why no more requests will be made."""
        self._settings = settings
        self._env = env
        self._slots = slots
        self._background = background
        self._record = record
        self._options = dialects.first_options(endpoint, settings.max_output_tokens)
        self._client: httpx.AsyncClient | None = None
        self._failures = 0.0
        self._not_before = 0.0

    async def ask(self, stage: str, prompt: Prompt, key: str, other: str | None = None) -> Answer:
        """Ask for `{key: [...]}`. A failure is returned, not raised.

        A reply that has no items under `key` may have some under `other` instead.
        """
        tries, adaptations = 0, _ADAPTATIONS
        while True:
            async with self._turn():
                if self.stopped:
                    return Answer([], self.stopped)
                options = self._options
                answer = await self._attempt(stage, prompt, key, other)
                failure = answer.failure
                if failure is None:
                    self._failures = 0
                    return answer
                # Halving a request until it fits takes several tries, which cost no tokens.
                self._failures += 0.25 if failure.kind == "too_long" else 1
                if failure.kind == "parameter" and adaptations:
                    adaptations -= 1
                    if better := dialects.adapted(self.endpoint, options, failure.reason.lower()):
                        self._options, self._failures = better, 0
                        continue
                self._stop_if_hopeless(failure)
            if self.stopped:
                return answer._replace(failure=self.stopped)
            if tries >= self._retries_for(failure):
                return answer
            if failure.wait is not None:  # The server's word holds for all of this job's requests.
                self._not_before = max(self._not_before, time.monotonic() + failure.wait)
            elif failure.kind == "passing":
                await anyio.sleep(0.5 * 2**tries * random.uniform(1, 1.25))
            tries += 1

    async def close(self) -> None:
        if self._client:
            with anyio.CancelScope(shield=True):
                await self._client.aclose()

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        while True:
            await anyio.sleep(0 if self.stopped else max(0, self._not_before - time.monotonic()))
            async with self._slots.hold(self.concurrency, background=self._background):
                if self.stopped or time.monotonic() >= self._not_before:
                    yield
                    return

    def _retries_for(self, failure: ModelError) -> int:
        if failure.kind == "passing":
            return self._settings.retries
        return min(self._settings.retries, failure.kind == "unreadable" or bool(failure.wait))

    def _stop_if_hopeless(self, failure: ModelError) -> None:
        if failure.kind in ("fatal", "parameter"):
            reason = failure.reason
        elif (failure.wait or 0) > _LONGEST_WAIT:
            reason = f"{failure.reason}, and asked to wait {failure.wait:.0f} seconds"
        elif self._failures >= _FAILURES_IN_A_ROW + self.concurrency:
            reason = f"gave up after repeated failures: {failure.reason}"
        else:
            return
        self.stopped = self.stopped or ModelError("fatal", reason)

    async def _attempt(self, stage: str, prompt: Prompt, key: str, other: str | None) -> Answer:
        from muscle_daemon.models import transport  # httpx takes long to import.

        guess = len(prompt.system + prompt.user) // _CHARACTERS_PER_TOKEN + _LIKELY_REPLY
        if self._allowance and not await self._allowance.reserve(guess):
            return Answer([], ModelError("fatal", self._allowance.refusal))
        started, usage, outcome = time.time(), Usage(), "cancelled"
        try:
            self._client = self._client or transport.open_client(self.endpoint.base_url, self._env)
            self.requests += 1
            request = dialects.request(self.endpoint, self._options, prompt)
            response = await transport.post(self._client, *request, self._settings.timeout_seconds)
            usage = dialects.usage_in(self.endpoint, response.body)
            if failure := failure_in(
                response.status, response.headers, response.body, response.text
            ):
                raise failure
            answer = self._read(response.body, prompt, key, other, usage)
            outcome = answer.failure.kind if answer.failure else "ok"
            return answer
        except ModelError as error:
            outcome = error.kind
            reason = mask(error.reason, filter(None, [self.endpoint.key]))
            if reason.startswith(BAD_KEY):
                source = self.endpoint.key_source or "none was sent"
                reason += f"; check the key ({source}) with `muscle settings api-key`"
            return Answer([], ModelError(error.kind, reason, error.wait))
        finally:
            self.tokens += (usage.input or 0) + (usage.output or 0)
            names = (stage, self.endpoint.provider, self.endpoint.model, outcome)
            with anyio.CancelScope(shield=True):
                await self._record(Call(started, *names, *usage, time.time() - started))
                # A server that does not count is taken at our guess.
                if self._allowance and usage.input is not None:
                    await self._allowance.correct(usage.input + (usage.output or 0) - guess)

    def _read(self, body: Any, prompt: Prompt, key: str, other: str | None, usage: Usage) -> Answer:
        reply = dialects.reply_in(self.endpoint, body)
        items = None if reply.cut_off else answers.list_under(key, reply)
        # A prompt that was cut silently is reported with the final answer, as it only grows.
        if other and not (items or reply.cut_off) and (rest := answers.list_under(other, reply)):
            return Answer(rest, diverted=True)
        if items and not any(_resembles(item, prompt.schema["properties"][key]) for item in items):
            items = None
        if items is None:
            failure = ModelError("unreadable", "the reply is not the JSON that was asked for")
            if reply.cut_off:
                reason = "the reply was cut off at the output limit (model.max_output_tokens)"
                failure = ModelError("cut_off", reason)
            return Answer(answers.whole_items(key, reply), failure)
        if self._was_cut_silently(prompt, usage):
            reason = f"the server read only {usage.input} tokens of the prompt; raise its context"
            return Answer(items, ModelError("too_long", reason))
        if len(items) == prompt.schema["properties"][key].get("maxItems"):
            return Answer(items, ModelError("cut_off", "the reply holds as many items as it may"))
        return Answer(items)

    def _was_cut_silently(self, prompt: Prompt, usage: Usage) -> bool:
        """Ollama answers 200 after cutting a prompt to fit, to a window that is a power of two."""
        tokens = usage.input or 0
        if self.endpoint.vendor or all(abs(tokens - 2**power) > 8 for power in range(10, 19)):
            return False
        return len(squeeze(prompt.system + prompt.user)) > tokens * _SUSPECT_CHARACTERS_PER_TOKEN


def _resembles(item: Any, list_schema: Mapping[str, Any]) -> bool:
    """Whether an item is an attempt at the form that was asked for, however faulty."""
    return isinstance(item, dict) and list_schema["items"]["required"][0] in item
