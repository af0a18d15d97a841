"""Run an operation's handler with the provider that its params name, and plan stored jobs anew."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import locate
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.text import shown_path
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.models import endpoint, routes
from muscle_daemon.runtime import index
from muscle_daemon.runtime.operation import Operation, Params, RunsProjectCode, UsesModel
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.model_names import AGENT

if TYPE_CHECKING:
    from pydantic import BaseModel


async def handle(request: Request, declared: Operation, params: Params) -> BaseModel | Plan:
    """Return an operation's result, or its plan, which keeps the provider for a later resume."""
    if not isinstance(params, UsesModel):
        return await declared.handler(request, params)
    provider: str | None = params.provider
    if provider == "auto":
        provider = await _agent_if_no_model(request, params)
    request = replace(request, caller=replace(request.caller, provider=provider))
    plan = await declared.handler(request, params)
    if not isinstance(plan, Plan) or plan.resumes:
        return plan
    pinned = {name: value for name, value in plan.params.items() if name != "provider"}
    if provider := AGENT if plan.model == AGENT else provider:
        pinned["provider"] = provider
    return replace(plan, params=pinned)


async def plan_again(request: Request, job: Job) -> Plan:
    """Plan a stored job anew, in its own checkout, with this caller's environment."""
    project = locate(job.checkout)
    if not os.path.isdir(job.checkout) or project.state != request.project.state:
        message = f"Job {job.id} ran in {shown_path(job.checkout)}, which is gone."
        raise MuscleError("TARGET_NOT_FOUND", message, "Start a new one.")
    declared, params = index.declared(job.kind), job.params
    if provider := request.caller.provider:
        if not issubclass(declared.params, UsesModel):
            message = f"Job {job.id} ({job.kind}) uses no model."
            raise MuscleError("INVALID_PARAMS", message, "Leave --provider out.")
        params = params | {"provider": provider}
    caller = Caller(job.checkout, job.checkout, request.caller.env)
    plan = await handle(
        Request(request.services, project, caller), declared, declared.params(**params)
    )
    assert isinstance(plan, Plan)
    return plan


async def _agent_if_no_model(request: Request, params: Params) -> str | None:
    """Choose the agent, unless a model is set up or switched off, or tasks cannot be stored."""
    if getattr(params, "no_db", False) or not await request.keeps_records([]):
        return None
    trusted = isinstance(params, RunsProjectCode) and params.trust_project
    settings = request.configuration(trust_project=trusted).settings.model
    if endpoint.choose_server(request.caller.env, settings) is None:
        return None
    model = routes.resolve(request.caller, settings, "find")
    return AGENT if isinstance(model, endpoint.NoModel) else None
