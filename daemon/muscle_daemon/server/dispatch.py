"""Validate a request's params and caller, run its operation, and return the result."""

import logging
import os
from collections.abc import Mapping
from typing import Any, TypeVar

import anyio
from pydantic import BaseModel, ValidationError

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import locate
from muscle_daemon.agents.api import hooks
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.record import nearest
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.jobs.job import Plan
from muscle_daemon.runtime import index
from muscle_daemon.runtime.operation import Operation, Params
from muscle_daemon.runtime.planning import handle, plan_again
from muscle_daemon.runtime.request import Request
from muscle_daemon.runtime.services import Services
from muscle_daemon.tasks import jobs as agent_jobs
from muscle_daemon.team import sync

PASSIVE_METHODS = ("daemon.status", "changes.follow", "host.patience")
"""The methods that only observe: they neither keep the daemon alive nor start any work."""

_WITHOUT_MEMORY = (
    "job.",
    "jobs.",
    "probe",
    "abort",
    "tasks.",
    "settings.",
    "init",
    "uninstall",
    "doctor",
)
_HOOK_WORK_SECONDS = 2
_LOG = logging.getLogger(__name__)

M = TypeVar("M", bound=BaseModel)


class _CallerParams(Params):
    cwd: str | None = None
    checkout: str | None = None
    env: dict[str, str] = {}  # noqa: RUF012


async def call(services: Services, name: str, raw: Mapping[str, Any]) -> dict[str, Any]:
    # Import in a thread, so that hooks are answered while a module loads.
    declared = index.ready(name) or await anyio.to_thread.run_sync(index.declared, name)
    params = dict(raw)
    caller = params.pop("caller", None)
    detach = declared.job and params.pop("detach", False)
    if not isinstance(detach, bool):
        raise _invalid("`detach` should be true or false.")
    # Accept and drop the options that ask a command for JSON, which the socket always returns.
    for key, value in (("json", True), ("format", "json")):
        if params.get(key) == value:
            del params[key]
    checked = _validated(declared.params, params, declared.retired)
    if caller is None and declared.effect == "act":
        message = f"`{name}` needs to know whose checkout, programs and keys to use."
        hint = 'Add the param "caller": {"cwd": ..., "env": {...}}.'
        raise MuscleError("CALLER_REQUIRED", message, hint)
    request = _request(services, caller)
    if name in PASSIVE_METHODS:
        result = await declared.handler(request, checked)
        assert isinstance(result, BaseModel)
        return result.model_dump()
    is_a_hook = name == "host.event"
    if is_a_hook and services.runner.waiting():
        services.background.start(lambda: _start_waiting_jobs(request, automatic_only=True))
    elif not is_a_hook and not name.startswith("daemon."):
        # Store what hooks have reported before running a request that might read it.
        await replay_saved_events(services)
        await services.background.finished(_HOOK_WORK_SECONDS, needed_by=name)
        if not name.startswith(_WITHOUT_MEMORY):
            await sync.follow(request, with_dismissals=name != "review")
    if caller is not None and not is_a_hook and name not in ("abort", "jobs.cancel"):
        await _start_waiting_jobs(request)
    result = await handle(request, declared, checked)
    if isinstance(result, Plan):
        answer = await _submit(request, declared, result, detach)
    else:
        answer = result.model_dump()
    if caller is not None and not is_a_hook and (notices := services.take_notices()):
        answer = answer | {"notices": notices}
    return answer


async def replay_saved_events(services: Services) -> None:
    """Take in the events that hooks saved while no daemon answered."""
    if not services.private:
        await hooks.replay_saved_events(services)


async def _submit(
    request: Request, declared: Operation, plan: Plan, detach: bool
) -> dict[str, Any]:
    runner = request.services.runner
    if plan.resumes:
        await runner.start(job := plan.resumes, plan)
    else:
        job = await agent_jobs.submit(request, declared.name, plan)
    if detach or plan.background:
        return {"job_id": job.id}
    with job.followed():
        while not job.ended:
            if waiting := await agent_jobs.waiting(job):
                return waiting
            if not job.ended:
                await job.next_change(60)
        await runner.wait(job)
    runner.collect(job)
    if job.result is None:
        raise MuscleError.from_dict(job.error or {})
    return job.result


async def _start_waiting_jobs(request: Request, *, automatic_only: bool = False) -> None:
    """Start the jobs queued before a restart, if this caller has the model that they need."""
    runner = request.services.runner
    for job in runner.waiting():
        if automatic_only and not job.params.get("automatic"):
            continue
        try:
            plan = await plan_again(request, job)
            if job.waiting and plan.model == job.model:
                await runner.start(job, plan)
        except MuscleError as error:
            _LOG.info("Job %s keeps waiting: %s", job.id, error.message)


def _request(services: Services, caller: Any) -> Request:
    main = services.project
    if caller is None:
        return Request(services, main, Caller(main.checkout, main.checkout, {}))
    given = _validated(_CallerParams, caller, {}, "caller.")
    cwd = given.cwd or given.checkout or main.checkout
    if not os.path.isabs(cwd) or not os.path.isabs(given.checkout or cwd):
        raise _invalid("The caller's `cwd` and `checkout` should be absolute paths.")
    project = locate(given.checkout or cwd)
    if project.state != main.state:
        message = f"This daemon serves {shown_path(main.home)}, not {shown_path(project.checkout)}."
        hint = "`muscle daemon status`, run there, names that project's socket."
        raise MuscleError("WRONG_PROJECT", message, hint)
    return Request(services, project, Caller(cwd, project.checkout, given.env))


def _validated(kind: type[M], raw: Any, retired: Mapping[str, str], prefix: str = "") -> M:
    try:
        checked = kind.model_validate(raw)
    except ValidationError as error:
        first = error.errors()[0]
        name = one_line(".".join(map(str, first["loc"])), 80)
        if first["type"] != "extra_forbidden":
            cause = first["msg"].removeprefix("Value error, ")
            cause = "it must not be blank" if first["type"] == "string_pattern_mismatch" else cause
            raise _invalid(
                f"`{(prefix + name).rstrip('.')}`: {cause}." if prefix or name else cause,
                retired.get(f"{name}={first['input']}"),
            ) from None
        match = nearest(name, kind.model_fields, 0.6)
        hint = retired.get(name) or (f"Did you mean `{match}`?" if match else None)
        raise _invalid(f"Unknown param `{prefix}{name}`.", hint) from None
    for name, value in raw.items():
        if isinstance(value, str) and not _is_valid_argument(value):
            raise _invalid(f"`{prefix}{name}` holds a character that no path or argument can.")
    return checked


def _is_valid_argument(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeEncodeError:
        return False


def _invalid(message: str, hint: str | None = None) -> MuscleError:
    hint = hint or "The command's `--help` lists what is accepted."
    return MuscleError("INVALID_PARAMS", message, hint)
