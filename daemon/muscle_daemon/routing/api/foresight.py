"""Declare the `foresight` command."""

from pydantic import model_validator

from muscle_daemon.context_packs import locating
from muscle_daemon.context_packs.api import TaskParams
from muscle_daemon.routing import foresight as workflow
from muscle_daemon.runtime.operation import operation, option
from muscle_daemon.runtime.request import Request


class ForesightParams(TaskParams):
    target: str | None = option(
        None, "Like --scope, and it also chooses the project.", metavar="PATH", pattern=r"\S"
    )
    limit: int = option(8, "How many likely files to list.", flags="-n", ge=1, le=40)
    no_write: bool = option(False, "Do not note the task in the short-term state.")

    @model_validator(mode="after")
    def _compatible(self) -> "ForesightParams":
        if self.scope and self.target not in (None, ".", self.scope):
            raise ValueError("--scope and --target both say where to look. Give one of them.")
        return self


@operation("foresight", effect="record", place="either")
async def foresight(request: Request, params: ForesightParams) -> workflow.Foresight:
    """Look ahead at a task: its likely files, their past bugs and rules, and the checks to run.

    It works offline: no model is asked, no check is run and nothing is learned.
    """
    scope = locating.scope_of(request, params.scope or params.target)
    scope = None if scope == "." else scope
    return await workflow.run(request, params.task, scope, params.limit, write=not params.no_write)
