"""Send one job's requests to one model: wait for a slot, retry, and decide when to give up."""

import contextlib
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio

from muscle_daemon.domain import tokens
from muscle_daemon.models import agent, dialects, prices, providers, reading, schemas
from muscle_daemon.models.allowance import Allowance
from muscle_daemon.models.budget import LIKELY_REPLY, Budget
from muscle_daemon.models.dialects import Options, Prompt, Usage
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.failures import BAD_KEY, ModelError, failure_in
from muscle_daemon.models.headless import Exchange, Program
from muscle_daemon.models.providers import Providers
from muscle_daemon.models.reading import Answer
from muscle_daemon.models.routes import Role, role_of
from muscle_daemon.models.streams import Stream
from muscle_daemon.models.usage import ModelCall
from muscle_daemon.system.masking import credentials_in, mask
from muscle_daemon.system.settings import ModelSettings

if TYPE_CHECKING:
    import httpx

_MAX_WAIT = 60
_FAILURES_IN_A_ROW = 6
_ADAPTATIONS = 5


@dataclass(frozen=True)
class CallPolicy:
    """The settings, limits and callbacks that apply to every model that a job asks."""

    settings: ModelSettings
    env: Mapping[str, str] = field(repr=False)
    providers: Providers
    scratch: str
    background: bool
    record: Callable[[ModelCall], Awaitable[None]]
    allowance: Allowance | None = None
    budget: Budget | None = None
    advice: Callable[[Endpoint, Role], Awaitable[str]] | None = None
    """A function that returns the advice to add to one model's instructions in a role."""
    started: float = field(default_factory=time.monotonic)
    park: agent.Park | None = None
    """A function that hands a request to the calling agent, if one could answer this job."""
    checkout: str = ""


class Channel:
    def __init__(self, endpoint: Endpoint, terms: CallPolicy) -> None:
        settings = terms.settings
        self.endpoint = endpoint
        self.limits = providers.limits_of(endpoint, settings, terms.env)
        self.price = prices.price_of(endpoint.provider, endpoint.model, settings)
        self.requests = 0
        self.tokens = 0
        self._policy = terms
        self._breaker = terms.providers.breaker(endpoint)
        self._options = dialects.first_options(
            endpoint, settings.max_output_tokens, settings.context_tokens
        )
        self._client: httpx.AsyncClient | None = None
        self._program = Program(endpoint, terms.env, terms.scratch)
        self._stopped: ModelError | None = None
        self._bad_replies = 0.0
        self._advice: dict[Role, str] = {}

    async def advice(self, stage: str) -> str:
        if (role := role_of(stage)) not in self._advice:
            advise = self._policy.advice
            self._advice[role] = await advise(self.endpoint, role) if advise else ""
        return self._advice[role]

    def why_down(self, *, last_resort: bool) -> ModelError | None:
        """Return why this model should not be asked now, or None if it may be.

        A foreground job with no other model may retry a model that went down before the job began.
        """
        breaker, policy = self._breaker, self._policy
        may_retry = last_resort and not policy.background and breaker.opened_at < policy.started
        if not self._stopped and breaker.is_resting and not may_retry:
            return ModelError("fatal", breaker.reason or "")
        return self._stopped

    async def ask(
        self, stage: str, prompt: Prompt, key: str, other: str | None, *, last_resort: bool
    ) -> Answer:
        tries, adaptations, breaker = 0, _ADAPTATIONS, self._breaker
        if advice := await self.advice(stage):
            prompt = prompt._replace(system=f"{prompt.system.rstrip()}\n\n{advice}")
        if self.endpoint.dialect == "agent":
            return await self._ask_agent(stage, prompt, key)
        window = self._options.window
        if window and prompt.tokens + self._options.limit > window:
            reason = f"the request does not fit {window:,} tokens (model.context_tokens)"
            return Answer([], ModelError("too_long", reason))
        while True:
            async with self._turn(prompt, last_resort) as down:
                if down:
                    return Answer([], down)
                options = self._options
                answer = await self._attempt_in_budget(stage, prompt, key, other)
                failure = answer.failure
                if failure and adaptations and (better := self._adapted(options, failure)):
                    self._options, adaptations = better, adaptations - 1
                    continue
                # With another model to turn to, a minute is too long to wait for this one.
                if failure and last_resort and self._waits_out(failure):
                    continue
                self._record_outcome(failure)
            if failure is None or failure.kind == "unaffordable":
                return answer
            if down := self.why_down(last_resort=last_resort):
                return answer._replace(failure=down)
            if tries >= self._retries_for(stage, failure):
                return answer
            if failure.wait is not None:  # The server's wait applies to all jobs' requests.
                breaker.not_before = max(breaker.not_before, time.monotonic() + failure.wait)
            elif failure.kind == "passing":
                await anyio.sleep(0.5 * 2**tries * random.uniform(1, 1.25))
            tries += 1

    async def close(self) -> None:
        if self._client:
            with anyio.CancelScope(shield=True):
                await self._client.aclose()

    async def _ask_agent(self, stage: str, prompt: Prompt, key: str) -> Answer:
        """Ask with no slots and no retries: agents set the pace, and mend their own answers."""
        if self._stopped:
            return Answer([], self._stopped)
        answer = await self._attempt_in_budget(stage, prompt, key, None)
        if answer.failure and answer.failure.kind == "fatal":
            self._give_up(answer.failure.reason, everywhere=False)
        return answer

    @contextlib.asynccontextmanager
    async def _turn(self, prompt: Prompt, last_resort: bool) -> AsyncIterator[ModelError | None]:
        policy, breaker, wait = self._policy, self._breaker, 0.0
        while not (down := self.why_down(last_resort=last_resort)):
            await anyio.sleep(min(wait, 1))
            slot = policy.providers.turn(self.endpoint, self.limits, background=policy.background)
            async with slot as rate, contextlib.AsyncExitStack() as trial:
                if breaker.reason:
                    await trial.enter_async_context(breaker.trial)
                if not breaker.reason:
                    await trial.aclose()
                now = time.monotonic()
                wait = max(breaker.not_before - now, rate.wait(self.limits, prompt.tokens, now))
                if wait <= 0 and not self.why_down(last_resort=last_resort):
                    rate.sent.append((now, prompt.tokens))
                    yield None
                    return
        yield down

    def _adapted(self, options: Options, failure: ModelError) -> Options | None:
        complaint = failure.reason.lower()
        if failure.kind == "parameter":
            return dialects.adapted(self.endpoint, options, complaint)
        if failure.kind == "too_long" and self.endpoint.dialect in ("openai", "anthropic"):
            return dialects.with_shorter_reply(options, complaint)
        return None

    def _waits_out(self, failure: ModelError) -> bool:
        """Join the pause for a busy server, and tell whether the request should then be resent."""
        settings = self._policy.settings
        worth_waiting = failure.wait is None or 0 < failure.wait <= _MAX_WAIT
        if not (failure.busy and worth_waiting and settings.retries):
            return False
        if self._breaker.back_off(failure.wait, min(_MAX_WAIT, settings.timeout_seconds)):
            return True
        self._give_up(f"gave up after repeated failures: {failure.reason}", everywhere=True)
        return False

    def _retries_for(self, stage: str, failure: ModelError) -> int:
        retries = self._policy.settings.retries
        if failure.kind == "timed_out":
            return 0 if stage == "find" else min(retries, 1)  # A finder halves its request instead.
        if failure.kind == "passing":
            return retries
        return min(retries, 1) if failure.kind == "unreadable" or failure.wait else 0

    def _record_outcome(self, failure: ModelError | None) -> None:
        """Count a result towards giving up: for all jobs if it is an outage, else for this job."""
        breaker, most = self._breaker, _FAILURES_IN_A_ROW + self.limits.concurrency
        if failure is None:
            self._bad_replies = 0
            breaker.close()
        elif failure.kind in ("fatal", "parameter"):
            self._give_up(failure.reason, everywhere=True)
        elif (failure.wait or 0) > _MAX_WAIT:
            reason = f"{failure.reason}, and asked to wait {failure.wait:.0f} seconds"
            self._give_up(reason, everywhere=True, wait=failure.wait)
        elif failure.kind in ("passing", "timed_out"):
            breaker.failures += 1
            if breaker.failures >= most:
                self._give_up(f"gave up after repeated failures: {failure.reason}", everywhere=True)
        elif failure.kind != "unaffordable":
            breaker.close()
            # Halving a request until it fits takes several tries, which cost no tokens.
            self._bad_replies += 0.25 if failure.kind == "too_long" else 1
            if self._bad_replies >= most:
                reason = f"gave up after repeated failures: {failure.reason}"
                self._give_up(reason, everywhere=False)

    def _give_up(self, reason: str, *, everywhere: bool, wait: float | None = None) -> None:
        self._stopped = self._stopped or ModelError("fatal", reason)
        if everywhere:
            self._breaker.open(reason, wait)

    async def _attempt_in_budget(
        self, stage: str, prompt: Prompt, key: str, other: str | None
    ) -> Answer:
        allowance, budget = self._policy.allowance, self._policy.budget
        if budget and (reason := budget.why_too_large(prompt.tokens, self.price)):
            return Answer([], ModelError("unaffordable", reason))
        reserved = await budget.reserve(stage, prompt.tokens, self.price) if budget else 0
        if budget and reserved is None:
            return Answer([], ModelError("unaffordable", budget.refusal))
        estimate, usage = prompt.tokens + LIKELY_REPLY, None
        try:
            if allowance and not await allowance.reserve(estimate):
                return Answer([], ModelError("unaffordable", allowance.refusal))
            answer, counted = await self._attempt(stage, prompt, key, other)
            usage = counted if answer.by or counted.input is not None else None
            # If the server reports no usage, the estimate stands.
            if allowance and counted.input is not None:
                await allowance.correct(counted.input + (counted.output or 0) - estimate)
            return answer
        finally:
            if budget:
                budget.settle(reserved or 0, usage, self.price)

    async def _attempt(
        self, stage: str, prompt: Prompt, key: str, other: str | None
    ) -> tuple[Answer, Usage]:
        endpoint, policy = self.endpoint, self._policy
        started, usage, model, outcome = time.time(), Usage(), None, "cancelled"
        try:
            self.requests += 1
            usage, reply, model = await self._exchange(stage, prompt, key)
            if isinstance(reply, ModelError):
                raise reply
            if endpoint.dialect == "agent":  # Nothing stops an agent's list at the schema's limit.
                prompt = prompt._replace(schema=schemas.unbounded(prompt.schema))
            answer = reading.answer_in(reply, prompt, key, other)._replace(
                by=endpoint, tokens=(usage.input or 0) + (usage.output or 0)
            )
            # A prompt that was cut silently is reported with the final answer, as it only grows.
            if not answer.diverted and (cut := reading.silent_cut(endpoint, prompt, usage)):
                answer = answer._replace(failure=cut)
            outcome = answer.failure.kind if answer.failure else "ok"
            return answer, usage
        except ModelError as error:
            outcome = error.kind
            secrets = {*filter(None, [endpoint.key]), *credentials_in(policy.env)}
            reason = mask(error.reason, secrets)
            if reason.startswith(BAD_KEY):
                source = endpoint.key_source or "none was sent"
                command = "" if source.isupper() else " with `muscle settings api-key`"
                reason += f"; check the key ({source}){command}"
            return Answer([], ModelError(error.kind, reason, error.wait, busy=error.busy)), usage
        finally:
            self.tokens += (usage.input or 0) + (usage.output or 0)
            names = (stage, endpoint.provider, model or endpoint.model, outcome)
            with anyio.CancelScope(shield=True):
                await policy.record(ModelCall(started, *names, *usage, time.time() - started))

    async def _exchange(self, stage: str, prompt: Prompt, key: str) -> Exchange:
        endpoint, policy = self.endpoint, self._policy
        timeout = policy.settings.timeout_seconds
        if endpoint.dialect == "agent":
            if policy.park is None:
                raise ModelError("fatal", "an agent cannot answer automatic or unstored work")
            return await agent.ask(policy.park, policy.checkout, stage, prompt, key, timeout)
        if endpoint.dialect == "program":
            return await self._program.ask(prompt, timeout)
        from muscle_daemon.models import transport  # httpx takes long to import.

        self._client = self._client or transport.open_client(endpoint.base_url, self._policy.env)
        request = dialects.request(endpoint, self._options, prompt)
        stream = Stream(endpoint.dialect)
        try:
            response = await transport.post(self._client, *request, timeout, stream)
        except ModelError as error:
            if error.kind == "timed_out" or stream.text:
                return Exchange(_estimated_usage(prompt, stream), error)
            raise
        usage = dialects.usage_in(endpoint, response.body)
        if usage.input is None and stream.text:
            usage = _estimated_usage(prompt, stream)
        failure = failure_in(response.status, response.headers, response.body, response.text)
        try:
            return Exchange(usage, failure or dialects.reply_in(endpoint, response.body))
        except ModelError as error:
            return Exchange(usage, error)


def _estimated_usage(prompt: Prompt, stream: Stream) -> Usage:
    """Estimate what a provider read and wrote. It charges for that, though it never said so."""
    return Usage(prompt.tokens, None, tokens.estimate(stream.text))
