"""Parse and validate the `PROVIDER[:MODEL][@URL]` names that settings use for models."""

import re
from typing import Literal, NamedTuple, get_args
from urllib.parse import urlsplit

Provider = Literal["minimax", "openai", "anthropic", "ollama", "claude", "codex", "agent", "none"]

PROVIDERS: tuple[str, ...] = get_args(Provider)
PROGRAMS = ("claude", "codex")
"""These providers run a coding agent's own command, so muscle holds no address or key for them."""

AGENT = "agent"
"""This provider is the agent that called muscle, which answers each request as a task."""

DEFAULT = "default"
"""This name stands for the model that the environment or `model.provider` chooses."""

_CREDENTIAL_IN_QUERY = re.compile(
    r"(?i)(?:^|&)[^=&]*(?:key|token|secret|sig|auth|pass|code)[^=&]*="
)


class ModelName(NamedTuple):
    provider: str
    model: str | None
    url: str | None


def parse(text: str) -> ModelName:
    # A model's id may hold `:` and `@` itself, as in `qwen3:8b`.
    parts = re.fullmatch(r"(\w+)(?::(\S+?))?(?:@(\w+://\S+))?", text.strip())
    if not parts or not text.isprintable() or len(text) > 500:
        raise ValueError("a model is written PROVIDER[:MODEL][@URL], as in ollama:qwen3:8b")
    provider, model, url = parts[1].lower(), parts[2], parts[3]
    choices = [*(name for name in PROVIDERS if name != "none"), DEFAULT]
    if provider not in choices:
        raise ValueError(f"a model starts with one of {', '.join(choices)}")
    if url and provider in (*PROGRAMS, AGENT, DEFAULT):
        raise ValueError(f"{provider} takes no address")
    if model and provider == AGENT:
        raise ValueError("agent takes no model's id")
    if not model and provider in ("openai", "ollama"):
        raise ValueError(f"{provider} needs a model's id, as in {provider}:NAME")
    # Otherwise the user's own server would be read as part of the id, and the vendor be called.
    if model and re.search(r".@(?!\d+$)", model):
        raise ValueError("the address after `@` should start with http:// or https://")
    if model and ("://" in model or model.startswith("-")):
        raise ValueError("the model's id comes after `:`, and the address after `@`")
    return ModelName(provider, model, checked_url(url) if url else None)


def checked_name(text: str) -> str:
    parse(text)
    return text.strip()


def checked_url(url: str) -> str:
    parts = urlsplit(url.strip())
    printable = url.isprintable() and " " not in url.strip()
    is_web_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    if not is_web_address or not printable:
        raise ValueError("it should be an address that starts with http:// or https://")
    # An address is shown and stored, so its query may not hold a key either.
    if parts.username or parts.password or _CREDENTIAL_IN_QUERY.search(parts.query):
        raise ValueError("it should hold no credentials")
    if parts.fragment:
        raise ValueError("it should hold no `#`")
    base = url.strip().partition("?")[0].rstrip("/")
    return f"{base}?{parts.query}" if parts.query else base


def checked_canonical(key: str) -> str:
    """Validate a `vendor/family@version` key. The key also names a folder, so `..` is refused."""
    pattern = r"[a-z\d][a-z\d.-]{0,39}/[a-z\d][a-z\d.-]{0,59}@\d[a-z\d.]{0,19}"
    if not re.fullmatch(pattern, key.strip().lower(), re.A) or ".." in key:
        raise ValueError("a canonical model is written vendor/family@version, as in minimax/m3@1")
    return key.strip().lower()
