"""Declare `route`, and the commands that record and list how routed tasks went."""

from typing import Any

import anyio
from pydantic import model_validator

from muscle_daemon.context_packs import locating
from muscle_daemon.context_packs.api import TaskParams
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.models import routes
from muscle_daemon.routing import decisions, tiers
from muscle_daemon.routing import route as routing
from muscle_daemon.routing.decisions import Decision, Doer, Outcome
from muscle_daemon.runtime.operation import Params, UsesModel, operation, option
from muscle_daemon.runtime.request import Request


class RouteParams(TaskParams, UsesModel):
    offline: bool = option(False, "Never ask a model.")

    @model_validator(mode="after")
    def _compatible(self) -> "RouteParams":
        if self.offline and self.provider:
            raise ValueError("--offline and --provider cannot be used together.")
        return self


@operation("route", effect="act", job=routing.Route, place="either")
async def route(request: Request, params: RouteParams) -> Plan:
    """Say whether a task is mechanical, reasoning or architectural, and so who should do it.

    It weighs the task's words, its files, and how like work went here. A model is asked only when
    those leave doubt.
    """
    configuration = request.configuration()
    settings, warnings = configuration.settings, list(configuration.warnings)
    stored = await request.keeps_records(warnings)
    model = None if params.offline else routes.resolve(request.caller, settings.model, "summarise")
    secrets, scope = request.secrets(model), locating.scope_of(request, params.scope)
    task = locating.cleaned(params.task, secrets)
    async with locating.located(
        request, task, scope, settings, secrets, warnings, scope_may_be_new=True
    ) as place:
        task = place.tree.mask(task)
    judged = await anyio.to_thread.run_sync(tiers.judge, task, place.found.extent)
    asked = routing.whom_to_ask(judged, model)
    options = routing.RouteOptions(
        task, place.scope, place.found, judged, asked, settings.model, stored, warnings
    )

    async def run(job: Job) -> dict[str, Any]:
        return (await routing.run(request, options, job)).model_dump()

    if isinstance(asked, str):  # Only what spends tokens belongs among the jobs.
        return Plan(run, {}, one_line(task, 60), stored=False)
    pinned = {"task": task, "scope": scope}
    return Plan(
        run, pinned, one_line(task, 60), stored=stored, model=asked.identity, repeatable=True
    )


class RecordParams(Params):
    id: str = option(..., "The decision, as `route` printed it.", positional=True)
    outcome: Outcome = option(..., "`escalated` means that the host had to take it over.")
    by: Doer | None = option(None, "Who tried it. By default, whoever was recommended.")
    note: str | None = option(None, "What happened.", flags="-m", max_length=2000)


@operation("route.record", effect="record")
async def record(request: Request, params: RecordParams) -> Decision:
    """Report how a routed task went, so that like tasks are routed better."""
    note = one_line(request.masked(params.note), 500) if params.note else None
    database = request.memory()
    return await database.write(decisions.report, params.id, params.outcome, params.by, note)


class ListRoutesParams(Params):
    limit: int = option(20, "How many to list.", flags="-n", ge=1, le=decisions.KEPT)


class Decisions(Record):
    routes: list[Decision]


@operation("route.list", effect="read")
async def list_(request: Request, params: ListRoutesParams) -> Decisions:
    """List routing decisions and their outcomes, newest first."""
    return Decisions(routes=await request.memory().read(decisions.latest, params.limit))
