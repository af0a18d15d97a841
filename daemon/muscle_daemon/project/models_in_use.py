"""Describe the models that a caller's reviews would use, and those paused after failures."""

from pydantic import Field

from muscle_client.wire.errors import MuscleError
from muscle_daemon.agents.plugin import hosts
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.record import Record
from muscle_daemon.models import endpoint, routes
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.settings import ModelSettings


class ModelInUse(Record):
    """This describes the model that the caller's reviews would use. It never holds the key."""

    name: str | None = None
    provider: str | None = None
    base_url: str | None = None
    key_source: str | None = None
    stages: dict[str, list[str]] = Field(default={}, description="Each one's models, in order.")
    reason: str | None = Field(default=None, description="Why there is none.")
    hint: str | None = None

    @property
    def is_unset(self) -> bool:
        """Tell whether nobody has chosen a model, as against one that is off or broken."""
        return self.reason == endpoint.UNSET


def model_view(caller: Caller, settings: ModelSettings) -> ModelInUse:
    try:
        available = routes.plan(caller, settings)
        model = available.first("find")
    except MuscleError as error:
        return ModelInUse(reason=error.message.rstrip("."), hint=error.hint)
    if isinstance(model, endpoint.NoModel):
        return ModelInUse(reason=model.reason, hint=shortest_way(caller, model))
    return ModelInUse(
        name=model.model,
        provider=model.provider,
        base_url=model.base_url or None,
        key_source=model.key_source,
        stages={role: [m.label for m in chain] for role, chain in available.chains.items()},
    )


def shortest_way(caller: Caller, missing: endpoint.NoModel) -> str:
    """Say how to get a model with the fewest steps on this machine."""
    if missing.reason != endpoint.UNSET or not (present := hosts.on_path(caller)):
        return missing.hint
    return (
        f"{hosts.TITLES[present[0]]} is installed, and its subscription will do: "
        f"`muscle settings set model.provider {present[0]} --user`. For one command, add "
        f"--provider {present[0]}. The plugin's skills need neither."
    )


class PausedModel(Record):
    model: str
    reason: str
    seconds_left: int


def resting(request: Request, settings: ModelSettings) -> list[PausedModel]:
    chains = routes.plan(request.caller, settings).chains.values()
    return [
        PausedModel(
            model=model.label, reason=breaker.reason or "", seconds_left=breaker.seconds_left
        )
        for model in dict.fromkeys(model for chain in chains for model in chain)
        if (breaker := request.services.providers.breaker(model)).is_resting
    ]
