"""Operations for the hooks of coding agents, for git hooks and for `watch`."""

import contextlib
from typing import Any, Literal

from pydantic import Field

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import resolve
from muscle_daemon.agents import git_hooks
from muscle_daemon.agents import watch as watching
from muscle_daemon.agents.hooks import after_turn, change_watch, events
from muscle_daemon.agents.hooks.stop_gate import Submit
from muscle_daemon.domain.encoding import from_json
from muscle_daemon.domain.finding import Level
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.runtime import index
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.runtime.services import Services
from muscle_daemon.workspace.scope import pin


class EventParams(Params):
    id: str = option(..., "Tells a repeat from a new event.", pattern=r"^\d{1,20}-\d{1,10}$")
    payload: str = option(..., "The JSON that the host gave its hook.")


class HookAnswer(Record):
    output: str = Field(description="What the hook prints. Empty when there is nothing to say.")


@operation("host.event", effect="record", command=False)
async def event(request: Request, params: EventParams) -> HookAnswer:
    """Take an event from Claude Code or Codex. `muscle-hook` calls this."""
    await replay_saved_events(request.services)
    try:
        payload = from_json(params.payload)
    except (ValueError, RecursionError):
        return HookAnswer(output="")
    return HookAnswer(output=await events.answer(request, params.id, payload, submitter(request)))


class HookPatience(Record):
    seconds: float = Field(description="0 if the hook's usual time will do.")


@operation("host.patience", effect="read", command=False)
async def patience(request: Request, params: Params) -> HookPatience:
    """Say how long a Stop hook should wait, which is longer with the gate on."""
    hooks = request.configuration().settings.hooks
    is_gated = hooks.enabled and hooks.gate != "disabled"
    return HookPatience(seconds=change_watch.GATE_SECONDS + 1 if is_gated else 0)


async def replay_saved_events(services: Services) -> None:
    if events.has_saved_events(services):
        with contextlib.suppress(MuscleError):
            await events.replay_saved_events(services, submitter)


def submitter(request: Request) -> Submit:
    async def submit(name: str, params: dict[str, Any]) -> Job:
        declared = index.declared(name)
        plan = await declared.handler(request, declared.params(**params))
        assert isinstance(plan, Plan)
        return await request.services.runner.submit(name, request.project.checkout, plan)

    return submit


class TurnParams(Params):
    conversation: str = option(..., "Whose turn it was.")
    since: str | None = option(None, "The commit at which it began.", pattern=r"^[0-9a-f]{40,64}$")
    started: float | None = option(None, "When its conversation began, in Unix time.")
    fixing: bool = option(False, "Whether the prompt or the answer spoke of a fix.")
    automatic: Literal[True] = option(True, "It counts as work that nobody asked for.")


@operation("learn.automatic", effect="record", job=after_turn.TurnLearning, command=False)
async def learn(request: Request, params: TurnParams) -> Plan:
    """Learn from what an agent has just done. The Stop hook queues this."""
    request.memory()
    settings = request.configuration().settings

    async def run(job: Job) -> dict[str, Any]:
        lessons = await after_turn.learn_from_turn(
            request, job, settings, params.since, fixing=params.fixing, started=params.started
        )
        return lessons.model_dump()

    return Plan(run, params.model_dump(), "an agent's turn", background=True, mergeable=True)


class WatchParams(Params):
    target: str = option(".", "The folder to watch.", flags="-t", metavar="PATH")


@operation("watch", effect="act", job=watching.Watched)
async def watch(request: Request, params: WatchParams) -> Plan:
    """Review your uncommitted changes each time that you save, until Ctrl-C.

    It uses a model only if `muscle settings hooks --auto-review` is on.
    """
    await request.keeps_records([], "`watch`")
    target = resolve(request.caller.cwd, params.target)
    scope = await pin(request.project, request.git, target, None, None)
    settings = request.configuration().settings

    async def run(job: Job) -> dict[str, Any]:
        return (await watching.run(request, job, scope, settings, submitter(request))).model_dump()

    return Plan(run, {"target": scope.target or "."}, shown_path(scope.target) or ".")


class InstallGitHooksParams(Params):
    pre_commit: bool | None = option(
        None, "Refuse a commit that has a severe finding.  [default: yes]", negatable=True
    )
    post_commit: bool = option(False, "Review each commit in the background.")
    fail_on: Level = option("high", "How severe a finding refuses a commit.")


@operation("git-hooks.install", effect="act", place="either")
async def install(request: Request, params: InstallGitHooksParams) -> git_hooks.Hooks:
    """Have git review each commit. A hook of your own is kept, and runs first."""
    wanted = [] if params.pre_commit is False else ["pre-commit"]
    if params.post_commit:
        request.require_initialised("--post-commit")
        wanted.append("post-commit")
    return await git_hooks.install(request, wanted, params.fail_on)


@operation("git-hooks.uninstall", effect="act", place="either")
async def uninstall(request: Request, params: Params) -> git_hooks.Hooks:
    """Take muscle's git hooks out, and put yours back as they were."""
    return await git_hooks.install(request, [], "high")
