"""Send each of a job's requests to its stage's model, falling back to the next on failure."""

from collections.abc import Mapping, Sequence

from muscle_daemon.domain.coverage import Fallback
from muscle_daemon.models import routes
from muscle_daemon.models.channel import CallPolicy, Channel
from muscle_daemon.models.dialects import Prompt
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.failures import ModelError
from muscle_daemon.models.reading import Answer as Answer
from muscle_daemon.models.routes import Role
from muscle_daemon.system.prompts import Prompts

# The first two call for a smaller request, and no other model would help with the last.
_NO_FALLBACK = ("too_long", "cut_off", "unaffordable")


class ModelSession:
    def __init__(
        self,
        endpoint: Endpoint,
        chains: Mapping[Role, Sequence[Endpoint]],
        terms: CallPolicy,
        prompts: Prompts,
    ) -> None:
        """Start a session. `endpoint` is the job's main model, and serves any stage with none."""
        self.endpoint = endpoint
        self.prompts = prompts
        self.budget = terms.budget
        self._chains = {role: list(chains.get(role) or [endpoint]) for role in routes.ROLES}
        self._channels = {m: Channel(m, terms) for chain in self._chains.values() for m in chain}
        self._fallbacks: dict[tuple[str, Endpoint], Fallback] = {}

    @property
    def requests(self) -> int:
        return sum(channel.requests for channel in self._channels.values())

    @property
    def tokens(self) -> int:
        return sum(channel.tokens for channel in self._channels.values())

    @property
    def concurrency(self) -> int:
        return max(channel.limits.concurrency for channel in self._channels.values())

    @property
    def fallbacks(self) -> list[Fallback]:
        return list(self._fallbacks.values())

    def chain(self, stage: str) -> list[Channel]:
        return [self._channels[model] for model in self._chains[routes.role_of(stage)]]

    def asks_an_agent(self, stage: str) -> bool:
        """Tell whether the calling agent serves a stage. It reads files with its own tools."""
        return self.chain(stage)[0].endpoint.dialect == "agent"

    def why_stopped(self, stage: str) -> ModelError | None:
        """Return why no request would be made for this stage, or None if one would be."""
        if self.budget and self.budget.is_spent(stage):
            return ModelError("unaffordable", self.budget.refusal)
        chain = self.chain(stage)
        reasons = [channel.why_down(last_resort=channel is chain[-1]) for channel in chain]
        down = [reason for reason in reasons if reason]
        return _combined_failure(chain, down) if len(down) == len(chain) else None

    async def ask(self, stage: str, prompt: Prompt, key: str, other: str | None = None) -> Answer:
        """Ask for `{key: [...]}`. A failure is returned, not raised.

        A reply that has no items under `key` may have some under `other` instead.
        """
        chain, failures = self.chain(stage), list[ModelError]()
        for channel in chain:
            answer = await channel.ask(stage, prompt, key, other, last_resort=channel is chain[-1])
            if answer.failure is None:
                for failed, failure in zip(chain, failures, strict=False):
                    self._fell_back(stage, failed.endpoint, channel.endpoint, failure)
                return answer
            if answer.failure.kind in _NO_FALLBACK:
                return answer
            failures.append(answer.failure)
        return answer._replace(failure=_combined_failure(chain, failures))

    async def close(self) -> None:
        for channel in self._channels.values():
            await channel.close()

    def _fell_back(self, stage: str, failed: Endpoint, to: Endpoint, failure: ModelError) -> None:
        step = Fallback(stage=stage, model=failed.label, to=to.label, reason=failure.reason)
        self._fallbacks.setdefault((stage, failed), step)


def _combined_failure(chain: Sequence[Channel], failures: Sequence[ModelError]) -> ModelError:
    if len(chain) == 1:
        return failures[0]
    each = (f"{c.endpoint.label}: {f.reason}" for c, f in zip(chain, failures, strict=True))
    return ModelError(failures[-1].kind, "; ".join(each))
