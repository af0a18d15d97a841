"""Describe the sender of a request: its folder, checkout and environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_SESSION_VARIABLES = {
    "CODEX_SESSION_ID": "codex",
    "CODEX_THREAD_ID": "codex",
    "CLAUDE_CODE_SESSION_ID": "claude",
}


@dataclass(frozen=True)
class Caller:
    """A caller is a request's sender. It holds credentials, so it is never stored or logged."""

    cwd: str
    checkout: str
    env: Mapping[str, str] = field(repr=False)
    provider: str | None = None
    """The provider that was named for this request, which overrules every setting."""


def host_session(env: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the id and the host of the coding agent's session that this environment belongs to."""
    for name, host in _SESSION_VARIABLES.items():
        if env.get(name, "").strip():
            return env[name], host
    return None
