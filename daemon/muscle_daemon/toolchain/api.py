"""The `check` operation, which runs a project's own compiler, linters and tests."""

from typing import Any

from muscle_client.wire.project import resolve
from muscle_daemon.domain.text import shown_path
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.runtime.operation import RunsProjectCode, checked_language, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.toolchain import check as workflow
from muscle_daemon.workspace.scope import pin


class CheckParams(RunsProjectCode):
    target: str = option(".", "The file or folder to check.", flags="-t", metavar="PATH")
    language: str | None = option(None, "Only this language's tools.", flags="-l", metavar="NAME")


@operation("check", effect="act", job=workflow.CheckReport, place="either")
async def check(request: Request, params: CheckParams) -> Plan:
    """Run the project's compiler, linters and tests, and its learned checks.

    It uses no model. The exit code is 1 if any failed, and 3 if none ran or one gave no verdict.
    """
    settings, language = params.settings(request), checked_language(params.language)
    target = resolve(request.caller.cwd, params.target)
    scope = await pin(request.project, request.git, target, None, None)

    async def run(job: Job) -> dict[str, Any]:
        result = await workflow.run(request, job, scope, settings, language)
        outcome = "unverified" if result.status == "incomplete" else result.status
        command = f"muscle check {result.target_path}"
        await request.services.callbacks.checks_finished(request, command, outcome)
        return result.model_dump()

    pinned = params.pinned() | {"target": scope.target or "."}
    stored = await request.keeps_records([])
    return Plan(run, pinned, shown_path(scope.target) or ".", stored=stored)
