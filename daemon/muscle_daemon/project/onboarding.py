"""List the steps from `init` to a working set-up, each with its cost. None is taken here."""

from typing import Any

from pydantic import Field

from muscle_daemon.agents.plugin import hosts
from muscle_daemon.domain.record import Record
from muscle_daemon.project.models_in_use import ModelInUse
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.configuration import Configuration

_FIRST_FIXES = 10
_TOKENS_FOR_A_FIX = 6300


class SetupStep(Record):
    offer: str = Field(description="What it does, as a question.")
    cost: str
    command: str
    method: str = Field(description="The same command, for the socket.")
    params: dict[str, Any]
    suggested: bool = Field(default=False, description="Whether Enter alone takes it.")


async def steps(
    request: Request, loaded: Configuration, model: ModelInUse, *, offers_team: bool
) -> list[SetupStep]:
    present = hosts.on_path(request.caller)
    found = [_plugin(host) for host in present if not hosts.installed(host, request.caller)]
    subscription = present[0] if present and model.is_unset else None
    if subscription:
        found.append(_subscription(subscription))
    if present and loaded.settings.hooks.enabled and "hooks.gate" not in loaded.origins:
        found.append(_gate())
    if offers_team:
        found.append(_team())
    can_learn = subscription or (model.name and model.provider != "agent")
    if can_learn and await _has_history(request):
        found.append(_learning(subscription))
    return found


def _plugin(host: hosts.Host) -> SetupStep:
    approval = ", and Codex will ask you to approve its hooks" if host == "codex" else ""
    return SetupStep(
        offer=f"Add muscle to {hosts.TITLES[host]}, so that it hears of mistakes as it edits?",
        cost=f"It adds a few lines to the agent's context{approval}.",
        command=f"muscle plugin install --host {host}",
        method="plugin.install",
        params={"host": host},
        suggested=True,
    )


def _subscription(host: hosts.Host) -> SetupStep:
    return SetupStep(
        offer=f"Use your {hosts.TITLES[host]} login as the model, in all your projects?",
        cost="Each review that you ask for then counts against that plan.",
        command=f"muscle settings set model.provider {host} --user",
        method="settings.set",
        params={"key": "model.provider", "value": host, "user": True},
    )


def _gate() -> SetupStep:
    return SetupStep(
        offer="Send the agent back when it stops with a serious new finding?",
        cost="That is one more turn for each such finding.",
        command="muscle settings set hooks.gate block+fix",
        method="settings.set",
        params={"key": "hooks.gate", "value": "block+fix"},
        suggested=True,
    )


def _team() -> SetupStep:
    return SetupStep(
        offer="Share rules, notes and dismissals with the others who commit here?",
        cost="They become small files under .muscle/ for you to commit.",
        command="muscle init --team",
        method="init",
        params={"team": True},
    )


def _learning(host: hosts.Host | None) -> SetupStep:
    payer = f"your {hosts.TITLES[host]} plan" if host else "your model"
    return SetupStep(
        offer=f"Learn from the last {_FIRST_FIXES} fixes, and look for the same mistakes now?",
        cost=f"It takes about {_FIRST_FIXES * _TOKENS_FOR_A_FIX:,} tokens of {payer}.",
        command=f"muscle learn --limit {_FIRST_FIXES}" + (f" --provider {host}" if host else ""),
        method="learn",
        params={"limit": _FIRST_FIXES} | ({"provider": host} if host else {}),
    )


async def _has_history(request: Request) -> bool:
    if not request.project.git_dir or not request.git.program:
        return False
    return not (await request.git.attempt("rev-parse", "--verify", "--quiet", "HEAD~1")).status
