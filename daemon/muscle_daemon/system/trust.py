"""Record digests of approved settings that can send code, run commands, spend or hide output."""

from collections.abc import Mapping
from typing import Any

from muscle_client.wire.project import Project
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.text import digest
from muscle_daemon.system.home import TRUST_NAME, read_table, update_table

ENDPOINT = ("model.provider", "model.base_url", "model.name")

COMMANDS = tuple(f"checks.{name}" for name in ("compile", "lint", "test", "sarif", "python"))
_ROUTES = tuple(f"model.{name}" for name in ("find", "refute", "fix", "summarise", "fallback"))
_SPENDING = ("model.daily_tokens", "model.prices", "hooks.auto_review")
_GUARDED = (*ENDPOINT, *_ROUTES, *COMMANDS, *_SPENDING, "hooks.log_prompts", "checks.keep_env")
_SIGNS_OF_CI = ("CI", "GITHUB_ACTIONS", "GITLAB_CI", "JENKINS_URL", "BUILDKITE")


def guarded(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the project settings that need the user's approval. Turning the model off does not."""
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
    """Withdraw a project's approvals, including for its filters, and say whether there were any."""
    return any([_forget(caller, project.home), revoke_filters(project, caller)])


def trusts_filters(project: Project, caller: Caller, sha256: str) -> bool:
    env = caller.env
    if env.get("MUSCLE_TRUST_PROJECT_FILTERS") == "1" and any(map(env.get, _SIGNS_OF_CI)):
        return True
    return sha256 in _filter_digests(read_table(caller, TRUST_NAME), project).values()


def grant_filters(project: Project, caller: Caller, path: str, sha256: str) -> str:
    """Approve a filters file, replacing its earlier version, and return the trust file's path."""

    def put(table: dict[str, Any]) -> None:
        table[_filters_key(project)] = _filter_digests(table, project) | {path: sha256}

    return update_table(caller, TRUST_NAME, put)


def revoke_filters(project: Project, caller: Caller) -> bool:
    return _forget(caller, _filters_key(project))


def _filters_key(project: Project) -> str:
    return f"filters of {project.home}"


def _filter_digests(table: Mapping[str, Any], project: Project) -> dict[str, str]:
    found = table.get(_filters_key(project))
    return found if isinstance(found, dict) else {}


def _forget(caller: Caller, key: str) -> bool:
    if key not in read_table(caller, TRUST_NAME):
        return False
    update_table(caller, TRUST_NAME, lambda table: table.pop(key, None))
    return True
