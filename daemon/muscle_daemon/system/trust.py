"""Approval, by digest, of project settings that send code, run commands or spend tokens."""

from collections.abc import Mapping
from typing import Any

from muscle_client.wire.project import Project
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.text import digest
from muscle_daemon.system.home import TRUST_NAME, read_table, update_table

ENDPOINT = ("model.provider", "model.base_url", "model.name")

_COMMANDS = tuple(f"checks.{name}" for name in ("compile", "lint", "test", "sarif", "python"))
_ROUTES = tuple(f"model.{name}" for name in ("find", "refute", "fix", "summarise", "fallback"))
_SPENDING = ("model.daily_tokens", "model.prices", "hooks.auto_review")
_GUARDED = (*ENDPOINT, *_ROUTES, *_COMMANDS, *_SPENDING, "hooks.log_prompts")


def guarded(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a project's settings that need trust. Turning the model off needs none."""
    return {
        key: value
        for key, value in values.items()
        if key in _GUARDED and value and (key, value) != ("model.provider", "none")
    }


def untrusted(project: Project, caller: Caller, values: Mapping[str, Any]) -> list[str]:
    wanted = guarded(values)
    approved = read_table(caller, TRUST_NAME).get(project.home, []) if wanted else []
    return [key for key, value in wanted.items() if digest(key, value) not in approved]


def grant(project: Project, caller: Caller, values: Mapping[str, Any]) -> None:
    digests = {digest(key, value) for key, value in guarded(values).items()}

    def add(table: dict[str, Any]) -> None:
        table[project.home] = sorted(digests.union(table.get(project.home, [])))

    if digests:
        update_table(caller, TRUST_NAME, add)


def revoke(project: Project, caller: Caller) -> bool:
    if project.home not in read_table(caller, TRUST_NAME):
        return False
    update_table(caller, TRUST_NAME, lambda table: table.pop(project.home, None))
    return True
