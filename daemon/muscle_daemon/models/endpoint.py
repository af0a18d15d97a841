"""Decide which model a caller means, and which key may go to it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.record import nearest
from muscle_daemon.domain.text import one_line
from muscle_daemon.models.keys import checked_key, stored_key
from muscle_daemon.system import process
from muscle_daemon.system.model_names import AGENT, PROGRAMS, PROVIDERS, checked_url
from muscle_daemon.system.settings import ModelSettings

Dialect = Literal["openai", "anthropic", "ollama", "program", "agent"]

UNSET = "no model is set up"
_ADDRESSES = {
    "minimax": "https://api.minimax.io/v1",
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "ollama": "http://localhost:11434",
}
_REGIONS = {"io": _ADDRESSES["minimax"], "com": "https://api.minimaxi.com/v1"}
_MODELS = {"minimax": "MiniMax-M3", "anthropic": "claude-sonnet-5"}
_HOSTS = {
    "api.minimax.io": "minimax",
    "api.minimaxi.com": "minimax",
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
}
_ANTHROPIC_PREFIX = "sk-ant-"


@dataclass(frozen=True)
class Endpoint:
    provider: str
    base_url: str
    """The server's URL, which is empty when the provider is a coding agent."""
    dialect: Dialect
    model: str
    key: str | None = field(repr=False)
    key_source: str | None

    @property
    def identity(self) -> str:
        return f"{self.model} at {self.base_url}" if self.base_url else self.label

    @property
    def label(self) -> str:
        """Return the name to show: the model's, or the program's if that picks its own model."""
        named = self.base_url or self.model == self.provider
        return self.model if named else f"{self.provider}:{self.model}"

    @property
    def vendor(self) -> str | None:
        return vendor_of(self.base_url)


@dataclass(frozen=True)
class NoModel:
    reason: str
    hint: str
    half_set_up: bool = False


@dataclass(frozen=True)
class Server:
    provider: str
    base_url: str
    dialect: Dialect
    model: str | None
    named: bool
    """Whether the user chose this server, rather than getting the default."""


def resolve(caller: Caller, settings: ModelSettings) -> Endpoint | NoModel:
    server = choose_server(caller.env, settings)
    if server is None:
        return NoModel("the provider is set to none", "Unset MUSCLE_PROVIDER or model.provider.")
    if server.dialect == "agent":
        return Endpoint(AGENT, "", "agent", AGENT, None, None)
    if server.dialect == "program":
        if not process.find_program(server.provider, caller.env):
            reason = f"the `{server.provider}` program is not on the PATH"
            return NoModel(reason, "Install it, or choose another provider.", half_set_up=True)
        return Endpoint(server.provider, "", "program", server.model or server.provider, None, None)
    key, source = find_key(caller, server)
    if key is None and not server.named:
        hint = (
            "Your Claude Code or Codex subscription will do: run `muscle plugin install --host "
            "claude` (or codex), then /muscle:review there ($muscle:review in Codex). In a "
            "terminal, pass --provider claude or codex; an agent passes --provider agent. For an "
            "API, set MINIMAX_API_KEY, or MUSCLE_PROVIDER with MUSCLE_BASE_URL and MUSCLE_MODEL."
        )
        return NoModel(UNSET, hint)
    if key is None and vendor_of(server.base_url):
        hint = "Set MUSCLE_API_KEY, or store one with `muscle settings api-key --key -`."
        return NoModel(f"there is no key for {server.base_url}", hint, half_set_up=True)
    if not server.model:
        message = f"No model is named for {server.base_url}."
        raise _invalid(message, "Set MUSCLE_MODEL or model.name.")
    return Endpoint(server.provider, server.base_url, server.dialect, server.model, key, source)


def choose_server(env: Mapping[str, str], settings: ModelSettings) -> Server | None:
    provider = _provider(env)
    if provider and settings.provider not in (None, provider):
        settings = ModelSettings()  # The stored address and model belong to another provider.
    provider = provider or settings.provider
    if provider == "none":
        return None
    if provider == AGENT:
        return Server(AGENT, "", "agent", None, True)
    url = _url(env, "MUSCLE_BASE_URL") or settings.base_url
    name = one_line(env.get("MUSCLE_MODEL") or settings.name or "", 200)
    if provider in PROGRAMS:
        if url:
            message = f"The provider {provider} is a program, and takes no address."
            raise _invalid(message, "Unset MUSCLE_BASE_URL or model.base_url.")
        return Server(provider, "", "program", name, True)
    if provider == "ollama":
        url = url or _ollama_host(env) or _ADDRESSES[provider]
        return Server(provider, _without(r"/(v1|api)(/.*)?", url), "ollama", name, True)
    named = bool(provider or url)
    # This variable often names a coding agent's proxy, so use it only if clearly meant for muscle.
    agent_url = env.get("ANTHROPIC_BASE_URL", "").strip()
    applies = provider in ("minimax", "anthropic") or (
        not provider and vendor_of(agent_url) == "minimax"
    )
    use_agent_url = bool(agent_url and applies and not url)
    url = _url(env, "ANTHROPIC_BASE_URL") if use_agent_url else url
    provider = provider or (vendor_of(url) or "openai" if url else "minimax")
    if provider == "minimax":
        url, name = url or _minimax_region(env), name or _minimax_model(env)
    url = url or _ADDRESSES[provider]
    model = name or _MODELS.get(provider, "")
    if use_agent_url or provider == "anthropic" or (provider == "minimax" and "/anthropic" in url):
        url = _without(r"(/v1)?(/messages)?", url)
        return Server(provider, url, "anthropic", model, named)
    return Server(provider, _without("/chat/completions", url), "openai", model, named)


def find_key(caller: Caller, server: Server) -> tuple[str | None, str | None]:
    """Return the API key for a server, and the name of the place where it was found."""
    env, vendor = caller.env, vendor_of(server.base_url)
    names = ["MUSCLE_API_KEY"] if server.named else []
    if "minimax" in (server.provider, vendor):
        names.append("MINIMAX_API_KEY")
    if server.provider == "anthropic" or _anthropic_key_is_an_alias(env, server):
        names.append("ANTHROPIC_API_KEY")
    if vendor == "openai":
        names.append("OPENAI_API_KEY")
    for name in names:
        if (key := env.get(name, "").strip()) and not is_misdirected(key, server):
            return checked_key(key, name), name
    if stored := stored_key(caller, server.base_url):
        return stored, "stored"
    if env.get("MUSCLE_API_KEY") and not server.named:
        message = "MUSCLE_API_KEY is set, but nothing says whose key it is."
        raise _invalid(message, "Set MUSCLE_PROVIDER or MUSCLE_BASE_URL too.")
    return None, None


def is_misdirected(key: str, server: Server) -> bool:
    minimax = "minimax" in (server.provider, vendor_of(server.base_url))
    return minimax and key.startswith(_ANTHROPIC_PREFIX)


def vendor_of(url: str) -> str | None:
    try:
        return _HOSTS.get(urlsplit(url).hostname or "")
    except ValueError:
        return None


def _without(ending: str, url: str) -> str:
    """Remove a pattern from the end of an address's path, and keep its query."""
    base, mark, query = url.partition("?")
    return re.sub(f"{ending}$", "", base, count=1) + mark + query


def _anthropic_key_is_an_alias(env: Mapping[str, str], server: Server) -> bool:
    url = env.get("ANTHROPIC_BASE_URL", "").strip()
    return server.provider == "minimax" and (not url or vendor_of(url) == "minimax")


def _provider(env: Mapping[str, str]) -> str | None:
    name = env.get("MUSCLE_PROVIDER", "").strip().lower()
    if not name or name in PROVIDERS:
        return name or None
    match = nearest(name, PROVIDERS, 0.6)
    advice = f"Did you mean `{match}`? " if match else ""
    message = f"MUSCLE_PROVIDER is `{one_line(name, 40)}`, which this version does not support."
    raise _invalid(message, f"{advice}The choices are {', '.join(PROVIDERS)}.")


def _minimax_region(env: Mapping[str, str]) -> str | None:
    region = env.get("MINIMAX_API_BASE", "").strip().lower()
    if vendor_of(region) == "minimax":  # Other programs keep a whole address under this name.
        region = (urlsplit(region).hostname or "").rpartition(".")[2]
    if region and region not in _REGIONS:
        message = "MINIMAX_API_BASE should be `io` or `com`."
        raise _invalid(message, "For another server, set MUSCLE_BASE_URL.")
    return _REGIONS.get(region)


def _minimax_model(env: Mapping[str, str]) -> str:
    """Read the MiniMax model's name. ANTHROPIC_MODEL counts only if it names a MiniMax model."""
    match = re.match(r"(?i)minimax[\w.-]*", env.get("ANTHROPIC_MODEL", "").strip())
    return one_line(env.get("MINIMAX_MODEL", "").strip() or (match[0] if match else ""), 200)


def _ollama_host(env: Mapping[str, str]) -> str | None:
    """Read OLLAMA_HOST as Ollama does, allowing the scheme and the port to be left out."""
    host = env.get("OLLAMA_HOST", "").strip()
    if host and "://" not in host:
        host = f"http://{host}" + ("" if re.search(r":\d+/?$", host) else ":11434")
    return _url({"OLLAMA_HOST": host.replace("//0.0.0.0", "//127.0.0.1")}, "OLLAMA_HOST")


def _url(env: Mapping[str, str], name: str) -> str | None:
    try:
        return checked_url(env[name]) if env.get(name, "").strip() else None
    except ValueError as error:
        raise _invalid(f"{name} is not valid: {error}.", "Correct it or unset it.") from None


def _invalid(message: str, hint: str) -> MuscleError:
    return MuscleError("INVALID_MODEL_SETTINGS", message, hint)
