"""Decide which models serve each stage, in the order that the user set."""

from dataclasses import replace
from typing import Literal, NamedTuple, get_args

from muscle_daemon.domain.caller import Caller
from muscle_daemon.models import endpoint
from muscle_daemon.models.endpoint import Endpoint, NoModel
from muscle_daemon.models.keys import origin_of
from muscle_daemon.system import model_names
from muscle_daemon.system.settings import ModelSettings

Role = Literal["find", "refute", "fix", "summarise"]

ROLES: tuple[Role, ...] = get_args(Role)

_STAGES: dict[str, Role] = {
    **{role: role for role in ROLES},
    **dict.fromkeys(["investigate", "lesson"], "find"),
    "judge": "refute",
    **dict.fromkeys(["prove", "generate"], "fix"),
    **dict.fromkeys(["consolidate", "route"], "summarise"),
}
STAGES = tuple(sorted(_STAGES))
_VENDORS_VARIABLES = ("MINIMAX_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY")
_OWN_VARIABLES = ("MUSCLE_PROVIDER", "MUSCLE_BASE_URL", "MUSCLE_MODEL", "MUSCLE_API_KEY")


class Routes(NamedTuple):
    chains: dict[Role, list[Endpoint]]
    default: Endpoint | NoModel
    unusable: dict[str, NoModel]
    """The models that the settings name but that lack a key or a program."""

    def first(self, role: Role) -> Endpoint | NoModel:
        if chain := self.chains[role]:
            return chain[0]
        why = next(iter(self.unusable.values()), self.default)
        assert isinstance(why, NoModel)
        return why

    @property
    def warnings(self) -> list[str]:
        return [
            f"{name} is left out: {why.reason}. {why.hint}" for name, why in self.unusable.items()
        ]


def role_of(stage: str) -> Role:
    return _STAGES[stage]


def resolve(caller: Caller, settings: ModelSettings, role: Role) -> Endpoint | NoModel:
    """Return the model that would be asked first in this role."""
    return plan(caller, settings).first(role)


def plan(caller: Caller, settings: ModelSettings) -> Routes:
    if caller.provider:
        named = endpoint.resolve(with_named_provider(caller), settings)
        only = [named] if isinstance(named, Endpoint) else []
        return Routes(dict.fromkeys(ROLES, only), named, {})
    default = endpoint.resolve(caller, settings)
    if endpoint.choose_server(caller.env, settings) is None:
        return Routes({role: [] for role in ROLES}, default, {})
    # With no default model, the `find` models serve the stages that name none of their own.
    usual = [model_names.DEFAULT] + (settings.find if isinstance(default, NoModel) else [])
    wanted = {role: [*(getattr(settings, role) or usual), *settings.fallback] for role in ROLES}
    found = {name: _look_up(name, caller, default) for names in wanted.values() for name in names}
    unusable = {
        name: model
        for name, model in found.items()
        if isinstance(model, NoModel) and model.half_set_up
    }
    chains = {
        role: list(dict.fromkeys(m for name in names if isinstance(m := found[name], Endpoint)))
        for role, names in wanted.items()
    }
    return Routes(chains, default, unusable)


def with_named_provider(caller: Caller) -> Caller:
    """Return the caller with the request's own provider, if any, in place of MUSCLE_PROVIDER."""
    if not caller.provider:
        return caller
    env = dict(caller.env)
    usual = env.get("MUSCLE_PROVIDER", "").strip().lower()
    is_another = usual not in ("", "none", model_names.AGENT, caller.provider)
    if is_another or (caller.provider in model_names.PROGRAMS and env.get("MUSCLE_BASE_URL")):
        # That address, model and key were meant for another provider.
        env = {key: value for key, value in env.items() if key not in _OWN_VARIABLES}
    return replace(caller, env=env | {"MUSCLE_PROVIDER": caller.provider})


def caller_for(name: str, caller: Caller) -> Caller:
    """Return the caller with only the named model set up, and other servers' keys removed."""
    provider, model, url = model_names.parse(name)
    env = {key: value for key, value in caller.env.items() if key not in _OWN_VARIABLES}
    # If ANTHROPIC_BASE_URL names another server, ANTHROPIC_API_KEY belongs to that server.
    if not url and provider == "anthropic":
        withheld: tuple[str, ...] = ()
    elif url and not endpoint.vendor_of(url):
        withheld = (*_VENDORS_VARIABLES, "ANTHROPIC_BASE_URL")
    else:
        foreign = env.get("ANTHROPIC_BASE_URL") or endpoint.vendor_of(url or "") != "anthropic"
        withheld = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY") if foreign else ()
    if url and endpoint.vendor_of(url) not in (None, provider):
        withheld += (f"{provider.upper()}_API_KEY",)
    env = {key: value for key, value in env.items() if key not in withheld}
    chosen = {"MUSCLE_PROVIDER": provider, "MUSCLE_MODEL": model, "MUSCLE_BASE_URL": url}
    return replace(caller, env=env | {key: value for key, value in chosen.items() if value})


def _look_up(name: str, caller: Caller, default: Endpoint | NoModel) -> Endpoint | NoModel:
    provider, model, _ = model_names.parse(name)
    if provider == model_names.DEFAULT:
        return replace(default, model=model) if model and isinstance(default, Endpoint) else default
    isolated = caller_for(name, caller)
    server = endpoint.choose_server(isolated.env, ModelSettings())
    assert server
    if (
        isinstance(default, Endpoint)
        and default.key
        and origin_of(server.base_url) == origin_of(default.base_url)
    ):
        isolated = replace(isolated, env={**isolated.env, "MUSCLE_API_KEY": default.key})
    found = endpoint.resolve(isolated, ModelSettings())
    if isinstance(found, NoModel) and server.base_url:
        hint = f"Store one with `muscle settings api-key --model {name} --key -`."
        return replace(found, hint=hint)
    if isinstance(found, Endpoint) and found.key_source == "MUSCLE_API_KEY":
        assert isinstance(default, Endpoint)
        return replace(found, key_source=default.key_source)
    return found
